"""Sorting the foreground into slots, one for each thing.

Each palette colour starts as a slot. Slots that go about together are merged, and a slot that is
in two places at once is split. The result is a C×H×W table: the slot of colour c at pixel (y, x),
counted from 1, with 0 for none.
"""

import torch
from torch import Tensor

from dtamer.trainer.encoders.places.background import Background
from dtamer.trainer.encoders.places.pixels import Pixels
from dtamer.trainer.encoders.places.settings import Settings

_LEAST_FRAMES = 5  # in which two slots are seen together, before they may merge
_LEAST_PIXELS = 50  # of a slot, in all frames, before it may split
_CUT_FRAMES = 300  # on which a cut is chosen
_CUT_DEPTH = 2  # so a slot gives four at most
_FILL_LEVELS = 10  # of how often a slot fills a pixel


def find_slots(
    pixels: Pixels, frames: int, background: Background, centres: Tensor, settings: Settings
) -> Tensor:
    table = torch.arange(1, len(centres) + 1)[:, None, None].expand_as(background.foreground)
    table = _merge(table, pixels, frames, centres, settings)
    table = _split(table, pixels, settings)
    table = _merge(table, pixels, frames, centres, settings)
    table = _confine(table, pixels, frames, background.constant, settings)
    slots = pixels.look_up(table)
    seen = _moments(pixels, frames, slots, int(table.max()) + 1)[1:, :, 0].sqrt().sum(1)
    commonest = seen.argsort(descending=True, stable=True)[: settings.candidates]
    return keep_slots(table * background.foreground, commonest[seen[commonest] > 0])


def keep_slots(table: Tensor, kept: Tensor) -> Tensor:
    """The table with only these slots, which are counted from 0, and in this order."""
    numbers = torch.zeros(max([int(table.max()), *(kept + 1).tolist()]) + 1, dtype=torch.uint8)
    numbers[kept + 1] = torch.arange(1, len(kept) + 1, dtype=torch.uint8)
    return numbers[table.long()]


def _merge(
    table: Tensor, pixels: Pixels, frames: int, centres: Tensor, settings: Settings
) -> Tensor:
    """Merge the nearest two slots, while  E |μ_a − μ_b|² < merge_below · (Var_a + Var_b).

    μ is a slot's centre in a frame, and Var the variance of its pixels over all frames. A frame
    weighs as much as the smaller slot's mass in it. Two slots must mostly be seen together, unless
    they are shades of one colour, which meet only while the light changes. Two of unlike colours
    and like masses must be nearer still, as they may be two things that chase one another.
    """
    count, slots = int(table.max()) + 1, pixels.look_up(table)
    moments = _moments(pixels, frames, slots, count).float()
    paints = torch.bincount(slots * len(centres) + pixels.colour, pixels.mass, count * len(centres))
    hues = paints.view(count, -1).float() @ centres
    hues[:, 0] *= settings.shade_luminance
    masses, totals, keypoints = moments[..., 0], moments.sum(1), _centre(moments)

    def distances(a: int) -> Tensor:
        weights, all_mass = masses.minimum(masses[a]), totals[:, 0].clamp_min(1)
        dy, dx = (keypoints - keypoints[a]).unbind(-1)
        apart = (weights * (dy * dy + dx * dx)).sum(1) / weights.sum(1).clamp_min(1)
        variance = _variance(totals).sum(1) + 1
        both = (weights > 0).float()
        together = ((masses * both).sum(1) / all_mass).maximum(both @ masses[a] / all_mass[a])
        alike = (hues / all_mass[:, None] - hues[a] / all_mass[a]).norm(dim=1) < settings.shade
        allowed = (together >= settings.together) | alike
        allowed &= (both.sum(1) >= _LEAST_FRAMES) & (torch.arange(count) != a)
        peers = all_mass.minimum(all_mass[a]) > settings.peers * all_mass.maximum(all_mass[a])
        limit = torch.where(peers & ~alike, settings.merge_peers_below, settings.merge_below)
        return torch.where(allowed, apart / (variance + variance[a]) / limit, torch.inf)

    between, merged = torch.stack([distances(a) for a in range(count)]), torch.arange(count)
    while between.min() < 1:
        a, b = divmod(int(between.argmin()), count)
        for sums in (moments, totals, hues):
            sums[a] += sums[b]
            sums[b] = 0
        keypoints[a], merged[merged == b] = _centre(moments[a]), a
        between[b] = between[:, b] = torch.inf
        between[a] = between[:, a] = distances(a)
    return merged[table]


