"""One WebSocket of a participant's live page, joined to their process.

It speaks the phone page's link, but does not wait to be asked for each picture, as a round trip
over the internet is longer than a step. Of the state it sends only what has changed.
"""

import asyncio
import math
from contextlib import suppress
from time import perf_counter
from typing import Any

from aiohttp import WSMsgType, web

from dtamer.runtime.feedback.web.link import BEAT, Connection, Page
from dtamer.runtime.feedback.web.server import FINISHED, GIVE_UP_SECONDS, LOST_SECONDS
from dtamer.runtime.study.served import limits
from dtamer.runtime.study.served.process import Process

# Why a page is to stop connecting: to load the next, or to tell its participant.
NEXT, ELSEWHERE, IDLE, FAILED = "next", "elsewhere", "idle", "failed"


class Stream:
    def __init__(self, socket: web.WebSocketResponse, connection: Connection) -> None:
        self.heard_at = perf_counter()
        self.round_trip: float | None = None  # seconds, smoothed
        self._socket, self._connection = socket, connection
        self._process: Process | None = None
        self._wake = asyncio.Event()
        self._ending: str | None = None
        self._owes_reply, self._beat_at, self._replied_at = False, -math.inf, 0.0
        self._sent: dict[str, Any] = {}
        self._replied: dict[str, Any] = {}  # the state as of the last reply
        self._picture, self._presence = b"", (False, False)

    @classmethod
    async def accept(cls, request: web.Request, max_bytes: int) -> "Stream":
        socket = web.WebSocketResponse(timeout=0.5, max_msg_size=max_bytes, compress=False)
        connection = Connection(Page(), 0)  # the process knows what has counted before
        await socket.prepare(request)
        return cls(socket, connection)

    def join(self, process: Process) -> None:
        self._process, process.on_report = process, self._on_report

    def end(self, ending: str = "") -> None:
        """With no `ending` the page connects again, and sends again what has had no answer."""
        self._be_present(False)
        self._process, self._ending = None, ending
        self._wake.set()

    async def converse(self) -> web.WebSocketResponse:
        tasks = [asyncio.create_task(work) for work in (self._listen(), self._send())]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self.end()
            for task in tasks:
                task.cancel()
        for outcome in await asyncio.gather(*tasks, return_exceptions=True):
            # A page that misbehaves is dropped, like one that has gone.
            expected = ValueError, TimeoutError, ConnectionError
            if isinstance(outcome, Exception) and not isinstance(outcome, expected):
                raise outcome
        with suppress(TimeoutError):
            async with asyncio.timeout(LOST_SECONDS):
                await self._socket.close(code=FINISHED)
        return self._socket

    async def _listen(self) -> None:
        """Only beats show that pictures arrive: presses may come from a page that sees none."""
        while True:
            left = max(self._beat_at + LOST_SECONDS - perf_counter(), 0)
            try:
                async with asyncio.timeout(left if self._presence[0] else GIVE_UP_SECONDS):
                    frame = await self._socket.receive()
            except TimeoutError:
                if not self._presence[0]:
                    return
                self._be_present(False)
                continue
            if frame.type != WSMsgType.TEXT:
                return
            self.heard_at = perf_counter()
            if (message := self._connection.read(frame.data)) is None:
                continue
            if message.fields["say"] == BEAT:
                self._hear_beat()
            elif self._process and message.number is not None:
                self._process.tell({"fields": message.fields, "made": message.made})

    def _hear_beat(self) -> None:
        """A page beats once it has the last reply, and so after all that it did before that."""
        self._owes_reply, self._beat_at = True, self.heard_at
        if self._replied_at:
            trip = max(self._beat_at - self._replied_at - limits.BEAT_SECONDS, 0.0)
            self.round_trip = 0.8 * (self.round_trip or trip) + 0.2 * trip
        self._be_present("t" in self._replied, self._replied.get("closing", False))
        self._wake.set()

    def _be_present(self, present: bool, closed: bool = False) -> None:
        if self._process and (present, closed) != self._presence:
            self._process.tell({"present": present, "closed": closed})
        self._presence = present, closed

    def _on_report(self, answers: list[tuple[int, bool]]) -> None:
        for answer in answers:
            self._connection.page.answer(*answer)
        if perf_counter() - self._beat_at < limits.AHEAD_SECONDS:
            self._wake.set()

    async def _send(self) -> None:
        while await self._wake.wait() and (process := self._process):
            self._wake.clear()
            state, picture = process.state | {"answering": process.answering}, process.picture
            if picture is not self._picture and picture:
                await self._socket.send_bytes(picture)
            changes = {key: new for key, new in state.items() if self._sent.get(key) != new}
            self._sent, self._picture = state, picture
            if self._owes_reply:
                self._owes_reply, self._replied, self._replied_at = False, state, perf_counter()
                changes["link"] = self._link()
            if changes:
                await self._socket.send_json(changes)
        if self._ending:
            await self._socket.send_json({"link": self._link(), "ending": self._ending})

    def _link(self) -> dict[str, Any]:
        times = {"silent_ms": 1000 * LOST_SECONDS, "beat_ms": 1000 * limits.BEAT_SECONDS}
        return {"answers": self._connection.reply(), **times}
