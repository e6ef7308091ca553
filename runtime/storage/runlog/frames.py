"""The pictures that an agent observed, kept without loss: one row of the log for each step.

A row's pixels are the change since the last frame, modulo 256, deflated by zlib. Every so often,
and first in a sitting or at a new size, a row is `fresh`: it is the frame itself. So damage costs
the frames up to the next of those.
"""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from dtamer.runtime.encoders.preprocess import enlarge, reduce
from dtamer.runtime.specs import MAX_SIDE, Crop, Frame, Observation, Vector
from dtamer.runtime.tasks.interface import join

WHOLE = 256  # pixels a side. A larger frame is kept as an encoder takes it: cropped and thinned
FRESH_EVERY = 100  # steps
TABLE = """
CREATE TABLE frames (
    step INTEGER PRIMARY KEY, height INTEGER NOT NULL, width INTEGER NOT NULL,
    rows INTEGER NOT NULL, columns INTEGER NOT NULL, channels INTEGER NOT NULL,
    fresh INTEGER NOT NULL, pixels BLOB NOT NULL, crc32 INTEGER NOT NULL
);
"""


class Kept(NamedTuple):
    pixels: Frame
    size: tuple[int, int]  # of the frame as it was observed
    crop: Crop | None  # the part of it that `pixels` covers
    missing: bool = False  # it is plain grey, in place of one that is damaged or was not kept

    @classmethod
    def of(cls, frame: Frame, crop: Crop | None) -> "Kept":
        size = frame.shape[0], frame.shape[1]
        if max(size) <= WHOLE:
            return cls(frame.copy(), size, None)
        return cls(reduce(frame, crop).copy(), size, crop)

    def frame(self) -> Frame:
        """At its own size. An encoder with the same crop finds in it what it would have."""
        return enlarge(self.pixels, self.size, self.crop)

    def observation(self, sensors: Vector) -> Observation:
        return join(self.frame(), sensors if len(sensors) else None)

    def covers(self, crop: Crop | None) -> bool:
        whole = 0, self.size[0], 0, self.size[1]
        held, wanted = self.crop or whole, crop or whole
        return all(held[i] <= wanted[i] and wanted[i + 1] <= held[i + 1] for i in (0, 2))


class Packer:
    def __init__(self) -> None:
        self._step, self._last = 0, np.zeros(0, np.uint8)

    def row(self, step: int, kept: Kept) -> tuple[Any, ...]:
        pixels = kept.pixels
        fresh = pixels.shape != self._last.shape or step != self._step + 1 or not step % FRESH_EVERY
        deflater = zlib.compressobj(1, strategy=zlib.Z_DEFAULT_STRATEGY if fresh else zlib.Z_RLE)
        change, self._step, self._last = pixels if fresh else pixels - self._last, step, pixels
        data = deflater.compress(change.data) + deflater.flush()
        head = step, *kept.size, *np.atleast_3d(pixels).shape, int(fresh)
        return *head, data, _crc(head, data)


def sound_rows(log: sqlite3.Connection, steps: int) -> Iterator[tuple[Any, ...] | None]:
    """Each step's row, or None if that is missing or damaged, or is a change to such a frame."""
    row = None
    for step in range(1, steps + 1):
        follows, row = row is not None, None
        with suppress(sqlite3.DatabaseError, TypeError):
            *head, data, crc = log.execute("SELECT * FROM frames WHERE step = ?", [step]).fetchone()
            if crc == _crc(head, data) and max(head[1:3]) <= MAX_SIDE and (follows or head[-1]):
                row = *head, data
        yield row


def unpack(rows: Iterable[tuple[Any, ...] | None], crop: Crop | None) -> Iterator[Kept | None]:
    """`rows` are from `sound_rows`, and `crop` is the one that the run was kept with."""
    pixels = np.zeros(0, np.uint8)
    for row in rows:
        if row is None:
            yield None
            continue
        _, height, width, *sides, channels, fresh, data = row
        change = np.frombuffer(zlib.decompressobj().decompress(data, 3 * WHOLE**2), np.uint8)
        change = change.reshape(sides if channels == 1 else [*sides, 3])
        pixels = change if fresh else pixels + change
        yield Kept(pixels, (height, width), crop if max(height, width) > WHOLE else None)


def _crc(head: Iterable[int], data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(repr(list(head)).encode()))
