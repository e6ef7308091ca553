"""The pictures that an agent observed, kept without loss: one row of the log for each step.

A row's pixels are the change since the last frame, modulo 256, deflated by zlib. The first of a
sitting or of a new size is `fresh`: it is the frame itself.
"""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from dtamer.runtime.encoders.preprocess import enlarge, reduce
from dtamer.runtime.specs import MAX_SIDE, Crop, Frame, Observation, Vector
from dtamer.runtime.tasks.interface import join

WHOLE = 256  # pixels a side. A larger frame is kept as an encoder takes it: cropped and thinned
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
        self._last = np.zeros(0, np.uint8)

    def row(self, step: int, kept: Kept) -> tuple[Any, ...]:
        pixels, fresh = kept.pixels, kept.pixels.shape != self._last.shape
        deflater = zlib.compressobj(1, strategy=zlib.Z_DEFAULT_STRATEGY if fresh else zlib.Z_RLE)
        change, self._last = pixels if fresh else pixels - self._last, pixels
        data = deflater.compress(change.data) + deflater.flush()
        head = step, *kept.size, *np.atleast_3d(pixels).shape, int(fresh)
        return *head, data, _crc(head, data)


def checked(rows: Iterable[tuple[Any, ...]], steps: int) -> Iterator[tuple[Any, ...]]:
    """Raise ValueError unless each of so many steps has a sound row."""
    step = 0
    for step, (*head, data, crc) in enumerate(rows, 1):
        if head[0] != step or crc != _crc(head, data) or max(head[1:3]) > MAX_SIDE:
            raise ValueError(f"the frame of step {step} does not match its checksum")
        yield *head, data
    if step < steps:
        raise ValueError(f"the frame of step {step + 1} is missing")


def unpack(rows: Iterable[tuple[Any, ...]], crop: Crop | None) -> Iterator[Kept]:
    """`rows` are from `checked`, and `crop` is the one that the run was kept with."""
    pixels = np.zeros(0, np.uint8)
    for _, height, width, *sides, channels, fresh, data in rows:
        change = np.frombuffer(zlib.decompressobj().decompress(data, 3 * WHOLE**2), np.uint8)
        change = change.reshape(sides if channels == 1 else [*sides, 3])
        pixels = change if fresh else pixels + change
        yield Kept(pixels, (height, width), crop if max(height, width) > WHOLE else None)


def _crc(head: Iterable[int], data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(repr(list(head)).encode()))
