"""Only for study/served/server.py, until that uses dtamer.runtime.signals."""

import signal
from collections.abc import Sequence
from typing import Any

from dtamer.runtime.signals import ENDING

__all__ = ["ENDING", "handlers"]


def handlers(names: Sequence[str]) -> list[tuple[int, Any]]:
    numbers = (getattr(signal, name) for name in names if hasattr(signal, name))
    return [(number, signal.getsignal(number)) for number in numbers]
