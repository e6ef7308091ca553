"""Fitting the places: a background, slots, tracking those through the footage, and a selection."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dtamer.trainer.data.collect import Footage
from dtamer.trainer.encoders.default.light import Light, relight
from dtamer.trainer.encoders.default.part import Part
from dtamer.trainer.encoders.default.places.features import fit_features, zones
from dtamer.trainer.encoders.default.places.layout import fit_layout
from dtamer.trainer.encoders.default.places.pixels import Foreground, Pixels, fit_background
from dtamer.trainer.encoders.default.places.selection import gains, reached, select_slots
from dtamer.trainer.encoders.default.places.slots import find_slots
from dtamer.trainer.encoders.default.places.tracker import Keypoints, Tracker, Trail
from dtamer.trainer.encoders.default.settings import Settings
from dtamer.trainer.encoders.default.view import View, planes_of, spread_runs

_SURVEY = 600  # frames, on which the background and the slots are found
_CHUNK = 25  # frames at a time, which stay in the cache
_LEAST_STEPS = 10  # of each run, that are tracked however short the time


class Tracks(NamedTuple):
    """What the tracker gave on N frames, in runs of consecutive ones."""

    keypoints: Keypoints
    before: Trail  # with no background
    masses: Tensor  # N×K×C×C
    contrast: Tensor  # K: the mean weight of each slot's pixels
    weights: Tensor  # N×H×W
    follows: Tensor  # N: whether a frame follows the one before it
    frames: NDArray[np.int64]  # N: their numbers in the footage


def fit_places(
    footage: Footage, view: View, settings: Settings, go_on: Callable[[float], bool]
) -> tuple[dict[str, Part], dict[str, Any]]:
    """The parts, which are none if the scene leaves them nothing to add, and the slots' gains."""
    count, settings = len(footage.frames), settings.beside_scene() if view.busy else settings

    def thinned(which: NDArray[np.int64]) -> Tensor:
        return planes_of(footage, which, view.size)[..., :: settings.step, :: settings.step]

    planes = thinned(np.linspace(0, count - 1, min(_SURVEY, count), dtype=int)).contiguous()
    size = planes.shape[2], planes.shape[3]
    light = None if view.drawn else Light(settings, usual=planes.mean((0, 2, 3))[:, None, None])
    even = light or torch.nn.Identity()
    background = torch.zeros(0, *size) if view.moves else fit_background(even(planes), settings)
    foreground = Foreground(settings, background=background)

    def see(chunks: Iterable[Tensor]) -> Pixels:
        parts = [foreground(even(chunk)) for chunk in chunks]
        return Pixels(*map(torch.cat, zip(*parts, strict=True)))

    pixels = see(planes.split(_CHUNK))
    changed = (relight(chunk, settings, view.grey) for chunk in planes.split(_CHUNK))
    relit = pixels if view.drawn or settings.named else see(changed)
    tracker = find_slots(pixels, relit, size, view.moves, settings)
    tracks = _track(footage, tracker, lambda which: see(thinned(which).split(_CHUNK)), go_on)

    now, later = gains(tracks.keypoints, tracks.masses, tracks.follows, settings)
    shown = tracks.keypoints.presence[..., 0].mean(0)
    sound = (later > 0) & (now > settings.static_gain) & (shown > settings.least_shown)
    if view.busy and not sound.any():
        return {}, {"gains": []}
    # In a fixed view a thing may jump about, or stand still. Otherwise those are only speckle.
    quality = tracks.contrast * (sound if (view.moves or view.busy) and sound.any() else 1)
    arena = reached(tracks.masses, now, settings)
    actions = None if footage.actions is None or view.moves else footage.actions[tracks.frames]
    kept, saliency = select_slots(
        tracks.keypoints,
        tracks.masses,
        tracks.follows,
        actions,
        (now + later) / 2,
        quality,
        arena,
        settings,
    )

    seen, layout = zones(tracks.weights, settings), None
    if not (view.moves or view.busy):
        moving = tracker.maps(pixels)[:, now > settings.static_gain].sum((0, 1))
        free = moving <= pixels.weights.sum(0).view(size) / 2
        layout = fit_layout(tracks.weights * free, arena, tracks.follows, settings)

    def features_of(slots: Tensor) -> Any:
        keypoints = Keypoints(*(field[:, kept[slots]] for field in tracks.keypoints))
        before = Trail(*(field[:, kept[slots]] for field in tracks.before))
        kind = view.moves, layout is not None
        return fit_features(keypoints, before, seen, saliency[slots], *kind, settings)

    named = features_of(torch.arange(len(kept))).names
    used = torch.tensor(sorted({slot for _, slots, _ in named for slot in slots} | {0}))
    # A thing that moves is not looked for where its colour only sat, as a score does.
    moved = tracks.masses.diff(dim=0)[tracks.follows[1:]].abs().sum(0)
    lively = moved.sum((1, 2), True) > settings.lively * tracks.masses.sum((0, 2, 3))[:, None, None]
    tracker.expect(moved.where(lively, 1))
    missed = tracks.keypoints.mass[..., 0] < settings.whole * tracks.masses.sum((2, 3))
    tracker.rivals = (missed.float().mean(0) > settings.rivalry) | view.moves
    features = features_of(used)
    parts = {"foreground": foreground, "tracker": tracker.keep(kept[used]), "features": features}
    if light:
        parts["light"] = light
    if layout:
        parts["layout"] = layout
        # A learner that measures distance as a mean square is not to see less of the places.
        features.scale *= (1 + len(layout.bias) / len(features.scale)) ** 0.5
    return parts, {"gains": (later[kept[used]] * tracks.follows.any()).tolist()}


def _track(
    footage: Footage,
    tracker: Tracker,
    see: Callable[[NDArray[np.int64]], Pixels],
    go_on: Callable[[float], bool],
) -> Tracks:
    """Evenly spread runs are tracked side by side."""
    settings, (height, width) = tracker.settings, tracker.size
    runs = spread_runs(footage, settings.fitted_pixels // (height * width), settings.run)
    follows = torch.from_numpy(np.diff(footage.clips[runs], prepend=-1) == 0)
    trail, squares, steps = Trail.blank(len(runs), tracker), torch.zeros(tracker.slots), []
    for step in range(settings.run):
        if not go_on(step / settings.run) and step >= _LEAST_STEPS:
            runs, follows = runs[:, :step], follows[:, :step]
            break
        for field in trail:
            field[~follows[:, step]] = 0
        maps = tracker.maps(pixels := see(runs[:, step]))
        keypoints, after = tracker(maps, trail)
        squares += torch.linalg.vector_norm(maps, dim=(2, 3)).square().sum(0)
        steps.append((*keypoints, *trail[:2], tracker.pool(maps), pixels.weights))
        trail = Trail(*(field.clone() for field in after))
    *found, presence, centre, masses, weights = (
        torch.stack(each, 1).flatten(0, 1) for each in zip(*steps, strict=True)
    )
    return Tracks(
        Keypoints(*found),
        Trail(presence, centre, presence[..., :0]),
        masses,
        squares / masses.sum((0, 2, 3)).clamp_min(1),
        weights.view(-1, height, width),
        follows.flatten(),
        runs.ravel(),
    )
