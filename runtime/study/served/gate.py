"""What stands between the internet and the pages: limits on each address, and safe responses."""

import asyncio
import base64
import hashlib
import ipaddress
import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import jinja2
from aiohttp import web
from markupsafe import Markup

from dtamer.runtime.feedback.web import server as phone
from dtamer.runtime.feedback.web.content import assemble
from dtamer.runtime.feedback.web.link import Allowance
from dtamer.runtime.study import markdown
from dtamer.runtime.study.protocol import Protocol
from dtamer.runtime.study.questions import MAX_ANSWER
from dtamer.runtime.study.served import limits

HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",  # an address holds an ID, or the researcher's token
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
POLICY = (
    "default-src 'none'; script-src {}; style-src 'unsafe-inline'; img-src data: https:; "
    "connect-src 'self' ws: wss:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def limiter(burst: float, rate: float) -> Callable[[web.Request], bool]:
    """Says whether a request's address has any of its allowance left, and spends one."""
    allowance = lru_cache(limits.KNOWN_ADDRESSES)(lambda address: Allowance(burst, rate))
    return lambda request: allowance(_address(request)).spend()


def largest_form(protocol: Protocol) -> int:
    """In bytes. It is no more than the study needs, as everyone waits while a form is parsed."""
    typed = [
        sum(not question.options for question in each.questions.values())
        for each in protocol.questionnaires.values()
    ]
    return limits.FORM_BYTES + max(typed, default=0) * MAX_ANSWER * limits.LETTER_BYTES


async def read_form(request: web.Request) -> dict[str, str]:
    phone.check_origin(request)
    if request.content_type != "application/x-www-form-urlencoded":
        raise web.HTTPUnsupportedMediaType()
    try:
        async with asyncio.timeout(limits.FORM_SECONDS):
            return {key: str(value) for key, value in (await request.post()).items()}
    except (ValueError, LookupError, TimeoutError):
        raise web.HTTPBadRequest(text="That is not a form of this study.") from None


def render(template: str, status: int = 200, **values: Any) -> web.Response:
    return page(_templates().get_template(template).render(values), status)


def page(html: str, status: int = 200) -> web.Response:
    """No script runs but the page's own, which is its first."""
    script = re.search("<script>(.*?)</script>", html, re.DOTALL)
    digest = hashlib.sha256(script[1].encode() if script else b"").digest()
    policy = POLICY.format(f"'sha256-{base64.b64encode(digest).decode()}'")
    headers = {"Content-Security-Policy": policy}
    return web.Response(text=html, status=status, content_type="text/html", headers=headers)


def _address(request: web.Request) -> str:
    """Only a proxy on this computer or its own network is believed. IPv6 goes by its network."""
    try:
        address = ipaddress.ip_address(request.remote or "")
        if address.is_private and (chain := request.headers.getall("X-Forwarded-For", None)):
            address = ipaddress.ip_address(chain[-1].rpartition(",")[2].strip())
    except ValueError:
        return request.remote or ""
    return str(address if address.version == 4 else int(address) >> 64)


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.FunctionLoader(lambda name: assemble(__package__, name))
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    templates.filters["markdown"] = lambda *text: Markup(markdown.html(*text))
    return templates
