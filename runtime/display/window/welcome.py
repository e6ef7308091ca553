"""The window's first page: the goal, the ways of teaching and the keys."""

from pygame import Rect, Surface

from dtamer.runtime.display.pen import BLUE, FAINT, GOOD, INK, PAGE, PANEL, RAISED, Pen, grid
from dtamer.runtime.display.status import WAYS, Status
from dtamer.runtime.display.window.view import ANY_WAY, PRESS_KEYS, draw_title, list_keys

GOAL, KEYS, BEGIN = Rect(24, 60, 912, 204), Rect(24, 424, 912, 140), Rect(312, 572, 336, 52)
CARDS = Rect(24, 304, 448, 104), Rect(488, 304, 448, 104)
NO_GOAL = "This task names none. Decide what you want it to do, and keep to that."
SUITS = {
    "actions": "Best if you can tell a good move at once, as in steering.",
    "outcomes": "Best if only the result tells, as with a throw.",
}


def draw_welcome(canvas: Surface, status: Status, chosen: int, focused: bool) -> None:
    pen = Pen(canvas)
    draw_title(pen, status)
    pen.panel(GOAL, "The goal")
    goal = status.goal or ("As the instructions said." if status.in_study else NO_GOAL)
    area = Rect(GOAL.left + 16, GOAL.top + 40, GOAL.width - 32, GOAL.height - 48)
    pen.paragraphs(goal, area, "… the terminal has all of it")
    choose = ": choose one with Left and Right, or click it" * (len(status.ways) > 1)
    pen.text(f"How to teach{choose}", 22, FAINT, midleft=(GOAL.left + 16, 288))
    for index, (way, card) in enumerate(zip(status.ways, CARDS, strict=False)):
        pen.box(card, RAISED if index == chosen else PANEL)
        pen.box(card, BLUE if index == chosen else PANEL, width=3)
        ink, left = INK if index == chosen else FAINT, card.left + 16
        pen.text(f"By {way}", 30, BLUE if index == chosen else FAINT, midleft=(left, card.top + 26))
        pen.text(WAYS[way], 22, ink, card.width - 24, midleft=(left, card.top + 56))
        pen.text(SUITS[way], 22, FAINT, card.width - 24, midleft=(left, card.top + 80))
    if not status.ways:
        pen.text(status.way or ANY_WAY, 28, midleft=(GOAL.left + 16, CARDS[0].top + 26))
    keys = [*PRESS_KEYS, *list_keys(status)]
    for cell, (key, _, meaning) in zip(grid(KEYS, len(keys), 4, 34), keys, strict=True):
        cap = pen.label(key, 21, RAISED, INK, midright=(cell.left + 96, cell.centery))
        pen.text(meaning, 21, INK, cell.width - 104, midleft=(cap.right + 8, cell.centery + 1))
    pen.box(BEGIN, GOOD)
    pen.text(
        f"{'Press Enter' if focused else 'Click here'} to begin", 32, PAGE, center=BEGIN.center
    )
