"""Conditions in the order of their means, the difference of each pair, and what to beware of."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from dtamer.trainer.report.curves import final_score
from dtamer.trainer.report.intervals import FEW, HIGH, LEVEL, LOW, estimates, holm, paired, unpaired
from dtamer.trainer.report.records import OUTSIDE_A_STUDY, Record
from dtamer.trainer.report.results import Condition, Results

WHOLE = 0.9  # of the study's minutes, or else its condition's longest: a shorter run was cut short
DIFFERENCES = "Condition", "Against", "Difference", LOW, HIGH, "Test", "Runs", "Runs against", "p"


class Measurement(NamedTuple):
    """A run's last score, or an answer. One subject's in two conditions are a pair."""

    condition: str
    subject: Hashable
    value: float
    order: float  # when a participant met the condition; NaN outside a study


class Ranking:
    """`ranks` has a row for each condition, the highest mean first, and `differences` each pair."""

    def __init__(self, title: str, measurements: Sequence[Measurement]) -> None:
        self.title = title
        frame = pd.DataFrame(measurements)
        self.samples = dict(iter(frame.groupby("condition", sort=False)))
        # Sorted, so that the same values in another order have the very same mean.
        values = frame.sort_values("value").groupby("condition")["value"]
        ranks = estimates(values).assign(SD=values.std()).loc[list(self.samples)]
        ranks.insert(0, "Rank", ranks["Mean"].rank(method="min", ascending=False).astype(int))
        self.ranks = ranks.sort_values("Rank", kind="stable").rename_axis("Condition")
        self._pairs = {both: self._paired(*both) for both in combinations(self.ranks.index, 2)}
        rows = [self._difference(*both) for both in self._pairs]
        self.differences = pd.DataFrame(rows, columns=DIFFERENCES)

    def beaten(self) -> list[str]:
        """The conditions that the first is clearly above."""
        clear = self.differences.query("Clear == 'yes' and Difference > 0")
        return clear["Against"][clear["Condition"] == self.ranks.index[0]].tolist()

    def fewest(self) -> int:
        """Of the values behind any of its intervals."""
        return min([*self.ranks["Runs"], *self.differences["Runs"]])

    def drops_subjects(self) -> bool:
        """Whether a paired difference leaves out someone who has only one of its conditions."""
        sizes = self.ranks["Runs"]
        return any(
            0 < len(pairs) < max(sizes[a], sizes[b]) for (a, b), pairs in self._pairs.items()
        )

    def is_unbalanced(self) -> bool:
        """Whether, of two conditions, one came first more often than an odd count explains."""
        gaps = (pairs["order_a"] - pairs["order_b"] for pairs in self._pairs.values())
        return any(abs(np.sign(gap).sum()) > 1 for gap in gaps)

    def _paired(self, first: str, second: str) -> pd.DataFrame:
        """Participants are always paired. Seeds are, unless that would waste most of the runs."""
        a, b = self.samples[first], self.samples[second]
        pairs = a.merge(b, on="subject", suffixes=("_a", "_b"))
        in_study = a["order"].notna().all()
        return pairs if in_study or 2 * len(pairs) > max(len(a), len(b)) else pairs.head(0)

    def _difference(self, first: str, second: str) -> tuple[object, ...]:
        if len(pairs := self._pairs[first, second]):
            test, a, b = paired, pairs["value_a"], pairs["value_b"]
        else:
            test, a, b = unpaired, self.samples[first]["value"], self.samples[second]["value"]
        *interval, p = test(a.to_numpy(), b.to_numpy())
        return first, second, *interval, "paired" if len(pairs) else "unpaired", len(a), len(b), p


def rank(measures: Iterable[tuple[str, Sequence[Measurement]]]) -> list[Ranking]:
    """One for each title with values. All their differences are one family for Holm's method."""
    rankings = [Ranking(title, measurements) for title, measurements in measures if measurements]
    tables = [ranking.differences for ranking in rankings]
    adjusted = iter(holm([p for table in tables for p in table["p"]]))
    for table in tables:
        table["p (Holm)"] = list(islice(adjusted, len(table)))
        table["Clear"] = (table["p (Holm)"] < 1 - LEVEL).map({True: "yes", False: "no"})
    return rankings


def cautions(rankings: Sequence[Ranking], unit: str) -> Iterator[str]:
    if (fewest := min((ranking.fewest() for ranking in rankings), default=FEW)) < FEW:
        yield (
            f"Too few {unit}: as few as {fewest} for a mean or a difference. With fewer than "
            f"{FEW}, an interval is wide, and may miss well over 5% of the time if the values "
            "are skewed or fall into two groups. A difference that is not clear may still be large."
        )
    if any(ranking.drops_subjects() for ranking in rankings):
        yield (
            "A paired difference leaves out those with a value in only one of its two "
            "conditions, so it may not equal the difference of the means."
        )
    if any(ranking.is_unbalanced() for ranking in rankings):
        yield (
            "The order is not balanced: one condition came before another more often than after "
            "it, so their difference includes any effect of practice or fatigue."
        )


class Standing(NamedTuple):
    title: str
    ranking: Ranking | None  # None if no run has a score
    warnings: list[str]

    @property
    def is_contest(self) -> bool:
        return self.ranking is not None and len(self.ranking.ranks) > 1


def standings(results: Results) -> Iterator[Standing]:
    """Who won, by last scores: in each study, among other people, and among simulated trainers.

    The baselines are set against each.
    """
    groups: dict[str, list[Condition]] = {}
    for condition in results.conditions:
        if condition.taught:
            groups.setdefault(_group(condition.records[0]), []).append(condition)
    baselines = [condition for condition in results.conditions if not condition.taught]
    for title, taught in (groups or {"Baselines": []}).items():
        if conditions := taught + baselines:
            rankings = rank([(title, [one for each in conditions for one in _last_scores(each)])])
            warnings = [*cautions(rankings, "runs"), *_gaps(conditions)]
            yield Standing(title, rankings[0] if rankings else None, warnings)


def _group(record: Record) -> str:
    if record.study:
        return record.study + " (simulated)" * record.simulated
    return "Simulated trainers" if record.simulated else OUTSIDE_A_STUDY


def _last_scores(condition: Condition) -> Iterator[Measurement]:
    """A run is known by its participant, or its simulated trainer and seed, if that is enough."""
    scored = condition.scored
    names = {record.participant for record in scored} - {"", OUTSIDE_A_STUDY}
    for record in scored:
        subject = record.participant if len(names) == len(scored) else str(record.path)
        order = record.order if record.study else np.nan
        yield Measurement(condition.label, subject, final_score(record), order)


def _gaps(conditions: Sequence[Condition]) -> Iterator[str]:
    short = unscored = 0
    for each in conditions:
        longest = max(record.minutes for record in each.records)
        short += sum(run.minutes < WHOLE * (_planned(run) or longest) for run in each.scored)
        unscored += len(each.records) - len(each.scored)
    if short:
        yield (
            f"Runs that were cut short: {short}. Each counts with the score that it had when it "
            "stopped."
        )
    if unscored:
        yield f"Runs left out, as they have no finished game: {unscored}."


def _planned(record: Record) -> float | None:
    """The minutes of teaching in its study."""
    people = record.source.participants if record.source else []
    return people[0].protocol["minutes"] if people else None
