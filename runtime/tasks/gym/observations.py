"""A Gymnasium observation space, as a picture and a state vector."""

from collections.abc import Iterable, Iterator
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import MAX_SENSORS, Frame, Vector, check_frame, check_vector

MIN_SIDE, MIN_GREY_SIDE = 8, 16  # a smaller array is a table or a board, not a picture


class NoPicture(InputError):
    """What `render` returned is not one."""


class Part(NamedTuple):
    path: tuple[Any, ...]  # the keys that lead to it
    space: Any

    @property
    def name(self) -> str:
        return ".".join(map(str, self.path))

    def of(self, observation: Any) -> Any:
        return reduce(getitem, self.path, observation)


class ObservationReader:
    """Pictures are set side by side. All else is flattened, a Discrete to one number a value.

    A task with nothing but a small picture may have that read as its vector.
    """

    def __init__(self, task: str, space: Space) -> None:
        self._task, self.plain = task, _is_plain_picture(space)
        self.pictures: list[Part] = []
        self.numbers: list[Part] = []
        self.left_out: list[Part] = []
        for part in _parts(space):
            if self.plain or _is_picture(part.space):
                self.pictures.append(part)
            elif isinstance(part.space, Box | Discrete | MultiBinary | MultiDiscrete):
                self.numbers.append(part)
            else:
                self.left_out.append(part)
        self.flat = self.numbers or self.pictures
        self.length = sum(spaces.flatdim(part.space) for part in self.flat)
        self.has_vector = 0 < self.length <= MAX_SENSORS

    def names(self) -> tuple[str, ...]:
        return tuple(
            part.name if size == 1 and part.path else label
            for part in self.flat
            for size in [spaces.flatdim(part.space)]
            for label in (f"{part.name} {k}".lstrip() for k in range(size))
        )

    def vector(self, observation: Any) -> Vector:
        return self.vector_of(part.of(observation) for part in self.flat)

    def picture(self, observation: Any) -> Frame:
        return self.picture_of(part.of(observation) for part in self.pictures)

    def vector_of(self, values: Iterable[Any]) -> Vector:
        """From a value for each part in `flat`."""
        what = f"the state of {self._task}"
        try:
            flat = list(map(_flatten, self.flat, values))
        except (LookupError, TypeError, ValueError) as error:
            raise self._misfit(error) from error
        return check_vector(np.concatenate(flat), what, self.length)

    def picture_of(self, values: Iterable[Any]) -> Frame:
        """From a value for each part in `pictures`."""
        if self.plain:
            frame = np.asarray(*values)
            return frame[..., 0] if frame.shape[2:] == (1,) else frame
        try:
            frames = list(map(_to_frame, self.pictures, values))
        except (LookupError, TypeError, ValueError) as error:
            raise self._misfit(error) from error
        if len(frames) == 1:
            return frames[0]
        edges = np.cumsum([0, *(frame.shape[1] for frame in frames)])
        sheet = np.zeros((max(map(len, frames)), edges[-1], 3), np.uint8)
        for left, frame in zip(edges, frames, strict=False):
            sheet[: len(frame), left : left + frame.shape[1]] = np.atleast_3d(frame)
        return sheet

    def rendering(self, rendered: Any) -> Frame:
        frame = np.asarray(rendered)
        if frame.ndim == 3 and frame.shape[2] in (1, 4):
            frame = _upright(frame)
        if frame.dtype.kind in "fiub" and frame.dtype != np.uint8 and frame.size:
            white = 1 if frame.max() <= 1 else 255
            frame = np.nan_to_num(frame * (255 / white)).round().clip(0, 255).astype(np.uint8)
        try:
            return check_frame(frame)
        except InputError as error:
            raise NoPicture(f"in the rendering of {self._task}, {error}") from error

    def picture_notes(self) -> Iterator[str]:
        if len(self.pictures) > 1:
            names = " and ".join(part.name for part in self.pictures)
            yield f"The pictures {names} are set side by side; --crop picks a part."
        for part in self.pictures:
            shape = part.space.shape
            if not self.plain and (reading := _reading(shape)):
                yield f"The {'×'.join(map(str, shape))} array is read as {reading}."
            elif len(shape) == 2 and part.space.dtype == np.uint8:
                flattens = self.has_vector and not self.numbers
                other = "; --observe state reads it as numbers" * flattens
                yield f"The {shape[0]}×{shape[1]} array is read as a grey picture{other}."

    def _misfit(self, error: Exception) -> InputError:
        return InputError(
            f"an observation of {self._task} does not fit its observation_space "
            f"({type(error).__name__}: {error!s:.60}): make the two agree"
        )


def _parts(space: Space, path: tuple[Any, ...] = ()) -> Iterator[Part]:
    if isinstance(space, Dict | Tuple):
        for key, inner in space.items() if isinstance(space, Dict) else enumerate(space):
            yield from _parts(inner, (*path, key))
    else:
        yield Part(path, space)


def _flatten(part: Part, value: Any) -> Any:
    """Gymnasium's own would cast a Box, and so hide a NaN in one of integers."""
    return np.ravel(value) if isinstance(part.space, Box) else spaces.flatten(part.space, value)


def _is_plain_picture(space: Space) -> bool:
    """The whole observation is a frame as it is, of whatever size."""
    return (
        isinstance(space, Box)
        and space.dtype == np.uint8
        and len(space.shape) >= 2
        and space.shape[2:] in ((), (1,), (3,))
    )


def _is_picture(space: Space) -> bool:
    if not isinstance(space, Box) or not 2 <= len(space.shape) <= 4 or not space.low.size:
        return False
    shape = _upright(np.broadcast_to(0, space.shape)).shape
    if shape[2:] not in ((), (3,)):
        return False
    if min(shape[:2]) < (MIN_GREY_SIDE if len(space.shape) == 2 else MIN_SIDE):
        return False
    bounds = float(space.low.min()), float(space.high.max())
    colour = len(shape) == 3 and bounds == (-1, 1)
    return space.dtype == np.uint8 or bounds in ((0, 1), (0, 255)) or colour


def _upright(array: Any) -> Any:
    """H×W or H×W×3, from channels first or last. Of a stack of frames, the newest."""
    if array.ndim == 4:
        array = array[-1]
    if array.ndim == 3 and array.shape[2] > 4 and len(array) < MIN_GREY_SIDE:
        return np.moveaxis(array, 0, 2) if len(array) == 3 else array[-1]
    if array.ndim == 3 and array.shape[2] <= 4:
        return array[..., :3] if array.shape[2] >= 3 else array[..., -1]
    return array


def _reading(shape: tuple[int, ...]) -> str:
    """How `_upright` reads a shape that could mean something else."""
    if len(shape) == 4 or (len(shape) == 3 and shape[2] > 4 and shape[0] not in (1, 3)):
        return "a stack of frames, of which the last is taken"
    readings = {
        (2,): "two grey frames, of which the last is taken",
        (4,): "RGB, less its fourth channel",
    }
    return readings.get(shape[2:], "")  # type: ignore[arg-type]


def _to_frame(part: Part, value: Any) -> Frame:
    space = part.space
    pixels = _upright(np.asarray(value).reshape(space.shape))
    low, high = float(space.low.min()), float(space.high.max())
    if pixels.dtype != np.uint8 or high == 1:
        if not np.isfinite(pixels).all():
            raise ValueError("a pixel is NaN or infinite")
        pixels = ((pixels - low) * (255 / (high - low))).round().clip(0, 255)
    return np.array(pixels, np.uint8, order="C")
