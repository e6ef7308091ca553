"""The report's tables."""

import math
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from dtamer.trainer.report.curves import estimate, final_score, minutes_to_pass
from dtamer.trainer.report.results import Results

Row = Sequence[object]
INTERVAL = "Low (95%)", "High (95%)"


@dataclass(frozen=True)
class Table:
    name: str  # of its file
    title: str
    caption: str
    columns: Sequence[str]
    rows: list[Row]  # None where there is no figure
    folded: bool = False


def make_tables(results: Results) -> list[Table]:
    tables = [
        Table(
            "conditions",
            "Score at the end",
            "Of each run's last score. A run with no finished game has none.",
            (
                *("Condition", "Runs", "Mean minutes", "Mean steps", "Scored", "Mean"),
                *(*INTERVAL, "Worst", "Best"),
            ),
            _tidy(_conditions(results)),
        ),
        Table(
            "passing",
            "Minutes to pass the trainer and the expert",
            "When a score is first above the mark, whether or not it stays there. The median is "
            "of the runs that passed. Only a trainer who also played by hand can be passed.",
            (
                *("Condition", "Mark", "Score to pass", "Runs", "Runs that passed"),
                *("Median minutes", "Runs above at the end", "Minutes for the mean curve"),
            ),
            _tidy(_passing(results)),
        ),
        Table(
            "trainers",
            "Score at the end, by simulated trainer",
            "",
            ("Condition", "Simulated trainer", "Runs", "Scored", "Mean", *INTERVAL),
            _tidy(_trainers(results)),
        ),
        Table(
            "play",
            "Games played by hand",
            "In a rehearsal, random keys stand in for the player.",
            ("Participant", "Games", "Mean", "Worst", "Best"),
            _tidy(
                (who, len(games), statistics.fmean(games), min(games), max(games))
                for (who, _), games in results.hand_games.items()
            ),
        ),
        Table(
            "runs",
            "Each run",
            "",
            (
                *("Run", "Condition", "Participant", "Minutes", "Games", "Last score", "Own play"),
                *("Minutes to pass trainer", "Minutes to pass expert", "Presses", "Praise (%)"),
            ),
            _tidy(_runs(results)),
            folded=True,
        ),
        Table(
            "scores",
            "The score curves",
            "",
            ("Condition", "Minute", "Runs", "Mean", *INTERVAL),
            _tidy(
                (condition.label, minute, *point)
                for condition in results.conditions
                for minute, point in zip(*condition.score, strict=True)
                if point.runs
            ),
            folded=True,
        ),
        Table(
            "presses",
            "The press curves",
            "",
            ("Condition", "Measure", "Minute", "Runs", "Mean", *INTERVAL),
            _tidy(
                (each.label, measure, minute, *point)
                for each in results.conditions
                for measure, curve in [
                    ("Presses a minute", each.press_rate),
                    ("Praise (%)", each.praise),
                ]
                for minute, point in zip(*curve, strict=True)
                if each.taught and point.runs
            ),
            folded=True,
        ),
    ]
    return [table for table in tables if table.rows]


def _conditions(results: Results) -> Iterator[Row]:
    for condition in results.conditions:
        finals = [final_score(record) for record in condition.records if len(record.games)]
        minutes = statistics.fmean(record.minutes for record in condition.records)
        extremes = min(finals, default=None), max(finals, default=None)
        steps = statistics.fmean(record.steps for record in condition.records)
        effort = len(condition.records), minutes, None if math.isnan(steps) else round(steps)
        yield condition.label, *effort, *estimate(finals), *extremes


def _passing(results: Results) -> Iterator[Row]:
    for condition in results.conditions:
        records = condition.records
        for name, marks in [
            ("Trainer's own play", [results.own_play(record) for record in records]),
            ("Expert (quoted)", [results.expert] * len(records)),
        ]:
            pairs = [pair for pair in zip(records, marks, strict=True) if not math.isnan(pair[1])]
            if pairs:
                mark = statistics.fmean(mark for _, mark in pairs)
                times = [t for pair in pairs if not math.isnan(t := minutes_to_pass(*pair))]
                yield (
                    *(condition.label, name, mark, len(pairs), len(times)),
                    statistics.median(times) if times else None,
                    sum(final_score(record) > mark for record, mark in pairs),
                    condition.score.first_above(mark),
                )


def _trainers(results: Results) -> Iterator[Row]:
    for condition in results.conditions:
        trainers = sorted({record.trainer for record in condition.records})
        for trainer in trainers if len(trainers) > 1 else ():
            finals = [final_score(each) for each in condition.records if each.trainer == trainer]
            yield condition.label, trainer, len(finals), *estimate(finals)


def _runs(results: Results) -> Iterator[Row]:
    for condition in results.conditions:
        for record in condition.records:
            own, values = results.own_play(record), record.presses[:, 1]
            yield (
                *(str(record.path), condition.label, results.who(record), record.minutes),
                *(len(record.games), final_score(record), own, minutes_to_pass(record, own)),
                *(minutes_to_pass(record, results.expert), len(values)),
                100 * (values > 0).mean() if len(values) else None,
            )


def _tidy(rows: Iterable[Row]) -> list[Row]:
    return [[_round(cell) if isinstance(cell, float) else cell for cell in row] for row in rows]


def _round(number: float) -> float | None:
    return None if math.isnan(number) else round(float(number), 2)
