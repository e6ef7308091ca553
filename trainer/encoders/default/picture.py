"""A picture of what the encoder attends to, and of what each feature follows."""

import textwrap

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

from dtamer.runtime.display.picture import INKS, draw_sight
from dtamer.runtime.encoders.encoder import split_memory
from dtamer.trainer.encoders.checkpoint import Checkpoint
from dtamer.trainer.encoders.default.model import Model

_PANEL, _GAP, _LINE = 240, 6, 20  # pixels: a frame's longer side, a margin, a line of text
_LETTERS = 150  # in a line


@torch.no_grad()
def draw_attention(checkpoint: Checkpoint) -> Image.Image:
    """Rows of panels, with a column for each frame, and under them each slot's features."""
    model, before, frames = checkpoint.model, checkpoint.examples[::2], checkpoint.examples[1::2]
    assert isinstance(model, Model)
    memories = model(frames, model(before, torch.zeros(len(frames), model.memory))[1])[1].numpy()
    rows = {"Frames": list(frames.numpy())}
    rows["What it attends to: each kind's place is ringed, and what adds little is dim"] = [
        draw_sight(frame, None, *split_memory(memory, model.describe())[::2])
        for frame, memory in zip(frames.numpy(), memories, strict=True)
    ]
    if model.tracker:
        maps = model.tracker.maps(model.pixels(model.planes(frames)))
        inked = torch.einsum("nkyx,kc->nyxc", maps, torch.tensor(INKS[: model.slots]).float())
        rows["The pixels of each kind"] = list(inked.byte().numpy())

    panel = np.maximum(np.array(model.size[::-1]) * _PANEL // max(model.size), 1)
    legend, row_height = _legend(model), _LINE + panel[1] + _GAP
    size = _GAP + len(frames) * (_PANEL + _GAP), len(rows) * row_height + _LINE * len(legend) + _GAP
    sheet = Image.new("RGB", size, (40, 40, 40))
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for row, (title, pictures) in enumerate(rows.items()):
        pen.text((_GAP, row * row_height + 2), title, "white", font)
        for column, picture in enumerate(pictures):
            image = Image.fromarray(picture).resize(tuple(panel), Image.Resampling.NEAREST)
            sheet.paste(image, (_GAP + column * (_PANEL + _GAP), row * row_height + _LINE))
    for line, (ink, text) in enumerate(legend):
        pen.text((_GAP, len(rows) * row_height + line * _LINE), text, ink, font)
    return sheet


def _legend(model: Model) -> list[tuple[tuple[int, ...], str]]:
    """Lines of text, each after its slot's ink. A feature is listed by its number."""
    named: dict[int, list[str]] = {}
    for number, (family, slots, axis) in enumerate(model.describe()["follows"]):
        words = [f"[{number}]", family, axis, *(f"from {_name(other)}" for other in slots[1:])]
        named.setdefault(slots[0] if slots else -1, []).append(" ".join(filter(None, words)))
    return [
        ((200, 200, 200) if slot < 0 else INKS[slot], line)
        for slot, names in sorted(named.items())
        for line in textwrap.wrap(f"{_name(slot)}:  {',  '.join(names)}", _LETTERS)
    ]


def _name(slot: int) -> str:
    return "The whole picture" if slot < 0 else chr(ord("A") + slot)
