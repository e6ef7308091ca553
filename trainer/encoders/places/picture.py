"""A picture of what each feature follows."""

import textwrap

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

from dtamer.runtime.display.picture import INKS
from dtamer.trainer.encoders.checkpoint import Checkpoint
from dtamer.trainer.encoders.places.model import PlacesAutoencoder

ROWS = ["Frames, with each kind's place", "The pixels of each kind", "What the decoder draws"]
_PANEL, _GAP, _LINE = 240, 6, 20  # pixels: a frame's longer side, a margin, a line of text
_LETTERS = 150  # in a line


@torch.no_grad()
def draw_places(checkpoint: Checkpoint) -> Image.Image:
    """Three rows of panels, with a column for each frame, and under them each slot's features."""
    model, frames = checkpoint.model, checkpoint.examples[1::2]
    assert isinstance(model, PlacesAutoencoder)
    locator, (height, width) = model.locator, model.locator.size
    inks = torch.tensor([INKS[slot % len(INKS)] for slot in range(locator.slots)]).float()
    pixels, keypoints = locator.pixels(frames), model.keypoints(frames)
    found = torch.zeros(frames.shape)
    found[pixels.frame, pixels.y, pixels.x] = (
        inks[locator.slot_of(pixels)] * locator.weight_of(pixels)[:, None]
    )
    drawn = torch.einsum("nkyx,kc->nyxc", model.decoder.draw(keypoints), inks).clamp_max(255)

    panel = np.maximum(np.array([width, height]) * _PANEL // max(height, width), 1)
    legend, row_height = _legend(model), _LINE + panel[1] + _GAP
    size = _GAP + len(frames) * (_PANEL + _GAP), len(ROWS) * row_height + _LINE * len(legend) + _GAP
    sheet = Image.new("RGB", size, (40, 40, 40))
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for row, (title, panels) in enumerate(zip(ROWS, (frames, found, drawn), strict=True)):
        pen.text((_GAP, row * row_height + 2), title, "white", font)
        for column, picture in enumerate(panels.byte().numpy()):
            image = Image.fromarray(picture).resize(tuple(panel), Image.Resampling.NEAREST)
            sheet.paste(image, (_GAP + column * (_PANEL + _GAP), row * row_height + _LINE))
    for column, slot in (keypoints.presence[..., 0] > 0.5).nonzero().tolist():
        x, y = (keypoints.centre[column, slot].flip(0).numpy() + 0.5) * panel
        x, y, ink = x + _GAP + column * (_PANEL + _GAP), y + _LINE, INKS[slot % len(INKS)]
        pen.ellipse((x - 9, y - 9, x + 9, y + 9), outline=ink, width=2)
        pen.text((x + 11, y - 8), _name(slot), ink, font, stroke_width=1, stroke_fill="black")
    for line, (slot, text) in enumerate(legend):
        pen.text((_GAP, len(ROWS) * row_height + line * _LINE), text, INKS[slot % len(INKS)], font)
    return sheet


def _legend(model: PlacesAutoencoder) -> list[tuple[int, str]]:
    """Lines of text, each after its slot. A feature is listed by its number."""
    named: list[list[str]] = [[] for _ in range(model.locator.slots)]
    for number, (family, (slot, *others), axis) in enumerate(model.features.describe()):
        words = [f"[{number}]", family, axis, *(f"from {_name(other)}" for other in others)]
        named[slot].append(" ".join(filter(None, words)))
    return [
        (slot, line)
        for slot, names in enumerate(named)
        for line in textwrap.wrap(f"{_name(slot)}:  {',  '.join(names) or 'unused'}", _LETTERS)
    ]


def _name(slot: int) -> str:
    return chr(ord("A") + slot)
