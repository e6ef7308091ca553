"""The keys and clicks with which a question is answered in the window."""

import pygame

from dtamer.runtime.display.window.question import Form

STEPS = {pygame.K_UP: -1, pygame.K_LEFT: -1, pygame.K_DOWN: 1, pygame.K_RIGHT: 1}


def fill_in(form: Form, event: pygame.Event) -> None:
    key = event.key if event.type == pygame.KEYDOWN else 0
    if form.options and key in STEPS:
        start = form.picked if form.picked is not None else -1 if STEPS[key] > 0 else 0
        form.picked = (start + STEPS[key]) % len(form.options)
    elif key == pygame.K_BACKSPACE:
        form.picked, form.typed = None, form.typed[:-1]
    elif event.type == pygame.TEXTINPUT and not form.options:
        form.typed = (form.typed + event.text)[: form.limit]


def click(form: Form, place: tuple[float, float]) -> None:
    under = (index for index, cell in enumerate(form.cells()) if cell.collidepoint(place))
    form.picked = next(under, form.picked)
