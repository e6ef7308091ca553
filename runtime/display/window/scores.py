"""The window's panel of scores."""

import math

from pygame import Rect

from dtamer.runtime.display.pen import AMBER, BLUE, FAINT, RAISED, Pen
from dtamer.runtime.display.window.scene import Scene

SCORES = Rect(604, 336, 332, 172)
PLOT = Rect(SCORES.left + 16, SCORES.top + 40, SCORES.width - 32, SCORES.height - 48)
GAMES_LABELLED, LABEL_HEIGHT = 10, 18


def draw_scores(pen: Pen, scene: Scene) -> None:
    """A column for each game, up or down from zero, the one being played in amber."""
    if scene.robot:
        pen.text("A robot has no score", 22, FAINT, center=SCORES.center)
        return
    place = (SCORES.right - 16, SCORES.top + 14)
    pen.text(f"Game {scene.game}: {_short(scene.scores[-1])}", 22, AMBER, topright=place)
    shown = [score if math.isfinite(score) else 0.0 for score in scene.scores]
    low, high = min(0.0, *shown), max(0.0, *shown)
    reach = PLOT.height - 2 * LABEL_HEIGHT
    zero = PLOT.bottom - LABEL_HEIGHT + round(reach * low / (high - low or 1))
    width = PLOT.width // max(len(shown), GAMES_LABELLED)
    pen.box(Rect(PLOT.left, zero, PLOT.width, 1), RAISED, 0)
    for column, score in enumerate(shown):
        height = 2 + round(reach * abs(score) / (high - low or 1))
        top = zero if score < 0 else zero - height
        bar = Rect(PLOT.left + column * width, top, width * 4 // 5, height)
        pen.box(bar, AMBER if column == len(shown) - 1 else BLUE, 0)
        if len(shown) <= GAMES_LABELLED or column == len(shown) - 2:
            y = bar.bottom + 9 if score < 0 else bar.top - 8
            pen.text(_short(score), 17, center=(bar.centerx, y))


def _short(score: float) -> str:
    return f"{score:.0f}" if abs(score) >= 100 else f"{score:.3g}"
