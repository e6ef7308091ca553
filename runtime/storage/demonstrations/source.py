"""What every reader of demonstrations gives."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dtamer.runtime.errors import require
from dtamer.runtime.specs import Frame


class Sample(NamedTuple):
    """One step, in the source's own units."""

    episode: object  # the same for as long as each step follows from the last
    action: Any
    pictures: Sequence[Frame] = ()  # one for each camera that was asked for
    state: Any = ()  # its numbers
    own: Any = None  # the observation as the task gave it, if the source has that


class Source(NamedTuple):
    read: Callable[[Sequence[str]], Iterator[Sample]]  # decodes only the cameras named
    cameras: Mapping[str, tuple[int, ...]]  # each one's height and width, if it says
    actions: Sequence[str] = ()  # names, if it has them
    sensors: Sequence[str] = ()
    rate: float | None = None  # steps a second
    steps: int = 0  # if it says

    def cameras_for(self, size: tuple[int, ...]) -> list[str]:
        """All, if side by side they make a picture of this size; or else the first that fits."""
        names, sizes = list(self.cameras), self.cameras.values()
        if names[1:] and (max(s[0] for s in sizes), sum(s[1] for s in sizes)) == size:
            return names
        return ([name for name in names if self.cameras[name] == size] or names)[:1]


def decode(file: Any) -> Frame:
    with require("PIL.Image", "demos").open(file, formats=("JPEG", "PNG")) as image:
        return np.asarray(image.convert("RGB"))
