"""The window's colours, and the few shapes that it is made of."""

import math
from functools import lru_cache

import pygame
from pygame import Rect, Surface

Colour = tuple[int, int, int]

PAGE, PANEL, RAISED = (16, 19, 26), (27, 32, 43), (48, 56, 73)
INK, FAINT = (236, 239, 245), (150, 160, 180)
GOOD, BAD, BLUE, AMBER = (64, 208, 150), (255, 107, 94), (108, 170, 255), (255, 200, 87)

OVERSAMPLE = 3  # pygame spaces small letters unevenly, so they are drawn large and scaled down
SMALLEST = 15  # of letters that are shrunk to fit


class Pen:
    """A `place` is an attribute of a rectangle, such as `midleft=(x, y)`."""

    def __init__(self, surface: Surface) -> None:
        self.surface = surface

    def text(
        self, text: str, size: int, ink: Colour = INK, room: int = 0, **place: tuple[int, int]
    ) -> Rect:
        """To fit a width of `room`, it takes smaller letters, and then two lines or more."""
        image = _letter(text, size, ink, room)
        return self.surface.blit(image, image.get_rect(**place))

    def box(self, rect: Rect, colour: Colour, radius: int = 8, width: int = 0) -> None:
        pygame.draw.rect(self.surface, colour, rect, width, radius)

    def bar(self, track: Rect, share: float, colour: Colour) -> None:
        """From the track's middle, to its left end at −1 and to its right end at 1."""
        length = round(abs(share) * track.width / 2)
        left = track.centerx if share > 0 else track.centerx - length
        self.box(Rect(left, track.top, length, track.height), colour, 0)
        middle = Rect(track.centerx, 0, 1, track.height * 3 // 2).move_to(centery=track.centery)
        self.box(middle, FAINT, 0)

    def label(
        self, text: str, size: int, colour: Colour, ink: Colour = PAGE, **place: tuple[int, int]
    ) -> Rect:
        """Text on a coloured tablet, such as a key's cap."""
        rect = _letter(text, size, ink).get_rect().inflate(size * 3 // 4, size // 2)
        rect = rect.move_to(**place)
        self.box(rect, colour, size // 4)
        self.text(text, size, ink, center=(rect.centerx, rect.centery + 1))
        return rect


def grid(area: Rect, count: int, most_rows: int, tallest: int) -> list[Rect]:
    """That many cells from the top of the area, in columns of about equal length."""
    columns = math.ceil(count / most_rows)
    rows = math.ceil(count / columns)
    width, height = area.width // columns, min(tallest, area.height // rows)
    places = (divmod(index, rows) for index in range(count))
    return [Rect(area.x + x * width, area.y + y * height, width, height) for x, y in places]


@lru_cache(512)
def _letter(text: str, size: int, ink: Colour, room: int = 0) -> Surface:
    """No font is kept: bars are drawn in the task's process, where pygame.quit would free it."""
    pygame.font.init()
    plain = "".join(c if c.isprintable() else " " for c in text) or " "
    font = pygame.Font(None, size * OVERSAMPLE)
    if room and font.size(plain)[0] > room * OVERSAMPLE and size > SMALLEST:
        return _letter(text, size - 1, ink, room)
    large = font.render(plain, True, ink, wraplength=room * OVERSAMPLE)
    return pygame.transform.smoothscale_by(large, 1 / OVERSAMPLE)
