"""From an array of pixels, in any of the usual layouts, to a frame.

A layout has a letter for each axis: h and w for the sides, c for the colours, and s for a stack of
frames, of which the last is taken.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dtamer.runtime.specs import Frame, as_array, check_frame

MAX_STACK = 15


def layout_of(shape: Sequence[int], stacked: bool = False) -> str:
    """Empty if it can be no picture. If frames are `stacked`, three planes are not colours."""
    match shape:
        case [_, _]:
            return "hw"
        case [_, _, planes] if planes <= 4:
            return "hwc" if planes >= 3 and not stacked else "hws"
        case [planes, _, _] if planes <= MAX_STACK:
            return "chw" if planes == 3 and not stacked else "shw"
        case [_, _, _, _] if inner := layout_of(shape[1:]):
            return f"s{inner}"
    return ""


def upright(pixels: Any, layout: str) -> Any:
    """H×W, or H×W×3."""
    pixels = pixels[tuple({"s": -1, "c": slice(3)}.get(axis, slice(None)) for axis in layout)]
    return np.moveaxis(pixels, 0, 2) if layout.endswith("chw") else pixels


def to_bytes(pixels: Any, black: float, white: float) -> Frame:
    if pixels.dtype != np.uint8 or (black, white) != (0, 255):
        pixels = ((pixels - black) * (255 / (white - black))).round().clip(0, 255)
    return pixels.astype(np.uint8, copy=False)


def read_rendering(rendered: Any) -> Frame:
    """No space declares it, so its layout and its white go by what it holds."""
    pixels = as_array(rendered)
    if pixels.ndim == 3 and pixels.size:
        pixels = upright(pixels, layout_of(pixels.shape))
    if pixels.dtype != np.uint8 and pixels.dtype.kind in "fiub" and pixels.size:
        pixels = to_bytes(np.nan_to_num(pixels), 0, 1 if pixels.max() <= 1 else 255)
    return check_frame(pixels)


def side_by_side(frames: Sequence[Frame]) -> Frame:
    if len(frames) == 1:
        return frames[0]
    edges = np.cumsum([0, *(frame.shape[1] for frame in frames)])
    sheet = np.zeros((max(map(len, frames)), edges[-1], 3), np.uint8)
    for left, frame in zip(edges, frames, strict=False):
        sheet[: len(frame), left : left + frame.shape[1]] = np.atleast_3d(frame)
    return sheet
