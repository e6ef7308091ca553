"""The account of the feedback that has followed the steps in each cell.

A press of size h, made u seconds after a step, earns the step's cell h w(u), where

    w(u) = ∫ f_delay(d) g(u − d) dd, from 0 to u,
    g(v) = exp(−v / HORIZON) (1 + PROMPT exp(−v / MOMENT)).

Time in which the trainer is present is credited in the same way, and matures each step to a count
of 1. So silence counts as zero feedback, but only while someone is there to be silent.
"""

from bisect import bisect

import numpy as np

from dtamer.runtime.learners.credit import Delay
from dtamer.runtime.learners.interface import Array
from dtamer.runtime.learners.kernel.head import CELLS
from dtamer.runtime.learners.table import Table

HORIZON = 3.9  # seconds
PROMPT, MOMENT = 0.9, 0.5  # extra credit for what the trainer saw in these last seconds
PRESENCE = 20.0  # seconds after a press or guidance, until the trainer is taken to have left
ARRIVAL = 3.0  # seconds that a returning trainer is taken to have watched before pressing
MEMORY = 0.9  # what a cell keeps of its account at each visit
VISIT = 1.0  # seconds; the steps in a cell within this are one visit
EXAMPLE = 4.0  # a guided step counts as one that earned this much above the average
TENURE = 250.0  # seconds by which a switch, or 10 counted steps, put off a cell's reuse
TRAIL = 9000  # at least this many steps, and as many presses, are kept for undo
FORGOTTEN = 1000  # visits, after which nothing is left

STEP = np.dtype([("t", "f8"), ("cell", "i8"), ("visit", "i8")])
PRESS = np.dtype([("value", "f8"), ("t", "f8"), ("known", "f8")])  # the last step's time by then
_ARRAYS = ("sums", "counts", "visits", "visited")
_NUMBERS = ("average", "attention", "_listened", "_heard", "_lessons", "_loudness")


