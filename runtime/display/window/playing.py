"""The window, for a person who plays by hand."""

from collections.abc import Sequence

from pygame import Surface

from dtamer.runtime.control.events import Step
from dtamer.runtime.display.pen import BLUE, FAINT, INK, PAGE, RAISED
from dtamer.runtime.display.status import GUIDE_KEYS, Status
from dtamer.runtime.display.window.actions import ROWS, cells
from dtamer.runtime.display.window.view import SCORES, View

CAPS = {"up": "Up", "down": "Down", "left": "Left", "right": "Right", "fire": "Enter"}
ALIASES = {"bowl": "fire", "forward": "up"}


def key_words(actions: Sequence[str]) -> list[str]:
    """Each action's name or, if no other has that, the word of the key that suits it."""
    return [name if ALIASES.get(name, name) in actions else ALIASES[name] for name in actions]


class PlayView(View):
    def __init__(self, screen: Surface, status: Status, games: int) -> None:
        super().__init__(screen, status, teaching=True)
        self._games = games

    def _draw_backdrop(self) -> None:
        advice = "You are the player. Score as much as you can."
        if self._status.actions.idle is None:
            advice += " The game waits for your key."
        keys = [("Space", "pause"), ("Esc", "save and quit")]
        self._draw_layout("Playing", self._status.task, advice, keys, "Your keys")

    def _draw_actions(self, step: Step | None) -> None:
        pen, actions = self._pen, self._status.actions
        if actions.continuous:
            super()._draw_actions(step)
            return
        words, roomy = key_words(actions.names), len(actions.names) <= ROWS
        for action, cell in enumerate(cells(len(words))):
            taken, size = step is not None and action == step.applied, min(24, cell.height - 2)
            name = "nothing" if words[action] == "noop" else actions.names[action]
            place = cell.left + (104 if roomy else 50), cell.centery
            pen.text(name[: cell.width // 13], size, INK if taken else FAINT, midleft=place)
            key = "no key" if action == actions.idle else GUIDE_KEYS[action].upper()
            colours = (BLUE, PAGE) if taken else (RAISED, INK)
            cap = CAPS.get(words[action], key)
            pen.label(cap, size - 2, *colours, midleft=(cell.left + 8 * roomy, cell.centery))

    def _draw_mode(self, status: Status) -> None:
        game = min(len(status.scores) + 1, self._games)
        self._pen.text(f"Game {game} of {self._games}", 36, midright=(SCORES.right, 32))
