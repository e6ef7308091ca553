"""One WebSocket of a page, joined to a run. link.js is its other end."""

import asyncio
import json
import math
import secrets
from contextlib import suppress
from time import perf_counter

from aiohttp import WSCloseCode, WSMsgType, web

from dtamer.runtime.child import Message
from dtamer.runtime.feedback.web.link import Allowance, Feed, Jpeg
from dtamer.runtime.feedback.web.remote import BEAT, STALE_SECONDS, is_sayable

MAX_MESSAGE_BYTES, MAX_NAME = 256, 64
MAX_RATE = 100  # messages a second, and in a burst
BEAT_SECONDS = 0.1  # from a reply until the page's next beat
QUEUE_SECONDS = 0.15  # a round trip that takes this much more than the quickest has met a queue
LOST_SECONDS = 1.0  # of silence
GIVE_UP_SECONDS = 10.0  # until then, the presses of a page that was cut off may still come
FINISHED = 4000  # the close code that tells a client not to connect again
NUMBERS = "at", "n", "from", "seen", "age"


class Stream:
    """Each beat gets a reply.

    A round trip can be longer than a step, so a page that asks to be sent `ahead` also gets reports
    between its beats, but only as many as its link has been carrying with no queue.
    """

    def __init__(self, request: web.Request, unnamed: str = "") -> None:
        """`unnamed` stands for the name of a page that gives none."""
        self.heard_at = self._replied_at = perf_counter()
        self.round_trip: float | None = None  # seconds, smoothed
        self._name = request.query.get("page", unnamed)[:MAX_NAME]
        self._request, self._ahead, self._feed = request, "ahead" in request.query, Feed()
        self._socket = web.WebSocketResponse(
            timeout=0.5, max_msg_size=MAX_MESSAGE_BYTES, compress=False
        )
        self._wake, self._allowance = asyncio.Event(), Allowance(MAX_RATE, MAX_RATE)
        self._ending: object = None
        self._presence = False, False  # whether it is there, and whether it knows that time is up
        self._owed, self._awaited = 0, math.inf  # replies; the first number that lacks an answer
        self._window, self._pushed, self._quickest = 1, 0, math.inf  # reports between two beats
        self._sent: Message = {}
        self._replied: Message = {}  # the state as of the last reply
        self._picture: Jpeg | None = None

    def join(self, feed: Feed) -> None:
        self._feed = feed
        feed.listeners.add(self._wake.set)

    def end(self, ending: object = "") -> None:
        """With no `ending` the page connects again, and sends again what has had no answer."""
        self._be_present(False)
        self._ending = self._ending or ending
        self._feed.listeners.discard(self._wake.set)
        self._wake.set()

    async def converse(self) -> web.WebSocketResponse:
        tasks = []
        try:
            await self._socket.prepare(self._request)
            tasks = [asyncio.create_task(work) for work in (self._listen(), self._speak())]
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self.end()
            for task in tasks:
                task.cancel()
        for task in done:
            with suppress(ValueError, TimeoutError, ConnectionError):  # it misbehaved, or has gone
                task.result()
        with suppress(TimeoutError):
            async with asyncio.timeout(LOST_SECONDS):
                await self._socket.close(code=FINISHED if self._ending else WSCloseCode.GOING_AWAY)
        return self._socket

    async def _listen(self) -> None:
        while True:
            try:
                async with asyncio.timeout(LOST_SECONDS):
                    frame = await self._socket.receive()
            except TimeoutError:
                self._be_present(False)
                frame = await self._socket.receive(GIVE_UP_SECONDS)
            if frame.type != WSMsgType.TEXT or not self._allowance.spend():
                return
            if self._ending is None:
                self._hear(_parse(frame.data, len(self._feed.state.get("guides", ()))))

    def _hear(self, fields: Message) -> None:
        self.heard_at, page, at = perf_counter(), self._feed.page(self._name), fields["at"] / 1000
        if "from" in fields:  # such a page sends a beat only when it has the last reply
            self._awaited = fields["from"]
            page.check_clock(at, self._replied_at)
        made, beat = page.when(at), fields["say"] == BEAT
        if self.heard_at - made < STALE_SECONDS:
            self._be_present(True, beat and self._replied.get("closing", False))
        if beat:
            self._hear_beat()
        else:
            self._feed.tell({"fields": fields, "made": made, "page": self._name})

    def _hear_beat(self) -> None:
        if self._replied:
            trip = max(self.heard_at - self._replied_at - BEAT_SECONDS, 0.0)
            self.round_trip = 0.8 * (self.round_trip or trip) + 0.2 * trip
            self._quickest = min(self._quickest, trip)
            grown = self._window + (self._pushed >= self._window)
            self._window = self._window // 2 if trip > self._quickest + QUEUE_SECONDS else grown
        self._owed, self._pushed = self._owed + 1, 0
        self._wake.set()

    def _be_present(self, present: bool, closed: bool = False) -> None:
        if (present, closed) != self._presence:
            self._presence = present, closed
            self._feed.tell({"present": present, "closed": closed})

    async def _speak(self) -> None:
        while await self._wake.wait() and self._ending is None:
            self._wake.clear()
            if self._ahead and not self._owed and self._pushed < self._window:
                self._pushed += await self._send({})
            while self._owed:
                self._owed -= 1
                await self._reply()
        if self._ending:
            await self._reply(ending=self._ending)

    async def _reply(self, **more: object) -> None:
        answers = [each for each in self._feed.page(self._name).answers if each[0] >= self._awaited]
        times = {"silent_ms": 1000 * LOST_SECONDS, "beat_ms": 1000 * BEAT_SECONDS}
        self._replied, self._replied_at = self._feed.state, perf_counter()
        await self._send({"link": {"answers": answers, **times}, **more})

    async def _send(self, more: Message) -> bool:
        """The picture if it is new, and then the state, or to a page that is ahead its changes."""
        feed, known = self._feed, self._sent if self._ahead else {}
        self._sent = state = feed.state and feed.state | {"answering": feed.answering}
        news = {key: new for key, new in state.items() if (key, new) not in known.items()} | more
        if news and (picture := feed.picture) and picture is not self._picture:
            self._picture = picture
            await self._socket.send_bytes(picture())
        if news:
            await self._socket.send_json(news)
        return bool(news)


def has_token(request: web.Request, name: str, token: str) -> bool:
    given = request.query.get(name, "").encode(errors="replace")
    return bool(token) and secrets.compare_digest(given, token.encode())


def check_token(request: web.Request, token: str) -> None:
    if not has_token(request, "token", token):
        raise web.HTTPForbidden(text="Open the whole link that dtamer last printed.")


def check_origin(request: web.Request) -> None:
    """A browser leaves out the usual port of its scheme, and a proxy may put that in."""
    scheme, _, origin = request.headers.get("Origin", "").lower().partition("://")
    usual = ":443" if scheme == "https" else ":80"
    if not origin or origin.removesuffix(usual) != request.host.lower().removesuffix(usual):
        raise web.HTTPForbidden(text="Only dtamer's own page may connect.")


def _parse(text: str, guides: int) -> Message:
    """All of its numbers are floats."""
    match fields := json.loads(text, parse_int=float):
        case {"say": _, "at": _} if is_sayable(fields, guides):
            numbers = (fields.get(key, 0.0) for key in NUMBERS)
            if all(isinstance(number, float) and math.isfinite(number) for number in numbers):
                return fields
    raise ValueError("not a message of the page")
