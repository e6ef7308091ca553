"""The phone page and its WebSocket, served by aiohttp on a thread of their own."""

import asyncio
import logging
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from aiohttp import web

from dtamer.runtime.child import Message
from dtamer.runtime.control.events import Inbox
from dtamer.runtime.display.status import Status
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.web.content import teaching_page
from dtamer.runtime.feedback.web.link import Feed
from dtamer.runtime.feedback.web.remote import Remote
from dtamer.runtime.feedback.web.stream import Stream, check_origin, check_token
from dtamer.runtime.service import is_service

MAX_PAGES = 8
HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "Content-Security-Policy": "default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data:; connect-src 'self' ws: wss:; frame-ancestors 'none'",
}

QUIET = logging.getLogger(__name__)  # a stray malformed request must not print over the terminal
QUIET.addHandler(logging.NullHandler())


@contextmanager
def running(app: web.Application, listener: socket.socket) -> Iterator[asyncio.AbstractEventLoop]:
    """Serve on another thread, as this one may be running a loop already, like a notebook's."""
    runner = web.AppRunner(app, access_log=None, logger=QUIET, shutdown_timeout=1)
    with closing(asyncio.new_event_loop()) as loop, ExitStack() as undo:
        (thread := threading.Thread(target=loop.run_forever, name="dtamer-web")).start()
        undo.callback(thread.join)
        undo.callback(loop.call_soon_threadsafe, loop.stop)
        asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
        undo.callback(lambda: asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result())
        asyncio.run_coroutine_threadsafe(web.SockSite(runner, listener).start(), loop).result()
        yield loop


@contextmanager
def serving(listener: socket.socket, token: str, inbox: Inbox, status: Status) -> Iterator[Remote]:
    """As it closes, it tells each page how the run ended: by the exception, if there is one."""
    ending: Message = {"error": None, "again": status.touring or is_service.get()}
    with running(_site(token, feed := Feed(), ending), listener) as loop:
        remote = Remote(
            feed.told, lambda *news: loop.call_soon_threadsafe(feed.take, *news), inbox, status
        )
        remote.report()
        try:
            yield remote
        except BaseException as raised:
            unforeseen = f"{raised!r:.200}: see the terminal in which dtamer ran"
            ending["error"] = str(raised) if isinstance(raised, InputError) else unforeseen
            raise
        finally:
            remote.report()
            ending["saved"] = remote.saved and str(remote.saved)


def _site(token: str, feed: Feed, ending: Message) -> web.Application:
    app, streams = web.Application(), set[Stream]()

    async def page(request: web.Request) -> web.Response:
        check_token(request, token)
        return web.Response(text=teaching_page(), content_type="text/html", headers=HEADERS)

    async def link(request: web.Request) -> web.WebSocketResponse:
        check_token(request, token)
        if len(streams) >= MAX_PAGES:
            raise web.HTTPServiceUnavailable(text=f"{MAX_PAGES} pages are open: close one.")
        check_origin(request)
        streams.add(stream := Stream(request, unnamed=secrets.token_hex(8)))
        stream.join(feed)
        try:
            return await stream.converse()
        finally:
            streams.remove(stream)

    async def finish(app: web.Application) -> None:
        for stream in streams:
            stream.end(ending)

    app.add_routes([web.get("/", page), web.get("/link", link)])
    app.on_shutdown.append(finish)
    return app
