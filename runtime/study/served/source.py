"""A participant's page, as the loop in their process sees it."""

import json
import math
from bisect import bisect_right, insort
from collections import deque
from collections.abc import Callable
from itertools import count
from queue import SimpleQueue
from time import perf_counter
from typing import Any

from dtamer.runtime.child import Message, Packet
from dtamer.runtime.control.events import Event, Inbox, Kind, Step, Watcher
from dtamer.runtime.display.status import GUIDE_KEYS, Status, key_words, shares
from dtamer.runtime.feedback.web.link import Allowance
from dtamer.runtime.feedback.web.remote import NEVER_LATE, SOURCE, STALE_SECONDS, read_command
from dtamer.runtime.specs import Frame
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.study.job import Job
from dtamer.runtime.study.served import limits
from dtamer.runtime.study.served.tally import Tally
from dtamer.runtime.tasks.interface import View

PLAYING, TEACHING = {Kind.PAUSE, Kind.GUIDE}, {Kind.PAUSE, Kind.GUIDE, Kind.PRESS, Kind.UNDO}
# All that a page is told of the status. The pace and exploring would give away the condition.
SHOWN = ["guides", "teaching", "paused", "good", "bad", "notice", "doing", "score", "time_left"]
SHOWN += ["warning"]
PULSE_SECONDS = 0.25  # between reports, at most
VIEWS = 4000  # whose times are kept: more than MAX_PRESS_AGE has
LAST_MOMENT = 0.005  # seconds


