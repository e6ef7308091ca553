"""The window and its keys, for a person who plays by hand."""

import math
from collections.abc import Sequence

import pygame
from pygame import Rect, Surface

from dtamer.runtime.actor import IdleActor
from dtamer.runtime.clock import Clock
from dtamer.runtime.events import Inbox, Kind, Step
from dtamer.runtime.feedback.keyboard import DIGITS, SOURCE, Keyboard
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.window import Window
from dtamer.runtime.window.pen import BLUE, FAINT, INK, PAGE, RAISED
from dtamer.runtime.window.view import ACTIONS, SCORES, Status, View

# In the order in which Atari joins them to name an action, as in "upleftfire".
WORDS = {
    pygame.KSCAN_UP: "up",
    pygame.KSCAN_DOWN: "down",
    pygame.KSCAN_LEFT: "left",
    pygame.KSCAN_RIGHT: "right",
    pygame.KSCAN_RETURN: "fire",
}
CAPS = {"up": "Up", "down": "Down", "left": "Left", "right": "Right", "fire": "Enter"}


def _words(actions: Sequence[str]) -> list[str]:
    return ["fire" if name == "bowl" else name for name in actions]


class PlayKeys(Keyboard):
    """Arrows and Enter take the actions that are named after them, and digits take any."""

    def __init__(self, inbox: Inbox, actions: Sequence[str]) -> None:
        super().__init__(inbox, len(actions), teaching=True)
        self._names = _words(actions)

    def _teach(self, event: pygame.Event) -> None:
        self._hold([*self._held, event.scancode])

    def _hold(self, held: list[int]) -> None:
        if (action := self._action(held)) != self._action(self._held):
            self._inbox.put(Kind.GUIDE, SOURCE, action)
        self._held = held

    def _action(self, held: list[int]) -> int:
        """What the keys name together, or else what the last one that names any does."""
        for keys in (held, *([code] for code in reversed(held))):
            if len(keys) == 1 and DIGITS.get(keys[0], self._actions) < self._actions:
                return DIGITS[keys[0]]
            if (name := "".join(WORDS[code] for code in WORDS if code in keys)) in self._names:
                return self._names.index(name)
        return -1


class PlayWindow(Window):
    def __init__(self, screen: Surface, clock: Clock, task: Task, games: int) -> None:
        super().__init__(screen, clock, task, IdleActor(task.actions), math.inf, (), teaching=True)
        self._view = PlayView(screen, task, games)


class PlayView(View):
    def __init__(self, screen: Surface, task: Task, games: int) -> None:
        super().__init__(
            screen, task.name, task.actions, teaching=True, learning=False, robot=False
        )
        self._games = games

    def _draw_backdrop(self, task: str) -> None:
        advice = "You are the player. Score as much as you can."
        keys = [("Space", "pause"), ("Esc", "save and quit")]
        self._draw_layout("Playing", task, advice, keys, "Your keys")

    def _draw_actions(self, step: Step) -> None:
        pen, names = self._pen, _words(self._actions)
        shown = [action for action, name in enumerate(names) if action < 9 or name in CAPS]
        height = min(44, (ACTIONS.height - 48) // len(shown))
        size = min(24, height - 2)
        for place, action in enumerate(shown):
            row = Rect(ACTIONS.x + 8, ACTIONS.y + 40 + place * height, ACTIONS.width - 16, height)
            taken = action == step.applied
            name = "nothing" if names[action] == "noop" else self._actions[action][:20]
            pen.text(name, size, INK if taken else FAINT, midleft=(row.left + 104, row.centery))
            cap = CAPS.get(names[action], str(action + 1) if action else "no key")
            colours = (BLUE, PAGE) if taken else (RAISED, INK)
            pen.label(cap, size - 2, *colours, midleft=(row.left + 8, row.centery))

    def _draw_mode(self, status: Status) -> None:
        game = min(len(status.scores) + 1, self._games)
        self._pen.text(f"Game {game} of {self._games}", 36, midright=(SCORES.right, 32))
