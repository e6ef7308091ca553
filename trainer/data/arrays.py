"""numpy files to frames, a frame at a time."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtamer.runtime.errors import InputError, raise_unless_damage
from dtamer.runtime.formats.checksum import MISMATCH, is_damaged
from dtamer.runtime.formats.npy import Rows
from dtamer.runtime.specs import MAX_SIDE, Frame

Array = NDArray[Any]

MAX_FRAMES = 1_000_000  # 14 hours, and 26 GB once preprocessed
MIN_SIDE = 16  # a narrower array is a table of something else, such as actions
CHANNELS = {1: "grey", 3: "RGB", 4: "RGBA"}
WHITES = (255, 1023, 4095, 65535)  # sensors give 8, 10, 12 or 16 bits
BACKDROP = 128  # the grey behind what is transparent, against which both black and white show


class Unreadable(Exception):
    """A file holds no frames, or no more. The message says why, in a few words."""


def read_array(
    path: Path, member: str | None, note: Callable[[str], object], recorded: bool = False
) -> Iterator[Frame]:
    """Takes N×H×W, N×H×W×C or N×C×H×W with 1, 3 or 4 channels, or one frame, H×W or H×W×C.

    `note` is told how the axes were read, unless as N×H×W×3. A part of a recording needs no
    guessing, however small its frames.
    """
    try:
        rows = Rows(path, member)
        with path.open("rb") as file:
            if recorded and is_damaged(file):
                raise Unreadable(MISMATCH)
        if not all(rows.shape):
            raise Unreadable("empty")
        known = recorded and rows.dtype == np.uint8 and rows.shape[3:] in ((), (3,))
        axes = "nhwc" if known and rows.shape[2:] else _read_axes(rows, note)
        frames: Any = rows if "n" in axes else [np.array(list(rows))]
        check_count(len(frames))
        white = 255 if rows.dtype == np.uint8 else _white(frames)
        for frame in frames:
            yield to_frame(np.moveaxis(frame, 0, 2) if axes == "nchw" else frame, white)
    except Unreadable:
        raise
    except Exception as error:  # zipfile, zlib and the header's parser share no narrower base
        raise_unless_damage(error, path)
        raise Unreadable("cut short, damaged or not an array of numbers") from error


def check_count(frames: int) -> None:
    if frames > MAX_FRAMES:
        raise InputError(f"there are over {MAX_FRAMES:,} frames: give --frames a part of them")


def to_frame(pixels: Array, white: float | None) -> Frame:
    """H×W or H×W×C numbers from 0 to `white`, found if None, to a grey or RGB frame."""
    white = white or _white([pixels])
    if pixels.shape[2:] == (1,):
        pixels = pixels[..., 0]
    if pixels.dtype == np.uint8 and pixels.shape[2:] != (4,):
        return np.asarray(pixels)
    levels = pixels.astype(np.float32) * (255 / white)
    if levels.shape[2:] == (4,):
        levels = BACKDROP + (levels[..., :3] - BACKDROP) * (levels[..., 3:] / 255)
    return levels.round().clip(0, 255).astype(np.uint8)


def _read_axes(rows: Rows, note: Callable[[str], object]) -> str:
    """A letter for each: n for frames, h and w for the sides, and c for channels."""
    shape, axes = rows.shape, "nhwc"
    if len(shape) == 2 or (len(shape) == 3 and shape[2] in CHANNELS):
        axes = "hwc"
    elif len(shape) == 4 and shape[1] in CHANNELS:
        axes = "nchw"
    sides = dict(zip(axes, shape, strict=False))
    sized = all(MIN_SIDE <= sides.get(axis, 0) <= MAX_SIDE for axis in "hw") and not shape[4:]
    if not (sized and rows.dtype.kind in "buif" and sides.get("c", 1) in CHANNELS):
        raise Unreadable(
            f"{rows.dtype} of shape {shape}, not N×H×W or N×H×W×3 pixels "
            f"with sides of {MIN_SIDE} to {MAX_SIDE}"
        )
    if shape[3:] != (3,):
        words = {"n": "frames", "h": "{} rows", "w": "{} columns", "c": "{} channels"}
        named = " × ".join(words[axis].format(side) for axis, side in sides.items())
        note(f"{named}, in {CHANNELS[sides.get('c', 1)]}")
    return axes


def _white(frames: Iterable[Array]) -> float:
    """The top of the usual range that holds all of these frames."""
    brightest = 0.0
    for frame in frames:
        low, high = float(frame.min()), float(frame.max())
        if not 0 <= low <= high <= WHITES[-1]:
            raise Unreadable("values outside 0 to 1, 0 to 255 and 0 to 65535")
        brightest = max(brightest, high)
    return 1 if brightest <= 1.5 else next(white for white in WHITES if brightest < white + 1)
