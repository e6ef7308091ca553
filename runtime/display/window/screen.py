"""The window itself, which shows a canvas of one size at whatever size it has."""

import locale
import os

import pygame

from dtamer.runtime.display.pen import PAGE
from dtamer.runtime.tasks.sdl import INVISIBLE

SIZE = (960, 640)


class Screen:
    """Use it from the main thread only, as macOS demands."""

    def __init__(self, title: str) -> None:
        os.environ.setdefault("SDL_MOUSE_FOCUS_CLICKTHROUGH", "1")  # a first click is a press too
        os.environ.setdefault("SDL_HINT_FORCE_RAISEWINDOW", "1")  # or Windows keeps it behind
        # In any other, X11's older title gets an encoding that tools such as xdotool cannot read.
        locale.setlocale(locale.LC_CTYPE, "C")
        pygame.display.init()
        driver = pygame.display.get_driver()
        if driver in INVISIBLE and driver != os.environ.get("SDL_VIDEODRIVER"):
            raise pygame.error("no screen found")
        plain = "".join(filter(str.isprintable, title))
        self._window = pygame.Window(f"dtamer: {plain}", SIZE, resizable=True)
        self._window.minimum_size = SIZE[0] // 3, SIZE[1] // 3
        self._full = False
        self.canvas = pygame.Surface(SIZE, depth=32)
        self.canvas.fill(PAGE)
        self.show()  # at which SDL may replace the window, and so lose the keys sent to it
        self._window.focus()  # a study opens it while the browser is in front

    def show(self) -> None:
        surface, area = self._window.get_surface(), self._area()
        if surface.size == SIZE:
            surface.blit(self.canvas)
        else:
            surface.fill(PAGE)
            surface.blit(pygame.transform.smoothscale(self.canvas, area.size), area)
        self._window.flip()

    def switch_full(self) -> None:
        self._full = not self._full
        if self._full:
            self._window.set_fullscreen(desktop=True)
        else:
            self._window.set_windowed()

    def on_canvas(self, place: tuple[int, int]) -> pygame.Vector2:
        area = self._area()
        return (pygame.Vector2(place) - area.topleft) * SIZE[0] / area.width

    def _area(self) -> pygame.Rect:
        return self.canvas.get_rect().fit(((0, 0), self._window.size))
