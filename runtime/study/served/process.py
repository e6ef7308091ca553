"""The server's end of a participant's process. worker.py is the other."""

import asyncio
import json
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any

from dtamer.runtime.feedback.web.remote import HUNG_SECONDS
from dtamer.runtime.study.job import Job
from dtamer.runtime.study.served import limits
from dtamer.runtime.study.served.tally import Tally

PROGRAM = "dtamer.runtime.study.served.worker"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # there are many processes
MAX_LINE_BYTES = 2**20


class Process:
    """It can be told things, stopped and killed from before it has started."""

    def __init__(self) -> None:
        self.state: dict[str, Any] = {}  # the newest, for the page
        self.picture = b""
        self.tally: Tally | None = None
        self.on_report: Callable[[list[tuple[int, bool]]], None] = lambda answers: None
        self.began_at = self._reported_at = monotonic()
        self.moved_at = self.began_at  # when the picture or the time left last changed
        self.stopping = False
        self._child: asyncio.subprocess.Process | None = None
        self._early: list[dict[str, Any]] = []
        self._error: str | None = None

    @property
    def answering(self) -> bool:
        return bool(self.state) and monotonic() - self._reported_at < HUNG_SECONDS

    async def run(self, job: Job) -> str | None:
        """Until it ends. Return what went wrong, if anything did."""
        if self.stopping:
            return None
        path = os.pathsep.join(os.path.abspath(folder) for folder in sys.path)
        self._child = child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", PROGRAM),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=ONE_THREAD | os.environ | {"PYTHONPATH": path},
            limit=MAX_LINE_BYTES,
            start_new_session=True,  # Ctrl-C is for the server, which then has each of them save
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        for message in (job.as_json(), *self._early):
            self.tell(message)
        try:
            if self.stopping:
                self.stop()
            await self._listen(child)
            async with asyncio.timeout(limits.SAVE_SECONDS):
                status = await child.wait()
        except TimeoutError:
            return "its task or learner hung, and was ended"
        finally:
            self.kill()
            await child.wait()
        ended = (
            f"its process ended with {f'signal {-status}' if status < 0 else f'status {status}'}"
        )
        return self._error or (ended if status else None)

    def tell(self, message: dict[str, Any]) -> None:
        if self._child is None:
            self._early.append(message)
        elif self._child.stdin and not self._child.stdin.is_closing():
            self._child.stdin.write(json.dumps(message).encode() + b"\n")

    def stop(self) -> None:
        """Have it save and end."""
        self.stopping = True
        if self._child and self._child.stdin:
            self._child.stdin.close()

    def kill(self) -> None:
        self.stop()
        if self._child and self._child.returncode is None:
            with suppress(ProcessLookupError):
                self._child.kill()

    async def _listen(self, child: asyncio.subprocess.Process) -> None:
        assert child.stdout is not None
        with suppress(asyncio.IncompleteReadError):
            while True:
                patience = limits.HUNG_SECONDS if self.state else limits.START_SECONDS
                async with asyncio.timeout(patience):
                    report = json.loads(await child.stdout.readuntil())
                    picture = await child.stdout.readexactly(report["bytes"])
                self._reported_at, self._error = monotonic(), report.get("error")
                before = self.picture, self.state.get("time_left")
                if picture and picture != self.picture:
                    self.picture = picture
                if "state" in report:
                    self.state, self.tally = report["state"], Tally(*report["tally"])
                if before != (self.picture, self.state.get("time_left")):
                    self.moved_at = self._reported_at
                self.on_report(report.get("answers", []))
