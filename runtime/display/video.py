"""A game as an animated GIF."""

from pathlib import Path
from typing import IO, Any

import numpy as np

from dtamer.runtime.control.events import Watcher
from dtamer.runtime.display.picture import Picture
from dtamer.runtime.errors import InputError, require
from dtamer.runtime.specs import TaskSpec
from dtamer.runtime.tasks.interface import View

MAX_SIDE = 320  # pixels; the frames stay in memory until the game ends
SHORTEST = 0.019  # seconds; browsers slow down a GIF whose frames are briefer than 20 ms


class Video(Watcher):
    """Films the first game that it sees, at the speed at which it is taught."""

    shows = True

    def __init__(self, path: Path, spec: TaskSpec) -> None:
        if path.suffix.lower() != ".gif":
            raise InputError(f"the video {path} will be a GIF: give it a name that ends in .gif")
        self._pillow = require("PIL.Image", "video")
        self._draw, self._period = Picture(spec.observation.sensors), 1 / spec.pace.rate
        self._games = 0  # begun
        self._images: list[Any] = []
        self._times: list[float] = []

    def on_view(self, view: View, t: float, opening: bool) -> None:
        self._games += opening
        too_soon = self._times and t < self._times[-1] + SHORTEST
        if self._games == 1 and not (opening or too_soon):
            image = self._pillow.fromarray(self._draw(view))
            image.thumbnail((MAX_SIDE, MAX_SIDE))
            self._images.append(image.quantize())
            self._times.append(t)

    def write(self, file: IO[bytes]) -> None:
        first, *rest = self._images
        times = np.array([*self._times, self._times[-1] + self._period])
        duration = (10 * np.diff((100 * times).round())).tolist()  # a GIF counts hundredths
        first.save(file, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
