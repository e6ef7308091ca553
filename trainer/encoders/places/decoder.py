"""The decoder: from the places, where each kind's pixels are in this frame and in the next."""

import math

import torch
from torch import Tensor, nn

from dtamer.trainer.encoders.places.locator import Places
from dtamer.trainer.encoders.places.pixels import Pixels, gaussian_blur
from dtamer.trainer.encoders.places.settings import Settings

NOW, NEXT = 0, 1


class Decoder(nn.Module):
    """Draws each kind as a Gaussian blob, over a map of where it tends to be:

        p_k(pixel) = π N(pixel; centre_k, spread_k² + blur_k²) + (1 − π) prior_k(pixel),
        π = presence_k · sigmoid(trust_k).

    Blur and trust are learned, for this frame and for the next. Noise can be redrawn, but only a
    thing is still about there a step later.
    """

    prior: Tensor

    def __init__(self, kinds: int, size: tuple[int, int], settings: Settings) -> None:
        super().__init__()
        self.settings, self.size = settings, size
        self.least_blur = settings.least_blur * max(size)
        self.blur = nn.Parameter(torch.zeros(2, kinds, 2))  # log pixels
        self.trust = nn.Parameter(torch.ones(2, kinds))
        self.register_buffer("prior", torch.ones(kinds, *size))

    def fit_prior(self, pixels: Pixels, kinds: Tensor) -> None:
        shares = pixel_shares(pixels, kinds, len(self.prior))
        seen = torch.zeros_like(self.prior).index_put((kinds, pixels.y, pixels.x), shares, True)
        rows, columns = (gaussian_blur(side, self.least_blur) for side in self.size)
        prior = rows @ seen @ columns.T
        prior += 1e-6 + 0.01 * prior.mean((1, 2), keepdim=True)
        self.prior = prior / prior.sum((1, 2), keepdim=True)

    def forward(self, places: Places, pixels: Pixels, kinds: Tensor, when: int) -> Tensor:
        """For each kind, Σ_frames E log(p_k / prior_k): the nats a pixel that the places save."""
        count, (centres, variances) = len(self.prior), self._blobs(places, when)
        trust = places.presence * self.trust[when].sigmoid()[:, None]
        peaks = trust / (math.tau * variances.prod(-1, keepdim=True).sqrt())
        blobs = torch.cat([centres, variances, peaks, trust], -1).flatten(0, 1)
        y, x, vy, vx, peak, share = blobs.T.index_select(1, pixels.frame * count + kinds)
        distance = ((pixels.y - y) ** 2 / vy + (pixels.x - x) ** 2 / vx).clamp_max(60)
        blob = peak * (-distance / 2).exp() / self.prior[kinds, pixels.y, pixels.x]
        saved = (blob + 1 - share + 1e-6).log() * pixel_shares(pixels, kinds, count)
        return torch.zeros(count).index_add(0, kinds, saved)

    def draw(self, places: Places) -> Tensor:
        """N×K×H×W: each kind's blob, with a peak of its presence."""
        centres, variances = self._blobs(places, NOW)
        rows, columns = (
            (-0.5 * (torch.arange(side) - centres[..., [axis]]) ** 2 / variances[..., [axis]]).exp()
            for axis, side in enumerate(self.size)
        )
        return (places.presence * rows)[..., None] * columns[..., None, :]

    @torch.no_grad()
    def keep(self, kept: Tensor) -> "Decoder":
        """A copy with only these kinds, in this order."""
        decoder = Decoder(len(kept), self.size, self.settings)
        decoder.blur[:], decoder.trust[:] = self.blur[:, kept], self.trust[:, kept]
        decoder.prior = self.prior[kept]
        return decoder

    def _blobs(self, places: Places, when: int) -> tuple[Tensor, Tensor]:
        """Centres and variances, in pixels."""
        sides, blur = torch.tensor(self.size), (2 * self.blur[when]).exp() + self.least_blur**2
        return (places.centre + 0.5) * sides - 0.5, (places.spread * sides) ** 2 + blur


def pixel_shares(pixels: Pixels, kinds: Tensor, count: int) -> Tensor:
    """Each pixel's share of its kind in its frame. With these, a ball weighs as much as a wall."""
    own = pixels.frame * count + kinds
    return pixels.mass / torch.bincount(own, pixels.mass).float()[own]
