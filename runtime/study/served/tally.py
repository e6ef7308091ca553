"""A run's presses, in the few numbers that the researcher's page shows."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from dtamer.runtime.storage.runlog import Run


class Tally(NamedTuple):
    good: int
    bad: int
    median: float | None  # of the latencies, in seconds
    worst: float | None

    @classmethod
    def of(cls, good: int, bad: int, latencies: Sequence[float]) -> Self:
        """The latencies are in order."""
        if not latencies:
            return cls(good, bad, None, None)
        return cls(good, bad, latencies[len(latencies) // 2], latencies[-1])

    @classmethod
    def read(cls, path: Path) -> Self:
        with Run(path) as run:
            presses = run.presses()
        standing = [press.value > 0 for press in presses if not press.undone]
        latencies = sorted(press.latency for press in presses if press.latency is not None)
        return cls.of(sum(standing), len(standing) - sum(standing), latencies)
