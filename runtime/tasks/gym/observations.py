"""The one reader of a task's observations, for teaching and for `predict`.

It goes by the spaces as `spaces.py` describes them, and checks what is given against those.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import MAX_SENSORS, Frame, Vector, as_array, check_vector
from dtamer.runtime.tasks.gym.pictures import layout_of, side_by_side, to_bytes, upright

MIN_SIDE, MIN_GREY_SIDE = 8, 16  # a smaller array is a table or a board, not a picture
MAX_GRID_SIDE = 32  # up to here, what looks like a picture may yet be a grid of codes
NOISE = 0.75  # of a picture's range: how far beyond that a pixel may be, and is clipped


class Part:
    """One array of an observation. `path` has the keys that lead to it."""

    def __init__(self, task: str, path: tuple[Any, ...], space: Mapping[str, Any], stacked: bool):
        self.path, self.name, self.kind = path, ".".join(map(str, path)), space["kind"]
        self._what = f"{self.name} in " * bool(path) + f"the observation of {task}"
        self.shape, self._stacked = tuple(space.get("shape", ())), stacked
        # The first value and the count of each choice. A choice gives a number for each value.
        starts, counts = space.get("start", ()), space.get("n", space.get("nvec", ()))
        self.choices = list(zip(np.ravel(starts).tolist(), np.ravel(counts).tolist(), strict=True))
        self.length = sum(n for _, n in self.choices) or math.prod(self.shape) * ("shape" in space)
        self._bytes = self.kind == "Box" and space["dtype"] == "uint8"
        bounds = tuple(space.get("bounds", ()))
        # The whole observation is a frame as it is, however small.
        self.plain = self._bytes and not path and len(self.shape) >= 2
        self.plain &= self.shape[2:] in ((), (1,), (3,))
        layout = layout_of(self.shape, stacked)
        self.side = min((self.shape[layout.index(axis)] for axis in "hw" if layout), default=0)
        large = self.side >= (MIN_GREY_SIDE if layout == "hw" else MIN_SIDE)
        large &= not (stacked and layout == "hw")  # that is a stack of vectors
        lit = self._bytes or bounds in ((0, 1), (0, 255)) or (bounds == (-1, 1) and "c" in layout)
        self.layout = layout if self.plain or (large and lit) else ""
        self.range = (0, 255) if self.plain or (self._bytes and bounds[1] != 1) else bounds
        codes = self.side <= MAX_GRID_SIDE and not space.get("dtype", "").startswith("float")
        self.is_grid = (not large or bounds[1] != self.range[1]) if self._bytes else codes

    def of(self, observation: Any, game: int | None = None) -> Any:
        """Its array, a batch of them, or one `game`'s. An enum as a key is known by its text."""
        try:
            for key in self.path:
                if isinstance(observation, Mapping) and key not in observation:
                    observation = {str(name): value for name, value in observation.items()}
                observation = observation[key]
        except (LookupError, TypeError):
            raise self._misfit("is missing") from None
        if (array := as_array(observation)).dtype.kind not in "biuf":
            raise self._misfit("is not all numbers")
        return array if game is None else array[game]

    def batch_size(self, array: Any) -> int:
        """0 if it is no batch."""
        more = array.ndim > len(self.shape) and math.prod(array.shape[1:]) == math.prod(self.shape)
        return len(array) if more else 0

    def numbers(self, array: Any) -> Any:
        values = self._shaped(array).ravel()
        if not self.choices:
            return values
        pairs = zip(values, self.choices, strict=True)
        marks = np.concatenate([value == start + np.arange(n) for value, (start, n) in pairs])
        if marks.sum() != len(values):
            raise self._misfit(f"is {array!s:.40}, which its {self.kind} does not have")
        return marks

    def frame(self, array: Any) -> Frame:
        black, white = self.range
        resized = self.plain and array.size not in (0, math.prod(self.shape))
        if resized and array.ndim < 4 and (layout := layout_of(array.shape, self._stacked)):
            pixels = upright(array, layout)
        else:
            pixels = upright(self._shaped(array), self.layout)
        if pixels.dtype != np.uint8 or white == 1:
            least, most, spare = pixels.min(), pixels.max(), NOISE * (white - black)
            dim = white == 255 and pixels.dtype.kind == "f" and 0 < most <= 1
            if dim or not black - spare <= least <= most <= white + spare:
                raise self._misfit(f"runs from {least:g} to {most:g}, not {black:g} to {white:g}")
        return to_bytes(pixels, black, white).copy()  # a task may draw the next in the same array

    def reading(self) -> str:
        """How a picture is read, if its shape could mean something else."""
        sides = zip(self.layout, self.shape, strict=True)
        if any(axis == "s" and count > 1 for axis, count in sides):
            return "a stack of frames, of which the last is taken"
        if self.layout == "chw":
            return "a colour picture with its channels first, not as three frames"
        if self.layout == "hwc" and self.shape[2] == 4:
            return "RGB, less its fourth channel"
        if self.layout == "hw" or self.is_grid or self.side <= MAX_GRID_SIDE:
            return f"a {'colour' if 'c' in self.layout else 'grey'} picture"
        return ""

    def _shaped(self, array: Any) -> Any:
        """It may be flat, or differ by axes of length 1, as a plain number does."""
        shape = self.shape
        if self.layout and len(shape) == 3 and shape != array.shape == (shape[2], *shape[:2]):
            return np.moveaxis(array, 0, 2)  # as VecTransposeImage leaves a picture
        sides = tuple(side for side in shape if side != 1)
        turned = self.layout and array.ndim > 1 and array.squeeze().shape != sides
        if turned or array.size != math.prod(shape):
            raise self._misfit(f"has shape {array.shape}, not {shape}")
        return array.reshape(shape)

    def _misfit(self, cause: str) -> InputError:
        return InputError(f"{self._what} {cause}: make it agree with the observation_space")


