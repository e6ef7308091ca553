"""A page of text, as between the phases of a study."""

import pygame

from dtamer.runtime.display.pen import FAINT, INK, OVERSAMPLE, PAGE, RAISED, Pen
from dtamer.runtime.display.window.screen import SIZE

TEXT = pygame.Rect(80, 140, SIZE[0] - 160, 400)
LETTER_SIZE = 30


def draw_page(screen: pygame.Surface, title: str, text: str) -> None:
    pen = Pen(screen)
    screen.fill(PAGE)
    pen.text(title, 52, midleft=(TEXT.left, 84))
    plain = "".join(c if c.isprintable() or c == "\n" else " " for c in text.strip())
    for size in range(LETTER_SIZE, 9, -2):
        font = pygame.Font(None, size * OVERSAMPLE)
        font.set_linesize(size * OVERSAMPLE * 9 // 10)
        large = font.render(plain or " ", True, INK, wraplength=TEXT.width * OVERSAMPLE)
        if large.height <= TEXT.height * OVERSAMPLE:
            break
    screen.blit(pygame.transform.smoothscale_by(large, 1 / OVERSAMPLE), TEXT, ((0, 0), TEXT.size))
    x = TEXT.left
    for key, meaning in (("Enter", "go on"), ("Esc", "leave")):
        x = pen.label(key, 26, RAISED, INK, midleft=(x, 586)).right + 10
        x = pen.text(meaning, 26, FAINT, midleft=(x, 587)).right + 36
