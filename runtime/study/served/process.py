"""The server's end of a participant's process. worker.py is the other."""

import asyncio
import os
from time import perf_counter

from dtamer.runtime.child import Child, Message, Packet
from dtamer.runtime.feedback.web.link import Feed
from dtamer.runtime.study.job import Job
from dtamer.runtime.study.served import limits

PROGRAM = "dtamer.runtime.study.served.worker"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # there are many processes


class Process(Feed):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.began_at = self.moved_at = perf_counter()  # when the picture or time left last changed
        self._reports: asyncio.Queue[Packet | None] = asyncio.Queue()
        self._jpeg = b""
        soon, put = asyncio.get_running_loop().call_soon_threadsafe, self._reports.put_nowait
        self.child = Child(PROGRAM, lambda packet: soon(put, packet), ONE_THREAD | os.environ)
        self.child.send(*job.as_packet())

    def tell(self, message: Message) -> None:
        self.child.send(message)

    async def follow(self) -> str | None:
        """Until it ends. Return what went wrong, if anything did."""
        child, error, patience = self.child, None, limits.START_SECONDS
        try:
            while report := await asyncio.wait_for(self._reports.get(), patience):
                if "error" in report.message:
                    error = report.message["error"]
                else:
                    self._take(*report)
                    patience = limits.HUNG_SECONDS
        except TimeoutError:
            return "its task or learner hung, and was ended"
        finally:
            await asyncio.to_thread(child.close)
        return error or (f"its process ended with {child.cause}" if child.status else None)

    def _take(self, report: Message, jpeg: bytes) -> None:
        new = jpeg not in (b"", self._jpeg)
        if new or report["state"]["time_left"] != self.state.get("time_left"):
            self.moved_at, self._jpeg = perf_counter(), jpeg or self._jpeg
        self.take(report, (lambda: jpeg) if new else None)
