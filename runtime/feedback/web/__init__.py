"""A page for a phone: the live view, and buttons."""

import io
import re
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from dtamer.runtime.control.events import Inbox, Kind, Watcher
from dtamer.runtime.display.status import Status
from dtamer.runtime.errors import InputError, require
from dtamer.runtime.feedback.web.remote import SOURCE, Remote

LOOPBACK, EVERYWHERE = "127.0.0.1", "0.0.0.0"
WHITE_ON_BLACK, PLAIN = "\x1b[97;40m", "\x1b[0m"


@contextmanager
def open_web(place: str, inbox: Inbox, status: Status, wait: bool) -> Iterator[Watcher]:
    """Serve at `place`: nothing, PORT, HOST or HOST:PORT. With `wait`, hold the task for it."""
    for module in ("aiohttp", "ifaddr", "PIL", "segno"):
        require(module, "web")
    from dtamer.runtime.feedback.web.server import Server

    remote, status.shows = Remote(inbox, status), True
    with _listen(place) as listener, Server(listener, status, remote) as server:
        host, port = listener.getsockname()
        _announce([f"http://{name}:{port}/?token={server.token}" for name in _reachable(host)])
        if host == LOOPBACK:
            print(f"Only this computer can open it. For a phone: --feedback web:{EVERYWHERE}")
        else:
            print("Over plain HTTP it cannot keep a phone's screen on: turn off the auto-lock.")
        if wait and status.robot:
            print("The robot stays stopped until you release it there.")
            inbox.put(Kind.STOP, SOURCE, 1.0)
        elif wait:
            print("The game starts when the page is open.")
            remote.await_page()
        sys.stdout.flush()
        yield remote


def _listen(place: str) -> socket.socket:
    parts = re.fullmatch(r"(\d{0,5})|([\w.-]*[^\W\d][\w.-]*|\d+(?:\.\d+){3})(?::(\d{1,5}))?", place)
    if not parts or (port := int(parts[1] or parts[3] or 0)) > 65535:
        raise InputError(
            f"cannot read web:{place}: write web, web:PORT, web:HOST or web:HOST:PORT, "
            f"such as web:{EVERYWHERE}:8000"
        )
    try:
        return socket.create_server((parts[2] or LOOPBACK, port))
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise InputError(
            f"cannot serve the page at {place or LOOPBACK} ({cause}): "
            f"give another port, or an address of this computer, or {EVERYWHERE} for all of them"
        ) from error


def _reachable(host: str) -> list[str]:
    if host != EVERYWHERE:
        return [host]
    import ifaddr

    addresses = [str(ip.ip) for card in ifaddr.get_adapters() for ip in card.ips if ip.is_IPv4]
    return [ip for ip in addresses if not ip.startswith(("127.", "169.254."))] or [LOOPBACK]


def _announce(urls: list[str]) -> None:
    import segno

    code, drawn = segno.make_qr(urls[0], error="l"), io.StringIO()
    code.terminal(drawn, border=2, compact=True)
    try:
        for row in drawn.getvalue().splitlines():
            print(f"{WHITE_ON_BLACK}{row}{PLAIN}" if sys.stdout.isatty() else row)
    except UnicodeEncodeError:  # a locale with no block characters gets coloured spaces
        code.terminal(sys.stdout, border=2)
    print("Open", "\n  or ".join(urls))
