"""What passes between the loop and all that is around it."""

from dataclasses import dataclass
from enum import StrEnum
from queue import SimpleQueue

from dtamer.runtime.clock import Clock
from dtamer.runtime.encoder import Features
from dtamer.runtime.learners.interface import Choice
from dtamer.runtime.preprocess import Frame


class Kind(StrEnum):
    PRESS = "press"  # value: the feedback
    UNDO = "undo"  # as watchers see it, value: 1 if a press was taken back, else 0
    PAUSE = "pause"  # a toggle; as watchers see it, value: 1 if now paused, else 0
    EXPLORE = "explore"  # a toggle; as watchers see it, value: 1 if now allowed, else 0
    GUIDE = "guide"  # value: the action that a person holds, or -1 once they let go
    QUIT = "quit"


@dataclass(frozen=True, slots=True)
class Event:
    kind: Kind
    t: float  # when it happened, which may be well before the loop hears of it
    source: str
    value: float = 0.0


@dataclass(frozen=True, slots=True)
class Step:
    t: float
    frame: Frame  # what the agent saw
    features: Features
    choice: Choice
    applied: int
    guided: bool
    reward: float  # for the log and the display, never for the agent
    score: float  # of this game so far
    done: bool  # the game ended with this step


class Inbox:
    """Where feedback sources, on any thread, leave events for the loop."""

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self._queue: SimpleQueue[Event] = SimpleQueue()

    def put(self, kind: Kind, source: str, value: float = 0.0, t: float | None = None) -> None:
        self._queue.put(Event(kind, self.clock.now() if t is None else t, source, value))

    def drain(self) -> list[Event]:
        return [self._queue.get() for _ in range(self._queue.qsize())]


class Watcher:
    """A window, log, meter or feedback source. All three calls come on the loop's thread.

    When a watcher hears of a step or an event, the agent has already taken it in, along with
    the end of the episode if the step was `done`.
    """

    def poll(self) -> None:
        """Called every few milliseconds between steps, and during a pause."""

    def on_step(self, step: Step) -> None:
        pass

    def on_event(self, event: Event) -> None:
        """The moment to acknowledge a press."""
