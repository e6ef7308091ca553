"""The report's tables."""

import math
import statistics
from collections.abc import Iterator, Sequence

from dtamer.trainer.report.curves import final_score, minutes_to_pass
from dtamer.trainer.report.intervals import estimate
from dtamer.trainer.report.ranking import Ranking
from dtamer.trainer.report.results import Results, in_order
from dtamer.trainer.report.table import Row, Table, rounded, significant, tidy

INTERVAL = "Low (95%)", "High (95%)"


def ranking_tables(rankings: Sequence[Ranking], prefix: str, title: str, unit: str) -> list[Table]:
    """`title` and `unit` name the columns for each ranking's title, and for a count of values."""
    tables = [
        Table(
            f"{prefix}ranking",
            "Ranking",
            "By the mean. Ranks alone do not say that two conditions differ.",
            (title, "Condition", "Rank", unit, "Mean", *INTERVAL, "SD"),
            tidy(_ranks(rankings)),
            headings=(title,),
        ),
        Table(
            f"{prefix}differences",
            "Differences",
            "Each condition, less each that ranks below it. A difference is clear if its p, "
            "adjusted for the number of differences by Holm's method, is below 0.05.",
            (
                *(title, "Condition", "Against", "Difference", *INTERVAL, "Test", unit),
                *(f"{unit} against", "p", "p (Holm)", "Clear"),
            ),
            list(_differences(rankings)),
            headings=(title, "Condition"),
            words=("Test", "Clear"),
        ),
    ]
    return [table for table in tables if table.rows]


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
            tidy(_conditions(results)),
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
            tidy(_passing(results)),
            headings=("Condition",),
        ),
        Table(
            "trainers",
            "Score at the end, by simulated trainer",
            "",
            ("Condition", "Simulated trainer", "Runs", "Scored", "Mean", *INTERVAL),
            tidy(_trainers(results)),
            headings=("Condition",),
        ),
        Table(
            "play",
            "Games played by hand",
            "In a rehearsal, random keys stand in for the player.",
            ("Participant", "Games", "Mean", "Worst", "Best"),
            tidy(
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
            tidy(_runs(results)),
            folded=True,
            headings=("Condition", "Participant"),
        ),
        Table(
            "scores",
            "The score curves",
            "",
            ("Condition", "Minute", "Runs", "Mean", *INTERVAL),
            tidy(
                (condition.label, minute, *point)
                for condition in results.conditions
                for minute, point in zip(*condition.score, strict=True)
                if point.runs
            ),
            folded=True,
            headings=("Condition",),
        ),
        Table(
            "presses",
            "The press curves",
            "",
            ("Condition", "Measure", "Minute", "Runs", "Mean", *INTERVAL),
            tidy(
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
            headings=("Condition", "Measure"),
        ),
    ]
    return [table for table in tables if table.rows]


def _ranks(rankings: Sequence[Ranking]) -> Iterator[Row]:
    for ranking in rankings:
        for sample in ranking.samples:
            values = sample.values.values()
            deviation = statistics.stdev(values) if len(values) > 1 else None
            yield ranking.title, sample.label, ranking.rank(sample), *sample.estimate, deviation


def _differences(rankings: Sequence[Ranking]) -> Iterator[Row]:
    for ranking in rankings:
        for each in ranking.contrasts:
            *interval, p = each.difference
            yield [
                *(ranking.title, each.first.label, each.second.label, *map(rounded, interval)),
                *("paired" if each.pairs else "unpaired", *each.counts),
                *(significant(p, 3), significant(each.adjusted, 3)),
                "yes" if each.higher else "no",
            ]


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
        trainers = in_order({record.trainer for record in condition.records})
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
