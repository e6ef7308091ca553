"""Which slots to keep: those whose keypoints tell the trained decoder the most."""

import torch
from torch import Tensor

from dtamer.trainer.encoders.places.decoder import NEXT, Decoder
from dtamer.trainer.encoders.places.keypoints import Keypoints, Locator, join_keypoints
from dtamer.trainer.encoders.places.pixels import Pixels
from dtamer.trainer.encoders.places.settings import Settings

_CHUNK = 200  # frames at a time
_STEP = 0.02  # frames; a longer move counts as this, so that a rare leap does not hide the rest
_LEAST_FRAMES = 10  # a slot's gain is shared among this many at least


def select_slots(
    locator: Locator,
    decoder: Decoder,
    pixels: Pixels,
    after: Tensor,
    actions: Tensor | None,
    contrast: Tensor,
    view_moves: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """The slots, best first; their saliency, as a share of the best's; and their gains.

        saliency = (gain + base_gain) · contrast · shown^presence_power · n / (n + speck),

    where `shown` is the share of the frames that show the slot, and n its usual mass. In a fixed
    view, a slot that the actions move is the agent's body, and comes first. One that stands still
    while its amount changes, as pins or bricks do, tells the decoder nothing but is kept.
    """
    settings, frames = locator.settings, torch.arange(len(after))
    if (after != frames).any():  # or else they are single photographs, and stand for their next
        frames = frames[after != frames]
    parts, nexts, saved = [], [], torch.zeros(locator.slots)
    for part in frames.split(_CHUNK):
        parts.append(locator(pixels.of_frames(part), len(part)))
        later = pixels.of_frames(after[part])
        nexts.append(locator(later, len(part)))
        saved += decoder(parts[-1], later, locator.slot_of(later), NEXT)
    keypoints, slots = join_keypoints(parts), locator.slot_of(pixels)
    shown = (keypoints.mass[..., 0] > 0).sum(0)
    gains = saved / shown.clamp_min(_LEAST_FRAMES)

    def total(values: Tensor) -> Tensor:
        return torch.zeros(locator.slots).index_add(0, slots, values * pixels.mass)

    mass = total(torch.ones(len(slots))).clamp_min(1)
    saliency = gains.clamp_min(0) + (0 if view_moves else settings.base_gain) + 1e-3
    saliency *= (total(pixels.look_up(contrast)) / mass).clamp_max(settings.most_contrast)
    saliency *= (shown / len(frames)) ** settings.presence_power
    saliency *= mass / (mass + settings.speck * shown)
    if not view_moves:
        following = join_keypoints(nexts)
        if actions is not None:
            control = _control(keypoints, following, actions[frames])
            first = saliency.max() * (1 + control / 100)
            saliency = torch.where(control > settings.controlled, first, saliency)
        static = (gains < settings.least_gain) & _varies_slowly(keypoints, following, settings)
        saliency = saliency.maximum(static * settings.static_saliency * saliency.max())
    kept = _distinct(keypoints, saliency, settings)
    return kept, saliency[kept] / saliency.max().clamp_min(1e-9), gains[kept]


def _control(now: Keypoints, later: Keypoints, actions: Tensor) -> Tensor:
    """The share of each slot's motion that a linear regression on the action explains."""
    motions = (later.centre - now.centre).clamp(-_STEP, _STEP) * now.presence * later.presence
    motions, actions = motions - motions.mean(0), actions - actions.mean(0)
    ridge = actions.T @ actions + torch.eye(actions.shape[1])
    explained = actions @ torch.linalg.solve(ridge, actions.T @ motions.flatten(1))
    return explained.view_as(motions).square().sum((0, 2)) / (motions.square().sum((0, 2)) + 1e-3)


def _varies_slowly(now: Keypoints, later: Keypoints, settings: Settings) -> Tensor:
    """Whether each slot is usually there, in an amount that varies widely and slowly."""
    mass, change = now.mass[..., 0], (later.mass - now.mass)[..., 0]
    wide = mass.std(0) > settings.static_spread * mass.mean(0)
    return wide & (change.std(0) < mass.std(0) / 2) & (now.presence[..., 0].mean(0) > 0.9)


def _distinct(keypoints: Keypoints, saliency: Tensor, settings: Settings) -> Tensor:
    """Take the most salient slot again and again, while any is salient enough.

    A slot's saliency is multiplied by the share of its movement that a regression on those already
    taken leaves unexplained. So a person's head, shirt and shoes do not take three slots.
    """
    usual = (keypoints.centre * keypoints.presence).sum(0) / (keypoints.presence.sum(0) + 1e-6)
    tracks = ((keypoints.centre - usual) * keypoints.presence).transpose(0, 1).double()
    kept, whole = [int(saliency.argmax())], tracks.square().sum((1, 2)) + 1e-4
    while len(kept) < settings.slots:
        known = torch.cat(list(tracks[kept]), 1)
        ridge = known.T @ known + 1e-4 * torch.eye(known.shape[1])
        residuals = tracks - known @ torch.linalg.solve(ridge, known.T @ tracks)
        unexplained = (residuals.square().sum((1, 2)) + 1e-4) / whole
        left = (saliency * unexplained.sqrt()).index_fill(0, torch.tensor(kept), 0)
        if left.max() <= settings.least_saliency * saliency.max():
            break
        kept.append(int(left.argmax()))
    return torch.tensor(kept)
