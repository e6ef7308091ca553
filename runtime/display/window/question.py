"""A question, with options to pick from or a box to type in."""

from dataclasses import dataclass

import pygame

from dtamer.runtime.display.pen import BLUE, INK, PAGE, PANEL, Pen
from dtamer.runtime.display.window.page import TEXT, draw_frame, draw_text

ASKED = TEXT.move_to(height=110)
ANSWER = pygame.Rect(TEXT.left, ASKED.bottom + 6, TEXT.width, TEXT.height - ASKED.height + 10)
ROWS = 7  # in a column


@dataclass
class Form:
    title: str
    text: str
    options: list[str]  # with none, the answer is typed
    optional: bool
    limit: int  # of letters
    picked: int | None = None
    typed: str = ""

    @property
    def answer(self) -> str:
        return self.typed.strip() if self.picked is None else str(self.picked)

    def cells(self) -> list[pygame.Rect]:
        columns = max(-(-len(self.options) // ROWS), 1)
        width, height = ANSWER.width // columns, ANSWER.height // ROWS
        places = (divmod(index, ROWS) for index in range(len(self.options)))
        corners = ((ANSWER.x + x * width, ANSWER.y + y * height) for x, y in places)
        return [pygame.Rect(corner, (width - 6, height - 4)) for corner in corners]


def draw_question(screen: pygame.Surface, form: Form) -> None:
    pen, keys = Pen(screen), [("Up, Down", "choose")] * bool(form.options)
    if form.answer or form.optional:
        keys.append(("Enter", "go on" if form.answer else "skip"))
    draw_frame(screen, form.title, [*keys, ("Esc", "leave")])
    draw_text(screen, form.text, ASKED)
    for index, (cell, option) in enumerate(zip(form.cells(), form.options, strict=True)):
        picked = index == form.picked
        pen.box(cell, BLUE if picked else PANEL)
        draw_text(screen, option, cell.inflate(-24, -8).move(0, 3), PAGE if picked else INK)
    if not form.options:
        pen.box(ANSWER, PANEL)
        draw_text(screen, f"{form.typed}|", ANSWER.inflate(-24, -24))
