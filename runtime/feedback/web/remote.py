"""What the pages' messages mean to the loop."""

from collections import deque
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from dtamer.runtime.control.clock import Clock
from dtamer.runtime.control.events import Event, Inbox, Kind, Step, Watcher
from dtamer.runtime.display.status import Status
from dtamer.runtime.feedback.web.link import BEAT, Message, Page
from dtamer.runtime.specs import ContinuousActions, Vector

SOURCE = "web"
BUTTONS = {
    "good": (Kind.PRESS, 1.0),
    "bad": (Kind.PRESS, -1.0),
    "undo": (Kind.UNDO, 0.0),
    "pause": (Kind.PAUSE, 0.0),
    "explore": (Kind.EXPLORE, 0.0),
    "places": (Kind.PLACES, 0.0),
    "slower": (Kind.RATE, -1.0),
    "faster": (Kind.RATE, 1.0),
    "stop": (Kind.STOP, 1.0),
    "release": (Kind.STOP, 0.0),
    "quit": (Kind.QUIT, 0.0),
}
NEVER_LATE = ((Kind.STOP, 1.0), (Kind.GUIDE, -1.0))
STALE_SECONDS = 1.0  # a command that reaches the loop later than this is dropped
LATE_SECONDS = 10.0  # and a press that does is lost
HUNG_SECONDS = 1.0  # without a poll
READINGS = 2000  # of the clock: more than LATE_SECONDS has at the fastest rate

_tickets = count()


class Command(NamedTuple):
    kind: Kind
    value: float
    point: Vector | None = None


class History:
    """What the run's clock read at each recent moment, as it may have been paused since."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._readings: deque[tuple[float, float]] = deque(maxlen=READINGS)

    def note(self) -> None:
        self._readings.append((perf_counter(), self._clock.now()))

    def at(self, wall: float) -> float:
        walls, readings = zip(*self._readings, (perf_counter(), self._clock.now()), strict=True)
        return float(np.interp(wall, walls, readings))


class Remote(Watcher):
    """The server's thread calls `hear` and `lose`.

    Only when the loop polls is a message judged late or not, since the loop may be what stalled.
    It is answered once the agent has taken it in.
    """

    restless = True

    def __init__(self, inbox: Inbox, status: Status) -> None:
        self.saved: Path | None = None
        self._inbox, self._status, self._history = inbox, status, History(inbox.clock)
        self._present: set[Page] = set()  # the server's thread's
        # A command with its page and message, or the loss or arrival of a page.
        self._heard: SimpleQueue[tuple[Command, Page, Message | None]] = SimpleQueue()
        self._unanswered: dict[int | None, tuple[Page, Message]] = {}  # by ticket
        self._polled_at = perf_counter()
        self._lost = self._awaits_page = False

    @property
    def answering(self) -> bool:
        return perf_counter() - self._polled_at < HUNG_SECONDS

    def await_page(self) -> None:
        """Pause until a page is opened, or until someone goes on without one."""
        self._awaits_page = True
        self._inbox.put(Kind.PAUSE, SOURCE)

    def hear(self, page: Page, message: Message) -> None:
        """Raise ValueError if it says nothing that a page can say."""
        command = read_command(message.fields, self._status)
        if page not in self._present and perf_counter() - message.made < STALE_SECONDS:
            self._present.add(page)
            self._heard.put((Command(Kind.LOST, 0.0), page, None))
        if command is not None:
            self._heard.put((command, page, message))

    def lose(self, page: Page) -> None:
        if page in self._present:
            self._present.remove(page)
            self._heard.put((Command(Kind.LOST, 1.0), page, None))

    def poll(self) -> None:
        self._polled_at = perf_counter()
        for _ in range(self._heard.qsize()):
            command, page, message = self._heard.get()
            if message is None:
                self._note_presence(lost=bool(command.value))
            elif self._usable(command, self._polled_at - message.made):
                self._unanswered[ticket := next(_tickets)] = page, message
                t = self._history.at(message.made)
                self._inbox.put(command.kind, SOURCE, command.value, t, command.point, ticket)
            else:
                page.answer(message.number, taken=False)

    def on_step(self, step: Step) -> None:
        self._history.note()

    def on_event(self, event: Event) -> None:
        if event.kind in (Kind.PAUSE, Kind.STOP):
            self._history.note()
        if event.kind == Kind.PAUSE and not event.value:
            self._awaits_page = False
        if event.ticket in self._unanswered:
            page, message = self._unanswered.pop(event.ticket)
            page.answer(message.number, taken=event.kind != Kind.IGNORED)

    def on_saved(self, run: Path) -> None:
        self.saved = run

    def _note_presence(self, lost: bool) -> None:
        """Any page that arrives stands for the lost one, which may have been reloaded."""
        if lost or self._lost:
            self._lost = lost
            self._inbox.put(Kind.LOST, SOURCE, float(lost))
        if self._awaits_page:
            self._awaits_page = False
            self._inbox.put(Kind.PAUSE, SOURCE)

    def _usable(self, command: Command, delay: float) -> bool:
        if command.kind == Kind.RATE and not self._status.paced:
            return False
        if not self._inbox.allows(command.kind):
            return False
        if command.kind == Kind.PLACES and not self._status.has_sight:
            return False
        limit = LATE_SECONDS if command.kind == Kind.PRESS else STALE_SECONDS
        return delay < limit or (command.kind, command.value) in NEVER_LATE


def read_command(fields: dict[str, Any], status: Status) -> Command | None:
    """`say` is a button, a guide's index or −1. `held` may list all the guides held."""
    actions, guides = status.actions, range(len(status.guides))
    match fields["say"], fields.get("held", []):
        case str(say), _ if say == BEAT:
            return None
        case str(say), _ if say in BUTTONS:
            return Command(*BUTTONS[say])
        case float(say), list(held) if say in (-1, *guides) and all(g in guides for g in held):
            if held and isinstance(actions, ContinuousActions):
                return Command(Kind.GUIDE, say, actions.guide([int(guide) for guide in held]))
            return Command(Kind.GUIDE, say)
    raise ValueError("not a message of the page")
