"""From footage to a checkpoint of the default autoencoder, and how good that is in plain words."""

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
from dtamer.trainer.encoders.default.model import Model
from dtamer.trainer.encoders.default.settings import Settings
from dtamer.trainer.encoders.default.train import fit
from dtamer.trainer.encoders.default.view import prepare

EXAMPLES = 5  # pairs of frames, kept for the picture and for checking an export
_LOOKED_AT = 100  # frames, to choose them from
GOOD, POOR = 0.3, 0.1  # shares of the held-out scenes that are rebuilt
LEARNED_NOTHING = (
    "Warning: the encoder has learned nothing, as no thing could be followed from frame to frame. "
    "Give it consecutive frames in which something moves. "
    "If things jump a long way at each step, go by the picture instead."
)
TOO_FEW = (
    "Warning: it makes little sense of views that it has not seen. "
    "Give it more frames, which show each place several times."
)
CUT_SHORT = "Warning: it stopped before it had seen all the frames. For that, give more --minutes."


def pretrain_default(
    footage: Footage,
    seconds: float,
    seed: int,
    out: Path,
    made: dict[str, Any],
    stop: Event | None = None,
    backbone: Path | None = None,
    settings: Settings | None = None,
) -> Checkpoint:
    """`footage` is in colour. Less of it is used if time is up, or once `stop` is set.

    `backbone` is the folder of its weights, which are read only if the frames need them.
    """
    with _one_thread():
        model, figures = fit(footage, settings or Settings(), seed, seconds, stop, backbone)
    # A scene needs no record of appearance, as its novelty tells whether it fits in any light.
    info = footage.describe(None if model.scene else model.size)
    info["made"] = made | figures
    checkpoint = Checkpoint(model, info, _examples(model, footage))
    checkpoint.save(out)
    return checkpoint


def assess(checkpoint: Checkpoint) -> tuple[str, str | None]:
    """A slot's gain says how well its keypoint tells where its pixels will be a step later."""
    model, figures = checkpoint.model, checkpoint.info["made"]
    assert isinstance(model, Model)
    followed = sum(gain >= model.settings.least_gain for gain in figures["gains"])
    lines = [
        f"The frames are {'drawn' if figures['drawn'] else 'from a camera'}, and the view "
        f"{'moves' if figures['view_moves'] else 'is fixed'}. "
        f"Features: {len(model.describe()['follows'])}."
    ]
    warning = None if followed else LEARNED_NOTHING
    if model.tracker:
        lines.append(f"Kinds of thing: {model.slots}. It follows {followed} from frame to frame.")
    if model.layout:
        lines.append("It also sees which of the things that stand still are there.")
    if model.scene:
        rebuilt = figures["rebuilt"]
        verdict = "good" if rebuilt >= GOOD else "fair" if rebuilt >= POOR else "poor"
        lines.append(
            f"Its summary of the scene is {verdict}: it tells {rebuilt:.0%} of what differs among "
            f"views that it was not trained on, where {GOOD:.0%} is good. In other light and from "
            f"a knocked camera, {figures['steady']:.0%} of it stays the same."
        )
        warning = TOO_FEW if verdict == "poor" else None
    return "\n".join(lines), warning or (CUT_SHORT if figures["cut_short"] else None)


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
def _examples(model: Model, footage: Footage) -> Tensor:
    """From each stretch of the footage, a frame that shows what those before it lack.

    Each comes after its predecessor, so that there is motion to check.
    """
    chosen, shown = [], torch.zeros(model.slots)
    spread = np.linspace(1, len(footage.frames) - 1, _LOOKED_AT, dtype=int)
    for stretch in np.array_split(spread, EXAMPLES):
        frames = prepare(footage, stretch, model.size)
        presence = model(frames, torch.zeros(len(frames), model.memory))[1][
            :, : 3 * model.slots : 3
        ]
        best = int((presence @ (1 / (1 + shown) / torch.arange(1, len(shown) + 1))).argmax())
        shown += presence[best]
        chosen += [stretch[best] - 1, stretch[best]]
    return prepare(footage, np.array(chosen), model.size)
