"""What a run scored and was told over time, and the mean of several runs. Times are minutes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtamer.runtime.learners.credit import Floats
from dtamer.trainer.report.intervals import Estimate, estimates
from dtamer.trainer.report.records import Record

POINTS = 60
SPAN = 0.99  # a score is the mean of the games that ended this recently: under a minute
SLACK = 0.1 / 60  # runs of one length end up to a step apart


class Curve(NamedTuple):
    minutes: Floats
    estimates: list[Estimate]

    def first_above(self, score: float) -> float:
        return _first_above(self.minutes, np.array([e.mean for e in self.estimates]), score)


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

    The curve waits for half of the runs to have a score, or the quickest would speak for all. But
    every run's last game is in it, at a point of its own if need be.
    """
    minutes = np.linspace(0, max(record.minutes for record in records), POINTS + 1)[1:]
    scored = [record for record in records if len(record.games)]
    for record in sorted(scored, key=lambda record: record.minutes):
        if not _after_last_game(record, minutes).any():
            minutes = np.union1d(minutes, max(record.minutes, record.games[-1, 0]))
    table = np.full((len(scored), len(minutes)), np.nan)
    going = np.zeros(len(minutes))
    for row, record in zip(table, scored, strict=True):
        lasts = (minutes <= record.minutes + SLACK) | _after_last_game(record, minutes)
        held = np.array([np.nan, *scores(record)])
        row[lasts] = held[np.searchsorted(record.games[:, 0], minutes[lasts], "right")]
        going += lasts
    shown = 2 * np.isfinite(table).sum(0) >= going
    for record in scored:
        shown[np.flatnonzero(_after_last_game(record, minutes))[-1]] = True
    table[:, ~shown] = np.nan
    return Curve(minutes, estimates(table))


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
        Curve(middles, [_within(point, math.inf) for point in estimates(rates)]),
        Curve(middles, [_within(point, 100) for point in estimates(shares)]),
    )


def _after_last_game(record: Record, minutes: Floats) -> NDArray[np.bool_]:
    last = record.games[-1, 0]
    return (last <= minutes) & (minutes <= max(record.minutes + SLACK, last))


def _within(point: Estimate, most: float) -> Estimate:
    """No true mean is below 0 or above `most`, so the interval loses nothing by ending there."""
    low, high = np.clip([point.low, point.high], 0, most).tolist()
    return point._replace(low=low, high=high)


def _first_above(minutes: Floats, values: Floats, score: float) -> float:
    above = minutes[values > score]
    return float(above[0]) if len(above) else math.nan
