"""Undoing changes of light that are common to the whole frame."""

import torch
from torch import Tensor

from dtamer.trainer.encoders.places.settings import Settings

# Brightness is a sum of whole numbers below 2²⁴, so that every CPU and runtime gets the same.
ROW_STEP = 8
CHANNEL_WEIGHTS = 2.0, 5.0, 1.0
MOST_GAIN = 3.0


def fit_exposure(frames: Tensor, settings: Settings) -> Tensor:
    """The frames' usual brightness, or 0 if evening it out would not steady their pixels."""
    usual = _brightness(frames).median()

    def unsteadiness(frames: Tensor) -> Tensor:
        logs = (frames.float().mean(-1) + settings.dark).log()
        return (logs - logs.median(0).values).abs().mean()

    helps = unsteadiness(expose(frames, usual)) < settings.steadier * unsteadiness(frames)
    return usual * helps


def expose(frames: Tensor, usual: Tensor) -> Tensor:
    """Each frame, times usual / its brightness."""
    if not usual:
        return frames
    gains = usual / _brightness(frames).maximum(usual / MOST_GAIN)
    return (frames * gains[:, None, None, None]).clamp_max(255).byte()


def _brightness(frames: Tensor) -> Tensor:
    return frames[:, ::ROW_STEP].float().sum((1, 2)) @ torch.tensor(CHANNEL_WEIGHTS)
