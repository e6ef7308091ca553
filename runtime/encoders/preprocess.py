"""Frame to encoder input. The trainer and the runtime both go through these functions."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from dtamer.runtime.specs import Crop, Frame

SIZE = 160  # pixels: the side of a grey encoder's input, and the most of any other's
STACK = 2  # the frames that a grey encoder takes at once
GREY = "(77 R + 150 G + 29 B) // 256"
LUMA = np.array([77, 150, 29], np.float32) / 256  # exact in float32, so all CPUs agree


def reduce(frame: Frame, crop: Crop | None = None) -> Frame:
    """Crop, and thin each side to SIZE at most. The result may be a view.

    This is what recordings keep: `preprocess` and `sample` give the same of it as of the frame.
    """
    if crop:
        frame = frame[crop[0] : crop[1], crop[2] : crop[3]]
    # `take` would first copy all of a view, such as OpenCV's frame[..., ::-1].
    if frame.ndim == 3 and frame.strides[2] < 0:
        return reduce(frame[..., ::-1])[..., ::-1]
    if frame.shape[0] > SIZE:
        frame = frame[_nearest(frame.shape[0], SIZE)]
    if frame.shape[1] > SIZE:
        frame = frame.take(_nearest(frame.shape[1], SIZE), 1)
    return frame


def enlarge(reduced: Frame, size: tuple[int, int], crop: Crop | None = None) -> Frame:
    """A frame of this size of which `reduce` gives `reduced`. It is black outside the crop."""
    if reduced.shape[:2] == size:
        return reduced
    top, bottom, left, right = crop or (0, size[0], 0, size[1])
    for axis, length in enumerate((bottom - top, right - left)):
        kept = _nearest(length, reduced.shape[axis])
        reduced = reduced.take(kept.searchsorted(np.arange(length)), axis, mode="clip")
    frame = np.zeros(size + reduced.shape[2:], np.uint8)
    frame[top:bottom, left:right] = reduced
    return frame


def preprocess(frame: Frame, crop: Crop | None = None) -> Frame:
    """Crop, resize to SIZE×SIZE by nearest neighbour, and turn grey. The result is a new array."""
    pixels = sample(frame, (SIZE, SIZE), crop).reshape(-1, 3)
    return (pixels.astype(np.float32) @ LUMA).astype(np.uint8).reshape(SIZE, SIZE)


def sample(frame: Frame, size: tuple[int, int], crop: Crop | None = None) -> Frame:
    """Crop, and resize to height×width×3 by nearest neighbour. The result is a new array."""
    pixels = _pixels(frame.shape[:2], size, crop)
    if frame.ndim == 2:
        return frame.take(pixels)[..., None].repeat(3, 2)
    if frame.flags.c_contiguous:
        return frame.reshape(-1, 3).take(pixels, 0)
    return frame[np.divmod(pixels, frame.shape[1])]


@lru_cache(maxsize=8)
def _pixels(shape: tuple[int, int], size: tuple[int, int], crop: Crop | None) -> NDArray[np.intp]:
    """The number of each pixel to take, chosen from among those that `reduce` keeps."""
    top, bottom, left, right = crop or (0, shape[0], 0, shape[1])
    rows, columns = _lines(bottom - top, size[0]), _lines(right - left, size[1])
    return (top + rows[:, None]) * shape[1] + left + columns


def _lines(length: int, size: int) -> NDArray[np.intp]:
    kept = min(length, SIZE)
    return _nearest(length, kept)[_nearest(kept, size)]


@lru_cache(maxsize=16)
def _nearest(length: int, size: int) -> NDArray[np.intp]:
    return (2 * np.arange(size, dtype=np.intp) + 1) * length // (2 * size)
