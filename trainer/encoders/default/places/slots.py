"""Finding the slots: colours that go about together, in a part of the picture.

k-means gives a palette. Colours that are seen in the same places are merged into a group, and a
group that is in two places at once is split.
"""

import torch
from torch import Tensor
from torch.nn.functional import interpolate, normalize

from dtamer.trainer.encoders.default.part import centres, tents
from dtamer.trainer.encoders.default.places.pixels import (
    BINS,
    NAMES,
    Pixels,
    bin_colours,
    name_bins,
)
from dtamer.trainer.encoders.default.places.tracker import Tracker, untrained_tracker
from dtamer.trainer.encoders.default.settings import Settings

_ROUNDS = 8  # of k-means
_MERGES = 3  # rounds of them
_LEAST_OVERLAP = 0.3
_CONSERVED = 0.5  # if two masses' sum varies less than this beside them, they are one thing's
_CHUNK = 50  # frames at a time, which stay in the cache
_CUT_DEPTH = 2  # so a group gives four slots at most


def find_slots(
    pixels: Pixels, relit: Pixels, size: tuple[int, int], view_moves: bool, settings: Settings
) -> Tracker:
    """`relit` is of the same frames in other light, so that a thing's shades become one group."""
    if settings.named:
        lookup, palette = name_bins(settings), settings.same_colour * torch.eye(len(NAMES))
    else:
        lookup, palette = _palette([pixels, relit], settings)
    shares = _shares(lookup[pixels.bins[:, 0]], pixels.weights[:, 0], len(palette))
    alike = torch.cdist(palette, palette) < settings.same_colour
    filled, colours = (alike.float() @ shares).view(-1, *size), torch.arange(len(palette))

    def masses(pixels: Pixels, lookup: Tensor, groups: Tensor, masks: Tensor) -> Tensor:
        tracker = untrained_tracker(lookup, groups, masks, settings)
        chunks = map(Pixels, *(field.split(_CHUNK) for field in pixels))
        return torch.cat([tracker.pool(tracker.maps(chunk)) for chunk in chunks])

    merged = colours
    if not settings.named:
        seen = masses(pixels, lookup, colours, filled < settings.standing[0])
        again = (
            seen
            if relit is pixels
            else masses(relit, lookup, colours, filled < settings.standing[0])
        )
        merged = _merge(seen, again, settings)
    lookup, slots = merged[lookup].where(lookup >= 0, -1), []
    for group in merged.unique():
        # What stands in its place is one thing, and what passes by it another.
        fills = torch.tensor([torch.inf, *settings.standing])[:, None, None]
        masks = filled[merged == group].amax(0) < fills
        passing = masses(pixels, lookup, group.expand(len(masks)), masks).transpose(0, 1)
        moments = passing.flatten(2) @ _terms(settings).flatten(0, 1)
        costs = _cost(moments, settings) + _cost(moments[0] - moments, settings)
        saved = costs[0] - costs - settings.split_above * passing.sum((1, 2, 3))
        stays, passes = moments[0, :, 0] - moments[..., 0], moments[..., 0]
        saved *= (stays + passes).var(1) > _CONSERVED * (stays.var(1) + passes.var(1))
        best = int(saved.argmax()) if saved.max() > 0 else 0
        if best:
            slots.append((group, ~masks[best], passing[0] - passing[best]))
        for region in _split(passing[best], 0 if view_moves else _CUT_DEPTH, settings):
            enlarged = interpolate(region[None, None], size, mode="nearest-exact")[0, 0]
            slots.append((group, masks[best] & (enlarged > 0), passing[best] * region))
    slots.sort(key=lambda slot: -float(slot[2].sum((1, 2)).sqrt().sum()))
    groups, regions, maps = zip(*slots[: settings.candidates], strict=True)
    tracker = untrained_tracker(lookup, torch.stack(groups), torch.stack(regions), settings)
    tracker.expect(torch.stack(maps).mean(1))
    if not view_moves:
        moments = torch.stack(maps).flatten(2) @ _terms(settings).flatten(0, 1)
        spreads = _variance(moments).sqrt().where(moments[..., :1] > 0, torch.nan)
        usual = spreads.nanmedian(1).values.nan_to_num() / settings.cells
        area = 12 * usual.prod(1, True) * size[0] * size[1]  # of a rectangle with those deviations
        whole = area < settings.sparsest * moments[..., :1].quantile(0.9, dim=1)
        tracker.reach = tracker.reach.maximum(settings.usual_spreads * usual * whole)
    return tracker


