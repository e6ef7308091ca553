"""What a run scored and was told over time, and the mean of several runs. Times are minutes.

A curve is a table of `estimates`, with a row for each minute.
"""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dtamer.runtime.learners.credit import Floats
from dtamer.trainer.report.intervals import HIGH, LOW, estimates
from dtamer.trainer.report.records import Record

POINTS = 60
SPAN = 0.99  # a score is the mean of the games that ended this recently: under a minute
SLACK = 0.1 / 60  # runs of one length end up to a step apart


def scores(record: Record) -> pd.Series:
    """At the end of each game, the mean of it and of those that ended in the minute before."""
    ends, totals = record.games[:, 0], np.cumsum([0.0, *record.games[:, 1]])
    first, stop = np.searchsorted(ends, ends - SPAN), np.searchsorted(ends, ends, "right")
    return pd.Series((totals[stop] - totals[first]) / (stop - first), ends)


def score_at(record: Record, minute: float = math.inf) -> float:
    """NaN before its first game has ended."""
    known = scores(record).loc[:minute]
    return known.iloc[-1] if len(known) else math.nan


def minutes_to_pass(values: pd.Series, mark: float) -> float:
    """NaN if they never do."""
    return values.index[values > mark].min()


def score_curve(records: Sequence[Record]) -> pd.DataFrame:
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
        row[lasts] = scores(record).asof(minutes[lasts])
        going += lasts
    shown = 2 * np.isfinite(table).sum(0) >= going
    for record in scored:
        shown[np.flatnonzero(_after_last_game(record, minutes))[-1]] = True
    table[:, ~shown] = np.nan
    return _curve(minutes, table)


def press_curves(records: Sequence[Record]) -> tuple[pd.DataFrame, pd.DataFrame]:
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
    return _curve(middles, rates, 0), _curve(middles, shares, 0, 100)


def _curve(
    minutes: Floats, table: Floats, least: float = -math.inf, most: float = math.inf
) -> pd.DataFrame:
    """No true mean lies outside `least` to `most`, so an interval may as well end there."""
    curve = estimates(pd.DataFrame(table)).set_axis(pd.Index(minutes, name="Minute"))
    curve[[LOW, HIGH]] = curve[[LOW, HIGH]].clip(least, most)
    return curve


def _after_last_game(record: Record, minutes: Floats) -> NDArray[np.bool_]:
    last = record.games[-1, 0]
    return (last <= minutes) & (minutes <= max(record.minutes + SLACK, last))