class PageSource(Watcher):
    """The clock runs only while the page is there.

    `heard` has the server's messages, and None once it wants the run saved:

    - `present`, whether the page is there, and `closed`, whether it knows that time is up;
    - or the `fields` of one of the page's, with when it was `made`.

    A message is logged with its number, and answered only once that is on disk. The page sends it
    until it is answered. So it counts once, whichever of page, server and process is cut off.
    """

    restless = shows = True

    def __init__(
        self,
        job: Job,
        heard: SimpleQueue[Packet | None],
        report: Callable[[Message, Frame | None], None],
        inbox: Inbox,
        status: Status,
    ) -> None:
        self._job, self._heard, self._report = job, heard, report
        self._inbox, self._clock, self._status = inbox, inbox.clock, status
        status.shows = True
        self._until = self._clock.now() + 60 * job.minutes if job.minutes else math.inf
        self._present = self._closing = self._closed = self._held = False
        self._views: deque[float] = deque(maxlen=VIEWS)
        self._taken: dict[int, bool] = {}  # by number: all that the log has
        self._unanswered: dict[int | None, int] = {}  # numbers, by ticket
        self._answers: deque[tuple[int, bool, Callable[[], bool]]] = deque()
        self._receipt: Callable[[], Callable[[], bool]] = lambda: lambda: True
        self._tickets, self._latencies = count(), list[float]()
        self._stale, self._reported_at, self._picture = True, -math.inf, status.picture
        self._pictures = Allowance(2, limits.MAX_PICTURES_A_SECOND)
        if job.minutes and job.out.exists():
            self._recall()

    def on_logging(self, receipt: Callable[[], Callable[[], bool]]) -> None:
        self._receipt = receipt

    def poll(self) -> None:
        for _ in range(self._heard.qsize()):
            match self._heard.get():
                case None:
                    self._inbox.put(Kind.QUIT, "server")
                case Packet({"fields": fields, "made": made}):
                    self._hear(fields, perf_counter() - made)
                case Packet({"present": present, "closed": closed}):
                    self._note_presence(present)
                    self._closed |= closed
        # When time is up the loop is held, for the presses that are still on their way.
        self._closing |= self._clock.now() >= self._until - LAST_MOMENT
        if (held := not self._closed and (self._closing or not self._present)) != self._held:
            self._held = held
            self._inbox.put(Kind.STOP, SOURCE, float(held))
        self._tell()

    def on_view(self, view: View, t: float, opening: bool) -> None:
        self._views.append(t)
        self._stale = True

    def on_step(self, step: Step) -> None:
        self._stale = True
        self._tell()

    def on_event(self, event: Event) -> None:
        self._stale = True
        if event.kind == Kind.PRESS and event.detail:
            insort(self._latencies, event.detail["latency"])
        if (number := self._unanswered.pop(event.ticket, None)) is not None:
            self._taken[number] = event.kind != Kind.IGNORED
            self._answers.append((number, self._taken[number], self._receipt()))

    def _recall(self) -> None:
        """What earlier sittings took in, and whether the last was left paused."""
        paused = False
        with Run(self._job.out) as run:
            self._latencies = sorted(p.latency for p in run.presses() if p.latency is not None)
            for _, row in run.events():
                paused = bool(row.value) if row.kind == Kind.PAUSE else paused
                if (number := json.loads(row.detail or "{}").get("n")) is not None:
                    self._taken[number] = row.kind != Kind.IGNORED
        if paused:
            self._inbox.put(Kind.PAUSE, "server")

    def _note_presence(self, present: bool) -> None:
        if present != self._present:
            self._present = present
            self._held |= not present  # the loop stops for a loss
            self._inbox.put(Kind.LOST, SOURCE, float(not present))

    def _hear(self, fields: dict[str, Any], delay: float) -> None:
        number = int(fields["n"])
        if number in self._taken:
            self._answers.append((number, self._taken[number], self._receipt()))
        elif number not in self._unanswered.values():
            try:
                self._put(fields, number, delay)
            except ValueError:
                self._answers.append((number, False, self._receipt()))

    def _put(self, fields: dict[str, Any], number: int, delay: float) -> None:
        """Raise ValueError if it may not be said, or is of no use any more."""
        command = read_command(fields, self._status)
        allowed = PLAYING if self._job.games else TEACHING
        if command is None or command.kind not in allowed or not self._inbox.allows(command.kind):
            raise ValueError("not a participant's")
        (kind, value, point), t, detail = command, None, dict[str, Any](n=number)
        if kind == Kind.PRESS:
            detail["seen"], t = self._time_of(fields.get("seen"), fields.get("age"))
        elif delay >= STALE_SECONDS and (kind, value) not in NEVER_LATE:
            raise ValueError("too late")
        self._unanswered[ticket := next(self._tickets)] = number
        self._inbox.put(kind, SOURCE, value, t, point, ticket, detail)

    def _time_of(self, seen: object, age: object) -> tuple[float, float]:
        """`seen` is the `t` that came with the picture on show, and `age` the ms since then.

        The press falls within the time for which that picture was the current one here.
        """
        if not (isinstance(seen, float) and isinstance(age, float) and math.isfinite(seen + age)):
            raise ValueError("a press with no picture")
        now = min(self._clock.now(), self._until)
        seen = min(max(seen, now - limits.MAX_PRESS_AGE, 0.0), now)
        following = bisect_right(self._views, seen)
        replaced = self._views[following] - 1e-6 if following < len(self._views) else now
        return seen, max(seen, min(seen + age / 1000, replaced, now))

    def _tell(self) -> None:
        answers = []
        while self._answers and self._answers[0][2]():
            answers.append(self._answers.popleft()[:2])
        now, status = perf_counter(), self._status
        if status.picture is not self._picture and not self._pictures.spend():
            if answers:  # the state waits with the picture, whose time it has
                self._report({"answers": answers}, None)
        elif answers or self._stale or now >= self._reported_at + PULSE_SECONDS:
            picture = None if status.picture is self._picture else status.picture
            self._stale, self._reported_at, self._picture = False, now, status.picture
            tally = Tally.of(status.good, status.bad, self._latencies)
            self._report({"answers": answers, "state": self._state(), "tally": tally}, picture)

    def _state(self) -> dict[str, Any]:
        status, actions = self._status, self._status.actions
        state = {name: getattr(status, name) for name in SHOWN} | {
            "t": self._clock.now(),
            "closing": self._closing,
            "in_study": True,
            "presses_only": not status.may_guide,
            "continuous": actions.continuous,
            "keys": GUIDE_KEYS[: len(status.guides)],
        }
        if games := self._job.games:
            state["doing"] = f"Game {min(len(status.scores) + 1, games)} of {games}"
            state["guides"] = ["nothing" if name == "noop" else name for name in status.guides]
            state |= {"words": key_words(actions.names), "waits": actions.idle is None}
        elif status.stopped:
            state["doing"] = ""
        if not (games or actions.continuous) and status.show_predictions:
            values = status.step.choice.values if status.step else [0.0] * len(actions.names)
            state["shares"] = [round(100 * share) for share in shares(values)]
        return state
