"""Fitting the places autoencoder: a palette, a background, slots, training, and a selection."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dtamer.trainer.data.collect import Footage
from dtamer.trainer.encoders.places.background import fit_background
from dtamer.trainer.encoders.places.decoder import NEXT, NOW, Decoder, pixel_shares
from dtamer.trainer.encoders.places.features import Features
from dtamer.trainer.encoders.places.keypoints import Keypoints, Locator, join_keypoints
from dtamer.trainer.encoders.places.model import PlacesAutoencoder
from dtamer.trainer.encoders.places.palette import fit_palette, quantise
from dtamer.trainer.encoders.places.pixels import Pixels, find_pixels, sample_pixels
from dtamer.trainer.encoders.places.selection import select_slots
from dtamer.trainer.encoders.places.settings import Settings
from dtamer.trainer.encoders.places.slots import find_slots
from dtamer.trainer.encoders.places.view import input_size, prepare, view_moves

_SURVEY = 1000  # frames, for the palette and the background
_CHUNK = 100  # frames located at once


class Fitted(NamedTuple):
    """The losses among the figures are held out, and would be 0 without the keypoints.

    Each slot's gain is the nats a pixel that its place saves in the next frame.
    """

    model: PlacesAutoencoder
    figures: dict[str, Any]


@torch.no_grad()
def fit(
    footage: Footage,
    settings: Settings,
    seed: int,
    go_on: Callable[[float], bool] = lambda progress: True,
) -> Fitted:
    """`go_on` is told the share of training that is done, and may end it."""
    generator, frames = torch.Generator().manual_seed(seed), footage.frames
    moves = view_moves(frames, settings)
    size = input_size(footage, moves, settings)
    spread = np.linspace(0, len(frames) - 1, min(_SURVEY, len(frames)), dtype=int)
    survey = prepare(frames, spread, size)
    exposure, lookup, centres = fit_palette(survey, settings)
    colours = quantise(survey, exposure, lookup)
    background = fit_background(colours, centres, settings)

    def sample(colours: Tensor) -> Pixels:
        return sample_pixels(colours, background.foreground, settings.colour_pixels, generator)

    crowd = max(len(sample(colours[::10]).frame) / len(colours[::10]), 1)
    count = min(settings.frames, int(settings.foreground_pixels / crowd))
    chosen, before, after = _runs(footage.clips, count, settings.run)
    chunks = np.split(chosen, range(_CHUNK, len(chosen), _CHUNK))
    colours = torch.cat(
        [quantise(prepare(frames, chunk, size), exposure, lookup) for chunk in chunks]
    )
    pixels = sample(colours)
    table = find_slots(pixels, len(chosen), background, centres, settings)
    pixels = pixels.take(pixels.look_up(table) > 0)

    locator = Locator(exposure, lookup, table, settings)
    decoder = Decoder(locator.slots, size, settings)
    decoder.fit_prior(pixels, locator.slot_of(pixels))
    figures = _train(locator, decoder, pixels, after, generator, go_on)

    actions = None if footage.actions is None else torch.from_numpy(footage.actions[chosen])
    kept, saliency, gains = select_slots(
        locator, decoder, pixels, after, actions, background.contrast, moves
    )
    locator, decoder = locator.keep(kept), decoder.keep(kept)
    parts = colours.split(_CHUNK)
    keypoints = join_keypoints(
        [locator(find_pixels(part, locator.table), len(part)) for part in parts]
    )
    used, features = _fit_features(keypoints, before, saliency, moves, settings)
    figures |= {"gains": gains[used].tolist(), "view_moves": moves}
    model = PlacesAutoencoder(locator.keep(used), decoder.keep(used), features)
    return Fitted(model.eval(), figures)


def _fit_features(
    keypoints: Keypoints, before: Tensor, saliency: Tensor, moves: bool, settings: Settings
) -> tuple[Tensor, Features]:
    """The slots that get a feature, and the features."""

    def features_of(slots: Tensor) -> Features:
        features = Features(len(slots), 0, settings)
        features.fit(
            Keypoints(*(field[:, slots] for field in keypoints)), before, saliency[slots], moves
        )
        return features

    named = features_of(torch.arange(len(saliency))).describe()
    used = torch.tensor(sorted({slot for _, slots, _ in named for slot in slots}))
    return used, features_of(used)


def _runs(
    clips: NDArray[np.int64], count: int, run: int
) -> tuple[NDArray[np.int64], Tensor, Tensor]:
    """About `count` frames in evenly spread runs, and the one before and after each among them.

    Where a frame has no such neighbour, it stands for it itself.
    """
    chosen = np.arange(len(clips))
    if count < len(clips):
        starts = np.linspace(0, len(clips) - run, count // run, dtype=int)
        chosen = (starts[:, None] + np.arange(run)).ravel()
    joined = (np.diff(chosen) == 1) & (np.diff(clips[chosen]) == 0)
    own = np.arange(len(chosen))
    before, after = own - np.r_[0, joined], own + np.r_[joined, 0]
    return chosen, torch.from_numpy(before), torch.from_numpy(after)


def _train(
    locator: Locator,
    decoder: Decoder,
    pixels: Pixels,
    after: Tensor,
    generator: torch.Generator,
    go_on: Callable[[float], bool],
) -> dict[str, Any]:
    settings, steps, everything = locator.settings, 0, torch.arange(len(after))
    held = everything // settings.run % settings.held_out == 1
    training = everything[~held]

    def loss(frames: Tensor) -> Tensor:
        now, later = pixels.of_frames(frames), pixels.of_frames(after[frames])
        return _loss(locator, decoder, now, later, len(frames))

    untrained = float(loss(everything[held]))
    optimiser = torch.optim.Adam([*locator.parameters(), *decoder.parameters()], fused=True)
    while steps < settings.steps and go_on(steps / settings.steps):
        optimiser.param_groups[0]["lr"] = settings.step_size * (1 - steps / settings.steps)
        batch = training[torch.randint(len(training), (settings.batch,), generator=generator)]
        optimiser.zero_grad()
        with torch.enable_grad():
            loss(batch).backward()
        optimiser.step()
        steps += 1
    trained = float(loss(everything[held]))
    return {"samples": steps * settings.batch, "untrained_loss": untrained, "loss": trained}


def _loss(locator: Locator, decoder: Decoder, now: Pixels, later: Pixels, frames: int) -> Tensor:
    """The mean over frames of  Σ_k E[attention_cost · (1 − weight) − log(p_k / prior_k)].

    E is the mean over slot k's pixels. The logarithm is averaged over this frame and the next.
    """
    keypoints, slots = locator(now, frames), locator.slot_of(now)
    ignored = (1 - locator.weight_of(now)) @ pixel_shares(now, slots, locator.slots)
    gains = decoder(keypoints, now, slots, NOW) + decoder(
        keypoints, later, locator.slot_of(later), NEXT
    )
    return (locator.settings.attention_cost * ignored - gains.sum() / 2) / frames
