"""Where a page is served."""

import re
import socket

from dtamer.runtime.errors import InputError
from dtamer.runtime.service import wait_for

LOOPBACK, EVERYWHERE = "127.0.0.1", "0.0.0.0"


def listen(place: str, flag: str, usual_port: int = 0) -> socket.socket:
    """`place` is nothing, PORT, HOST or HOST:PORT, as it was typed after `flag`."""
    parts = re.fullmatch(r"(\d{0,5})|([\w.-]*[^\W\d][\w.-]*|\d+(?:\.\d+){3})(?::(\d{1,5}))?", place)
    if not parts or (port := int(parts[1] or parts[3] or usual_port)) > 65535:
        raise InputError(
            f"cannot read {flag}{place}: write {flag[:-1]}, {flag}PORT, {flag}HOST or "
            f"{flag}HOST:PORT, such as {flag}{EVERYWHERE}:8000"
        )
    return wait_for(lambda: _bind(parts[2] or LOOPBACK, port))


def _bind(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port))
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise InputError(
            f"cannot serve the page at {host}{f':{port}' * bool(port)} ({cause}): "
            f"give another port, or an address of this computer, or {EVERYWHERE} for all of them"
        ) from error


def reachable(host: str) -> list[str]:
    if host != EVERYWHERE:
        return [host]
    import ifaddr

    addresses = [str(ip.ip) for card in ifaddr.get_adapters() for ip in card.ips if ip.is_IPv4]
    return [ip for ip in addresses if not ip.startswith(("127.", "169.254."))] or [LOOPBACK]
