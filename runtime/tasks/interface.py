"""What the loop asks of a game or a robot."""

from typing import Any, NamedTuple, Protocol

from dtamer.runtime.encoders.preprocess import Crop, Frame


class Outcome(NamedTuple):
    applied: int  # the action really taken
    reward: float = 0.0
    done: bool = False
    stale: bool = False  # the frame was too old to act on


class Task(Protocol):
    name: str  # canonical, so that it can be compared with an encoder's task
    actions: list[str]  # the idle one first
    crop: Crop | None  # the part of the frame that a new encoder is to see
    settings: dict[str, Any]  # what else shapes a run, such as the frame skip, as JSON for the log

    def reset(self) -> None:
        """Start a game."""

    def observe(self) -> Frame: ...

    def apply(self, action: int) -> Outcome: ...

    def stop(self) -> None:
        """Go idle until the next `apply`."""

    def close(self) -> None: ...
