"""The page and its WebSocket, served by aiohttp on a thread of their own."""

import asyncio
import logging
import secrets
import socket
import threading
from contextlib import suppress
from itertools import count
from typing import Any, Self

from aiohttp import WSCloseCode, WSMsgType, web

from dtamer.runtime.display.status import Status
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.web.content import assemble, jpeg, teaching_page
from dtamer.runtime.feedback.web.link import BEAT, Connection, Page
from dtamer.runtime.feedback.web.remote import LATE_SECONDS, Remote
from dtamer.runtime.specs import Frame

MAX_MESSAGE_BYTES, MAX_PAGES = 256, 8
KNOWN_PAGES = 64  # that may connect again and go on where they were
LOST_SECONDS = 1.0  # of silence
GIVE_UP_SECONDS = 10.0  # until then, the presses of a page that was cut off may still come
FINISHED = 4000  # the close code that tells the page not to reconnect
SHOWN = ["guides", "teaching", "in_study", "paced", "paused", "stopped"]  # the parts of Status
SHOWN += ["good", "bad", "notice", "doing", "score", "time_left", "pace", "may_explore", "robot"]
SHOWN += ["has_sight", "sighted", "leaning", "way", "warning", "touring"]
HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "Content-Security-Policy": "default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data:; connect-src 'self' ws: wss:; frame-ancestors 'none'",
}

QUIET = logging.getLogger(__name__)  # a stray malformed request must not print over the terminal
QUIET.addHandler(logging.NullHandler())


class Server:
    """As it closes, it tells each page how the run ended: by the exception, if there is one."""

    def __init__(self, listener: socket.socket, status: Status, remote: Remote, token: str) -> None:
        self._token = token
        self._listener, self._status, self._remote = listener, status, remote
        self._html = teaching_page(assemble(__package__, "phone.js")).encode()
        self._links: dict[web.WebSocketResponse, Connection] = {}
        self._pages: dict[str, Page] = {}  # by the name that each gave itself, oldest first
        self._serials = count()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="dtamer-web")

    def __enter__(self) -> Self:
        self._thread.start()  # this thread may be running a loop already, as a notebook's is
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        saved = self._remote.saved
        ending = {"saved": saved and str(saved), "error": error and _describe(error)}
        try:
            asyncio.run_coroutine_threadsafe(self._finish(ending), self._loop).result()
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

    async def _finish(self, ending: dict[str, Any]) -> None:
        async def part(link: web.WebSocketResponse, connection: Connection) -> None:
            with suppress(ConnectionError):
                await link.send_json(self._state(connection) | {"ending": ending})
                await link.close(code=FINISHED)

        with suppress(TimeoutError):
            async with asyncio.timeout(LOST_SECONDS):
                await asyncio.gather(*(part(*pair) for pair in self._links.items()))
        await self._runner.cleanup()

    def _check_token(self, request: web.Request) -> None:
        given = request.query.get("token", "").encode(errors="replace")
        if not secrets.compare_digest(given, self._token.encode()):
            raise web.HTTPForbidden(text="Open the whole address that dtamer printed for this run.")

    async def _serve_page(self, request: web.Request) -> web.Response:
        self._check_token(request)
        return web.Response(body=self._html, content_type="text/html", headers=HEADERS)

    async def _serve_link(self, request: web.Request) -> web.WebSocketResponse:
        self._check_token(request)
        check_origin(request)
        if len(self._links) >= MAX_PAGES:
            raise web.HTTPServiceUnavailable(text=f"{MAX_PAGES} pages are open: close one.")
        link = web.WebSocketResponse(timeout=0.5, max_msg_size=MAX_MESSAGE_BYTES, compress=False)
        connection = Connection(self._find_page(request.query.get("page")), next(self._serials))
        await link.prepare(request)
        self._links[link] = connection
        try:
            await self._converse(link, connection)
        except (ValueError, TimeoutError, ConnectionError):
            pass  # a page that misbehaves is dropped, like one that has gone
        finally:
            self._lose(connection)
            del self._links[link]
        await link.close(code=WSCloseCode.POLICY_VIOLATION, drain=False)
        return link

    def _find_page(self, name: str | None) -> Page:
        if name is None:
            return Page()
        self._pages[name] = page = self._pages.pop(name, None) or Page()
        if len(self._pages) > KNOWN_PAGES:
            del self._pages[next(iter(self._pages))]
        return page

    def _lose(self, connection: Connection) -> None:
        if connection.page.connection is connection:  # else the page has a newer one
            self._remote.lose(connection.page)

    async def _converse(self, link: web.WebSocketResponse, connection: Connection) -> None:
        """The page asks for each view when it has the last, so a slow link builds no queue."""
        shown: Frame | None = None
        while True:
            try:
                async with asyncio.timeout(LOST_SECONDS):
                    frame = await link.receive()
            except TimeoutError:
                self._lose(connection)
                frame = await link.receive(GIVE_UP_SECONDS)
            if frame.type != WSMsgType.TEXT:
                return
            if (message := connection.read(frame.data)) is None:
                continue
            self._remote.hear(connection.page, message)
            if message.fields["say"] == BEAT:
                async with asyncio.timeout(LOST_SECONDS):
                    if (picture := self._status.picture) is not None and picture is not shown:
                        await link.send_bytes(jpeg(shown := picture))
                    await link.send_json(self._state(connection))

    def _state(self, connection: Connection) -> dict[str, Any]:
        limits = {"silent_ms": 1000 * LOST_SECONDS, "late_ms": 1000 * LATE_SECONDS}
        return {
            "link": {"answers": connection.reply(), **limits},
            **{name: getattr(self._status, name) for name in SHOWN},
            "actions": self._status.actions.names,
            "continuous": self._status.actions.continuous,
            "presses_only": not self._status.may_guide,
            "answering": self._remote.answering,
        }


def check_origin(request: web.Request) -> None:
    if request.headers.get("Origin", "").partition("://")[2] != request.host:
        raise web.HTTPForbidden(text="Only dtamer's own page may connect.")


def _describe(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    return f"{error!r:.200}: see the terminal in which dtamer ran"