class Ledger:
    def __init__(self, delay: Delay) -> None:
        self._lags, self._credit = _credit_curve(delay)
        self._area = float(np.trapezoid(self._credit, self._lags))
        self.sums, self.counts = np.zeros(CELLS), np.zeros(CELLS)
        self.visits, self.visited = np.zeros(CELLS, np.int64), np.zeros(CELLS)
        self._steps, self._presses = Table((), STEP), Table((), PRESS)
        self.now = -np.inf  # the last step's time
        self.average = 0.0  # the feedback that follows a step
        self.attention = 0.0  # seconds for which the trainer has been present
        self._listened = self._heard = -np.inf  # when time was last credited; the last lesson
        self._shown = -np.inf  # the last guided step
        self._lessons = self._loudness = 0.0  # presses and guided steps: how many; their total size

    @property
    def taught(self) -> bool:
        return self._lessons > 0

    @property
    def watched(self) -> bool:
        return self.now - self._heard < PRESENCE

    def add_step(self, t: float, cell: int, is_new: bool) -> None:
        if is_new:
            self.sums[cell] = self.counts[cell] = 0
            self.visits[cell] += FORGOTTEN  # so that the old cell's steps earn this one nothing
            self.visited[cell] = t
        elif t - self.visited[cell] > VISIT:
            self.visited[cell] = t
            if t - self._heard < PRESENCE:
                self.visits[cell] += 1
                self.sums[cell] *= MEMORY
                self.counts[cell] *= MEMORY
        self.now = t
        self._steps.append((t, cell, self.visits[cell]))
        if len(self._steps) >= 2 * TRAIL:
            self._steps.replace(self._steps.rows[-TRAIL:].copy())

    def amend_step(self, cell: int, is_new: bool) -> None:
        self._steps.pop()
        self.add_step(self.now, cell, is_new)

    def add_example(self) -> None:
        """Count the last step as one that the trainer wanted."""
        cell, unit = self._steps.rows[-1]["cell"], self._unit
        self.sums[cell] += (self.average + EXAMPLE) * unit
        self.counts[cell] += 1
        self._add_lesson(unit)
        self._shown = self.now

    def add_press(self, value: float, t: float) -> None:
        if len(self._presses) >= 2 * TRAIL:
            self._presses.replace(self._presses.rows[-TRAIL:].copy())
        self._presses.append((value, t, self.now))
        self._spread(self.sums, value, t, self.now)
        self._add_lesson(abs(value))

    def undo(self) -> bool:
        if not len(self._presses):
            return False
        value, t, known = self._presses.rows[-1].item()
        if len(self._steps) >= TRAIL and known - self._lags[-1] < self._steps.rows[0]["t"]:
            return False  # its steps are no longer kept
        self._presses.pop()
        self._spread(self.sums, -value, t, known)
        self._lessons -= value != 0
        self._loudness -= abs(value)
        return True

    def recall_presence(self) -> None:
        """Date the trainer's presence from the lessons that still stand."""
        self._heard = max([self._shown, *self._presses.rows["known"][-1:].tolist()])

    def listen(self) -> None:
        """Credit the time since the last call, if the trainer is present."""
        now = self.now
        if self.watched:
            seconds = min(now - self._listened, ARRIVAL)
            pieces = int(seconds / 0.5) + 1
            for piece in range(pieces):
                middle = now - seconds * (piece + 0.5) / pieces
                self._spread(self.counts, seconds / pieces / self._area, middle, now)
            self.attention += seconds
            self._listened = now

    def targets(self, cells: int) -> tuple[Array, Array]:
        """Each cell's mean feedback less the average, in typical presses, and its count."""
        sums, counts = self.sums[:cells] / self._unit, self.counts[:cells]
        self.average = float(sums.sum() / (counts.sum() + 1))
        return (sums - self.average * counts) / np.maximum(counts, 1), counts

    def spare_cell(self, switches: Array) -> int:
        """The next free cell or, with none left, the one that is least worth keeping."""
        if len(switches) < CELLS:
            return len(switches)
        worth = self.visited + TENURE * (np.minimum(self.counts, 30) / 10 + switches)
        worth[self.counts == 0] -= 1e6  # made in the trainer's absence
        awaited = self._lags[-1] if self.watched else ARRIVAL
        worth[self.visited > self.now - awaited] += 2e6  # its presses may yet come
        return int(worth.argmin())

    def state(self) -> dict[str, Array]:
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        arrays |= {"steps": self._steps.rows, "presses": self._presses.rows}
        numbers = {
            name.lstrip("_"): np.array(getattr(self, name)) for name in (*_NUMBERS, "_shown")
        }
        return {name: array.copy() for name, array in arrays.items()} | numbers

    def restore(self, state: dict[str, Array]) -> None:
        for name in _ARRAYS:
            getattr(self, name)[:] = state[name]
        for name in _NUMBERS:
            setattr(self, name, float(state[name.lstrip("_")]))
        self._shown = float(state.get("shown", -np.inf))
        self._steps.replace(state["steps"])
        self._presses.replace(state["presses"])
        if not np.isfinite(self._presses.rows["value"]).all():
            raise ValueError("a press is out of range")
        self.now = float(self._steps.rows["t"][-1]) if len(self._steps) else -np.inf

    @property
    def _unit(self) -> float:
        """The size of a typical press, so that one trainer's ±0.1 teaches as another's ±10."""
        return max(self._loudness / self._lessons, 1e-6) if self._lessons else 1.0

    def _add_lesson(self, size: float) -> None:
        self._lessons += size != 0
        self._loudness += size
        self._heard = self.now

    def _spread(self, account: Array, amount: float, t: float, known: float) -> None:
        """Add amount × w to the cell of each step before t that had been taken by `known`."""
        steps = self._steps.rows
        first = bisect(steps["t"], t - self._lags[-1])
        steps = steps[first : bisect(steps["t"], min(t, known))]
        cells = steps["cell"]
        kept = MEMORY ** np.minimum(self.visits[cells] - steps["visit"], FORGOTTEN)
        np.add.at(
            account, cells, amount * kept * np.interp(t - steps["t"], self._lags, self._credit)
        )

    def credit_at(self, lags: Array) -> Array:
        return np.interp(lags, self._lags, self._credit, left=0, right=0)


def _credit_curve(delay: Delay) -> tuple[Array, Array]:
    """w, at lags up to where it is about 2% of its peak."""
    tick = 0.025
    lags = np.arange(0, delay.longest + 4 * HORIZON, tick)
    reactions = np.diff(np.interp(lags, delay.seconds, delay.cdf), prepend=0)
    fading = np.exp(-lags / HORIZON) * (1 + PROMPT * np.exp(-lags / MOMENT))
    return lags, np.convolve(reactions, fading)[: len(lags)]
