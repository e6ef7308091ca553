"""Which colours are unusual at which pixels.

A median frame would serve a fixed camera only, and would swallow a thing that mostly sits still.
This keeps each pixel's whole histogram, so it also serves a textured wall that slides past.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from dtamer.trainer.encoders.places.pixels import gaussian_blur
from dtamer.trainer.encoders.places.settings import Settings


class Background(NamedTuple):
    foreground: Tensor  # C×H×W: whether this colour, here, is a thing
    contrast: Tensor  # C×H×W: its distance from the pixel's usual colour
    constant: Tensor  # C×H×W: whether the pixel nearly always has this colour


def fit_background(colours: Tensor, centres: Tensor, settings: Settings) -> Background:
    """From N×H×W quantised frames, and the palette's centres.

    With P(c | p) the share of frames in which pixel p has colour c, and d a colour distance,

        u(c, p) = Σ_c' P(c' | p) exp(−d(c, c')² / 2).

    A colour is foreground where u is low beside the pixel's commonest colour, or where u, blurred,
    is low beside the neighbourhood's. The second finds a thing in its usual place.
    """
    count, height, width = colours.shape
    cells = colours.flatten(1).int() * (height * width) + torch.arange(height * width).int()
    shares = torch.bincount(cells.flatten(), minlength=len(centres) * height * width) / count
    shares = shares.view(-1, height, width)
    distances = torch.cdist(centres, centres)
    alike = (-0.5 * distances**2).clamp_min(-30).exp()
    same = (distances < settings.same_colour).float()
    constant = torch.tensordot(same, shares, 1) > settings.constant
    sigma = settings.neighbourhood * math.sqrt(height * width)
    rows, columns = gaussian_blur(height, sigma), gaussian_blur(width, sigma)
    nearby = rows @ torch.tensordot(alike, shares, 1) @ columns.T
    rare = (nearby < settings.usual_nearby * nearby.amax(0)) & ~constant
    # What a thing uncovers when it leaves its usual place is background.
    here = torch.tensordot(alike, shares * ~rare, 1) + 0.05 * nearby
    foreground = (rare | (here < settings.usual_here * here.amax(0))) & ~constant
    return Background(foreground, distances[:, here.argmax(0)], constant & (shares > 0))
