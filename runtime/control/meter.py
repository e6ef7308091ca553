"""How well the loop keeps time."""

from collections import Counter

import numpy as np

from dtamer.runtime.control.clock import Clock
from dtamer.runtime.control.events import Event, Kind, Step, Watcher

BIN_SECONDS = 1e-4  # times are counted in bins, so that a robot can run for months


class Meter(Watcher):
    """Put it early among the watchers, or their time counts as the agent's.

    Jitter is how far the time from one step to the next is from the period. Latency is from when a
    press was made until the agent has taken it in.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._jitter: Counter[int] = Counter()
        self._latency: Counter[int] = Counter()
        self._last: float | None = None
        self._dropped = 0
        self._held: set[Kind] = set()

    def on_step(self, step: Step) -> None:
        if self._last is not None and step.period:
            gap = step.t - self._last
            self._jitter[round(abs(gap - step.period) / BIN_SECONDS)] += 1
            self._dropped += max(round(gap / step.period) - 1, 0)
        self._last = step.t

    def on_event(self, event: Event) -> None:
        if event.kind in (Kind.PAUSE, Kind.STOP):
            (self._held.add if event.value else self._held.discard)(event.kind)
        elif event.kind == Kind.PRESS and not self._held:  # the clock is running
            self._latency[round(max(0.0, self._clock.now() - event.t) / BIN_SECONDS)] += 1

    def report(self) -> list[str]:
        lines = []
        if self._jitter:
            lines.append(f"Step jitter: {_spread(self._jitter)}; steps dropped: {self._dropped}.")
        if self._latency:
            lines.append(f"Press-to-update latency: {_spread(self._latency)}.")
        return lines


def _spread(counts: Counter[int]) -> str:
    weights = list(counts.values())
    bins = np.quantile(list(counts), [0.5, 0.99, 1], weights=weights, method="inverted_cdf")
    median, high, worst = 1000 * BIN_SECONDS * bins
    return f"median {median:.1f} ms, 99th percentile {high:.1f} ms, worst {worst:.1f} ms"
