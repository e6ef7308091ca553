"""What a server keeps of a run and of its pages. docs/teaching.md lists their messages.

page ── link.js ── stream.py ── Feed ═ another thread or process ═ remote.py ── the loop
"""

import math
from collections import deque
from collections.abc import Callable
from functools import lru_cache
from queue import SimpleQueue
from time import perf_counter

from dtamer.runtime.child import Message, Packet

KNOWN_PAGES = 64  # that may connect again and go on where they were
MAX_ANSWERS = 256  # that are kept; a page has far fewer messages unanswered
TRANSITS = 600  # about a minute's
SLEEP_SECONDS = 0.25  # a page's clock that has lost more than this has stood still
HUNG_SECONDS = 1.0  # without a report

Jpeg = Callable[[], bytes]  # a picture is compressed only if someone is to see it


class Allowance:
    """A token bucket: so many at once, and then `rate` a second."""

    def __init__(self, burst: float, rate: float) -> None:
        self._burst, self._rate = burst, rate
        self._left, self._at = burst, perf_counter()

    def spend(self) -> bool:
        now = perf_counter()
        self._left, self._at = min(self._left + (now - self._at) * self._rate, self._burst), now
        allowed = self._left >= 1
        self._left -= allowed
        return allowed


class Page:
    """What outlives a page's connections: its answers, and how its clock stands to ours.

    Arrival less `at` is the offset of the two clocks plus the time in transit. The least of those
    over the last minute stands for the offset.
    """

    def __init__(self) -> None:
        self.answers: deque[tuple[int, bool]] = deque(maxlen=MAX_ANSWERS)
        self._transits: deque[float] = deque(maxlen=TRANSITS)
        self._good_from = -math.inf

    def when(self, at: float) -> float:
        """When a message that has just come was made, by perf_counter, or −∞ if that is unknown."""
        self._transits.append(perf_counter() - at)
        return at + min(self._transits) if at >= self._good_from else -math.inf

    def check_clock(self, at: float, earliest: float) -> None:
        """A browser's clock stands still while its phone sleeps, which voids earlier readings."""
        if not self._transits or at + min(self._transits) < earliest - SLEEP_SECONDS:
            self._transits.clear()
            self._good_from = at


class Feed:
    """The newest that a run's `Remote` has reported, and the way to tell it things."""

    def __init__(self) -> None:
        self.state: Message = {}
        self.picture: Jpeg | None = None
        self.page = lru_cache(KNOWN_PAGES)(lambda name: Page())
        self.told: SimpleQueue[Packet | None] = SimpleQueue()
        self.listeners: set[Callable[[], None]] = set()
        self._reported_at = -math.inf

    @property
    def answering(self) -> bool:
        return perf_counter() - self._reported_at < HUNG_SECONDS

    def tell(self, message: Message) -> None:
        self.told.put(Packet(message))

    def take(self, report: Message, picture: Jpeg | None) -> None:
        self.state, self.picture = report["state"], picture or self.picture
        self._reported_at = perf_counter()
        for name, number, taken in report["answers"]:
            self.page(name).answers.append((number, taken))
        for listener in self.listeners:
            listener()
