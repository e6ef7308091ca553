"""An array that grows at its end."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from dtamer.runtime.learners.interface import Array


class Table:
    def __init__(self, row_shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self._data: Array = np.empty((1024, *row_shape), dtype)
        self._length = 0

    def __len__(self) -> int:
        return self._length

    @property
    def rows(self) -> Array:
        return self._data[: self._length]

    def append(self, row: Any) -> None:
        self._reserve(self._length + 1)
        self._data[self._length] = row
        self._length += 1

    def pop(self) -> bool:
        """Return whether there was a last row to drop."""
        dropped = self._length > 0
        self._length -= dropped
        return dropped

    def replace(self, rows: Array) -> None:
        self._reserve(len(rows))
        self._data[: len(rows)] = rows
        self._length = len(rows)

    def _reserve(self, length: int) -> None:
        if length > len(self._data):
            data = np.empty((2 * length, *self._data.shape[1:]), self._data.dtype)
            data[: self._length] = self.rows
            self._data = data
