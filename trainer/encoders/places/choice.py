"""Which kinds to keep: those whose places tell the trained decoder the most."""

import torch
from torch import Tensor

from dtamer.trainer.encoders.places.decoder import NEXT, Decoder
from dtamer.trainer.encoders.places.locator import Locator, Places, join_places
from dtamer.trainer.encoders.places.pixels import Pixels
from dtamer.trainer.encoders.places.settings import Settings

_CHUNK = 200  # frames at a time
_STEP = 0.02  # frames; a longer move counts as this, so that a rare leap does not hide the rest
_LEAST_FRAMES = 10  # a kind's gain is shared among this many at least


def choose_kinds(
    locator: Locator,
    decoder: Decoder,
    pixels: Pixels,
    after: Tensor,
    actions: Tensor | None,
    contrast: Tensor,
    view_moves: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """The kinds, best first; their worth, as a share of the best's; and their gains.

        worth = (gain + base_gain) · contrast · shown^presence_power · n / (n + speck),

    where `shown` is the share of the frames that show the kind, and n its usual mass. In a fixed
    view, a kind that the actions move is the agent's body, and comes first. One that stands still
    while its amount changes, as pins or bricks do, tells the decoder nothing but is kept.
    """
    settings, frames = locator.settings, torch.arange(len(after))
    if (after != frames).any():  # or else they are single photographs, and stand for their next
        frames = frames[after != frames]
    parts, nexts, saved = [], [], torch.zeros(locator.kinds)
    for part in frames.split(_CHUNK):
        parts.append(locator(pixels.of_frames(part), len(part)))
        later = pixels.of_frames(after[part])
        nexts.append(locator(later, len(part)))
        saved += decoder(parts[-1], later, locator.kind_of(later), NEXT)
    places, kinds = join_places(parts), locator.kind_of(pixels)
    shown = (places.mass[..., 0] > 0).sum(0)
    gains = saved / shown.clamp_min(_LEAST_FRAMES)

    def total(values: Tensor) -> Tensor:
        return torch.zeros(locator.kinds).index_add(0, kinds, values * pixels.mass)

    mass = total(torch.ones(len(kinds))).clamp_min(1)
    worth = gains.clamp_min(0) + (0 if view_moves else settings.base_gain) + 1e-3
    worth *= (total(pixels.look_up(contrast)) / mass).clamp_max(settings.most_contrast)
    worth *= (shown / len(frames)) ** settings.presence_power
    worth *= mass / (mass + settings.speck * shown)
    if actions is not None and not view_moves:
        control = _control(places, join_places(nexts), actions[frames])
        worth = torch.where(control > settings.controlled, worth.max() * (1 + control / 100), worth)
    if not view_moves:
        stock = (gains < settings.least_gain) & _runs_down(places, join_places(nexts), settings)
        worth = worth.maximum(stock * settings.stock_worth * worth.max())
    kept = _distinct(places, worth, settings)
    return kept, worth[kept] / worth.max().clamp_min(1e-9), gains[kept]


def _control(now: Places, later: Places, actions: Tensor) -> Tensor:
    """The share of each kind's motion that a linear regression on the action explains."""
    motions = (later.centre - now.centre).clamp(-_STEP, _STEP) * now.presence * later.presence
    motions, actions = motions - motions.mean(0), actions - actions.mean(0)
    ridge = actions.T @ actions + torch.eye(actions.shape[1])
    explained = actions @ torch.linalg.solve(ridge, actions.T @ motions.flatten(1))
    return explained.view_as(motions).square().sum((0, 2)) / (motions.square().sum((0, 2)) + 1e-3)


def _runs_down(now: Places, later: Places, settings: Settings) -> Tensor:
    """Whether each kind is usually there, in an amount that varies widely and slowly."""
    mass, change = now.mass[..., 0], (later.mass - now.mass)[..., 0]
    wide = mass.std(0) > settings.stock_spread * mass.mean(0)
    return wide & (change.std(0) < mass.std(0) / 2) & (now.presence[..., 0].mean(0) > 0.9)


def _distinct(places: Places, worth: Tensor, settings: Settings) -> Tensor:
    """Take the worthiest kind again and again, while any is worth enough.

    A kind's worth is multiplied by the share of its movement that a regression on those already
    taken leaves unexplained. So a person's head, shirt and shoes do not take three places.
    """
    usual = (places.centre * places.presence).sum(0) / (places.presence.sum(0) + 1e-6)
    tracks = ((places.centre - usual) * places.presence).transpose(0, 1).double()
    kept, whole = [int(worth.argmax())], tracks.square().sum((1, 2)) + 1e-4
    while len(kept) < settings.kinds:
        known = torch.cat(list(tracks[kept]), 1)
        ridge = known.T @ known + 1e-4 * torch.eye(known.shape[1])
        residuals = tracks - known @ torch.linalg.solve(ridge, known.T @ tracks)
        unexplained = (residuals.square().sum((1, 2)) + 1e-4) / whole
        left = (worth * unexplained.sqrt()).index_fill(0, torch.tensor(kept), 0)
        if left.max() <= settings.least_worth * worth.max():
            break
        kept.append(int(left.argmax()))
    return torch.tensor(kept)
