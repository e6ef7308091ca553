"""A page of text, as between the parts of a study."""

from collections.abc import Sequence

import pygame

from dtamer.runtime.display.pen import FAINT, INK, OVERSAMPLE, PAGE, RAISED, Colour, Pen
from dtamer.runtime.display.window.screen import SIZE

TEXT = pygame.Rect(80, 140, SIZE[0] - 160, 400)
LETTER_SIZE = 30


def draw_page(screen: pygame.Surface, title: str, text: str) -> None:
    draw_frame(screen, title, [("Enter", "go on"), ("Esc", "leave")])
    draw_text(screen, text, TEXT)


def draw_frame(screen: pygame.Surface, title: str, keys: Sequence[tuple[str, str]]) -> None:
    pen, x = Pen(screen), TEXT.left
    screen.fill(PAGE)
    pen.text(title, 52, midleft=(TEXT.left, 84))
    for key, meaning in keys:
        x = pen.label(key, 26, RAISED, INK, midleft=(x, 586)).right + 10
        x = pen.text(meaning, 26, FAINT, midleft=(x, 587)).right + 36


def missing_letters(text: str) -> str:
    """Those that would be drawn as boxes."""
    pygame.font.init()
    font = pygame.Font(None, LETTER_SIZE)

    def drawn(letter: str) -> bytes:
        return pygame.image.tobytes(font.render(letter, True, INK), "RGBA")

    box = drawn("\N{HANGUL SYLLABLE GA}")  # Font.metrics does not tell
    return "".join(c for c in dict.fromkeys(text) if c.isalpha() and drawn(c) == box)


def draw_text(screen: pygame.Surface, text: str, area: pygame.Rect, ink: Colour = INK) -> None:
    """In the largest letters that fit."""
    plain = "".join(c if c.isprintable() or c == "\n" else " " for c in text.strip())
    for size in range(LETTER_SIZE, 9, -2):
        font = pygame.Font(None, size * OVERSAMPLE)
        font.set_linesize(size * OVERSAMPLE * 9 // 10)
        large = font.render(plain or " ", True, ink, wraplength=area.width * OVERSAMPLE)
        if large.height <= area.height * OVERSAMPLE:
            break
    screen.blit(pygame.transform.smoothscale_by(large, 1 / OVERSAMPLE), area, ((0, 0), area.size))
