"""The picture that a person is shown: the task's, or the agent's with what it attends to."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dtamer.runtime.specs import Crop, Frame, Vector

# A colour for each object slot, in order.
INKS = [
    *((255, 70, 70), (70, 220, 70), (80, 150, 255), (255, 220, 40), (255, 90, 255)),
    *((60, 230, 230), (255, 150, 40), (240, 240, 240), (170, 120, 255), (160, 200, 140)),
]
SIDE = 420  # pixels: about the longer side of the result
RADIUS = 12
UNATTENDED = 0.3  # the brightness of what adds nothing to the scene
_DISTANCE = np.hypot(*np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1])
_EDGE, _RING = (np.argwhere(abs(_DISTANCE - RADIUS + 2.5) < half) - RADIUS for half in (2.6, 1.4))


class Picture:
    """Passes a picture on, and draws numbers as bars. Only those need pygame."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._largest = np.full(len(names), np.finfo(np.float32).tiny)  # that each has been

    def __call__(self, view: Any) -> Frame:
        if view.ndim > 1:
            return view
        from dtamer.runtime.display.bars import draw_bars

        self._largest = np.maximum(self._largest, abs(view))
        return draw_bars(self._names, view, self._largest)


def draw_sight(frame: Frame, crop: Crop | None, places: Vector, attention: Vector) -> Frame:
    """The agent's picture, dim outside the crop, with a ring at each place that its encoder found.

    `places` has each slot's presence, y and x, from −0.5 to 0.5 of the crop. Within the crop, each
    part is as bright as its `attention`.
    """
    longer = max(frame.shape[:2])
    more, fewer = max(SIDE // longer, 1), max(round(longer / SIDE), 1)
    small = np.atleast_3d(frame[::fewer, ::fewer])
    picture = small.repeat(3 // small.shape[2], 2).repeat(more, 1).repeat(more, 0)
    whole = 0, frame.shape[0], 0, frame.shape[1]
    top, bottom, left, right = (side * more // fewer for side in crop or whole)
    if crop:
        lit, picture = picture, picture // 4
        picture[top:bottom, left:right] = lit[top:bottom, left:right]
    if attention.size:
        inside = picture[top:bottom, left:right]
        light = UNATTENDED + (1 - UNATTENDED) * np.nan_to_num(attention).clip(0, 1)
        down, across = map(_stretch, inside.shape, light.shape)
        inside[:] = inside * (down @ light @ across.repeat(3, 0).T).reshape(inside.shape)
    for slot in np.flatnonzero(places[:, 0] > 0.5):
        centre = (places[slot, 1:] + 0.5) * (bottom - top, right - left) + (top, left)
        for shape, ink in (_EDGE, (0, 0, 0)), (_RING, INKS[slot % len(INKS)]):
            dots = shape + centre.astype(int)
            picture[*dots[((dots >= 0) & (dots < picture.shape[:2])).all(1)].T] = ink
    return picture


def _stretch(pixels: int, cells: int) -> Vector:
    """Each cell's weight in each pixel, for a linear interpolation between their centres."""
    among = ((np.arange(pixels) + 0.5) * cells / pixels - 0.5).clip(0, cells - 1)
    return (1 - abs(among[:, None] - np.arange(cells))).clip(0).astype(np.float32)
