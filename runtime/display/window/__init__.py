"""The teaching window. Use it from the main thread only, as macOS demands."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

import pygame

from dtamer.runtime.control.events import Event, Step, Watcher
from dtamer.runtime.display.status import BAD, GOOD, Status
from dtamer.runtime.display.window.view import SIZE, View
from dtamer.runtime.errors import InputError

SIGN_SECONDS, NOTICE_SECONDS = 0.3, 1.0  # for a press, and for any other notice
IDLE_REDRAW_SECONDS = 1.0  # in case another window has covered it
INVISIBLE_DRIVERS = ("offscreen", "dummy", "evdev")  # SDL falls back on these without a word
WITHOUT_A_WINDOW = (
    ", or add --headless and, to teach, --feedback terminal, web, gamepad or simulated"
)


@contextmanager
def open_display(title: str, otherwise: str = WITHOUT_A_WINDOW) -> Iterator[pygame.Surface]:
    """Within another `open_display` it gives the same window, and leaves that open."""
    nested = pygame.display.get_surface() is not None
    try:
        try:
            pygame.display.init()
            driver = pygame.display.get_driver()
            if driver in INVISIBLE_DRIVERS and driver != os.environ.get("SDL_VIDEODRIVER"):
                raise pygame.error("no screen found")
            pygame.display.set_caption(f"dtamer: {title}")
            screen = pygame.display.set_mode(SIZE)
        except pygame.error as error:
            raise InputError(
                f"there is no display for the window ({error}): run this on a desktop{otherwise}"
            ) from error
        pygame.font.init()
        yield screen
    finally:
        if not nested:
            pygame.display.quit()


class Window(Watcher):
    """Has `view` draw the status whenever that changes. Put it after the status."""

    restless = True

    def __init__(self, status: Status, view: View) -> None:
        self.status, self._view, status.shows = status, view, True
        self.sign = ""  # the status's notice, while it is shown
        self._notices = 0
        self._drawn: tuple[object, ...] = ()  # what else the last drawing depended on
        self._picture = status.picture
        self._sign_ends = self._redraw_at = 0.0  # in wall time, which goes on during a pause

    def on_step(self, step: Step) -> None:
        self._redraw_at = 0.0

    def on_event(self, event: Event) -> None:
        self._redraw_at = 0.0

    def poll(self) -> None:
        now, status, focused = time.monotonic(), self.status, pygame.key.get_focused()
        if status.notice[0] > self._notices:
            self._notices, self.sign = status.notice
            self._sign_ends = now + (SIGN_SECONDS if self.sign in (GOOD, BAD) else NOTICE_SECONDS)
        elif now >= self._sign_ends:
            self.sign = ""
        drawn = self.sign, focused, status.time_left
        if now >= self._redraw_at or drawn != self._drawn or status.picture is not self._picture:
            self._view.draw(self.sign, focused)
            pygame.display.flip()
            self._drawn, self._picture = drawn, status.picture
            self._redraw_at = now + IDLE_REDRAW_SECONDS
