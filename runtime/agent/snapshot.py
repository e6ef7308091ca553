"""An agent as plain values, which storage/ can write."""

from dataclasses import dataclass
from typing import Any

from dtamer.runtime.learners.interface import Array

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Snapshot:
    """An agent at one instant. Later teaching leaves it unchanged, so any thread may write it."""

    header: dict[str, Any]
    arrays: dict[str, Array]
    version: int = FORMAT_VERSION  # of the file that it came from
