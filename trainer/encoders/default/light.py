"""Evening out a camera's light, and changing frames at random so that training ignores the rest."""

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample, interpolate

from dtamer.trainer.encoders.default.part import Part
from dtamer.trainer.encoders.default.settings import Settings

_DARK = 4.0  # grey levels; keeps the noise of a black frame from being amplified


class Light(Part):
    """Brings each channel's mean to its usual one, which undoes exposure and white balance."""

    usual: Tensor  # 3×1×1

    def forward(self, planes: Tensor) -> Tensor:
        area = planes.shape[2] * planes.shape[3]  # a sum of whole numbers is the same on every CPU
        gains = (self.usual + _DARK) * area / (planes.sum((2, 3), True) + _DARK * area)
        return (planes * gains).clamp_max(255)


def relight(planes: Tensor, settings: Settings, grey: bool) -> Tensor:
    """N×3×H×W grey levels, in light of another strength, colour and direction, and with noise."""
    count, size, channels = len(planes), planes.shape[2:], 1 if grey else 3
    shade = interpolate((settings.shade * _uniform(count, 1, 3, 3)).exp(), size, mode="bilinear")
    gains = settings.gain * (_uniform(count, 1, 1, 1) - 0.4)  # more often dimmer than brighter
    gains = (gains + settings.tint * _uniform(count, channels, 1, 1)).exp()
    gammas = (settings.gamma * _uniform(count, 1, 1, 1)).exp()
    noise = settings.grain_noise * _uniform(count, 1, 1, 1) * torch.randn(channels, *size)
    curved = (((planes + 0.1) / 255).log() * gammas).exp()
    return (curved * (255 * gains * shade) + noise).clamp(0, 255).round()


def knock(planes: Tensor, settings: Settings) -> Tensor:
    """As a camera would see them that had been knocked a little."""
    most = torch.tensor([settings.warp, settings.warp, 2 * settings.shift])
    moves = torch.eye(2, 3) + _uniform(len(planes), 2, 3) * most
    grid = affine_grid(moves, list(planes.shape), align_corners=False)
    return grid_sample(planes, grid, "nearest", "border", align_corners=False)


def _uniform(*shape: int) -> Tensor:
    return 2 * torch.rand(shape) - 1
