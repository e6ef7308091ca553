"""A robot's sensors, and how old their last reading is."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from dtamer.runtime.errors import InputError
from dtamer.runtime.service import wait_for
from dtamer.runtime.specs import Vector, check_vector

FIRST_READING_SECONDS, RETRY_SECONDS = 10.0, 0.05


class Sensors:
    """`read` gives numbers, in a list or by name, or None if it has no new reading."""

    def __init__(self, task: str, read: Callable[[], Any]) -> None:
        self._read, self._what = read, f"what sensors() in {task} returned"
        reading = wait_for(self._first)
        self._keys = list(reading) if isinstance(reading, Mapping) else None
        self._keep(reading, None)
        self.names = tuple(map(str, self._keys or range(len(self.last))))

    def read(self) -> Vector:
        if (reading := self._read()) is not None:
            self._keep(reading, len(self.last))
        return self.last

    def _first(self) -> Any:
        for _ in range(round(FIRST_READING_SECONDS / RETRY_SECONDS)):
            if (reading := self._read()) is not None:
                return reading
            time.sleep(RETRY_SECONDS)
        raise InputError(f"{self._what} was None for {FIRST_READING_SECONDS:g} s: return numbers")

    def _keep(self, reading: Any, length: int | None) -> None:
        if self._keys and isinstance(reading, Mapping):
            if reading.keys() != set(self._keys):
                raise InputError(
                    f"{self._what} has other names than at first: always give them all"
                )
            reading = [reading[key] for key in self._keys]
        self.last, self.taken = check_vector(reading, self._what, length), time.perf_counter()
