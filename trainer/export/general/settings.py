"""Every number that the general encoder can be tuned by. Lengths are shares of the frame's side."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

HUES = {"red": 0, "orange": 30, "yellow": 57, "green": 120, "cyan": 180, "blue": 230, "purple": 300}
NAMES = [*HUES, "dark", "light"]  # the slots
SLOTS = len(NAMES)


@dataclass(frozen=True)
class Settings:
    # What stands out
    side: int = 96  # pixels
    knots: int = 4  # along a row, between which its usual colour is interpolated
    grain: float = 10.0  # grey levels from a row's mean, at which a pixel counts half towards it
    least_contrast: float = 22.0  # grey levels, as the root mean square of the three channels
    full_contrast: float = 55.0
    least_chroma: int = 40  # grey levels from the least channel to the greatest, to have a hue
    least_saturation: float = 0.35

    # Which thing of a slot is followed
    cells: int = 24  # a side, of the background
    fading: float = 0.03  # the share of the background that each frame replaces
    still: float = 0.05  # what a thing that is in the background counts for, beside a new one
    blur: float = 0.1  # the reach within which cells count as one thing
    continuity: float = 3.0  # the further weight of a thing that is where the last one was
    continuity_reach: float = 0.15
    first_reach: float = 0.07  # half the side of the first window round it
    reach_spreads: float = 2.0  # the next one's, in the standard deviations found in the first,
    reach_margin: float = 0.03  # plus this
    threshold: float = 1.0  # the mass, in pixels, at which it is present

    # Features
    neutral_scale: float = 0.6  # on dark and light, which are often only shading
    place_scale: float = 4.0
    motion_scale: float = 0.6
    slow: float = 0.004  # a step; where motion has half of its greatest value
    jump: float = 0.2  # a step; further is another thing, and not motion
    offset_scale: float = 0.7
    near: float = 0.08  # where an offset saturates
    size_scale: float = 0.25
    size_pixels: float = 20.0  # above this mass, size grows as its logarithm
    aspect_scale: float = 0.6
    skew_scale: float = 2.0
    shape_pixels: float = 30.0  # a smaller thing has no shape worth reading
    zone_scale: float = 0.7
    zone_rows: tuple[float, ...] = (-0.12, 0.12)  # edges, from the middle
    zone_columns: tuple[float, ...] = (-0.2, -0.035, 0.035, 0.2)
    zone_pixels: float = 10.0  # the mass at which a zone saturates


def centres(count: int) -> NDArray[np.float64]:
    """Of `count` equal parts of a side, which runs from -0.5 to 0.5."""
    return (np.arange(count, dtype=np.float64) + 0.5) / count - 0.5


def tents(points: NDArray[np.float64], count: int, reach: float) -> NDArray[np.float64]:
    """points×count: weights that fall from 1 at each point to 0 at `reach` from it."""
    return np.maximum(1 - np.abs(points[:, None] - centres(count)) / reach, 0)
