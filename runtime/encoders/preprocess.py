"""Frame to encoder input. The trainer and the runtime both go through `preprocess`."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from dtamer.runtime.errors import InputError

Frame = NDArray[np.uint8]
Crop = tuple[int, int, int, int]  # top, bottom, left, right; bottom and right are exclusive

SIZE = 160
STACK = 2
MAX_SIDE = 8192
GREY = "(77 R + 150 G + 29 B) // 256"
_LUMA = np.array([77, 150, 29], np.float32) / 256  # exact in float32, so all CPUs agree
_PIECE = 16_000  # pixels; a whole frame's product was measured at thrice the time


def check_frame(frame: object) -> None:
    if not isinstance(frame, np.ndarray) or frame.dtype != np.uint8:
        kind = frame.dtype if isinstance(frame, np.ndarray) else type(frame).__name__
        raise InputError(f"the frame is {kind}: pass a numpy array of uint8")
    if frame.ndim < 2 or frame.shape[2:] not in ((), (3,)) or frame.size == 0:
        raise InputError(f"the frame has shape {frame.shape}: pass H×W×3 RGB or H×W grey")
    if max(frame.shape) > MAX_SIDE:
        raise InputError(
            f"the frame has shape {frame.shape}: scale it to {MAX_SIDE} a side or less"
        )


def preprocess(frame: Frame, crop: Crop | None = None) -> Frame:
    """Crop, resize to SIZE×SIZE by nearest neighbour, and turn grey. The result is a new array."""
    if crop:
        frame = frame[crop[0] : crop[1], crop[2] : crop[3]]
    # Turning grey costs the most, so it is done where the frame is smallest.
    for axis in (0, 1):
        if frame.shape[axis] > SIZE:
            frame = frame.take(_nearest(frame.shape[axis]), axis)
    frame = frame.copy() if frame.ndim == 2 else _grey(frame)
    for axis in (0, 1):
        if frame.shape[axis] < SIZE:
            frame = frame.take(_nearest(frame.shape[axis]), axis)
    return frame


def _grey(frame: Frame) -> Frame:
    pixels = frame.reshape(-1, 3)
    grey = np.empty(len(pixels), np.uint8)
    for start in range(0, len(pixels), _PIECE):
        piece = slice(start, start + _PIECE)
        grey[piece] = pixels[piece].astype(np.float32).dot(_LUMA)
    return grey.reshape(frame.shape[:2])


@lru_cache(maxsize=8)
def _nearest(length: int) -> NDArray[np.intp]:
    return (2 * np.arange(SIZE, dtype=np.intp) + 1) * length // (2 * SIZE)