class ObservationReader:
    """Pictures are set side by side, and all else is flattened.

    A task with nothing but a small picture may have that read as its vector.
    """

    def __init__(self, task: str, spaces: Mapping[str, Any]) -> None:
        self._task, stacked = task, spaces.get("stacked", False)
        parts = [Part(task, *found, stacked) for found in _leaves(spaces["observation"])]
        self.pictures = [part for part in parts if part.layout]
        self.numbers = [part for part in parts if part.length and not part.layout]
        self.left_out = [part for part in parts if not part.length]
        self.flat = self.numbers or self.pictures
        self.has_vector = 0 < sum(part.length for part in self.flat) <= MAX_SENSORS

    def names(self) -> tuple[str, ...]:
        return tuple(
            part.name if part.length == 1 and part.path else f"{part.name} {k}".lstrip()
            for part in self.flat
            for k in range(part.length)
        )

    def vector(self, observation: Any, game: int | None = None) -> Vector:
        """Of one observation, or of that `game` of a batch."""
        flat = [part.numbers(part.of(observation, game)) for part in self.flat]
        return check_vector(np.concatenate(flat), f"the state of {self._task}")

    def picture(self, observation: Any, game: int | None = None) -> Frame:
        return side_by_side([part.frame(part.of(observation, game)) for part in self.pictures])

    def picture_notes(self) -> Iterator[str]:
        if len(self.pictures) > 1:
            names = " and ".join(part.name for part in self.pictures)
            yield f"The pictures {names} are set side by side; --crop picks a part."
        other = "; --observe state reads it as numbers" * (self.has_vector and not self.numbers)
        for part in self.pictures:
            if reading := part.reading():
                yield f"The {'×'.join(map(str, part.shape))} array is read as {reading}{other}."


def _leaves(space: Mapping[str, Any], path: tuple[Any, ...] = ()) -> Iterator[tuple[Any, Any]]:
    if "parts" not in space:
        yield path, space
    for index, inner in enumerate(space.get("parts", ())):
        yield from _leaves(inner, (*path, space["keys"][index] if "keys" in space else index))
