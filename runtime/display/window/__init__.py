"""The teaching window. Use it from the main thread only, as macOS demands."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pygame

from dtamer.runtime.agent.actor import Actor
from dtamer.runtime.control.clock import Clock
from dtamer.runtime.control.events import Event, Kind, Step, Watcher
from dtamer.runtime.display.window.view import SIZE, Sign, Status, View
from dtamer.runtime.errors import InputError
from dtamer.runtime.tasks import is_robot
from dtamer.runtime.tasks.interface import Task

SIGN_SECONDS, NOTICE_SECONDS = 0.3, 1.0  # for a press, and for an undo
IDLE_REDRAW_SECONDS = 0.1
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
    """Keeps the `Status` of a run, and has it drawn when it changes."""

    restless = True

    def __init__(
        self,
        screen: pygame.Surface,
        clock: Clock,
        task: Task,
        agent: Actor,
        until: float,
        scores: Sequence[float],
        teaching: bool,
        presses_only: bool = False,
    ) -> None:
        self._view = View(
            screen, task.name, task.actions, teaching, agent.learning, is_robot(task), presses_only
        )
        self._clock, self._until = clock, until
        self.status = Status(list(scores), agent.explore, until - clock.now())
        self._presses: list[float] = []
        self._sign_ends = self._redraw_at = 0.0  # in wall time, which goes on during a pause

    def on_step(self, step: Step) -> None:
        self.status.step, self._redraw_at = step, 0.0
        if step.done:
            self.status.scores.append(step.score)

    def on_event(self, event: Event) -> None:
        status, self._redraw_at = self.status, 0.0
        match event.kind:
            case Kind.PRESS:
                self._presses.append(event.value)
                self._count(event.value, +1)
                self._show(Sign.GOOD if event.value > 0 else Sign.BAD, SIGN_SECONDS)
            case Kind.IGNORED:
                self._show(Sign.IGNORED, NOTICE_SECONDS)
            case Kind.STOP:
                status.stopped = bool(event.value)
            case Kind.LOST:
                (status.lost.add if event.value else status.lost.discard)(event.source)
            case Kind.UNDO:
                if event.value and self._presses:  # a resumed run has presses from before
                    self._count(self._presses.pop(), -1)
                self._show(Sign.UNDONE if event.value else Sign.NOTHING_TO_UNDO, NOTICE_SECONDS)
            case Kind.PAUSE:
                status.paused = bool(event.value)
            case Kind.EXPLORE:
                status.may_explore = bool(event.value)

    def poll(self) -> None:
        now, status = time.monotonic(), self.status
        if now < self._redraw_at:
            return
        if now >= self._sign_ends:
            status.sign = None
        status.seconds_left = max(0.0, self._until - self._clock.now())
        status.focused = pygame.key.get_focused()
        self._view.draw(status)
        pygame.display.flip()
        self._redraw_at = now + IDLE_REDRAW_SECONDS

    def _count(self, value: float, change: int) -> None:
        if value > 0:
            self.status.good += change
        else:
            self.status.bad += change

    def _show(self, sign: Sign, seconds: float) -> None:
        self.status.sign, self._sign_ends = sign, time.monotonic() + seconds
