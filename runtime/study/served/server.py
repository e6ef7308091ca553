"""The study's server."""

import shutil
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dtamer.runtime import signals
from dtamer.runtime.feedback.web.address import LOOPBACK, listen, reachable
from dtamer.runtime.feedback.web.server import running
from dtamer.runtime.study.changes import enrolled
from dtamer.runtime.study.enrolment import hold
from dtamer.runtime.study.parts import SAVED
from dtamer.runtime.study.protocol import Protocol
from dtamer.runtime.study.served.middleware import application
from dtamer.runtime.study.served.pages import Pages
from dtamer.runtime.study.served.registry import Registry
from dtamer.runtime.study.served.researcher import Researcher

USUAL_PORT = 8000  # a fixed one, so that open pages find the server again after a restart
POLL_SECONDS = 0.05

CONSENT = """\
In this study you teach a computer to play a game.

- It records the ID in your link, what you press and when, your games, and your answers.
- Taking part is up to you. You may withdraw at any time, which deletes all of that.
"""


def serve(protocol: Protocol, results: Path, place: str, say: Callable[[str], object]) -> None:
    """Until a signal comes. `place` is nothing, PORT, HOST or HOST:PORT."""

    def tell(news: str) -> None:
        with suppress(OSError):  # the study goes on if nobody reads its output any more
            say(news)

    protocol = protocol.model_copy(update={"consent": protocol.consent or CONSENT})
    with hold(results := results.absolute()), listen(place, "--serve ", USUAL_PORT) as listener:
        for leftover in results.glob(".participant-*.partial"):  # a crash cut a withdrawal short
            shutil.rmtree(leftover)
        registry = Registry(protocol, results, enrolled(protocol, results), tell)
        researcher, heard = Researcher(registry), list[object]()
        app = application(registry, [*researcher.routes(), *Pages(registry).routes()])
        # A second signal does not interrupt the saving.
        with signals.handled(heard.append), running(app, listener):
            _announce(registry, listener, researcher.token)
            while not heard:
                time.sleep(POLL_SECONDS)
    tell(SAVED)


def _announce(registry: Registry, listener: socket.socket, token: str) -> None:
    host, port = listener.getsockname()
    root, name = f"http://{reachable(host)[0]}:{port}/", registry.protocol.id_parameter
    lines = [f"For participants:   {root}", f"For the researcher: {root}researcher?token={token}"]
    if name:
        lines.append(f"Add ?{name}=ID to each participant's link, or the page will ask for it.")
    if host == LOOPBACK:
        lines.append("Only this computer can open them. For others, see docs/studies.md.")
    else:
        lines.append("This is plain HTTP. For the internet, use a proxy as in docs/studies.md.")
    lines.append(f"Results go to {registry.results}. Ctrl-C saves everyone and stops.")
    registry.say("\n".join(lines))
