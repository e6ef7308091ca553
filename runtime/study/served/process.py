"""The server's end of a participant's process. worker.py is the other."""

import asyncio
import os
from time import perf_counter

from dtamer.runtime.child import Child, Message, Packet
from dtamer.runtime.feedback.web.link import Feed
from dtamer.runtime.study.job import Job
from dtamer.runtime.study.served import limits
from dtamer.runtime.study.served.tally import Tally

PROGRAM = "dtamer.runtime.study.served.worker"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # there are many processes
# Why a page is to stop connecting: to load the next, or to tell its participant.
NEXT, ELSEWHERE, IDLE, FAILED = "next", "elsewhere", "idle", "failed"


class Process(Feed):
    """It can be told things, stopped and killed from before it has started."""

    def __init__(self) -> None:
        super().__init__()
        self.tally: Tally | None = None
        self.began_at = self.moved_at = perf_counter()  # when the picture or time left last changed
        self._error: str | None = None
        self._child: Child | None = None
        self._jpeg, self._stopped = b"", False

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
        while not self.told.empty() and (early := self.told.get()):
            child.send(*early)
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
            super().tell(message)

    def stop(self) -> None:
        """Have it save and end."""
        self._stopped = True
        if self._child:
            self._child.stop()

    def kill(self) -> None:
        self._stopped = True
        if self._child:
            self._child.kill()

    def _take(self, report: Message, jpeg: bytes) -> None:
        if error := report.get("error"):
            self._error = error
            return
        new = jpeg not in (b"", self._jpeg)
        if new or report["state"]["time_left"] != self.state.get("time_left"):
            self.moved_at = perf_counter()
        self._jpeg, self.tally = jpeg or self._jpeg, Tally(*report["tally"])
        self.take(report, (lambda: jpeg) if new else None)
