"""The decoder: from the keypoints, where each slot's pixels are in this frame and in the next."""

import math

import torch
from torch import Tensor, nn

from dtamer.trainer.encoders.places.keypoints import Keypoints
from dtamer.trainer.encoders.places.pixels import Pixels, gaussian_blur
from dtamer.trainer.encoders.places.settings import Settings

NOW, NEXT = 0, 1


class Decoder(nn.Module):
    """Draws each slot as a Gaussian blob, over a map of where it tends to be:

        p_k(pixel) = π N(pixel; centre_k, spread_k² + blur_k²) + (1 − π) prior_k(pixel),
        π = presence_k · sigmoid(trust_k).

    Blur and trust are learned, for this frame and for the next. Noise can be redrawn, but only a
    thing is still about there a step later.
    """

    prior: Tensor

    def __init__(self, slots: int, size: tuple[int, int], settings: Settings) -> None:
        super().__init__()
        self.settings, self.size = settings, size
        self.least_blur = settings.least_blur * max(size)
        self.blur = nn.Parameter(torch.zeros(2, slots, 2))  # log pixels
        self.trust = nn.Parameter(torch.ones(2, slots))
        self.register_buffer("prior", torch.ones(slots, *size))

    def fit_prior(self, pixels: Pixels, slots: Tensor) -> None:
        shares = pixel_shares(pixels, slots, len(self.prior))
        seen = torch.zeros_like(self.prior).index_put((slots, pixels.y, pixels.x), shares, True)
        rows, columns = (gaussian_blur(side, self.least_blur) for side in self.size)
        prior = rows @ seen @ columns.T
        prior += 1e-6 + 0.01 * prior.mean((1, 2), keepdim=True)
        self.prior = prior / prior.sum((1, 2), keepdim=True)

    def forward(self, keypoints: Keypoints, pixels: Pixels, slots: Tensor, when: int) -> Tensor:
        """For each slot, Σ_frames E log(p_k / prior_k): the nats a pixel that keypoints save."""
        count, (centres, variances) = len(self.prior), self._blobs(keypoints, when)
        trust = keypoints.presence * self.trust[when].sigmoid()[:, None]
        peaks = trust / (math.tau * variances.prod(-1, keepdim=True).sqrt())
        blobs = torch.cat([centres, variances, peaks, trust], -1).flatten(0, 1)
        y, x, vy, vx, peak, share = blobs.T.index_select(1, pixels.frame * count + slots)
        distance = ((pixels.y - y) ** 2 / vy + (pixels.x - x) ** 2 / vx).clamp_max(60)
        blob = peak * (-distance / 2).exp() / self.prior[slots, pixels.y, pixels.x]
        saved = (blob + 1 - share + 1e-6).log() * pixel_shares(pixels, slots, count)
        return torch.zeros(count).index_add(0, slots, saved)

    def draw(self, keypoints: Keypoints) -> Tensor:
        """N×K×H×W: each slot's blob, with a peak of its presence."""
        centres, variances = self._blobs(keypoints, NOW)
        rows, columns = (
            (-0.5 * (torch.arange(side) - centres[..., [axis]]) ** 2 / variances[..., [axis]]).exp()
            for axis, side in enumerate(self.size)
        )
        return (keypoints.presence * rows)[..., None] * columns[..., None, :]

    @torch.no_grad()
    def keep(self, kept: Tensor) -> "Decoder":
        """A copy with only these slots, in this order."""
        decoder = Decoder(len(kept), self.size, self.settings)
        decoder.blur[:], decoder.trust[:] = self.blur[:, kept], self.trust[:, kept]
        decoder.prior = self.prior[kept]
        return decoder

    def _blobs(self, keypoints: Keypoints, when: int) -> tuple[Tensor, Tensor]:
        """Centres and variances, in pixels."""
        sides, blur = torch.tensor(self.size), (2 * self.blur[when]).exp() + self.least_blur**2
        return (keypoints.centre + 0.5) * sides - 0.5, (keypoints.spread * sides) ** 2 + blur


def pixel_shares(pixels: Pixels, slots: Tensor, count: int) -> Tensor:
    """Each pixel's share of its slot in its frame. With these, a ball weighs as much as a wall."""
    own = pixels.frame * count + slots
    return pixels.mass / torch.bincount(own, pixels.mass).float()[own]
