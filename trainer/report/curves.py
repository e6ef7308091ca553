"""What a run scored and was told over time, and the mean of several runs. Times are minutes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from dtamer.runtime.learners.credit import Floats
from dtamer.trainer.report.records import Record

POINTS = 60
SPAN = 0.99  # a score is the mean of the games that ended this recently: under a minute
SLACK = 0.1 / 60  # runs of one length end up to a step apart
RESAMPLES = 2000


class Estimate(NamedTuple):
    """The mean over runs, with its 95% percentile bootstrap interval. NaN is for none."""

    runs: int
    mean: float
    low: float
    high: float


class Curve(NamedTuple):
    minutes: Floats
    estimates: list[Estimate]

    def first_above(self, score: float) -> float:
        return _first_above(self.minutes, np.array([e.mean for e in self.estimates]), score)


def estimate(values: Sequence[float] | Floats) -> Estimate:
    known = np.sort([value for value in values if not math.isnan(value)])
    if len(known) < 2:
        return Estimate(len(known), float(known[0]) if len(known) else math.nan, math.nan, math.nan)
    result = stats.bootstrap((known,), np.mean, n_resamples=RESAMPLES, method="percentile", rng=0)
    return Estimate(len(known), float(known.mean()), *map(float, result.confidence_interval))


def scores(record: Record) -> Floats:
    """At the end of each game, the mean of it and of those that ended in the minute before."""
    ends, totals = record.games[:, 0], np.cumsum([0.0, *record.games[:, 1]])
    first, stop = np.searchsorted(ends, ends - SPAN), np.searchsorted(ends, ends, "right")
    return (totals[stop] - totals[first]) / (stop - first)


def final_score(record: Record) -> float:
    return float(scores(record)[-1]) if len(record.games) else math.nan


def minutes_to_pass(record: Record, score: float) -> float:
    return _first_above(record.games[:, 0], scores(record), score)


def score_curve(records: Sequence[Record]) -> Curve:
    """A run holds its score until its next game ends, and counts only for as long as it lasted.

    The curve waits for half of the runs to have a score, or the quickest would speak for all.
    """
    minutes = np.linspace(0, max(record.minutes for record in records), POINTS + 1)[1:]
    scored = [record for record in records if len(record.games)]
    table = np.full((len(scored), POINTS), np.nan)
    going = np.zeros(POINTS)
    for row, record in zip(table, scored, strict=True):
        lasts = minutes <= record.minutes + SLACK
        held = np.array([np.nan, *scores(record)])
        row[lasts] = held[np.searchsorted(record.games[:, 0], minutes[lasts], "right")]
        going += lasts
    table[:, 2 * np.isfinite(table).sum(0) < going] = np.nan
    return Curve(minutes, [estimate(column) for column in table.T])


def press_curves(records: Sequence[Record]) -> tuple[Curve, Curve]:
    """Presses a minute, and the percentage that were praise, at the middle of each stretch."""
    longest = max(max(record.minutes for record in records), SLACK)
    edges = np.linspace(0, longest, min(max(round(longest), 3), POINTS) + 1)
    rates, shares = np.full((2, len(records), len(edges) - 1), np.nan)
    for rate, share, record in zip(rates, shares, records, strict=True):
        times, values = record.presses.T
        presses, praise = (np.histogram(t, edges)[0] for t in (times, times[values > 0]))
        lasted = np.diff(edges.clip(max=record.minutes))
        np.divide(presses, lasted, out=rate, where=lasted > SLACK)
        np.divide(100 * praise, presses, out=share, where=presses > 0)
    middles = (edges[1:] + edges[:-1]) / 2
    return (
        Curve(middles, [estimate(column) for column in rates.T]),
        Curve(middles, [estimate(column) for column in shares.T]),
    )


def _first_above(minutes: Floats, values: Floats, score: float) -> float:
    above = minutes[values > score]
    return float(above[0]) if len(above) else math.nan
