"""A study's pages in the window: of text, or with a question."""

from collections.abc import Sequence
from dataclasses import dataclass

import pygame

from dtamer.runtime.display.pen import (
    BLUE,
    FAINT,
    INK,
    OVERSAMPLE,
    PAGE,
    PANEL,
    RAISED,
    Colour,
    Pen,
)
from dtamer.runtime.display.window.screen import SIZE

TEXT = pygame.Rect(80, 140, SIZE[0] - 160, 400)
ASKED = TEXT.move_to(height=110)
ANSWER = pygame.Rect(TEXT.left, ASKED.bottom + 6, TEXT.width, TEXT.height - ASKED.height + 10)
LETTER_SIZE = 30
ROWS = 7  # of options, in a column
STEPS = {pygame.K_UP: -1, pygame.K_LEFT: -1, pygame.K_DOWN: 1, pygame.K_RIGHT: 1}


@dataclass
class Form:
    """A question, with options to pick from or a box to type in."""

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

    def hear(self, event: pygame.Event) -> None:
        key = event.key if event.type == pygame.KEYDOWN else 0
        if self.options and key in STEPS:
            start = self.picked if self.picked is not None else -1 if STEPS[key] > 0 else 0
            self.picked = (start + STEPS[key]) % len(self.options)
        elif key == pygame.K_BACKSPACE:
            self.picked, self.typed = None, self.typed[:-1]
        elif event.type == pygame.TEXTINPUT and not self.options:
            self.typed = (self.typed + event.text)[: self.limit]

    def click(self, place: tuple[float, float]) -> None:
        under = (index for index, cell in enumerate(self.cells()) if cell.collidepoint(place))
        self.picked = next(under, self.picked)


def draw_page(screen: pygame.Surface, title: str, text: str, asks: bool = True) -> None:
    _draw_frame(screen, title, [("Enter", "go on")] * asks + [("Esc", "leave")])
    _draw_text(screen, text, TEXT)


def draw_question(screen: pygame.Surface, form: Form) -> None:
    pen, keys = Pen(screen), [("Up, Down", "choose")] * bool(form.options)
    if form.answer or form.optional:
        keys.append(("Enter", "go on" if form.answer else "skip"))
    _draw_frame(screen, form.title, [*keys, ("Esc", "leave")])
    _draw_text(screen, form.text, ASKED)
    for index, (cell, option) in enumerate(zip(form.cells(), form.options, strict=True)):
        picked = index == form.picked
        pen.box(cell, BLUE if picked else PANEL)
        _draw_text(screen, option, cell.inflate(-24, -8).move(0, 3), PAGE if picked else INK)
    if not form.options:
        pen.box(ANSWER, PANEL)
        _draw_text(screen, f"{form.typed}|", ANSWER.inflate(-24, -24))


def missing_letters(text: str) -> str:
    """Those that would be drawn as boxes."""
    pygame.font.init()
    font = pygame.Font(None, LETTER_SIZE)

    def drawn(letter: str) -> bytes:
        return pygame.image.tobytes(font.render(letter, True, INK), "RGBA")

    box = drawn("\N{HANGUL SYLLABLE GA}")  # Font.metrics does not tell
    return "".join(c for c in dict.fromkeys(text) if c.isalpha() and drawn(c) == box)


def _draw_frame(screen: pygame.Surface, title: str, keys: Sequence[tuple[str, str]]) -> None:
    pen, x = Pen(screen), TEXT.left
    screen.fill(PAGE)
    pen.text(title, 52, midleft=(TEXT.left, 84))
    for key, meaning in keys:
        x = pen.label(key, 26, RAISED, INK, midleft=(x, 586)).right + 10
        x = pen.text(meaning, 26, FAINT, midleft=(x, 587)).right + 36


def _draw_text(screen: pygame.Surface, text: str, area: pygame.Rect, ink: Colour = INK) -> None:
    """In the largest letters that fit."""
    plain = "".join(c if c.isprintable() or c == "\n" else " " for c in text.strip())
    for size in range(LETTER_SIZE, 9, -2):
        font = pygame.Font(None, size * OVERSAMPLE)
        font.set_linesize(size * OVERSAMPLE * 9 // 10)
        large = font.render(plain or " ", True, ink, wraplength=area.width * OVERSAMPLE)
        if large.height <= area.height * OVERSAMPLE:
            break
    screen.blit(pygame.transform.smoothscale_by(large, 1 / OVERSAMPLE), area, ((0, 0), area.size))
