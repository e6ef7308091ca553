"""The linear half of the compact encoder: where things are, and how they move.

A kernel learner needs features whose distance grows smoothly as a thing moves. The distance between
two sharp pictures stops growing once the thing has moved its own width, and an autoencoder's code
is no better. The distance between blurred pictures goes on growing.
"""

import torch
from torch import Tensor, nn

from dtamer.runtime.preprocess import SIZE

PLACES, MOTIONS = 56, 16  # features from the mean of the two frames, and from their difference
POOL = 4
SIDE = SIZE // POOL
DARK = 16.0  # grey levels; keeps the noise of a dark frame from being amplified
KNEE, ROLL_OFF = 3.0, 1.5  # the blur keeps (1 + (k / KNEE)²)^(−ROLL_OFF / 2) of cosine number k
WHITENING = 0.2  # 0 leaves the components their variances, and 1 makes them equal
MOTION_WEIGHT = 0.7


class Layout(nn.Module):
    """Principal components of the blurred frames. `fit` solves for them; no gradient moves them."""

    centre: Tensor
    basis: Tensor
    combine: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(SIDE * SIDE))
        self.register_buffer("basis", torch.zeros(SIDE * SIDE, PLACES))
        places, motions = torch.eye(PLACES) / 2, torch.eye(PLACES, MOTIONS) * MOTION_WEIGHT
        older, newer = torch.cat([places, -motions], 1), torch.cat([places, motions], 1)
        self.register_buffer("combine", torch.cat([older, newer]))

    def forward(self, stacks: Tensor) -> Tensor:
        return ((thumbnails(stacks) - self.centre) @ self.basis).flatten(1) @ self.combine

    @torch.no_grad()
    def fit(self, stacks: list[Tensor]) -> None:
        """Set the basis, so that the places' variances on these batches sum to 1."""
        small = torch.cat([thumbnails(batch.float())[:, 1] for batch in stacks])
        self.centre = small.mean(0)
        blurred = _blur(small - self.centre)
        _, singular, components = torch.svd_lowrank(blurred, min(2 * PLACES, len(small)), niter=4)
        deviations = (singular[:PLACES] / len(small) ** 0.5).clamp_min(1e-5)
        gains = deviations**-WHITENING
        self.basis = _blur(components[:, :PLACES].T).T * gains / (deviations * gains).norm()


def thumbnails(stacks: Tensor) -> Tensor:
    """Each frame, shrunk and divided by its brightness, so that exposure hardly matters."""
    # The mean of each square. onnxruntime does this faster than its own AveragePool.
    columns = torch.eye(SIDE, device=stacks.device).repeat_interleave(POOL, 0) / POOL**2
    small = (stacks.unflatten(2, (SIDE, POOL)).sum(3) @ columns).flatten(2)
    return small / small.mean(2, keepdim=True).clamp_min(DARK)


def _blur(rows: Tensor) -> Tensor:
    """Filter flattened thumbnails through the cosine transform. The operator is symmetric."""
    k = torch.arange(SIDE, device=rows.device)
    cosines = torch.cos(torch.pi * k[:, None] * (k + 0.5) / SIDE)
    cosines /= cosines.norm(dim=1, keepdim=True)
    gain = (1 + (k[:, None] ** 2 + k**2) / KNEE**2) ** (-ROLL_OFF / 2)
    spectra = cosines @ rows.unflatten(1, (SIDE, SIDE)) @ cosines.T
    return (cosines.T @ (gain * spectra) @ cosines).flatten(1)
