"""A game as an animated GIF."""

from pathlib import Path
from typing import Any

from dtamer.runtime.errors import InputError, require
from dtamer.runtime.events import Step, Watcher
from dtamer.runtime.files import atomic_write
from dtamer.runtime.loop import STEP_SECONDS

MAX_SIDE = 320  # pixels; the frames stay in memory until the game ends


class Video(Watcher):
    """Writes the first game that it sees, at the speed at which it is taught."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != ".gif":
            raise InputError(f"the video {path} will be a GIF: give it a name that ends in .gif")
        self._pillow = require("PIL.Image", "video")
        self._path, self._written = path, False
        self._images: list[Any] = []

    def on_step(self, step: Step) -> None:
        if self._written:
            return
        image = self._pillow.fromarray(step.frame)
        image.thumbnail((MAX_SIDE, MAX_SIDE))
        self._images.append(image.quantize())
        if step.done:
            first, *rest = self._images
            with atomic_write(self._path) as file:
                duration = 1000 * STEP_SECONDS
                first.save(
                    file, "GIF", save_all=True, append_images=rest, duration=duration, loop=0
                )
            self._images, self._written = [], True
