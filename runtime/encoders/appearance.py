"""What the frames that an encoder was made from looked like, and whether others look the same.

The record is two bounds that no frame of the footage passed: each coarse colour's greatest share
of a frame, and the range of each cell of a thumbnail. The first sees a small thing change its
colour. The second sees the same colours in another layout, as in another room.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dtamer.runtime.encoders.preprocess import LUMA
from dtamer.runtime.specs import Frame

LEVELS = 16  # of each channel
GRID = 8  # cells along each side of the thumbnail
DARK = 24  # grey levels added before a logarithm, since dark pixels are noisy
CHROMA = 3  # its weight in a thumbnail beside brightness, which varies more within a room
EXPOSURES = 1.0, 0.9, 1.12, 0.8, 1.25
CHANGE = 48  # grey levels; a camera's noise changes a pixel by less

# Frames look different past any of these.
MOST_OUTSIDE = 0.02  # the mean distance of a thumbnail from the ranges
MOST_MOVING = 0.04  # the share of the changing pixels that is novel
MOST_LASTING = 0.02  # the share of the picture that stays novel, times the number of frames
MOST_IN_VIEW = 0.1  # the same, in a robot's one frame, into which a shoe or a hand may have come


def describe_appearance(frames: Iterable[Frame]) -> dict[str, Any]:
    """The record, as JSON, of frames as an encoder takes them."""
    greatest, thumbnails = np.zeros(LEVELS**3), []
    for frame in map(_in_colour, frames):
        greatest = np.maximum(greatest, _shares(_colours(frame)))
        thumbnails.append(_thumbnail(frame))
    first, second = np.array_split(np.array(thumbnails), 2)
    # Footage whose halves differ has not shown all that there is, and so is allowed more.
    drift = max(
        _outside(a, b.min(0), b.max(0)).max() for a, b in ((first, second), (second, first))
    )
    return {
        "colours": np.flatnonzero(greatest).tolist(),
        "shares": greatest[greatest > 0].round(6).tolist(),
        "least": np.min(thumbnails, 0).round(2).tolist(),
        "most": np.max(thumbnails, 0).round(2).tolist(),
        "drift": round(float(drift), 4),
    }


def looks_alike(record: Mapping[str, Any], frames: Frame) -> bool:
    """Whether consecutive frames keep to the record, at one of a few exposures."""
    greatest = np.zeros((LEVELS,) * 3)
    greatest.flat[record["colours"]] = record["shares"]
    greys = np.einsum("iii->i", greatest)
    if frames.ndim == 4 and np.count_nonzero(greatest) == np.count_nonzero(greys):
        frames = (frames @ LUMA).astype(np.uint8)  # as an encoder of grey footage does
    frames = np.array([_in_colour(frame) for frame in frames])

    thumbnails = np.array([_thumbnail(frame) for frame in frames])
    outside = _outside(thumbnails, record["least"], record["most"])
    if np.median(outside) > MOST_OUTSIDE + record["drift"]:
        return False
    # Noise and light move a pixel to a neighbouring colour, so each is allowed its neighbours'.
    allowed = sliding_window_view(np.pad(greatest, 1), (3, 3, 3)).sum((3, 4, 5)).ravel()
    return any(_has_known_colours(frames, allowed, exposure) for exposure in EXPOSURES)


def changes(frames: Frame) -> NDArray[np.bool_]:
    """(N − 1)×H×W: the pixels that differ from the frame before by more than noise."""
    changed = np.abs(np.diff(frames.astype(np.int16), axis=0)) > CHANGE
    return changed if frames.ndim == 3 else changed.max(3)


def _has_known_colours(frames: Frame, allowed: NDArray[np.float64], exposure: float) -> bool:
    """A pixel is novel by the part of its colour's share that is over what is allowed."""
    novelty = np.empty(frames.shape[:3])
    for novel, frame in zip(novelty, frames, strict=True):
        colours = _colours(np.minimum(frame * exposure, 255))
        novel[:] = (1 - allowed[colours] / _shares(colours)[colours]).clip(0)
    moving = [
        novel[changed].mean()
        for novel, changed in zip(novelty[1:], changes(frames), strict=True)
        if changed.any()
    ]
    lasting = (novelty.mean(0) > 0.5).mean()
    most = MOST_IN_VIEW if len(frames) == 1 else MOST_LASTING / len(frames)
    return sum(moving) <= MOST_MOVING * len(frames) and lasting <= most


def _outside(thumbnails: NDArray[np.float64], least: Any, most: Any) -> NDArray[np.float64]:
    return np.abs(thumbnails - thumbnails.clip(least, most)).mean(1)


def _in_colour(frame: Frame) -> Frame:
    return frame if frame.ndim == 3 else np.dstack([frame] * 3)


def _colours(frame: NDArray[Any]) -> NDArray[np.intp]:
    return (frame.astype(np.intp) * LEVELS // 256) @ (LEVELS**2, LEVELS, 1)


def _shares(colours: NDArray[np.intp]) -> NDArray[np.float64]:
    return np.bincount(colours.ravel(), minlength=LEVELS**3) / colours.size


def _thumbnail(frame: Frame) -> NDArray[np.float64]:
    """Each cell's brightness beside the whole frame's, and its chroma. Exposure moves neither."""
    cells = frame.astype(float)
    for axis in (0, 1):
        starts = np.arange(GRID) * frame.shape[axis] // GRID
        sizes = np.diff(starts, append=frame.shape[axis]).clip(1)
        cells = np.add.reduceat(cells, starts, axis) / np.expand_dims(sizes, (1 - axis, 2))
    logs = np.log(cells + DARK)
    brightness = logs.mean(2, keepdims=True)
    return np.dstack(
        [brightness - brightness.mean(), CHROMA * (logs - brightness)[..., ::2]]
    ).ravel()
