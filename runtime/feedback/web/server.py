"""The page and its WebSocket, served by aiohttp on a thread of their own."""

import asyncio
import io
import logging
import secrets
import socket
import threading
from contextlib import suppress
from importlib.resources import files
from typing import Self

from aiohttp import WSCloseCode, WSMsgType, web
from PIL import Image

from dtamer.runtime.control.events import Inbox
from dtamer.runtime.display.status import Status
from dtamer.runtime.feedback.web.remote import History, Remote
from dtamer.runtime.specs import Frame

MAX_MESSAGE_BYTES, MAX_PAGES = 256, 8
LOST_SECONDS = 1.0  # of silence
GIVE_UP_SECONDS = 10.0  # until then, the presses of a page that was cut off may still come
VIEW_SIDE = 480
FINISHED = 4000  # the close code that tells the page not to reconnect
SHOWN = ["guides", "teaching", "presses_only", "paced", "paused", "stopped"]  # the parts of Status
SHOWN += ["good", "bad", "notice", "doing", "score", "time_left", "pace"]
HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "Content-Security-Policy": "default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data:; connect-src 'self' ws: wss:; frame-ancestors 'none'",
}

QUIET = logging.getLogger(__name__)  # a stray malformed request must not print over the terminal
QUIET.addHandler(logging.NullHandler())


class Server:
    def __init__(
        self, listener: socket.socket, inbox: Inbox, status: Status, history: History
    ) -> None:
        self.token = secrets.token_urlsafe(16)
        self._listener, self._inbox, self._status, self._history = listener, inbox, status, history
        self._page = files(__package__).joinpath("page.html").read_bytes()
        self._links: set[web.WebSocketResponse] = set()
        self._missing: set[Remote] = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="dtamer-web")

    def __enter__(self) -> Self:
        self._loop.run_until_complete(self._start())
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            asyncio.run_coroutine_threadsafe(self._finish(), self._loop).result()
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def _start(self) -> None:
        app = web.Application(client_max_size=MAX_MESSAGE_BYTES)
        app.add_routes([web.get("/", self._serve_page), web.get("/link", self._serve_link)])
        self._runner = web.AppRunner(app, access_log=None, logger=QUIET, shutdown_timeout=0.2)
        await self._runner.setup()
        await web.SockSite(self._runner, self._listener).start()

    async def _finish(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(LOST_SECONDS):
                await asyncio.gather(*(link.close(code=FINISHED) for link in self._links))
        await self._runner.cleanup()

    def _check_token(self, request: web.Request) -> None:
        given = request.query.get("token", "").encode(errors="replace")
        if not secrets.compare_digest(given, self.token.encode()):
            raise web.HTTPForbidden(text="Open the whole address that dtamer printed for this run.")

    async def _serve_page(self, request: web.Request) -> web.Response:
        self._check_token(request)
        return web.Response(body=self._page, content_type="text/html", headers=HEADERS)

    async def _serve_link(self, request: web.Request) -> web.WebSocketResponse:
        self._check_token(request)
        if request.headers.get("Origin", "").partition("://")[2] != request.host:
            raise web.HTTPForbidden(text="Only dtamer's own page may connect.")
        if len(self._links) >= MAX_PAGES:
            raise web.HTTPServiceUnavailable(text=f"{MAX_PAGES} pages are open: close one.")
        link = web.WebSocketResponse(timeout=0.5, max_msg_size=MAX_MESSAGE_BYTES, compress=False)
        remote = Remote(self._inbox, self._history, len(self._status.guides), self._missing)
        await link.prepare(request)
        self._links.add(link)
        try:
            await self._converse(link, remote)
        except (ValueError, TimeoutError, ConnectionError):
            pass  # a page that misbehaves is dropped, like one that has gone
        finally:
            remote.lose()
            self._links.remove(link)
        await link.close(code=WSCloseCode.POLICY_VIOLATION, drain=False)
        return link

    async def _converse(self, link: web.WebSocketResponse, remote: Remote) -> None:
        """The page asks for each view when it has the last, so a slow link builds no queue."""
        shown: Frame | None = None
        while True:
            try:
                async with asyncio.timeout(LOST_SECONDS):
                    message = await link.receive()
            except TimeoutError:
                remote.lose()
                message = await link.receive(GIVE_UP_SECONDS)
            if message.type != WSMsgType.TEXT:
                return
            if remote.hear(message.data):
                async with asyncio.timeout(LOST_SECONDS):
                    if (picture := self._status.picture) is not None and picture is not shown:
                        await link.send_bytes(_jpeg(shown := picture))
                    await link.send_json({name: getattr(self._status, name) for name in SHOWN})


def _jpeg(picture: Frame) -> bytes:
    image, file = Image.fromarray(picture), io.BytesIO()
    image.thumbnail((VIEW_SIDE, VIEW_SIDE), Image.Resampling.NEAREST, reducing_gap=None)
    image.save(file, "JPEG", quality=85, subsampling=0)
    return file.getvalue()
