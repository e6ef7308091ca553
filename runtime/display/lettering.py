"""Text in any script, as a picture."""

import re
import unicodedata
from contextlib import suppress
from functools import lru_cache

import pygame
from pygame import Surface, freetype

Colour = tuple[int, int, int]

OVERSAMPLE = 3  # pygame spaces small letters unevenly, so they are drawn large and scaled down
AS_DEFAULT = 0.6875  # by which pygame scales its own font
LEFT_TO_RIGHT = re.compile(r"[\dA-Za-z]+([ .,:/-][\dA-Za-z]+)*")


@lru_cache(512)
def letter(text: str, size: int, ink: Colour, room: int = 0, smallest: int = 15) -> Surface:
    """To fit a width of `room`, it takes smaller letters, and then two lines or more.

    No font is kept: bars are drawn in the task's process, where pygame.quit would free it.
    """
    pygame.font.init()
    plain = re.sub(r"[\0-\x1f\ud800-\udfff]", " ", text)
    file = _font_for(plain)
    font = pygame.Font(file, round(size * OVERSAMPLE * (AS_DEFAULT if file else 1)))
    if room and font.size(plain)[0] > room * OVERSAMPLE and size > smallest:
        return letter(text, size - 1, ink, room, smallest)
    plain = plain if font.size(plain)[0] else " "
    if file and (foreign := re.search(r"[\u0590-\u0e7f]", plain)):  # scripts that need shaping
        font.set_script(unicodedata.name(foreign[0], "LATN")[:4].title())
        if unicodedata.bidirectional(foreign[0]) in ("R", "AL"):
            font.set_direction(pygame.DIRECTION_RTL)
            font.align, plain = pygame.FONT_RIGHT, LEFT_TO_RIGHT.sub(lambda m: m[0][::-1], plain)
    large = font.render(plain, True, ink, wraplength=room * OVERSAMPLE)
    return pygame.transform.smoothscale_by(large, 1 / OVERSAMPLE)


def _font_for(text: str) -> str | None:
    """The installed font that lacks the fewest of its letters. None is pygame's own."""
    if text.isascii() or not _lacks(None, text):
        return None
    names = sorted(pygame.font.get_fonts(), key=lambda name: ("sans" not in name, len(name), name))
    return min([None, *map(pygame.font.match_font, names)], key=lambda file: _lacks(file, text))


def _lacks(file: str | None, text: str) -> int:
    freetype.init()
    with suppress(OSError, pygame.error):  # not every installed font can be read
        return freetype.Font(file, 12).get_metrics(text).count(None)  # type: ignore[arg-type]
    return len(text)
