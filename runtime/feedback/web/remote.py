"""What one open page says, and when it meant it."""

import json
import math
from collections import deque
from time import monotonic

import numpy as np

from dtamer.runtime.control.clock import Clock
from dtamer.runtime.control.events import Event, Inbox, Kind, Step, Watcher

SOURCE = "web"
BUTTONS = {
    "good": (Kind.PRESS, 1.0),
    "bad": (Kind.PRESS, -1.0),
    "undo": (Kind.UNDO, 0.0),
    "pause": (Kind.PAUSE, 0.0),
    "explore": (Kind.EXPLORE, 0.0),
    "slower": (Kind.RATE, -1.0),
    "faster": (Kind.RATE, 1.0),
    "stop": (Kind.STOP, 1.0),
    "release": (Kind.STOP, 0.0),
    "quit": (Kind.QUIT, 0.0),
}
BEAT = "beat"  # asks for the view, and shows that the page is still there
MAX_RATE = 100  # messages a second, and in a burst; the page's beats take 20
STALE_SECONDS = 1.0  # what would set the robot moving is dropped if it comes later than this
TRANSITS = 1000  # about a minute's


class History(Watcher):
    """What the run's clock read at each recent moment, as it may have been paused since."""

    restless = True  # the server's thread may put a stop in the inbox at any time

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._readings: deque[tuple[float, float]] = deque(maxlen=400)

    def on_step(self, step: Step) -> None:
        self._readings.append((monotonic(), self._clock.now()))

    def on_event(self, event: Event) -> None:
        if event.kind in (Kind.PAUSE, Kind.STOP):
            self._readings.append((monotonic(), self._clock.now()))

    def ago(self, seconds: float) -> float:
        now = monotonic()
        walls, readings = zip(*self._readings.copy(), (now, self._clock.now()), strict=True)
        return float(np.interp(now - seconds, walls, readings))


class Remote:
    """Each message is {"say": a button, "beat" or a guide's index, "at": ms on the page's clock}.

    Arrival less `at` is the offset of the two clocks plus the time in transit. The least of those
    over the last minute stands for the offset, so what a message has beyond it is its delay.
    """

    def __init__(self, inbox: Inbox, history: History, guides: int, missing: set["Remote"]) -> None:
        """`missing` is shared by all, since a page that comes back may do so as a new one."""
        self._inbox, self._history, self._guides, self._missing = inbox, history, guides, missing
        self._transits: deque[float] = deque(maxlen=TRANSITS)
        self._allowance, self._heard_at = float(MAX_RATE), monotonic()
        self._present = False

    def hear(self, text: str) -> bool:
        """Return whether it was a beat. Raise ValueError if it is malformed, or one too many."""
        now = monotonic()
        self._allowance = min(self._allowance + (now - self._heard_at) * MAX_RATE, MAX_RATE) - 1
        self._heard_at = now
        if self._allowance < 0:
            raise ValueError("too many messages")
        say, at = self._parse(text)
        self._transits.append(now - at)
        delay = now - at - min(self._transits)
        if not self._present and delay < STALE_SECONDS:
            self._present = True
            if self._missing:
                self._missing.clear()
                self._inbox.put(Kind.LOST, SOURCE, 0.0)
        if say == BEAT:
            return True
        kind, value = (Kind.GUIDE, float(say)) if isinstance(say, int) else BUTTONS[say]
        moves = say in ("release", "pause") or (kind == Kind.GUIDE and value >= 0)
        if not moves or delay < STALE_SECONDS:
            self._inbox.put(kind, SOURCE, value, self._history.ago(delay))
        return False

    def lose(self) -> None:
        if self._present:
            self._present = False
            self._missing.add(self)
            self._inbox.put(Kind.LOST, SOURCE, 1.0)

    def _parse(self, text: str) -> tuple[str | int, float]:
        match json.loads(text, parse_int=float):
            case {"say": say, "at": float(at)} if math.isfinite(at):
                if isinstance(say, str) and (say == BEAT or say in BUTTONS):
                    return say, at / 1000
                if isinstance(say, float) and say in range(-1, self._guides):
                    return int(say), at / 1000
        raise ValueError("not a message of the page")
