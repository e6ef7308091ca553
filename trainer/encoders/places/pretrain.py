"""From footage to a checkpoint of the places autoencoder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dtamer.trainer.data.collect import Footage
from dtamer.trainer.encoders.checkpoint import Checkpoint
from dtamer.trainer.encoders.places.model import PlacesAutoencoder
from dtamer.trainer.encoders.places.settings import Settings
from dtamer.trainer.encoders.places.train import fit
from dtamer.trainer.encoders.places.view import prepare
from dtamer.trainer.encoders.progress import Progress

EXAMPLES = 5  # pairs of frames, kept for the picture and for checking an export
_LOOKED_AT = 200  # frames, to choose them from
LEARNED_NOTHING = (
    "Warning: the encoder has learned nothing, as no thing could be followed from frame to frame. "
    "Give it consecutive frames in which something moves. "
    "If things jump a long way at each step, go by the picture instead."
)
NO_BETTER = (
    "Warning: on held-out frames it does no better than knowing no places. "
    "Give dtamer pretrain more --minutes, or more frames."
)


def pretrain_places(
    footage: Footage,
    seconds: float,
    seed: int,
    out: Path,
    made: dict[str, Any],
    stop: Event | None = None,
    settings: Settings | None = None,
) -> Checkpoint:
    """`footage` is in colour. Training ends early if time is up, or once `stop` is set."""
    with Progress(seconds, stop) as progress, _one_thread():
        model, figures = fit(footage, settings or Settings(), seed, progress.go_on)
    info = footage.describe(model.locator.size) | {"made": made | figures}
    checkpoint = Checkpoint(model, info, _examples(model, footage))
    checkpoint.save(out)
    return checkpoint


def assess(checkpoint: Checkpoint) -> tuple[str, str | None]:
    """A slot's gain says how well its keypoint tells where its pixels will be a step later."""
    model, figures = checkpoint.model, checkpoint.info["made"]
    assert isinstance(model, PlacesAutoencoder)
    summary = (
        f"The view {'moves' if figures['view_moves'] else 'is fixed'}. "
        f"Kinds of thing: {model.locator.slots}. Features: {len(model.features.chosen)}. "
        f"Held-out loss: {figures['loss']:.2f}, where 0 is knowing no places."
    )
    if max(figures["gains"]) < model.locator.settings.least_gain:
        return summary, LEARNED_NOTHING
    return summary, None if figures["loss"] < 0 else NO_BETTER


@contextmanager
def _one_thread() -> Iterator[None]:
    """The tensors are small, and on a busy computer torch's threads mostly wait for each other."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@torch.no_grad()
def _examples(model: PlacesAutoencoder, footage: Footage) -> Tensor:
    """From each stretch of the footage, a frame that shows what those before it lack.

    Each comes after its predecessor, so that there is motion to check.
    """
    chosen, shown, size = [], torch.zeros(model.locator.slots), model.locator.size
    spread = np.linspace(1, len(footage.frames) - 1, _LOOKED_AT, dtype=int)
    for stretch in np.array_split(spread, EXAMPLES):
        presence = model.keypoints(prepare(footage.frames, stretch, size)).presence[..., 0]
        best = int((presence @ (1 / (1 + shown) / torch.arange(1, len(shown) + 1))).argmax())
        shown += presence[best]
        chosen += [stretch[best] - 1, stretch[best]]
    return prepare(footage.frames, np.array(chosen), size)
