"""Serving a lobby until a signal comes."""

import asyncio
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web
from aiohttp.typedefs import Handler

from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.web.address import LOOPBACK, reachable
from dtamer.runtime.feedback.web.server import QUIET
from dtamer.runtime.study.served import limits
from dtamer.runtime.study.served.gate import HEADERS, largest_form, limiter
from dtamer.runtime.study.served.lobby import Lobby
from dtamer.runtime.study.served.pages import BROKEN, Pages, notice
from dtamer.runtime.study.served.researcher import Researcher
from dtamer.runtime.tasks.robot.signals import ENDING, handlers


async def run(lobby: Lobby, listener: socket.socket) -> None:
    researcher = Researcher(lobby)
    app = application(lobby, researcher)
    runner = web.AppRunner(app, access_log=None, logger=QUIET, shutdown_timeout=1)
    await runner.setup()
    with _signalled() as ending:
        tending = asyncio.create_task(lobby.tend())
        try:
            await web.SockSite(runner, listener).start()
            _announce(lobby, listener, researcher.token)
            await ending.wait()
        finally:
            tending.cancel()
            await lobby.close()
            await runner.cleanup()


def application(lobby: Lobby, researcher: Researcher) -> web.Application:
    may_ask = limiter(limits.REQUEST_BURST, limits.REQUESTS_A_SECOND)

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not may_ask(request):
            raise web.HTTPTooManyRequests(text="Too many requests. Wait a moment, and try again.")
        try:
            return await handler(request)
        except (web.HTTPException, ConnectionError):
            raise
        except Exception as error:  # its words are for the researcher: they may name a condition
            plain = isinstance(error, InputError | OSError)
            lobby.say(f"A page failed: {error if plain else repr(error)!s:.500}")
            return notice(*BROKEN)

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    app = web.Application(middlewares=[guard], client_max_size=largest_form(lobby.protocol))
    app.add_routes([*Pages(lobby).routes(), *researcher.routes()])
    app.on_response_prepare.append(add_headers)
    return app


@contextmanager
def _signalled() -> Iterator[asyncio.Event]:
    """A second signal does not interrupt the saving."""
    loop, ending = asyncio.get_running_loop(), asyncio.Event()
    ignored = signal.SIG_IGN, None  # as under nohup
    earlier = [(number, handler) for number, handler in handlers(ENDING) if handler not in ignored]
    for number, _ in earlier:
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(ending.set))
    try:
        yield ending
    finally:
        for number, handler in earlier:
            signal.signal(number, handler)


def _announce(lobby: Lobby, listener: socket.socket, token: str) -> None:
    host, port = listener.getsockname()
    root, name = f"http://{reachable(host)[0]}:{port}/", lobby.protocol.id_parameter
    lines = [f"For participants:   {root}", f"For the researcher: {root}researcher?token={token}"]
    if name:
        lines.append(f"Add ?{name}=ID to each participant's link, or the page will ask for it.")
    if host == LOOPBACK:
        lines.append("Only this computer can open them. For others, see docs/serving.md.")
    else:
        lines.append("This is plain HTTP. For the internet, use a proxy as in docs/serving.md.")
    lines.append(f"Results go to {lobby.results}. Ctrl-C saves everyone and stops.")
    lobby.say("\n".join(lines))
