"""From footage to a checkpoint of the places autoencoder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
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
from dtamer.trainer.encoders.progress import interruption, progress_bar

EXAMPLES = 5  # pairs of frames, kept for the picture and for checking an export
_LOOKED_AT = 200  # frames, to choose them from


def pretrain_places(
    footage: Footage,
    seconds: float,
    seed: int,
    out: Path,
    made: dict[str, Any],
    settings: Settings | None = None,
    keep_interrupted: bool = True,
) -> Checkpoint:
    """`footage` is in colour. Training ends early if time is up, or on Ctrl-C."""
    footage.check()
    deadline = monotonic() + seconds
    with interruption() as interrupted, progress_bar(1) as bar, _one_thread():

        def go_on(progress: float) -> bool:
            bar.update(progress - bar.n)
            return not interrupted.is_set() and monotonic() < deadline

        fitted = fit(footage, settings or Settings(), seed, go_on)
    if interrupted.is_set() and not keep_interrupted:
        raise KeyboardInterrupt
    made = made | {"seed": seed, "frames": len(footage.frames)} | fitted.figures
    info = footage.origin() | {"made": made}
    checkpoint = Checkpoint(fitted.model, info, _examples(fitted.model, footage))
    checkpoint.save(out)
    return checkpoint


def learned_nothing(checkpoint: Checkpoint) -> bool:
    """Whether no kind's place says where its pixels will be a step later."""
    assert isinstance(checkpoint.model, PlacesAutoencoder)
    return max(checkpoint.info["made"]["gains"]) < checkpoint.model.locator.settings.least_gain


def warning(checkpoint: Checkpoint) -> str | None:
    if learned_nothing(checkpoint):
        return (
            "Warning: the encoder has learned nothing, as no thing could be followed from frame to "
            "frame. Give it consecutive frames in which something moves, or try --arch compact. "
            "If things jump a long way at each step, go by the picture instead."
        )
    if not checkpoint.info["made"]["loss"] < 0:
        return (
            "Warning: on held-out frames it does no better than knowing no places. "
            "Give dtamer pretrain more --minutes, or more frames."
        )
    return None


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
    chosen, shown, size = [], torch.zeros(model.locator.kinds), model.locator.size
    spread = np.linspace(1, len(footage.frames) - 1, _LOOKED_AT, dtype=int)
    for stretch in np.array_split(spread, EXAMPLES):
        presence = model.places(prepare(footage.frames, stretch, size)).presence[..., 0]
        best = int((presence @ (1 / (1 + shown) / torch.arange(1, len(shown) + 1))).argmax())
        shown += presence[best]
        chosen += [stretch[best] - 1, stretch[best]]
    return prepare(footage.frames, np.array(chosen), size)
