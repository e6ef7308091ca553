"""What sets a participant's page apart from the phone's, as the loop in their process sees it."""

import json
import math
from bisect import insort
from queue import SimpleQueue

from dtamer.runtime.child import Message, Packet
from dtamer.runtime.control.events import Event, Inbox, Kind
from dtamer.runtime.display.status import Status, shares
from dtamer.runtime.feedback.web.link import Jpeg
from dtamer.runtime.feedback.web.remote import SOURCE, Remote, Report
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.study.job import Job
from dtamer.runtime.study.served.tally import Tally

PLAYING, TEACHING = {Kind.PAUSE, Kind.GUIDE}, {Kind.PAUSE, Kind.GUIDE, Kind.PRESS, Kind.UNDO}
LAST_MOMENT = 0.005  # seconds


class PageSource(Remote):
    """The clock runs whenever the page is there, and only then."""

    def __init__(
        self,
        job: Job,
        heard: SimpleQueue[Packet | None],
        report: Report,
        inbox: Inbox,
        status: Status,
    ) -> None:
        def add_tally(news: Message, picture: Jpeg | None) -> None:
            report(news | {"tally": Tally.of(status.good, status.bad, self._latencies)}, picture)

        super().__init__(heard, add_tally, inbox, status)
        status.in_study, status.paced = True, False  # in games by hand too
        self._games = job.games and len(status.scores) + job.games
        self._until = self._clock.now() + 60 * job.minutes if job.minutes else math.inf
        self._present = self._closing = self._closed = False
        self._latencies: list[float] = []
        if job.minutes and job.out.exists():
            with Run(job.out) as run:
                self._recall(run)

    def poll(self) -> None:
        """When time is up the loop is held, for the presses that are still on their way."""
        super().poll()
        self._closing |= self._clock.now() >= self._until - LAST_MOMENT
        held = not self._closed and (self._closing or not self._present)
        if held != self._status.stopped:
            self._inbox.put(Kind.STOP, SOURCE, float(held))

    def on_event(self, event: Event) -> None:
        super().on_event(event)
        if event.kind == Kind.PRESS and event.detail:
            insort(self._latencies, event.detail["latency"])

    def _recall(self, run: Run) -> None:
        """What earlier sittings took in, and whether the last was left paused."""
        paused = False
        self._latencies = sorted(p.latency for p in run.presses() if p.latency is not None)
        for _, row in run.events():
            paused = bool(row.value) if row.kind == Kind.PAUSE else paused
            if "n" in (detail := json.loads(row.detail or "{}")):
                self._taken[detail.get("page", ""), detail["n"]] = row.kind != Kind.IGNORED
        if paused:
            self._inbox.put(Kind.PAUSE, "server")

    def _note_presence(self, present: bool, closed: bool) -> None:
        super()._note_presence(present, closed)
        self._present, self._closed = present, self._closed or closed

    def _allows(self, kind: Kind) -> bool:
        return kind in (PLAYING if self._games else TEACHING) and super()._allows(kind)

    def _state(self) -> Message:
        status, actions = self._status, self._status.actions
        state = super()._state() | {"closing": self._closing}
        if games := self._games:
            state["doing"] = f"Game {min(len(status.scores) + 1, games)} of {games}"
            state["guides"] = ["nothing" if name == "noop" else name for name in status.guides]
            state["waits"] = actions.idle is None
        elif status.stopped:
            state["doing"] = ""
        if not (games or actions.continuous) and status.show_predictions:
            values = status.step.choice.values if status.step else [0.0] * len(actions.names)
            state["shares"] = [round(100 * share) for share in shares(values)]
        return state
