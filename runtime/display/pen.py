"""The window's colours, and the few shapes that it is made of."""

import math

import pygame
from pygame import Rect, Surface

from dtamer.runtime.display.lettering import Colour, letter

PAGE, PANEL, RAISED = (16, 19, 26), (27, 32, 43), (48, 56, 73)
INK, FAINT = (236, 239, 245), (150, 160, 180)
GOOD, BAD, BLUE, AMBER = (64, 208, 150), (255, 107, 94), (108, 170, 255), (255, 200, 87)

PARAGRAPH_SIZES, MOST_LETTERS = (36, 28, 22), 1500


class Pen:
    """A `place` is an attribute of a rectangle, such as `midleft=(x, y)`."""

    def __init__(self, surface: Surface) -> None:
        self.surface = surface

    def text(
        self, text: str, size: int, ink: Colour = INK, room: int = 0, **place: tuple[int, int]
    ) -> Rect:
        image = letter(text, size, ink, room)
        return self.surface.blit(image, image.get_rect(**place))

    def box(self, rect: Rect, colour: Colour, radius: int = 8, width: int = 0) -> None:
        pygame.draw.rect(self.surface, colour, rect, width, radius)

    def paragraphs(self, text: str, area: Rect, more: str) -> None:
        """In the largest letters that fit. If none do, it is cut, and says that there is `more`."""
        lines = text[:MOST_LETTERS].splitlines()[: area.height // 10]
        for size in PARAGRAPH_SIZES:
            images = [letter(line, size, INK, area.width, size) for line in lines]
            if sum(image.height + 4 for image in images) <= area.height:
                break
        else:
            note = self.text(more, size, FAINT, bottomright=area.bottomright)
            area = area.move_to(height=note.top - area.top)
        page, top = self.surface.subsurface(area), 0
        for image in images:
            page.blit(image, (0, top))
            top += image.height + 4

    def panel(self, rect: Rect, title: str) -> None:
        self.box(rect, PANEL)
        self.text(title, 22, FAINT, topleft=(rect.left + 16, rect.top + 14))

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
        rect = letter(text, size, ink).get_rect().inflate(size * 3 // 4, size // 2)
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
