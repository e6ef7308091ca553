"""A page for a phone: the live view, and buttons."""

import io
import secrets
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from dtamer.runtime.control.events import Inbox, Watcher
from dtamer.runtime.display.status import Status
from dtamer.runtime.errors import require
from dtamer.runtime.feedback.web.address import EVERYWHERE, LOOPBACK, listen, reachable
from dtamer.runtime.service import is_service, kept_token, state_folder

WHITE_ON_BLACK, PLAIN = "\x1b[97;40m", "\x1b[0m"
SERVICE_PORT = 8000

_kept: dict[str, tuple[int, str]] = {}  # by place: the port and token of a page that is waiting


@contextmanager
def open_web(place: str, inbox: Inbox, status: Status, wait: bool) -> Iterator[Watcher]:
    """Serve at `place`: nothing, PORT, HOST or HOST:PORT. With `wait`, hold a game for it."""
    for module in ("aiohttp", "ifaddr", "PIL", "segno"):
        require(module, "web")
    from dtamer.runtime.feedback.web.server import serving

    service = is_service.get()
    port, token = _kept.pop(place, (SERVICE_PORT * service, secrets.token_urlsafe(16)))
    with ExitStack() as stack:
        host, port = (listener := stack.enter_context(listen(place, "web:", port))).getsockname()
        if service:
            token = kept_token(file := state_folder() / f"token-{port}")
        remote = stack.enter_context(serving(listener, token, inbox, status))
        urls = [f"http://{name}:{port}/?token=" for name in reachable(host)]
        if service and not sys.stdout.isatty():  # others may read a journal
            print(f"Open {urls[0]}TOKEN, with the token that is in {file}")
        else:
            _announce([url + token for url in urls])
        if host == LOOPBACK:
            print(f"Only this computer can open it. For a phone: --feedback web:{EVERYWHERE}")
        else:
            print("Over plain HTTP it cannot keep a phone's screen on: turn off the auto-lock.")
        if wait:
            print("The game starts when the page is open.")
            remote.await_page()
        sys.stdout.flush()
        yield remote
        if status.touring:
            _kept[place] = port, token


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
