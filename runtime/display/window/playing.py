"""The window, for a person who plays by hand."""

import math
from collections.abc import Sequence

from pygame import Rect, Surface

from dtamer.runtime.agent.actor import IdleActor
from dtamer.runtime.control.clock import Clock
from dtamer.runtime.control.events import Step
from dtamer.runtime.display.window import Window
from dtamer.runtime.display.window.pen import BLUE, FAINT, INK, PAGE, RAISED
from dtamer.runtime.display.window.view import ACTIONS, SCORES, Status, View
from dtamer.runtime.tasks.interface import Task

CAPS = {"up": "Up", "down": "Down", "left": "Left", "right": "Right", "fire": "Enter"}


def key_words(actions: Sequence[str]) -> list[str]:
    return ["fire" if name == "bowl" else name for name in actions]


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
        pen, names = self._pen, key_words(self._actions)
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
