"""An agent as plain values, which storage/ can write."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from dtamer.runtime.learners.interface import Array, Learner, Setup

FORMAT_VERSION = 3
# The keys of a header that say where it was taught.
ORIGIN = ("task", "task_settings", "options", "sensor_names")

Successor = Callable[[str | None], "Snapshot"]  # the agent with this learner, or its nearest


class Retired(NamedTuple):
    """What stands in for a learner that dtamer no longer has."""

    player: Callable[[Setup], Learner]  # acts as it did with learning off
    successor: Successor


@dataclass(frozen=True)
class Snapshot:
    """An agent at one instant. Later teaching leaves it unchanged, so any thread may write it."""

    header: dict[str, Any]
    arrays: dict[str, Array]
    version: int = FORMAT_VERSION  # of the file that it came from
    retired: Retired | None = None

    def without_views(self) -> "Snapshot":
        """An encoder remembers the last frame, and `linear` those that a press may yet be for."""
        arrays = {name: array for name, array in self.arrays.items() if name != "previous"}
        if self.header["settings"]["learner"] == "linear" and "encoder" in arrays:
            arrays["learner.frames"] = arrays["learner.frames"].ravel()[:0]
        return replace(self, arrays=arrays)

    def at(self, position: tuple[int, int]) -> "Snapshot":
        """With the count of a log's steps and events that the agent has taken in."""
        return Snapshot(self.header | {"log": position}, self.arrays)
