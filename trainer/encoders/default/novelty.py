"""How unlike the training frames the recent ones are. Above 1, the encoder is lost."""

import torch
from torch import Tensor

from dtamer.runtime.encoders.encoder import NOVEL
from dtamer.trainer.encoders.default.backbone import CHANNELS
from dtamer.trainer.encoders.default.part import Part, flat
from dtamer.trainer.encoders.default.places.pixels import Pixels
from dtamer.trainer.encoders.default.settings import Settings

_MOST = 2.0  # so that one wild frame is not enough, and it soon recovers


class Novelty(Part):
    """The Mahalanobis distance of a frame's descriptor from those of training, smoothed."""

    mean: Tensor
    whitening: Tensor  # scaled so that the threshold is 1
    dullest: Tensor  # the brightness and contrast below which the lens counts as covered

    def forward(self, descriptors: Tensor, exposures: Tensor, before: Tensor) -> Tensor:
        """A game's first frame has no past, and so counts in full."""
        settings, whitened = self.settings, (descriptors - self.mean) @ self.whitening
        distance = (whitened * whitened).sum(1, True).sqrt()
        score = distance.maximum((self.dullest / (exposures + 1e-3)).amax(1, True)).clamp(
            1e-3, _MOST
        )
        score = score + settings.hysteresis * (before > NOVEL).float()
        return torch.where(before > 0, before + settings.smoothing * (score - before), score)


def exposure(planes: Tensor) -> Tensor:
    """N×2: the mean grey level, and the mean distance from that as a share of it."""
    grey = flat(planes[:, :, ::4, ::4].mean(1))
    mean = grey.mean(1, True)
    return torch.cat([mean, (grey - mean).abs().mean(1, True) / (mean + 1)], 1)


def describe_scene(maps: Tensor) -> Tensor:
    """The last block's mean along each row, which turning the camera changes little."""
    return maps[:, : CHANNELS[0]].mean(3).flatten(1)


def describe_foreground(pixels: Pixels) -> Tensor:
    """For an encoder with no backbone: the share of the picture that is not its background."""
    return pixels.weights.mean(2)


def fit_novelty(
    descriptors: Tensor, exposures: Tensor, folds: Tensor, settings: Settings
) -> Novelty:
    """From V×N descriptors: each frame as it is, then in other light and from a knocked camera.

    The threshold is a margin above what each fold of the footage scores against the others.
    """

    def gaussian(points: Tensor) -> tuple[Tensor, Tensor]:
        variances, axes = torch.linalg.eigh(torch.atleast_2d(points.flatten(0, 1).T.cov()))
        floor = settings.shrinkage * variances.mean() + 1e-6
        return points.mean((0, 1)), axes / (variances.relu() + floor).sqrt()

    distances = []
    for fold in folds.unique():
        mean, whitening = gaussian(descriptors[:, folds != fold])
        distances.append(((descriptors[:, folds == fold] - mean) @ whitening).norm(dim=2))
    usual = torch.cat(distances, 1).quantile(settings.familiar).clamp_min(1)
    mean, whitening = gaussian(descriptors)
    dullest = settings.covered * exposures.quantile(0.05, dim=0)
    return Novelty(
        settings, mean=mean, whitening=whitening / (settings.margin * usual), dullest=dullest
    )
