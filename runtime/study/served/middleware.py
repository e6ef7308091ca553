"""What stands between the internet and the pages: limits on requests, and safe responses."""

import asyncio
import ipaddress
from collections.abc import Callable
from functools import lru_cache

from aiohttp import web
from aiohttp.typedefs import Handler

from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.web.link import Allowance
from dtamer.runtime.feedback.web.stream import check_origin
from dtamer.runtime.study.protocol import Protocol
from dtamer.runtime.study.questions import MAX_ANSWER
from dtamer.runtime.study.served import limits
from dtamer.runtime.study.served.templates import notice

HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",  # an address holds an ID, or the researcher's token
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
BROKEN = (
    500,
    "Something went wrong on our side",
    "What you have done so far is saved. Reload this page, and if that fails, tell the researcher.",
)


def guarded_application(protocol: Protocol, say: Callable[[str], object]) -> web.Application:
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
            say(f"A page failed: {error if plain else repr(error)!s:.500}")
            return notice(*BROKEN)

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    app = web.Application(middlewares=[guard], client_max_size=_largest_form(protocol))
    app.on_response_prepare.append(add_headers)
    return app


def limiter(burst: float, rate: float) -> Callable[[web.Request], bool]:
    """Says whether a request's address has any of its allowance left, and spends one."""
    allowance = lru_cache(limits.KNOWN_ADDRESSES)(lambda address: Allowance(burst, rate))
    return lambda request: allowance(_address(request)).spend()


async def read_form(request: web.Request) -> dict[str, str]:
    check_origin(request)
    if request.content_type != "application/x-www-form-urlencoded":
        raise web.HTTPUnsupportedMediaType()
    try:
        async with asyncio.timeout(limits.FORM_SECONDS):
            return {key: str(value) for key, value in (await request.post()).items()}
    except (ValueError, LookupError, TimeoutError):
        raise web.HTTPBadRequest(text="That is not a form of this study.") from None


def _largest_form(protocol: Protocol) -> int:
    """In bytes. It is no more than the study needs, as everyone waits while a form is parsed."""
    typed = [
        sum(not question.options for question in each.questions.values())
        for each in protocol.questionnaires.values()
    ]
    return limits.FORM_BYTES + max(typed, default=0) * MAX_ANSWER * limits.LETTER_BYTES


def _address(request: web.Request) -> str:
    """Only a proxy on this computer or its own network is believed. IPv6 goes by its network."""
    try:
        address = ipaddress.ip_address(request.remote or "")
        if address.is_private and (chain := request.headers.getall("X-Forwarded-For", None)):
            address = ipaddress.ip_address(chain[-1].rpartition(",")[2].strip())
    except ValueError:
        return request.remote or ""
    return str(address if address.version == 4 else int(address) >> 64)
