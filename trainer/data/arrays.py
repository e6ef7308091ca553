"""numpy files to frames, a frame at a time."""

import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from natsort import natsorted
from numpy.typing import NDArray

from dtamer.runtime.errors import InputError
from dtamer.runtime.formats.checksum import MISMATCH, is_damaged
from dtamer.runtime.specs import MAX_SIDE, Frame

Array = NDArray[Any]

MAX_FRAMES = 1_000_000  # 14 hours, and 26 GB once preprocessed
MIN_SIDE = 16  # a narrower array is a table of something else, such as actions
CHANNELS = {1: "grey", 3: "RGB", 4: "RGBA"}
WHITES = (255, 1023, 4095, 65535)  # sensors give 8, 10, 12 or 16 bits
BACKDROP = 128  # the grey behind what is transparent, against which both black and white show


class Unreadable(Exception):
    """A file holds no frames, or no more. The message says why, in a few words."""


def read_npy(path: Path, note: Callable[[str], object], recorded: bool = False) -> Iterator[Frame]:
    """Takes N×H×W, N×H×W×C or N×C×H×W with 1, 3 or 4 channels, or one frame, H×W or H×W×C.

    `note` is told how the axes were read, unless as N×H×W×3. A part of a recording needs no
    guessing, however small its frames.
    """
    try:
        array = np.lib.format.open_memmap(path, "r")  # which refuses pickled objects
    except PermissionError:
        raise
    except Exception as error:  # the header's parser raises many kinds
        raise Unreadable("cut short, damaged or not an array of numbers") from error
    if recorded:
        with path.open("rb") as file:
            if is_damaged(file):
                raise Unreadable(MISMATCH)
    known = (
        recorded and array.dtype == np.uint8 and array.ndim > 2 and array.shape[3:] in ((), (3,))
    )
    frames = array if known and array.size else _as_frames(array, note)
    if not len(frames):
        raise Unreadable("empty")
    check_count(len(frames))
    white = 255 if frames.dtype == np.uint8 else _white(frames)
    for frame in frames:
        yield to_frame(np.array(frame), white)  # a copy, as Windows cannot delete a mapped file


def npz_members(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
    except zipfile.BadZipFile as error:
        raise Unreadable("cut short or damaged") from error
    if not members:
        raise Unreadable("empty")
    return natsorted(members)


def read_npz(
    path: Path, member: str, scratch: Path, note: Callable[[str], object]
) -> Iterator[Frame]:
    """The array is unpacked to the disk, as numpy would unpack all of it into memory."""
    with (
        tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder,
        zipfile.ZipFile(path) as archive,
    ):
        info = archive.getinfo(member)
        if info.file_size > shutil.disk_usage(scratch).free:
            raise InputError(
                f"{path} unpacks to {info.file_size / 1e9:.0f} GB, more than is free in "
                f"{scratch}: put --out on a larger disk"
            )
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Unreadable("not packed by numpy")
        info.filename = "member.npy"  # whatever the archive calls it
        try:
            unpacked = archive.extract(info, folder)
        except OSError:
            raise
        except Exception as error:  # zipfile and zlib share no narrower base
            raise Unreadable("cut short or damaged") from error
        yield from read_npy(Path(unpacked), note)


def check_count(frames: int) -> None:
    if frames > MAX_FRAMES:
        raise InputError(f"there are over {MAX_FRAMES:,} frames: give --frames a part of them")


def to_frame(pixels: Array, white: float | None) -> Frame:
    """H×W or H×W×C numbers from 0 to `white`, found if None, to a grey or RGB frame."""
    white = white or _white(pixels[None])
    if pixels.shape[2:] == (1,):
        pixels = pixels[..., 0]
    if pixels.dtype == np.uint8 and pixels.shape[2:] != (4,):
        return np.asarray(pixels)
    levels = pixels.astype(np.float32) * (255 / white)
    if levels.shape[2:] == (4,):
        levels = BACKDROP + (levels[..., :3] - BACKDROP) * (levels[..., 3:] / 255)
    return levels.round().clip(0, 255).astype(np.uint8)


def _as_frames(array: Array, note: Callable[[str], object]) -> Array:
    channels, frames, axes = CHANNELS, array, ["frames", "rows", "columns", "channels"]
    if array.ndim == 2 or (array.ndim == 3 and array.shape[2] in channels):
        frames, axes = array[None], axes[1:]
    elif array.ndim == 4 and array.shape[1] in channels:
        frames, axes = array.transpose(0, 2, 3, 1), [axes[i] for i in (0, 3, 1, 2)]
    if (
        frames.dtype.kind not in "buif"
        or frames.ndim < 3
        or frames.shape[3:] not in ((), *((count,) for count in channels))
        or not all(MIN_SIDE <= side <= MAX_SIDE for side in frames.shape[1:3])
    ):
        raise Unreadable(
            f"{array.dtype} of shape {array.shape}, not N×H×W or N×H×W×3 pixels "
            f"with sides of {MIN_SIDE} to {MAX_SIDE}"
        )
    if array.shape[3:] != (3,):
        sides = (
            axis if axis == "frames" else f"{side} {axis}"
            for axis, side in zip(axes, array.shape, strict=False)
        )
        note(f"{' × '.join(sides)}, in {CHANNELS[frames.shape[3] if frames.ndim == 4 else 1]}")
    return frames


def _white(frames: Array) -> float:
    """The top of the usual range that holds all of these frames."""
    brightest = 0.0
    for frame in frames:
        low, high = float(frame.min()), float(frame.max())
        if not 0 <= low <= high <= WHITES[-1]:
            raise Unreadable("values outside 0 to 1, 0 to 255 and 0 to 65535")
        brightest = max(brightest, high)
    return 1 if brightest <= 1.5 else next(white for white in WHITES if brightest < white + 1)
