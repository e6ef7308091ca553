"""What the pages' messages mean to the loop, and what the pages are told of it."""

import math
import shlex
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from queue import SimpleQueue
from time import perf_counter

import numpy as np

from dtamer.runtime.child import Message, Packet
from dtamer.runtime.control.events import BUTTONS, Event, Inbox, Kind, Step, Watcher
from dtamer.runtime.display.status import GUIDE_KEYS, Status, key_words
from dtamer.runtime.feedback.web.content import jpeg
from dtamer.runtime.feedback.web.link import Allowance, Jpeg
from dtamer.runtime.specs import ContinuousActions, Frame

SOURCE, BEAT = "web", "beat"
NEVER_LATE = ((Kind.STOP, 1.0), (Kind.GUIDE, -1.0))
SHOWN = ["guides", "teaching", "in_study", "paced", "paused", "stopped"]  # the parts of Status
SHOWN += ["good", "bad", "notice", "doing", "score", "time_left", "pace", "robot"]
SHOWN += ["has_sight", "sighted", "leaning", "way", "warning", "touring", "goal", "best"]
SHOWN += ["progress_line", "advice"]
STALE_SECONDS = 1.0  # a command that reaches the loop later than this is dropped
LATE_SECONDS = 10.0  # and a press that does is lost
PULSE_SECONDS = 0.1  # between reports, at most
MAX_PICTURES_A_SECOND = 30
READINGS = 2000  # of the clock: more than LATE_SECONDS has polls

Report = Callable[[Message, Jpeg | None], object]
Receipt = Callable[[], bool]  # whether something is on disk
Key = tuple[str, int]  # of a message: its page's name, and its number


def is_sayable(fields: Message, guides: int) -> bool:
    """`say` is a beat, a button, a guide's index or −1. `held` may list all the guides held."""
    match fields["say"], fields.get("held", []):
        case str(say), _:
            return say == BEAT or say in BUTTONS
        case float(say), list(held):
            return say in range(-1, guides) and all(guide in range(guides) for guide in held)
    return False


