"""The window, for a person who plays by hand."""

from pygame import Surface

from dtamer.runtime.display.keywords import key_words
from dtamer.runtime.display.pen import BLUE, FAINT, INK, PAGE, RAISED, Pen
from dtamer.runtime.display.status import GUIDE_KEYS
from dtamer.runtime.display.window.actions import ROWS, cells, draw_axes
from dtamer.runtime.display.window.scene import Scene
from dtamer.runtime.display.window.scores import SCORES
from dtamer.runtime.display.window.view import draw_layout, draw_task
from dtamer.runtime.specs import ContinuousActions, Frame

CAPS = {"up": "Up", "down": "Down", "left": "Left", "right": "Right", "fire": "Enter"}


def draw_playing(canvas: Surface, scene: Scene, picture: Frame | None, focused: bool) -> None:
    pen, advice = Pen(canvas), "You are the player. Score as much as you can."
    if scene.actions.idle is None:
        advice += " The game waits for your key."
    keys = [("Space", "pause"), ("Esc", "save and quit")]
    draw_layout(pen, scene, "Playing", advice, keys, "Your keys")
    draw_task(pen, scene, picture, focused)
    if isinstance(scene.actions, ContinuousActions):
        draw_axes(pen, scene.actions, scene.step, GUIDE_KEYS.upper())
    else:
        _draw_keys(pen, scene)
    game = min(scene.game, scene.games)
    pen.text(f"Game {game} of {scene.games}", 36, midright=(SCORES.right, 32))


def _draw_keys(pen: Pen, scene: Scene) -> None:
    actions, step = scene.actions, scene.step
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
