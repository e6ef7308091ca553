"""A study for people who are sent a link. docs/architecture.md shows how its files fit."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dtamer.runtime.errors import require
from dtamer.runtime.feedback.web.address import listen
from dtamer.runtime.study.enrolment import hold
from dtamer.runtime.study.protocol import Protocol

USUAL_PORT = 8000  # a fixed one, so that open pages find the server again after a restart

CONSENT = """\
In this study you teach a computer to play a game.

- It records the ID in your link, what you press and when, your games, and your answers.
- Taking part is up to you. You may withdraw at any time, which deletes all of that.
"""


def serve(protocol: Protocol, results: Path, place: str, say: Callable[[str], object]) -> None:
    """Until a signal. `place` is nothing, PORT, HOST or HOST:PORT."""
    for module in ("aiohttp", "ifaddr", "jinja2", "markdown_it", "PIL"):
        require(module, "study")
    from dtamer.runtime.study.served.registry import Registry
    from dtamer.runtime.study.served.server import run

    def tell(news: str) -> None:
        with suppress(OSError):  # the study goes on if nobody reads its output any more
            say(news)

    results = results.absolute()
    with hold(results), listen(place, "--serve ", USUAL_PORT) as listener:
        registry = Registry(replace(protocol, consent=protocol.consent or CONSENT), results, tell)
        asyncio.run(run(registry, listener))
