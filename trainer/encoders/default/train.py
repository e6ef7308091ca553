"""Fitting the default autoencoder: the parts that the frames need, one after another."""

import math
from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dtamer.runtime import signals
from dtamer.trainer.data.collect import Footage
from dtamer.trainer.encoders.default.backbone import Backbone, load_backbone
from dtamer.trainer.encoders.default.light import knock, relight
from dtamer.trainer.encoders.default.model import Model
from dtamer.trainer.encoders.default.novelty import (
    describe_foreground,
    describe_scene,
    exposure,
    fit_novelty,
)
from dtamer.trainer.encoders.default.places.train import fit_places
from dtamer.trainer.encoders.default.scene import fit_scene
from dtamer.trainer.encoders.default.settings import Settings
from dtamer.trainer.encoders.default.view import View, planes_of, spread_runs, survey
from dtamer.trainer.encoders.progress import TrainingBar

_RUN = 25  # consecutive frames, taken together
_LEAST_RUNS = 4  # that are looked at however short the time
_FOLDS, _STRETCHES = 5, 10  # the footage is cut into stretches, which are dealt to the folds
_HELD_OUT = 10  # one run in this many is kept from the scene's training, to judge it by

GoOn = Callable[[float], bool]  # is told the share of training that is done, and may end it


class Fitted(NamedTuple):
    model: Model
    figures: dict[str, Any]


@torch.no_grad()
def fit(
    footage: Footage,
    settings: Settings,
    seed: int,
    seconds: float = math.inf,
    stop: Event | None = None,
    backbone: Path | None = None,
) -> Fitted:
    """If the frames need a backbone, it is read from that folder, or else downloaded."""
    view = survey(footage, settings)
    # A download has nothing to keep, and is not timed.
    with signals.handled(_interrupt, ["SIGINT"]):
        frozen = load_backbone(backbone, settings) if view.busy else None
    torch.manual_seed(seed)
    with TrainingBar(seconds, stop) as progress:
        model, figures = _fit_parts(footage, view, settings, frozen, progress.go_on)
    return Fitted(model, figures | {"cut_short": progress.cut})


def _interrupt(number: int) -> None:
    raise KeyboardInterrupt


def _fit_parts(
    footage: Footage, view: View, settings: Settings, frozen: Backbone | None, go_on: GoOn
) -> Fitted:
    share = 0.3 if view.busy else 1.0 if view.drawn else 0.8  # of the time, for the places
    parts, figures = fit_places(footage, view, settings, lambda done: go_on(share * done))
    if not view.drawn:
        places = Model(view.size, view.grey, settings, **parts)
        look = frozen or (lambda planes: describe_foreground(places.pixels(planes)))
        frames, views, exposures = _look_at(
            footage, view, look, settings, lambda done: go_on(share + (1 - share) * done)
        )
        own = torch.arange(len(frames))
        if frozen:
            near = _neighbours(frames, footage.clips, settings.moment)
            parts["scene"], judged = fit_scene(views, near, own // _RUN % _HELD_OUT == 1, settings)
            parts["backbone"], figures = frozen, figures | judged
            views = torch.stack([*map(describe_scene, views)])
        folds = own * _STRETCHES // len(own) % _FOLDS
        parts["novelty"] = fit_novelty(views, exposures, folds, settings)
    model = Model(view.size, view.grey, settings, **parts)
    return Fitted(model.eval(), figures | {"view_moves": view.moves, "drawn": view.drawn})


def _look_at(
    footage: Footage, view: View, look: Callable[[Tensor], Tensor], settings: Settings, go_on: GoOn
) -> tuple[NDArray[np.int64], Tensor, Tensor]:
    """N frames' numbers, V×N looks at them, as they are and then changed, and their exposures."""
    runs = spread_runs(footage, settings.scene_frames, _RUN)
    looks: dict[int, tuple[Tensor, Tensor]] = {}
    for run in torch.randperm(len(runs)).tolist():
        if not go_on(len(looks) / len(runs)) and len(looks) >= _LEAST_RUNS:
            break
        planes = planes_of(footage, runs[run], view.size)
        changed = [
            relight(knock(planes, settings), settings, view.grey) for _ in range(settings.views)
        ]
        looks[run] = torch.stack([*map(look, [planes, *changed])]), exposure(planes)
    views, exposures = zip(*(looks[run] for run in sorted(looks)), strict=True)
    return runs[sorted(looks)].ravel(), torch.cat(views, 1), torch.cat(exposures)


def _neighbours(frames: NDArray[np.int64], clips: NDArray[np.int64], reach: int) -> Tensor:
    """For each frame, those within reach of it. It stands in itself for any beyond a break."""
    breaks = (np.diff(frames, prepend=-2) != 1) | (np.diff(clips[frames], prepend=-1) != 0)
    stretch, own = breaks.cumsum(), np.arange(len(frames))[:, None]
    near = (own + np.arange(-reach, reach + 1)).clip(0, len(frames) - 1)
    return torch.from_numpy(np.where(stretch[near] == stretch[own], near, own))
