"""Which slots to keep: those from whose keypoints a decoder best draws their pixels."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import max_pool2d

from dtamer.trainer.encoders.default.part import centres, tents
from dtamer.trainer.encoders.default.places.tracker import Keypoints
from dtamer.trainer.encoders.default.settings import Settings

_STEP = 0.02  # frames; a longer move counts as this, so that a rare leap does not hide the rest
_LEAST_FRAMES = 10  # a slot's gain is shared among this many at least


def draw_blobs(keypoints: Keypoints, count: int, settings: Settings) -> Tensor:
    """The decoder. N×K×count×count: a Gaussian blob for each keypoint, with a sum of 1."""
    variance = keypoints.spread[..., None] ** 2 + settings.least_blur**2
    lines = (-0.5 * (centres(count) - keypoints.centre[..., None]) ** 2 / variance).softmax(-1)
    return lines[:, :, 0, :, None] * lines[:, :, 1, None, :]


def gains(keypoints: Keypoints, masses: Tensor, follows: Tensor, settings: Settings) -> Tensor:
    """2×K: the nats a pixel that each slot's keypoint saves, in this frame and in the next.

    That is E log(p / prior), where the prior is the slot's mean map, and p mixes it with the blob.
    Noise can be redrawn, but only a thing is still about there a step later.
    """
    totals = masses.sum((2, 3), True)
    shares, blur = (
        masses / totals.clamp_min(1),
        tents(centres(settings.cells), settings.cells, 0.06),
    )
    prior = blur @ shares.mean(0) @ blur + 1e-9
    prior = prior / prior.sum((1, 2), True)
    trust = settings.trust * keypoints.presence[..., None]
    saved = (1 - trust + trust * draw_blobs(keypoints, settings.cells, settings) / prior).log()
    now = (saved * shares).sum((0, 2, 3))
    later = (saved[:-1] * shares[1:]).sum((2, 3))[follows[1:]].sum(0) if follows.any() else now
    return torch.stack([now, later]) / shares.sum((0, 2, 3)).clamp_min(_LEAST_FRAMES)


def reached(masses: Tensor, gain: Tensor, settings: Settings) -> Tensor:
    """C×C: the cells that a thing which moves about comes to, or next to."""
    moving = gain >= min(settings.moving_gain, float(gain.max()))
    return max_pool2d(masses[:, moving].sum((0, 1))[None], 3, 1, 1)[0] > 0


def select_slots(
    keypoints: Keypoints,
    masses: Tensor,
    follows: Tensor,
    actions: NDArray[np.float32] | None,
    gain: Tensor,
    quality: Tensor,
    arena: Tensor,
    settings: Settings,
) -> tuple[Tensor, Tensor]:
    """The slots, best first, and their saliency as a share of the best's.

        saliency = √(gain + H(shown)) · quality · shown^presence_power · n / (n + speck),

    where `shown` is the share of the frames that show the slot, H its entropy, and n the slot's
    usual mass. One that the actions move is the agent's body, and comes first. One that stands
    still while its amount changes, as pins or bricks do, tells the decoder nothing but is kept.
    One that lies outside the arena, as a score does, counts for less.
    """
    shown, mass = keypoints.presence[..., 0].mean(0), keypoints.mass[..., 0].mean(0)
    entropy = torch.special.entr(torch.stack([shown, 1 - shown]).relu()).sum(0)
    saliency = (gain.relu() + entropy + 1e-6).sqrt() * quality * shown**settings.presence_power
    saliency *= mass / (mass + settings.speck * shown + 1e-9)
    floor = settings.static_saliency * saliency.max() * quality
    saliency = saliency.maximum(floor * _varies_slowly(keypoints, follows, settings))
    maps = masses.sum(0)
    inside = (maps * arena).sum((1, 2)) / maps.sum((1, 2)).clamp_min(1e-9)
    saliency *= settings.outside + (1 - settings.outside) * inside
    if actions is not None:
        control = _control(keypoints, follows, torch.from_numpy(actions))
        first = saliency.max() * (1 + control / 100)
        saliency = torch.where(control > settings.controlled, first, saliency)
    kept = _distinct(keypoints, saliency, settings)
    return kept, saliency[kept] / saliency.max().clamp_min(1e-9)


def _varies_slowly(keypoints: Keypoints, follows: Tensor, settings: Settings) -> Tensor:
    """Whether each slot is usually there, in an amount that varies widely and slowly."""
    mass = keypoints.mass[..., 0]
    change = (mass.diff(dim=0) * follows[1:, None]).std(0)
    wide = mass.std(0) > settings.static_spread * mass.mean(0)
    return wide & (change < mass.std(0) / 2) & (keypoints.presence[..., 0].mean(0) > 0.9)


def _control(keypoints: Keypoints, follows: Tensor, actions: Tensor) -> Tensor:
    """The share of each slot's motion that a linear regression on the action explains."""
    there = keypoints.presence[:-1] * keypoints.presence[1:] * follows[1:, None, None]
    motions = keypoints.centre.diff(dim=0).clamp(-_STEP, _STEP) * there
    motions, actions = motions - motions.mean(0), actions[:-1] - actions.mean(0)
    ridge = actions.T @ actions + torch.eye(actions.shape[1])
    explained = actions @ torch.linalg.solve(ridge, actions.T @ motions.flatten(1))
    return explained.view_as(motions).square().sum((0, 2)) / (motions.square().sum((0, 2)) + 1e-3)


def _distinct(keypoints: Keypoints, saliency: Tensor, settings: Settings) -> Tensor:
    """Take the most salient slot again and again, while any is salient enough.

    A slot's saliency is multiplied by the share of its movement that a regression on those already
    taken leaves unexplained. So a person's head, shirt and shoes do not take three slots.
    """
    there, centre = keypoints.presence.transpose(0, 1).double(), keypoints.centre.transpose(0, 1)
    tracks = (centre - (centre * there).sum(1, True) / (there.sum(1, True) + 1e-6)) * there
    kept, whole = [int(saliency.argmax())], tracks.square().sum((1, 2)) + 1e-4
    while len(kept) < settings.slots:
        known = torch.cat([*tracks[kept], *there[kept]], 1) * there  # where each slot is shown
        ridge = known.mT @ known + 1e-4 * torch.eye(known.shape[2])
        residuals = tracks - known @ torch.linalg.solve(ridge, known.mT @ tracks)
        unexplained = (residuals.square().sum((1, 2)) + 1e-4) / whole
        left = (saliency * unexplained.sqrt()).index_fill(0, torch.tensor(kept), 0)
        if left.max() <= settings.least_saliency * saliency.max():
            break
        kept.append(int(left.argmax()))
    return torch.tensor(kept)
