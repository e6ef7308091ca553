"""Conditions in the order of their means, and the difference of each from each."""

import statistics
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

from dtamer.trainer.report.intervals import (
    FEW,
    LEVEL,
    Difference,
    Estimate,
    estimate,
    holm,
    paired,
    unpaired,
)


@dataclass(frozen=True, eq=False)
class Sample:
    """A condition's values, by whose they are. Those of one subject in two samples are a pair."""

    label: str
    values: dict[Hashable, float]
    orders: dict[Hashable, int] = field(default_factory=dict)  # when each participant met it

    @cached_property
    def estimate(self) -> Estimate:
        return estimate(sorted(self.values.values()))


@dataclass(frozen=True)
class Contrast:
    first: Sample
    second: Sample
    pairs: list[Hashable]  # empty if it is not paired
    difference: Difference
    adjusted: float = float("nan")  # p, by Holm's method

    @property
    def counts(self) -> tuple[int, int]:
        """Of the values that went into it."""
        first, second = (len(self.pairs or each.values) for each in (self.first, self.second))
        return first, second

    @property
    def higher(self) -> Sample | None:
        if not self.adjusted < 1 - LEVEL:
            return None
        return self.first if self.difference.mean > 0 else self.second


@dataclass(frozen=True)
class Ranking:
    title: str
    samples: list[Sample]  # the highest mean first
    contrasts: list[Contrast]

    def rank(self, sample: Sample) -> int:
        """Equal means share one."""
        return 1 + sum(other.estimate.mean > sample.estimate.mean for other in self.samples)

    def beaten(self) -> list[Sample]:
        """Those that the first is clearly above."""
        return [each.second for each in self.contrasts if each.higher is self.samples[0]]

    def too_few(self) -> int | None:
        """The fewest values behind any of its intervals, if that is too few."""
        counts = [len(sample.values) for sample in self.samples]
        fewest = min(counts + [min(contrast.counts) for contrast in self.contrasts])
        return fewest if fewest < FEW else None

    def has_odd_ones(self) -> bool:
        """Whether a paired difference leaves out someone who has only one of its conditions."""
        return any(
            sum(each.counts) < len(each.first.values) + len(each.second.values)
            for each in self.contrasts
        )

    def is_unbalanced(self) -> bool:
        """Whether, of two conditions, one came first more often than an odd count explains."""
        for each in self.contrasts:
            a, b = each.first.orders, each.second.orders
            if abs(sum(1 if a[who] < b[who] else -1 for who in each.pairs if who in a)) > 1:
                return True
        return False


def rank(measures: Sequence[tuple[str, Sequence[Sample]]]) -> list[Ranking]:
    """One for each title with values. All their differences are one family for Holm's method."""
    rankings = []
    for title, samples in measures:
        known = [sample for sample in samples if sample.values]
        known.sort(key=lambda sample: -statistics.fmean(sample.values.values()))
        if known:
            rankings.append(Ranking(title, known, list(_contrasts(known))))
    adjusted = iter(holm([each.difference.p for one in rankings for each in one.contrasts]))
    return [
        replace(one, contrasts=[replace(each, adjusted=next(adjusted)) for each in one.contrasts])
        for one in rankings
    ]


def _contrasts(samples: Sequence[Sample]) -> Iterator[Contrast]:
    for first, second in combinations(samples, 2):
        a, b = first.values, second.values
        pairs = [who for who in a if who in b]
        # Participants are always paired. Seeds are, unless that would waste most of the runs.
        if pairs and (first.orders or 2 * len(pairs) > max(len(a), len(b))):
            [difference] = paired([a[who] for who in pairs], [b[who] for who in pairs])
        else:
            pairs, [difference] = [], unpaired(list(a.values()), list(b.values()))
        yield Contrast(first, second, pairs, difference)
