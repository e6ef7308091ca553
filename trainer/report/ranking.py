"""Conditions in the order of their means, the difference of each pair, and what to beware of."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import combinations, islice, starmap
from typing import NamedTuple

import numpy as np
import pandas as pd

from dtamer.trainer.report.intervals import FEW, HIGH, LEVEL, LOW, estimates, holm, paired, unpaired

DIFFERENCES = "Condition", "Against", "Difference", LOW, HIGH, "Test", "Runs", "Runs against", "p"


class Measurement(NamedTuple):
    """A run's score, or an answer. One subject's in two conditions are a pair."""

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
        self.pairs = {both: self._paired(*both) for both in combinations(self.ranks.index, 2)}
        self.differences = pd.DataFrame(starmap(self._difference, self.pairs), columns=DIFFERENCES)

    def beaten(self) -> list[str]:
        """The conditions that the first is clearly above."""
        clear = self.differences.query("Clear == 'yes' and Difference > 0")
        return clear["Against"][clear["Condition"] == self.ranks.index[0]].tolist()

    def _paired(self, first: str, second: str) -> pd.DataFrame:
        """Participants are always paired. Seeds are, unless that would waste most of the runs."""
        a, b = self.samples[first], self.samples[second]
        pairs = a.merge(b, on="subject", suffixes=("_a", "_b"))
        in_study = a["order"].notna().all()
        return pairs if in_study or 2 * len(pairs) > max(len(a), len(b)) else pairs.head(0)

    def _difference(self, first: str, second: str) -> tuple[object, ...]:
        if len(pairs := self.pairs[first, second]):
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
    counts = [n for each in rankings for n in (*each.ranks["Runs"], *each.differences["Runs"])]
    pairs = [
        (found, each.ranks["Runs"][list(both)].max())
        for each in rankings
        for both, found in each.pairs.items()
    ]
    if (fewest := min(counts, default=FEW)) < FEW:
        yield (
            f"Too few {unit}: as few as {fewest} for a mean or a difference. With fewer than "
            f"{FEW}, an interval is wide, and may miss well over 5% of the time if the values "
            "are skewed or fall into two groups. A difference that is not clear may still be large."
        )
    if any(0 < len(found) < most for found, most in pairs):
        yield (
            "A paired difference leaves out those with a value in only one of its two "
            "conditions, so it may not equal the difference of the means."
        )
    # An odd count explains a lead of one.
    if any(abs(np.sign(found["order_a"] - found["order_b"]).sum()) > 1 for found, _ in pairs):
        yield (
            "The order is not balanced: one condition came before another more often than after "
            "it, so their difference includes any effect of practice or fatigue."
        )
