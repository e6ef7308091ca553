"""A game as an animated GIF."""

from pathlib import Path
from typing import IO, Any

from dtamer.runtime.control.events import Step, Watcher
from dtamer.runtime.control.loop import STEP_SECONDS
from dtamer.runtime.errors import InputError, require

MAX_SIDE = 320  # pixels; the frames stay in memory until the game ends


class Video(Watcher):
    """Films the first game that it sees, at the speed at which it is taught."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != ".gif":
            raise InputError(f"the video {path} will be a GIF: give it a name that ends in .gif")
        self._pillow = require("PIL.Image", "video")
        self._ended = False
        self._images: list[Any] = []

    def on_step(self, step: Step) -> None:
        if self._ended:
            return
        image = self._pillow.fromarray(step.frame)
        image.thumbnail((MAX_SIDE, MAX_SIDE))
        self._images.append(image.quantize())
        self._ended = step.done

    def write(self, file: IO[bytes]) -> None:
        first, *rest = self._images
        duration = 1000 * STEP_SECONDS
        first.save(file, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
