"""A linear autoencoder of the scenery that comes and goes, such as pins or bricks."""

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from dtamer.trainer.encoders.default.part import Part
from dtamer.trainer.encoders.default.settings import Settings

_MOST_PIXELS = 2000
_LEAST_SHARE = 0.02  # of the first component's variance


class Layout(Part):
    pixels: Tensor  # the numbers of those that it reads
    code: Tensor  # pixels×features
    bias: Tensor

    def forward(self, weights: Tensor) -> Tensor:
        """From N×HW weights."""
        return torch.addmm(self.bias, weights.index_select(1, self.pixels), self.code)


def fit_layout(
    weights: Tensor, arena: Tensor, follows: Tensor, settings: Settings
) -> Layout | None:
    """The principal components of the pixels in the arena that change, but seldom.

    They are not whitened, so that two layouts are as far apart as the pixels in which they differ.
    """
    reached = interpolate(arena[None, None].float(), weights.shape[1:]).flatten() > 0
    weights = weights.flatten(1)
    mean = weights.mean(0)
    [pixels] = (reached & (mean > 0)).nonzero().T
    variance = (weights[:, pixels] - mean[pixels]).square().mean(0)
    flicker = weights[:, pixels].diff(dim=0)[follows[1:]].square().sum(0) / len(weights) / 2
    lasting = variance * (flicker < (1 - settings.lasting) * variance) * (variance > 0.005)
    pixels = pixels[lasting.argsort(descending=True)[: min(lasting.count_nonzero(), _MOST_PIXELS)]]
    if not (len(pixels) and settings.layout):
        return None
    variances, axes = torch.linalg.eigh(weights[:, pixels].T.cov().view(len(pixels), -1))
    count = min(int((variances > _LEAST_SHARE * variances[-1]).sum()), settings.layout)
    code = axes.flip(1)[:, :count] * settings.layout_scale / variances[-1].sqrt()
    return Layout(settings, pixels=pixels, code=code, bias=-mean[pixels] @ code)
