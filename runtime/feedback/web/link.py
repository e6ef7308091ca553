"""The server's half of the link: each message of a page counts once, at the time it was made.

`link.js` is the other half. Neither knows what the messages mean.

A message is a JSON object with `say`, and `at`, in ms on the page's clock. It may have a number,
`n`, by which the page sends it again until it is answered. The message "beat" asks for the state,
and for the answers from number `from` on. The reply has `link`. A state without that is one that
the server has sent unasked.
"""

import json
import math
from collections import deque
from time import perf_counter
from typing import Any, NamedTuple

BEAT = "beat"
MAX_RATE = 100  # messages a second, and in a burst; the page's beats take 20
MAX_ANSWERS = 256  # that are kept; a page has far fewer messages unanswered
TRANSITS = 1000  # about a minute's
SLEEP_SECONDS = 0.25  # a page's clock that has lost more than this has stood still


class Message(NamedTuple):
    fields: dict[str, Any]  # all of its numbers are floats
    made: float  # by perf_counter, or −∞ if there is no telling
    number: int | None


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


class PageClock:
    """Arrival less `at` is the offset of the two clocks plus the time in transit.

    The least of those over the last minute stands for the offset.
    """

    def __init__(self) -> None:
        self._transits: deque[float] = deque(maxlen=TRANSITS)
        self._good_from = -math.inf

    def read(self, at: float, arrived: float) -> float:
        self._transits.append(arrived - at)
        return at + min(self._transits) if at >= self._good_from else -math.inf

    def check(self, at: float, earliest: float) -> None:
        """A browser's clock stands still while its phone sleeps, which voids earlier readings."""
        if not self._transits or at + min(self._transits) < earliest - SLEEP_SECONDS:
            self._transits.clear()
            self._good_from = at


class Page:
    """What outlives a page's connections. Any thread may `answer`."""

    def __init__(self) -> None:
        self.clock = PageClock()
        self.last_number = 0
        self.connection: Connection | None = None  # the newest that has spoken
        self._answers: deque[tuple[int, bool]] = deque(maxlen=MAX_ANSWERS)

    def answer(self, number: int | None, taken: bool) -> None:
        if number is not None:
            self._answers.append((number, taken))

    def answers(self, first: float) -> list[tuple[int, bool]]:
        return [answer for answer in self._answers.copy() if answer[0] >= first]


class Connection:
    """One WebSocket of a page. Make it before the handshake is answered."""

    def __init__(self, page: Page, serial: int) -> None:
        self.page, self._serial = page, serial
        self._allowance, self._replied_at = Allowance(MAX_RATE, MAX_RATE), perf_counter()
        self._awaited = math.inf  # the first number that the page has no answer to

    def read(self, text: str) -> Message | None:
        """None if it has been read before. Raise ValueError if the connection should be closed."""
        now, page = perf_counter(), self.page
        if not self._allowance.spend():
            raise ValueError("too many messages")
        if page.connection is not None and page.connection._serial > self._serial:
            raise ValueError("the page has connected again")
        page.connection, fields = self, _parse(text)
        at, number = fields["at"] / 1000, int(fields["n"]) if "n" in fields else None
        if "from" in fields:  # such a page sends a beat only when it has the last reply
            self._awaited = fields["from"]
            page.clock.check(at, self._replied_at)
        if number is not None:
            if number <= page.last_number:
                return None
            page.last_number = number
        return Message(fields, page.clock.read(at, now), number)

    def reply(self) -> list[tuple[int, bool]]:
        """The answers to send now."""
        self._replied_at = perf_counter()
        return self.page.answers(self._awaited)


def _parse(text: str) -> dict[str, Any]:
    match fields := json.loads(text, parse_int=float):
        case {"say": _, "at": _}:
            numbers = (fields.get(key, 0.0) for key in ("at", "n", "from"))
            if all(isinstance(number, float) and math.isfinite(number) for number in numbers):
                return fields
    raise ValueError("not a message of the page")
