"""The tables of scores, as their CSVs hold them and as the page lays them out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import pandas as pd

from dtamer.trainer.report.curves import final_score, minutes_to_pass, scores
from dtamer.trainer.report.intervals import estimates
from dtamer.trainer.report.ranking import Ranking
from dtamer.trainer.report.records import Record
from dtamer.trainer.report.results import Results, in_order

P_VALUES = "p", "p (Holm)"


@dataclass(frozen=True, eq=False)
class Table:
    name: str  # of its file
    title: str
    caption: str
    frame: pd.DataFrame
    headings: Sequence[str] = ()  # one or two columns, shown above the rows that share them
    folded: bool = False

    @cached_property
    def rows(self) -> list[dict[str, object]]:
        """Rounded, and with None where there is no figure."""
        return [
            {column: _rounded(cell, column) for column, cell in row.items()}
            for row in self.frame.to_dict("records")
        ]


def ranking_tables(rankings: Sequence[Ranking], prefix: str, title: str, unit: str) -> list[Table]:
    """`title` and `unit` name the columns for each ranking's title, and for a count of values."""
    names = {"Title": title, "Runs": unit, "Runs against": f"{unit} against"}
    ranks = _stack([(each.title, each.ranks.reset_index()) for each in rankings], "Title")
    differences = _stack([(each.title, each.differences) for each in rankings], "Title")
    return [
        Table(
            f"{prefix}ranking",
            "Ranking",
            "By the mean. Ranks alone do not say that two conditions differ.",
            ranks.rename(columns=names),
            [title],
        ),
        Table(
            f"{prefix}differences",
            "Differences",
            "Each condition, less each that ranks below it. A difference is clear if its p, "
            "adjusted for the number of differences by Holm's method, is below 0.05.",
            differences.rename(columns=names),
            [title, "Condition"],
        ),
    ]


def score_tables(results: Results) -> Iterator[Table]:
    """Some may be empty."""
    runs = pd.DataFrame(_run(results, run) for each in results.conditions for run in each.records)
    if not runs.empty:
        yield from _summaries(results, runs)
    play = [
        {"Participant": who, "Games": len(x), "Mean": fmean(x), "Worst": min(x), "Best": max(x)}
        for (who, _), x in results.hand_games.items()
    ]
    caption = "In a rehearsal, random keys stand in for the player."
    yield Table("play", "Games played by hand", caption, pd.DataFrame(play))
    shown = runs.drop(columns=["Steps", "Simulated trainer", "Expert"], errors="ignore")
    yield Table("runs", "Each run", "", shown, ["Condition", "Participant"], folded=True)
    curves = _stack([(each.label, _points(each.score)) for each in results.conditions], "Condition")
    yield Table("scores", "The score curves", "", curves, ["Condition"], folded=True)
    presses = [
        (each.label, _stack([(measure, _points(curve))], "Measure"))
        for each in results.conditions
        for measure, curve in [("Presses a minute", each.press_rate), ("Praise (%)", each.praise)]
        if each.taught
    ]
    curves = _stack(presses, "Condition")
    yield Table("presses", "The press curves", "", curves, ["Condition", "Measure"], folded=True)


def _run(results: Results, record: Record) -> dict[str, object]:
    own, curve, values = results.own_play(record), scores(record), pd.Series(record.presses[:, 1])
    return {
        "Run": str(record.path),
        "Condition": results.labels[record],
        "Participant": results.who(record),
        "Minutes": record.minutes,
        "Games": len(record.games),
        "Last score": final_score(record),
        "Own play": own,
        "Minutes to pass trainer": minutes_to_pass(curve, own),
        "Minutes to pass expert": minutes_to_pass(curve, results.expert),
        "Presses": len(values),
        "Praise (%)": 100 * (values > 0).mean(),
        # These are only for the summaries.
        "Steps": record.steps,
        "Simulated trainer": record.trainer,
        "Expert": results.expert,
    }


def _summaries(results: Results, runs: pd.DataFrame) -> Iterator[Table]:
    groups = runs.groupby("Condition", sort=False)
    steps = groups["Steps"].agg(fmean).round().astype("Int64")
    conditions = _last_scores(runs, ["Condition"])
    conditions.insert(1, "Mean minutes", groups["Minutes"].mean())
    conditions.insert(2, "Mean steps", steps)
    conditions[["Worst", "Best"]] = groups["Last score"].agg(["min", "max"])
    caption = "Of each run's last score. A run with no finished game has none."
    yield Table("conditions", "Score at the end", caption, conditions.reset_index())
    yield Table(
        "passing",
        "Minutes to pass the trainer and the expert",
        "When a score is first above the mark, whether or not it stays there. The median is "
        "of the runs that passed. Only a trainer who also played by hand can be passed.",
        pd.DataFrame(_passing(results, runs)),
        ["Condition"],
    )
    trainers = [
        (label, _last_scores(own, ["Simulated trainer"]).loc[in_order(names)].reset_index())
        for label, own in groups
        if len(names := set(own["Simulated trainer"])) > 1
    ]
    title = "Score at the end, by simulated trainer"
    yield Table("trainers", title, "", _stack(trainers, "Condition"), ["Condition"])


def _last_scores(runs: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    last = runs.groupby(by, sort=False)["Last score"]
    summary = estimates(last).rename(columns={"Runs": "Scored"})
    summary.insert(0, "Runs", last.size())
    return summary


def _passing(results: Results, runs: pd.DataFrame) -> Iterator[dict[str, object]]:
    for condition in results.conditions:
        for name, mark, minutes in [
            ("Trainer's own play", "Own play", "Minutes to pass trainer"),
            ("Expert (quoted)", "Expert", "Minutes to pass expert"),
        ]:
            own = runs[(runs["Condition"] == condition.label) & runs[mark].notna()]
            if not own.empty:
                passed, score = own[minutes].dropna(), fmean(own[mark])
                yield {
                    "Condition": condition.label,
                    "Mark": name,
                    "Score to pass": score,
                    "Runs": len(own),
                    "Runs that passed": len(passed),
                    "Median minutes": passed.median(),
                    "Runs above at the end": (own["Last score"] > own[mark]).sum(),
                    "Minutes for the mean curve": minutes_to_pass(condition.score["Mean"], score),
                }


def _points(curve: pd.DataFrame) -> pd.DataFrame:
    return curve[curve["Runs"] > 0].reset_index()


def _stack(parts: Sequence[tuple[str, pd.DataFrame]], column: str) -> pd.DataFrame:
    """One below another, with each part's name in a first column."""
    named = [part.assign(**{column: name})[[column, *part]] for name, part in parts if len(part)]
    return pd.concat(named or [pd.DataFrame()])


def _rounded(cell: object, column: str) -> object:
    """To two decimals, or more for a task whose scores are small."""
    if pd.isna(cell):
        return None
    if not isinstance(cell, float):
        return cell
    if column in P_VALUES:
        return float(f"{cell:.3g}")
    return round(cell, 2) if abs(cell) >= 0.1 else float(f"{round(cell, 9):.2g}") + 0.0  # never -0