def _palette(views: list[Pixels], settings: Settings) -> tuple[Tensor, Tensor]:
    """Each bin's nearest colour, and the colours. A rare one gets its own, by farthest points.

    They are in luminance and three chromas, of log intensities: light moves only the first.
    """
    counts = sum(torch.bincount(v.bins.flatten(), v.weights.flatten(), BINS) for v in views)
    counts = torch.as_tensor(counts).float() + (torch.arange(BINS) == 0) * 1e-9
    rgb, lighter = bin_colours()
    logs = (rgb + settings.dark).log()
    luminance = logs.mean(1, keepdim=True)
    parts = luminance / settings.luminance_step, (logs - luminance) / settings.chroma_step
    everything = torch.cat([*parts, settings.lighter_step * lighter[:, None]], 1)
    points, weights = everything[counts > 0], counts[counts > 0] ** settings.rarity
    palette = points[weights.argmax()][None]
    gaps = (points - palette).square().sum(1)
    while len(palette) < settings.colours and gaps.max() > 0.1:
        palette = torch.cat([palette, points[(gaps * weights).argmax()][None]])
        gaps = gaps.minimum((points - palette[-1]).square().sum(1))
    for _ in range(_ROUNDS):
        members = torch.eye(len(palette))[torch.cdist(points, palette).argmin(1)].T * weights
        palette = (members @ points + 1e-6 * palette) / (members.sum(1, keepdim=True) + 1e-6)
    return torch.cdist(everything, palette).argmin(1), palette


def _shares(colours: Tensor, weights: Tensor, count: int) -> Tensor:
    """count×HW: the share of the frames in which each pixel stands out in each colour."""
    seen = torch.zeros(1 + count, colours.shape[1]).scatter_add(0, 1 + colours, weights.sign())
    return seen[1:] / len(colours)


def _merge(masses: Tensor, again: Tensor, settings: Settings) -> Tensor:
    """Each colour's group. A group joins the one that most often lies where it does, if any does.

    That is measured by the cosine of their blurred maps, over the frames that show the first. It
    need be only a share of the group's with itself in other light, which is low among many shades.
    """
    blur = tents(centres(settings.cells), settings.cells, settings.merge_blur)
    views = [(blur @ each @ blur).flatten(2) for each in (masses, again)]
    groups = torch.arange(masses.shape[1])
    for _ in range(_MERGES):
        sums = torch.eye(len(groups))[groups].T
        first, second = (normalize(sums @ view, dim=2) for view in views)
        shown = first.square().sum((0, 2))[:, None]
        overlap = (first @ second.mT).sum(0) / shown.clamp_min(1)
        needed = settings.merge_above * overlap.diagonal().clamp_min(_LEAST_OVERLAP)
        best, others = overlap.fill_diagonal_(0).max(1)
        for group in (best > needed).nonzero()[:, 0]:
            groups[groups == groups[group]] = int(groups[others[group]])
    return groups.unique(return_inverse=True)[1]


def _split(masses: Tensor, depth: int, settings: Settings) -> list[Tensor]:
    """C×C regions. N×C×C masses are cut along a line if two blobs draw them much better than one.

    A Gaussian blob of n pixels costs n log(σ_y σ_x / n). So halving a solid thing gains nothing,
    and neither does cutting the range of a thing that is on one side at a time.
    """
    whole = torch.ones(masses.shape[1:])
    if not depth or masses.sum() < settings.least_mass:
        return [whole]
    terms = _terms(settings)
    before = torch.stack(
        [torch.einsum(f"nyx,yxm->{axis}nm", masses, terms).cumsum(0) for axis in "yx"]
    )
    both = before[:, -1:]
    gains = _cost(both, settings) - _cost(before, settings) - _cost(both - before, settings)
    gains /= masses.sum()
    if gains.max() <= settings.split_above:
        return [whole]
    best = (gains >= gains.max() - 1e-3).nonzero()
    best = best[best[:, 0] == best[0, 0]]
    axis, line = best[len(best) // 2]  # the middle of a gap
    beyond = (terms[..., 1 + axis] > line).float()
    return [
        side * region
        for side in (1 - beyond, beyond)
        for region in _split(masses * side, depth - 1, settings)
    ]


def _terms(settings: Settings) -> Tensor:
    """C×C×5: each cell's 1, y, x, y² and x², whose weighted sums are a map's moments."""
    y, x = torch.meshgrid([torch.arange(settings.cells).float()] * 2, indexing="ij")
    return torch.stack([y**0, y, x, y * y, x * x], -1)


def _variance(moments: Tensor) -> Tensor:
    mass = moments[..., :1].clamp_min(1e-3)
    return (moments[..., 3:] / mass - (moments[..., 1:3] / mass) ** 2).clamp_min(0)


def _cost(moments: Tensor, settings: Settings) -> Tensor:
    """Of drawing N maps, each as one Gaussian blob. For n pixels that is n log(σ_y σ_x / n)."""
    area = (_variance(moments) + settings.cut_grain).prod(-1).sqrt()
    return (moments[..., 0] * (area / moments[..., 0].clamp_min(1e-3)).log()).sum(-1)
