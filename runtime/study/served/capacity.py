"""Who may go on now, and who waits. A slot is held from consent until the last teaching ends."""

from collections.abc import Hashable
from time import perf_counter
from typing import Generic, TypeVar

from dtamer.runtime.study.served import limits

Who = TypeVar("Who", bound=Hashable)


class Capacity(Generic[Who]):
    def __init__(self, count: int) -> None:
        self.waiting: list[Who] = []
        self._count = count
        self._moved_at: dict[Who, float] = {}  # of those who have one
        self._seen_at: dict[Who, float] = {}  # and of those who wait

    def __contains__(self, who: Who) -> bool:
        return who in self._moved_at

    def __len__(self) -> int:
        return len(self._moved_at)

    def claim(self, who: Who, first: bool = False) -> int:
        """0 if they have a slot now, and else their place in the queue, from 1."""
        self._seen_at[who] = perf_counter()
        if who in self:
            return 0
        if who not in self.waiting:
            self.waiting.insert(0 if first else len(self.waiting), who)
        if (place := self.waiting.index(who) + 1 - (self._count - len(self))) > 0:
            return place
        self.waiting.remove(who)
        self._moved_at[who] = perf_counter()
        return 0

    def reserve(self, who: Who) -> None:
        """For a short while, if there is one."""
        if len(self) < self._count:
            self.claim(who)
            self._seen_at[who] -= limits.ABSENT_SECONDS - limits.RESERVED_SECONDS

    def note(self, who: Who, seen_at: float, moved_at: float = 0.0) -> None:
        """When their page last spoke, and when they last got any further."""
        if who in self:
            self._seen_at[who] = max(self._seen_at[who], seen_at)
            self._moved_at[who] = max(self._moved_at[who], moved_at)

    def overdue(self) -> list[Who]:
        """Those who have been away, or idle, for too long to keep their slot or place."""
        now = perf_counter()
        return [
            who
            for who, seen_at in self._seen_at.items()
            if now - seen_at > limits.ABSENT_SECONDS
            or now - self._moved_at.get(who, now) > limits.IDLE_SECONDS
        ]

    def release(self, who: Who) -> None:
        self._moved_at.pop(who, None)
        self._seen_at.pop(who, None)
        if who in self.waiting:
            self.waiting.remove(who)
