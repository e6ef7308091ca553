"""Who a request is from.

An ID says who is meant. Only the secret of the browser that gave consent makes one that person.
"""

import hashlib
import re
import secrets
from itertools import count
from typing import NamedTuple, Self

from aiohttp import web

from dtamer.runtime.study.served.registry import Registry
from dtamer.runtime.study.served.session import Session

COOKIE, COOKIE_SECONDS = "dtamer", 180 * 86400


class Caller(NamedTuple):
    id: str  # empty if the link lacks one
    browser: str  # what a record keeps of its secret; empty if it has no cookie yet
    session: Session | None  # if this browser is theirs

    @classmethod
    def of(cls, registry: Registry, id: str, secret: str) -> Self:
        known = registry.find(id)
        id = known.participant.id if known else id
        browser = secret and _fingerprint(secret, id)
        theirs = known and secrets.compare_digest(browser, str(known.participant.browser))
        return cls(id, browser, known if theirs else None)


def guest_id(registry: Registry, secret: str) -> str:
    """For a link with no ID. Once a guest has seen their last page, it means the next person."""
    ids = (f"guest-{_fingerprint(secret, str(number or '')):.10}" for number in count())
    return next(id for id in ids if id not in registry.ended)


def is_opened_anew(request: web.Request) -> bool:
    """As from a link or the history, and not by one of our pages. Over HTTP, less is said."""
    is_bare = "Upgrade-Insecure-Requests" in request.headers and "Referer" not in request.headers
    return request.headers.get("Sec-Fetch-Site", "none" * is_bare) not in ("", "same-origin")


def secret_of(request: web.Request) -> str:
    secret = request.cookies.get(COOKIE, "")
    return secret if re.fullmatch("[0-9a-f]{32}", secret) else ""


def give_secret(request: web.Request, response: web.Response) -> None:
    secure, secret = request.headers.get("X-Forwarded-Proto") == "https", secrets.token_hex(16)
    response.set_cookie(
        COOKIE, secret, max_age=COOKIE_SECONDS, secure=secure, httponly=True, samesite="Lax"
    )


def _fingerprint(secret: str, id: str) -> str:
    return hashlib.sha256(f"{secret} {id}".encode()).hexdigest()
