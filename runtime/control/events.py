"""What passes between the loop and all that is around it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from dtamer.runtime.control.clock import Clock
from dtamer.runtime.encoders.encoder import Features
from dtamer.runtime.learners.interface import Choice
from dtamer.runtime.specs import Action, Frame, Observation, Vector
from dtamer.runtime.tasks.interface import View

UNFOCUSED = 2.0


class Kind(StrEnum):
    """What a source can say. Each name's text is what the run log keeps.

    STOP with value 1 latches the safety stop: the task goes idle, the clock stands still, and no
    step is taken until a STOP with value 0 from any source. Ending a pause does not release it.
    Presses and undos still count, for the steps before it.

    LOST with value 1 says that a source's remote (a phone, a pad, a terminal) has gone, and its
    stop key with it. That latches the stop: watchers hear the LOST, then a STOP from the same
    source. Value 0 says that the remote is back, which releases nothing: a person must. So to
    show whether the task is stopped, a watcher need only follow STOP. The value UNFOCUSED says
    that a robot's window or terminal no longer gets the keys, which stops it in the same way.
    """

    PRESS = "press"  # value: the feedback
    IGNORED = "ignored"  # watchers see this for a PRESS past the rate limit, or with learning off
    STOP = "halt"  # value: 1 latches the safety stop, 0 releases it
    LOST = "lost"  # value: 1 if the source's remote has gone, 0 if it is back
    UNDO = "undo"  # as watchers see it, value: 1 if a press was taken back, else 0
    PAUSE = "pause"  # a toggle; as watchers see it, value: 1 if now paused, else 0
    EXPLORE = "explore"  # a toggle; as watchers see it, value: 1 if now allowed, else 0
    BEST = "best"  # a toggle, of acting with learning off; as watchers see it, value: 1 if so
    BEGIN = "begin"  # leaves the window's first page; value: which of its ways was chosen
    GUIDE = "guide"  # value: which of the spec's guides a person holds, or -1 once they let go
    RATE = "rate"  # value: -1 for slower, 1 for faster; as watchers see it, decisions a second
    PLACES = "places"  # a toggle, of showing what the encoder sees
    QUIT = "quit"


# Every source's keys stand for these. A user's buttons and the page's messages go by these names.
BUTTONS = {
    "good": (Kind.PRESS, 1.0),
    "bad": (Kind.PRESS, -1.0),
    "undo": (Kind.UNDO, 0.0),
    "pause": (Kind.PAUSE, 0.0),
    "explore": (Kind.EXPLORE, 0.0),
    "best": (Kind.BEST, 0.0),
    "places": (Kind.PLACES, 0.0),
    "slower": (Kind.RATE, -1.0),
    "faster": (Kind.RATE, 1.0),
    "stop": (Kind.STOP, 1.0),
    "release": (Kind.STOP, 0.0),
    "quit": (Kind.QUIT, 0.0),
}


@dataclass(frozen=True, slots=True)
class Event:
    kind: Kind
    t: float  # when it happened, which may be well before the loop hears of it
    source: str
    value: float = 0.0
    point: Vector | None = None  # for GUIDE on axes: the action, as sticks or several keys give it
    detail: Mapping[str, Any] | None = None  # what else the log is to keep, as JSON


@dataclass(frozen=True, slots=True)
class Step:
    t: float
    observation: Observation
    features: Features
    sensors: Vector
    choice: Choice
    applied: Action | None  # None if it was stale or waiting, and has no idle action
    guided: bool
    reward: float  # for the log and the display, never for the agent
    score: float  # of this game so far
    done: bool  # the game ended with this step
    stale: bool = False  # the camera gave no new frame, so the robot was kept idle
    period: float | None = None  # the seconds due since the last step, if it was on schedule
    lost: bool = False  # the view is unlike those that the encoder was trained on
    waiting: bool = False  # it is lost, and a deployed robot, so it was kept stopped

    @property
    def image(self) -> Frame:
        """The picture, in a step that observed one."""
        seen: Any = self.observation
        return seen["image"] if isinstance(seen, Mapping) else seen


class Rules(NamedTuple):
    """What a study's participant may do and see.

    None may switch the agent's exploring or learning, change the pace or look through the encoder.
    """

    guidance: bool = False
    show_score: bool = True
    show_predictions: bool = True


class Inbox:
    """Where feedback sources, on any thread, leave events for the loop. `rules` are a study's."""

    def __init__(self, clock: Clock, rules: Rules | None = None) -> None:
        self.clock, self.rules = clock, rules
        self._queue: SimpleQueue[Event] = SimpleQueue()

    def allows(self, kind: Kind) -> bool:
        if self.rules is None:
            return True
        barred = Kind.EXPLORE, Kind.BEST, Kind.RATE, Kind.PLACES
        return self.rules.guidance if kind == Kind.GUIDE else kind not in barred

    def put(
        self,
        kind: Kind,
        source: str,
        value: float = 0.0,
        t: float | None = None,
        point: Vector | None = None,
        detail: Mapping[str, Any] | None = None,
    ) -> None:
        if self.allows(kind):
            t = self.clock.now() if t is None else t
            self._queue.put(Event(kind, t, source, value, point, detail))

    def push(self, button: str, source: str, t: float | None = None) -> None:
        kind, value = BUTTONS[button]
        self.put(kind, source, value, t)

    def put_back(self, events: Iterable[Event]) -> None:
        for event in events:
            self._queue.put(event)

    def drain(self) -> list[Event]:
        return [self._queue.get() for _ in range(self._queue.qsize())]


class Watcher:
    """A window, log, meter or feedback source. All calls come on the loop's thread.

    When a watcher hears of a step or an event, the agent has already taken it in, along with
    the end of the episode if the step was `done`.

    Waking costs a small board more than most polls do, so the loop sleeps from step to step unless
    a watcher gives it a reason not to.
    """

    restless = False  # whether it must be polled, or the inbox read, every POLL_SECONDS
    shows = False  # whether it wants `on_view`; with none that does, the task draws nothing
    wakes_on: int | None = None  # a file descriptor whose input calls for a poll at once

    def poll(self) -> None:
        """Called before each step, and at least every 50 ms of a pause."""

    def on_step(self, step: Step) -> None:
        pass

    def on_view(self, view: View, t: float, opening: bool) -> None:
        """What the person is to see from now on: a game's `opening`, or an action's outcome."""

    def on_event(self, event: Event) -> None:
        """The moment to acknowledge a press."""

    def on_logging(self, run: Path, receipt: Callable[[], Callable[[], bool]]) -> None:
        """Before the loop. A `receipt()` tells whether all that was logged before it is on disk."""

    def on_saved(self, run: Path) -> None:
        """Tells a feedback source, after the loop, that all the teaching is on disk."""
