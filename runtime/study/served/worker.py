"""A participant's own process: one part of theirs, through the one loop.

The server sends a job, and then what its `Feed` is told. When it asks the process to end, or dies,
the run is saved. Each report that goes back may have a JPEG with it.
"""

import json
import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue

from dtamer.runtime.activities.teach import Sitting
from dtamer.runtime.child import Message, Packet, Parent
from dtamer.runtime.control.events import Inbox, Kind
from dtamer.runtime.display.status import Status, shares
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.web.link import Jpeg
from dtamer.runtime.feedback.web.remote import SOURCE, Remote, Report
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.study.job import Job

Heard = SimpleQueue[Packet | None]

PLAYING, TEACHING = {Kind.PAUSE, Kind.GUIDE}, {Kind.PAUSE, Kind.GUIDE, Kind.PRESS, Kind.UNDO}
LAST_MOMENT = 0.005  # seconds


class PageSource(Remote):
    """Unlike the phone's, the clock runs whenever this page is there, and only then."""

    def __init__(
        self, job: Job, heard: Heard, report: Report, inbox: Inbox, status: Status
    ) -> None:
        super().__init__(heard, report, inbox, status)
        status.in_study, status.paced = True, False  # in games by hand too
        self._games = job.games
        self._until = 60 * job.minutes or math.inf
        self._present = self._closing = self._closed = False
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

    def _recall(self, run: Run) -> None:
        """What earlier sittings took in, and whether the last was left paused."""
        paused = False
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


def main() -> None:
    heard = Heard()
    server, sender = Parent(heard.put), ThreadPoolExecutor(1)

    def report(news: Message, picture: Jpeg | None) -> None:
        """On another thread, so that the loop waits for neither the JPEG nor the server."""
        sender.submit(lambda: server.send(news, picture() if picture else b""))

    if (packet := heard.get()) is None:
        return
    try:
        job = Job.from_packet(packet)
        source = partial(PageSource, job, heard, report)
        job.perform(Sitting(1, [SOURCE], headless=True, source=source))
    except (InputError, OSError) as error:
        report({"error": str(error)[:1000]}, None)


if __name__ == "__main__":
    main()
