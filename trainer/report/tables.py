"""The tables of scores, by the names of their files. page.html has their titles and captions."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from statistics import fmean
from typing import Any

import pandas as pd

from dtamer.trainer.report.curves import minutes_to_pass, score_at, scores
from dtamer.trainer.report.intervals import estimates
from dtamer.trainer.report.ranking import Ranking
from dtamer.trainer.report.records import Record
from dtamer.trainer.report.results import EXPERT, Results
from dtamer.trainer.report.studies import without_folders

Tables = dict[str, pd.DataFrame]  # some may be empty

TRAINER = "Simulated trainer"
# What is to be passed, and the columns of its score and of the minutes that it took.
MARKS = [
    ("Trainer's own play", "Own play", "Minutes to pass trainer"),
    ("Expert (quoted)", "Expert", "Minutes to pass expert"),
]


def rows(table: pd.DataFrame) -> list[dict[str, object]]:
    """Rounded, and with None where there is no figure."""
    return [{key: _rounded(x, key) for key, x in row.items()} for row in table.to_dict("records")]


def ranking_tables(rankings: Sequence[Ranking], prefix: str, title: str, unit: str) -> Tables:
    """`title` and `unit` name the columns for each ranking's title, and for a count of values."""
    names = {"Runs": unit, "Runs against": f"{unit} against"}
    ranks = _stack({each.title: each.ranks.reset_index() for each in rankings}, title)
    differences = _stack({each.title: each.differences for each in rankings}, title)
    tables = {f"{prefix}ranking": ranks, f"{prefix}differences": differences}
    return {name: table.rename(columns=names) for name, table in tables.items()}


def score_tables(results: Results, learning_off: Mapping[Record, float]) -> Tables:
    records = [run for condition in results.conditions for run in condition.records]
    runs = pd.DataFrame(_run(results, run, learning_off.get(run)) for run in records)
    presses = {
        (each.label, measure): _points(curve)
        for each in results.taught
        for measure, curve in [("Presses a minute", each.press_rate), ("Praise (%)", each.praise)]
    }
    return (_summaries(runs, records) if records else {}) | {
        "passing": pd.DataFrame(_passing(results, runs)),
        "play": pd.DataFrame(_play(who, own) for who, own in results.players.items()),
        "runs": runs,
        "scores": _stack({x.label: _points(x.score) for x in results.conditions}, "Condition"),
        "presses": _stack(presses, "Condition", "Measure"),
    }


def _run(results: Results, record: Record, learning_off: float | None) -> dict[str, object]:
    own, curve, values = results.own_play(record), scores(record), pd.Series(record.presses[:, 1])
    return {
        "Run": record.name,
        "Condition": results.labels[record],
        "Participant": results.who(record),
        "Minutes": record.minutes,
        "Games": len(record.games),
        "Last score": score_at(record),
        "Learning off, as ranked": learning_off,
        "Own play": own,
        "Minutes to pass trainer": minutes_to_pass(curve, own),
        "Minutes to pass expert": minutes_to_pass(curve, results.published.get(EXPERT, math.nan)),
        "Presses": len(values),
        "Praise (%)": 100 * (values > 0).mean(),
    }


def _play(who: str, runs: Sequence[Record]) -> dict[str, object]:
    games = pd.Series([score for run in runs for score in run.games[:, 1]], dtype=float)
    summary = {"Mean": games.mean(), "Worst": games.min(), "Best": games.max()}
    return {"Participant": who, "Games": len(games), **summary, "Cut": sum(x.cut for x in runs)}


def _summaries(runs: pd.DataFrame, records: Sequence[Record]) -> Tables:
    more = {"Steps": [run.steps for run in records], TRAINER: [run.trainer for run in records]}
    groups = runs.assign(**more).groupby("Condition", sort=False)
    conditions = _last_scores(runs, "Condition")
    conditions.insert(1, "Mean minutes", groups["Minutes"].mean())
    conditions.insert(2, "Mean steps", groups["Steps"].agg(fmean).round().astype("Int64"))
    conditions[["Worst", "Best"]] = groups["Last score"].agg(["min", "max"])
    mixed = ((name, own) for name, own in groups if own[TRAINER].nunique() > 1)
    trainers = {name: _last_scores(own, TRAINER).sort_index().reset_index() for name, own in mixed}
    return {"conditions": conditions.reset_index(), "trainers": _stack(trainers, "Condition")}


def _last_scores(runs: pd.DataFrame, by: str) -> pd.DataFrame:
    last = runs.groupby(by, sort=False)["Last score"]
    summary = estimates(last).rename(columns={"Runs": "Scored"})
    summary.insert(0, "Runs", last.size())
    return summary


def _passing(results: Results, runs: pd.DataFrame) -> Iterator[dict[str, object]]:
    runs = runs.assign(Expert=results.published.get(EXPERT))
    for condition, (name, mark, minutes) in product(results.conditions, MARKS):
        if len(own := runs[(runs["Condition"] == condition.label) & runs[mark].notna()]):
            yield {
                "Condition": condition.label,
                "Mark": name,
                "Score to pass": (score := fmean(own[mark])),
                "Runs": len(own),
                "Runs that passed": own[minutes].count(),
                "Median minutes": own[minutes].dropna().median(),
                "Runs above at the end": (own["Last score"] > own[mark]).sum(),
                "Minutes for the mean curve": minutes_to_pass(condition.score["Mean"], score),
            }


def _points(curve: pd.DataFrame) -> pd.DataFrame:
    return curve[curve["Runs"] > 0].reset_index()


def _stack(parts: Mapping[Any, pd.DataFrame], *columns: str) -> pd.DataFrame:
    """One below another, with each part's key in the first columns."""
    filled = {key: part for key, part in parts.items() if len(part)}
    return pd.concat(filled, names=columns).reset_index(list(columns)) if filled else pd.DataFrame()


def _rounded(cell: object, column: str) -> object:
    """To two decimals, or more for a task whose scores are small."""
    if pd.isna(cell):
        return None
    if not isinstance(cell, float):
        return without_folders(cell) if isinstance(cell, str) and column != "Answer" else cell
    if column in ("p", "p (Holm)"):
        return float(f"{cell:.3g}")
    return round(cell, 2) if abs(cell) >= 0.1 else float(f"{round(cell, 9):.2g}") + 0.0  # never -0