def _split(table: Tensor, pixels: Pixels, settings: Settings) -> Tensor:
    """Cut a slot in two, wherever two blobs draw it much better than one."""
    table, (_, height, width) = table.clone(), table.shape
    slots = pixels.look_up(table)
    waiting = [(slot, 0, pixels.take(slots == slot)) for slot in slots.unique().tolist()]
    while waiting:
        slot, depth, own = waiting.pop()
        if len(own.frame) < _LEAST_PIXELS or depth == _CUT_DEPTH:
            continue
        by_row, by_column, by_fill = _cuts(own, height, width)
        line = max(by_row, by_column, key=lambda cut: cut[0])
        stands = by_fill[0] > settings.split_above and by_fill[1].sum() > settings.speck
        gain, side = by_fill if stands and not depth else line
        if gain > settings.split_above:
            new, beyond = int(table.max()) + 1, side[own.y, own.x]
            table[(table == slot) & side] = new
            waiting += [(slot, depth + 1, own.take(~beyond)), (new, depth + 1, own.take(beyond))]
    return table


def _cuts(pixels: Pixels, height: int, width: int) -> list[tuple[float, Tensor]]:
    """The best cut along a row, along a column, and round the pixels that are most often filled.

    Each is its gain in nats a pixel, and which pixels lie beyond it. The last tells what stands in
    its place from what passes by. It is made first, as a line would cut that one's path in two.

    A Gaussian blob of n pixels costs n log(σ_y σ_x / n). So halving a solid thing gains nothing,
    and neither does cutting the range of a thing that is on one side at a time.
    """

    def cost(moments: Tensor) -> Tensor:
        mass, area = moments[..., 0], (_variance(moments) + 0.5).prod(-1).sqrt()
        return (mass * (area / mass.clamp_min(1)).log()).sum(-1)

    shown = pixels.frame.unique_consecutive()
    filled = torch.bincount(pixels.y * width + pixels.x, pixels.mass, height * width) / len(shown)
    rows, columns = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    shown = shown[:: max(1, len(shown) // _CUT_FRAMES)]
    pixels, cuts = pixels.of_frames(shown), []
    for levels in rows, columns, (filled * _FILL_LEVELS).long().view(height, width):
        groups, count = levels[pixels.y, pixels.x], int(levels.max()) + 1
        before = _moments(pixels, len(shown), groups, count).cumsum(0)
        gains = (cost(before[-1]) - cost(before) - cost(before[-1] - before)) / pixels.mass.sum()
        best = (gains >= gains.max() - 1e-9).nonzero()
        cuts.append((float(gains.max()), levels > best[len(best) // 2]))  # the middle of a gap
    return cuts


def _confine(
    table: Tensor, pixels: Pixels, frames: int, constant: Tensor, settings: Settings
) -> Tensor:
    """Look for a thing that keeps to a track only there, if scenery elsewhere has its colour.

    That scenery may be a score which random play never changed.
    """
    table, slots = table.clone(), pixels.look_up(table)
    moments = _moments(pixels, frames, slots, int(table.max()) + 1)
    for slot in slots.unique().tolist():
        own, shown = slots == slot, moments[slot, :, 0] > 0
        wander = _centre(moments[slot, shown]).std(0, correction=0)
        for axis, lines in enumerate((pixels.y, pixels.x)):
            if wander[axis] < 1:
                line, margin = torch.arange(table.shape[1 + axis]), settings.track_margin
                off = (line < lines[own].min() - margin) | (line > lines[own].max() + margin)
                off = (table == slot) & (off if axis else off[:, None])
                if (off & constant).any():
                    table[off] = 0
    return table


def _moments(pixels: Pixels, frames: int, groups: Tensor, count: int) -> Tensor:
    """count×frames×5: the sums of 1, y, x, y² and x² over each group's pixels in each frame."""
    y, x, bins = pixels.y.double(), pixels.x.double(), groups * frames + pixels.frame
    mass = pixels.mass.double()
    terms = mass, mass * y, mass * x, mass * y * y, mass * x * x
    sums = [torch.bincount(bins, term, count * frames).double() for term in terms]
    return torch.stack(sums, -1).view(count, frames, 5)


def _centre(moments: Tensor) -> Tensor:
    return moments[..., 1:3] / moments[..., :1].clamp_min(1)


def _variance(moments: Tensor) -> Tensor:
    return (moments[..., 3:] / moments[..., :1].clamp_min(1) - _centre(moments) ** 2).clamp_min(0)
