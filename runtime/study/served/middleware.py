"""What stands between the internet and the pages: limits on requests, and safe responses."""

import asyncio
import ipaddress
import re
import secrets
from collections.abc import Callable
from functools import cache, lru_cache

from aiohttp import web
from aiohttp.typedefs import Handler

from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.web.link import Allowance
from dtamer.runtime.feedback.web.stream import check_origin
from dtamer.runtime.study.protocol import Protocol
from dtamer.runtime.study.questions import MAX_ANSWER
from dtamer.runtime.study.served import limits
from dtamer.runtime.study.served.registry import Registry
from dtamer.runtime.study.served.templates import notice

HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",  # an address holds an ID, or the researcher's token
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
COOKIE, COOKIE_SECONDS = "dtamer", 180 * 86400
OTHER_ORIGIN = "Refused a request from another site. A proxy of yours must pass the Host header on."
BROKEN = (
    500,
    "Something went wrong on our side",
    "What you have done so far is saved. Reload this page, and if that fails, tell the researcher.",
)


def application(registry: Registry, routes: list[web.RouteDef]) -> web.Application:
    may_ask = limiter(limits.REQUEST_BURST, limits.REQUESTS_A_SECOND)
    say_once = cache(registry.say)

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not may_ask(request):
            raise web.HTTPTooManyRequests(text="Too many requests. Wait a moment, and try again.")
        try:
            if request.method == "POST" or "Upgrade" in request.headers:
                check_origin(request)
        except web.HTTPForbidden:
            say_once(OTHER_ORIGIN)
            raise
        try:
            return await handler(request)
        except (web.HTTPException, ConnectionError):
            raise
        except Exception as error:  # its words are for the researcher: they may name a condition
            plain = isinstance(error, InputError | OSError)
            registry.say(f"A page failed: {error if plain else repr(error)!s:.500}")
            return notice(*BROKEN)

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    app = web.Application(middlewares=[guard], client_max_size=_largest_form(registry.protocol))
    app.on_response_prepare.append(add_headers)
    app.on_startup.append(lambda app: registry.open())
    app.on_shutdown.append(lambda app: registry.close())
    app.add_routes(routes)
    return app


def limiter(burst: float, rate: float) -> Callable[[web.Request], bool]:
    """Says whether a request's address has any of its allowance left, and spends one."""
    allowance = lru_cache(limits.KNOWN_ADDRESSES)(lambda address: Allowance(burst, rate))
    return lambda request: allowance(_address(request)).spend()


def secret_of(request: web.Request) -> str:
    secret = request.cookies.get(COOKIE, "")
    return secret if re.fullmatch("[0-9a-f]{32}", secret) else ""


def give_secret(request: web.Request, response: web.Response) -> None:
    secure, secret = request.headers.get("X-Forwarded-Proto") == "https", secrets.token_hex(16)
    response.set_cookie(
        COOKIE, secret, max_age=COOKIE_SECONDS, secure=secure, httponly=True, samesite="Lax"
    )


async def read_form(request: web.Request) -> dict[str, str]:
    if request.content_type != "application/x-www-form-urlencoded":
        raise web.HTTPUnsupportedMediaType()
    try:
        async with asyncio.timeout(limits.FORM_SECONDS):
            return {key: str(value) for key, value in (await request.post()).items()}
    except (ValueError, LookupError, TimeoutError, web.RequestPayloadError):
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
        address = _parse(request.remote or "")
        if address.is_private and (chain := request.headers.getall("X-Forwarded-For", None)):
            address = _parse(chain[-1].rpartition(",")[2].strip())
    except ValueError:
        return request.remote or ""
    return str(address if address.version == 4 else int(address) >> 64)


def _parse(written: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """Proxies may add a port, as in [::1]:80, or write IPv4 as IPv6, as in ::ffff:192.0.2.1."""
    address = ipaddress.ip_address(re.sub(r"^\[(.*)\].*|^([\d.]+):\d+$", r"\1\2", written))
    return getattr(address, "ipv4_mapped", None) or address
