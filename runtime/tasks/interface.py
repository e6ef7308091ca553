"""What the loop asks of a game or a robot."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from dtamer.runtime.preprocess import Crop, Frame


class Outcome(NamedTuple):
    applied: int  # the action really taken
    reward: float = 0.0
    done: bool = False


class Task(Protocol):
    name: str  # canonical, so that it can be compared with an encoder's task
    actions: Sequence[str]  # the idle one first
    crop: Crop | None  # the part of the frame that a new encoder is to see

    def reset(self) -> None:
        """Start a game."""

    def observe(self) -> Frame: ...

    def apply(self, action: int) -> Outcome: ...

    def stop(self) -> None:
        """Go idle until the next `apply`."""

    def close(self) -> None: ...
