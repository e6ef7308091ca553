"""The server's end of a participant's process. worker.py is the other."""

import asyncio
import os
from collections.abc import Callable
from time import perf_counter

from dtamer.runtime.child import Child, Message, Packet
from dtamer.runtime.feedback.web.remote import HUNG_SECONDS
from dtamer.runtime.study.job import Job
from dtamer.runtime.study.served import limits
from dtamer.runtime.study.served.tally import Tally

PROGRAM = "dtamer.runtime.study.served.worker"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # there are many processes


class Process:
    """It can be told things, stopped and killed from before it has started."""

    def __init__(self) -> None:
        self.state: Message = {}  # the newest, for the page
        self.picture = b""
        self.tally: Tally | None = None
        self.on_report: Callable[[list[tuple[int, bool]]], None] = lambda answers: None
        self.began_at = self._reported_at = perf_counter()
        self.moved_at = self.began_at  # when the picture or the time left last changed
        self._error: str | None = None
        self._child: Child | None = None
        self._early: list[Message] = []
        self._stopped = False

    @property
    def answering(self) -> bool:
        return bool(self.state) and perf_counter() - self._reported_at < HUNG_SECONDS

    async def run(self, job: Job) -> str | None:
        """Until it ends. Return what went wrong, if anything did."""
        if self._stopped:
            return None
        reports: asyncio.Queue[Packet | None] = asyncio.Queue()
        loop = asyncio.get_running_loop()
        self._child = child = Child(
            PROGRAM,
            lambda packet: loop.call_soon_threadsafe(reports.put_nowait, packet),
            ONE_THREAD | os.environ,
        )
        child.send(*job.as_packet())
        for message in self._early:
            child.send(message)
        try:
            patience = limits.START_SECONDS
            while report := await asyncio.wait_for(reports.get(), patience):
                self._take(*report)
                patience = limits.HUNG_SECONDS if self.state else patience
        except TimeoutError:
            return "its task or learner hung, and was ended"
        finally:
            await asyncio.to_thread(child.close)
        return self._error or (f"its process ended with {child.cause}" if child.status else None)

    def tell(self, message: Message) -> None:
        if self._child:
            self._child.send(message)
        else:
            self._early.append(message)

    def stop(self) -> None:
        """Have it save and end."""
        self._stopped = True
        if self._child:
            self._child.stop()

    def kill(self) -> None:
        self._stopped = True
        if self._child:
            self._child.kill()

    def _take(self, report: Message, picture: bytes) -> None:
        self._reported_at, self._error = perf_counter(), report.get("error")
        before = self.picture, self.state.get("time_left")
        if picture and picture != self.picture:
            self.picture = picture
        if "state" in report:
            self.state, self.tally = report["state"], Tally(*report["tally"])
        if before != (self.picture, self.state.get("time_left")):
            self.moved_at = self._reported_at
        self.on_report(report.get("answers", []))
