"""A page of text that waits for Enter, as between the phases of a study."""

from time import monotonic

import pygame

from dtamer.runtime.display.pen import FAINT, INK, OVERSAMPLE, PAGE, RAISED, Pen
from dtamer.runtime.display.window import open_display
from dtamer.runtime.display.window.view import SIZE

TEXT = pygame.Rect(80, 140, SIZE[0] - 160, 400)
LETTER_SIZE = 30
ENTER = (pygame.K_RETURN, pygame.K_KP_ENTER)
REDRAW_MILLISECONDS = 100
DEAF_SECONDS = 1.0  # Enter also bowls, so a player may still be tapping it as the page appears


def show_page(title: str, text: str) -> bool:
    """Return whether the person went on, and did not leave."""
    with open_display(title) as screen:
        draw_page(screen, title, text)
        pygame.event.clear(pygame.KEYDOWN)  # those were meant for the phase that has just ended
        listen_at = monotonic() + DEAF_SECONDS
        while True:
            pygame.display.flip()
            event = pygame.event.wait(REDRAW_MILLISECONDS)
            key = event.key if event.type == pygame.KEYDOWN else None
            if key == pygame.K_ESCAPE or event.type == pygame.QUIT:
                return False
            if key in ENTER and monotonic() >= listen_at:
                return True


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