class Remote(Watcher):
    """`heard` has what a `Feed` was told, and None once the server wants the run saved.

    Only when the loop polls is a message judged late or not, since the loop may be what stalled.
    It is logged with its page and number, and answered once that is on disk. The page sends it
    until it is answered. So it counts once, whichever of page, server and run is cut off.
    """

    restless = True

    def __init__(
        self, heard: SimpleQueue[Packet | None], report: Report, inbox: Inbox, status: Status
    ) -> None:
        self.saved: Path | None = None
        self._heard, self._report, self._inbox, self._status = heard, report, inbox, status
        self._clock, status.shows = inbox.clock, True
        self._readings: deque[tuple[float, float]] = deque(maxlen=READINGS)  # wall's and run's
        self._taken: dict[Key, bool] = {}
        self._asked: list[tuple[str, Key]] = []  # in the last poll, and by which page
        self._answers: deque[tuple[Receipt, tuple[str, int, bool]]] = deque()
        self._receipt: Callable[[], Receipt] = lambda: lambda: True
        self._folder, self._lost, self._awaits_page = "", False, False
        self._picture: Frame | None = None
        self._pictures, self._due = Allowance(2, MAX_PICTURES_A_SECOND), -math.inf

    def await_page(self) -> None:
        """Pause until a page is opened, or until someone goes on without one."""
        self._awaits_page = True
        self._inbox.put(Kind.PAUSE, SOURCE)

    def poll(self) -> None:
        self._readings.append((perf_counter(), self._clock.now()))
        self.report()
        for _ in range(self._heard.qsize()):
            match self._heard.get():
                case None:
                    self._inbox.put(Kind.QUIT, "server")
                case Packet({"fields": fields, "made": made, "page": page}):
                    self._hear(fields, made, page)
                case Packet({"present": present, "closed": closed}):
                    self._note_presence(present, closed)

    def on_step(self, step: Step) -> None:
        self.report()

    def on_event(self, event: Event) -> None:
        self._due = -math.inf
        if event.kind == Kind.PAUSE and not event.value:
            self._awaits_page = False
        if event.source == SOURCE and "n" in (detail := event.detail or {}):
            self._taken[detail["page"], detail["n"]] = event.kind != Kind.IGNORED

    def on_logging(self, run: Path, receipt: Callable[[], Receipt]) -> None:
        self._folder, self._receipt = shlex.quote(str(run)), receipt

    def on_saved(self, run: Path) -> None:
        self.saved = run

    def report(self) -> None:
        """Tell the server how the run stands, if there is news."""
        for page, key in self._asked:
            self._answers.append((self._receipt(), (page, key[1], self._taken[key])))
        self._asked, answers, picture = [], [], self._status.picture
        while self._answers and self._answers[0][0]():
            answers.append(self._answers.popleft()[1])
        new = None if picture is self._picture else picture
        if answers or perf_counter() >= self._due or (new is not None and self._pictures.spend()):
            self._picture, self._due = picture, perf_counter() + PULSE_SECONDS
            shown = None if new is None else cache(partial(jpeg, new))
            self._report({"answers": answers, "state": self._state()}, shown)

    def _note_presence(self, present: bool, closed: bool) -> None:
        """Any page that arrives stands for the lost one, which may have been reloaded."""
        if self._lost or not present:
            self._lost = not present
            self._inbox.put(Kind.LOST, SOURCE, float(self._lost))
        if self._awaits_page:
            self._awaits_page = False
            self._inbox.put(Kind.PAUSE, SOURCE)

    def _hear(self, fields: Message, made: float, page: str) -> None:
        detail = None
        if "n" in fields:  # one that was kept over a reload names the page that made it
            key = str(fields.get("page", page)), int(fields["n"])
            self._asked.append((page, key))
            if key in self._taken:
                return
            self._taken[key], detail = False, {"page": key[0], "n": key[1]}
        say, actions, t, point = fields["say"], self._status.actions, None, None
        kind, value = BUTTONS.get(say) or (Kind.GUIDE, say)
        if kind == Kind.PRESS:
            timely = (t := self._time_of(fields, made)) is not None
        else:
            timely = perf_counter() - made < STALE_SECONDS or (kind, value) in NEVER_LATE
        if kind == Kind.GUIDE and fields.get("held") and isinstance(actions, ContinuousActions):
            point = actions.guide([int(guide) for guide in fields["held"]])
        if timely and self._allows(kind):
            self._inbox.put(kind, SOURCE, value, t, point, detail)

    def _time_of(self, press: Message, made: float) -> float | None:
        """What the run's clock read when it was made, or None if that is too long ago.

        A page may say what it read on its screen: the `t` that it had `seen`, and the ms since.
        That is earlier by the link's delay, which is no part of a person's reaction, unless they
        are watching a robot itself.
        """
        now, known = self._clock.now(), math.isfinite(made)
        walls, readings = zip(*self._readings, (perf_counter(), now), strict=True)
        t = float(np.interp(made, walls, readings)) if known else now
        if "seen" not in press:
            return t if perf_counter() - made < LATE_SECONDS else None
        if not (known and self._status.robot):
            t = min(t, max(press["seen"] + press.get("age", 0) / 1000, 0.0))
        return t if now - t < LATE_SECONDS else None

    def _allows(self, kind: Kind) -> bool:
        possible = {Kind.RATE: self._status.paced, Kind.PLACES: self._status.has_sight}
        return possible.get(kind, True) and self._inbox.allows(kind)

    def _state(self) -> Message:
        """In a study, nothing in it may give the condition away."""
        status, actions = self._status, self._status.actions
        return {name: getattr(status, name) for name in SHOWN} | {
            "t": self._clock.now(),
            "actions": actions.names,
            "continuous": actions.continuous,
            "presses_only": not status.may_guide,
            "keys": GUIDE_KEYS[: len(status.guides)],
            "words": key_words(actions.names),
            "may_explore": status.may_explore and not status.in_study,
            "folder": "" if status.in_study else self._folder,
        }
