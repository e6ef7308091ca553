"""The linear half of the compact encoder: where things are, and how they move.

A kernel learner needs features whose distance grows smoothly as a thing moves. The distance between
two sharp pictures stops growing once the thing has moved its own width, and an autoencoder's code
is no better. The distance between blurred pictures goes on growing.
"""

import torch
from torch import Tensor, nn

from dtamer.runtime.encoders.preprocess import SIZE

PLACES, MOTIONS = 56, 16  # features from the mean of the two frames, and from their difference
POOL = 4
SIDE = SIZE // POOL
DARK = 16.0  # grey levels; keeps the noise of a dark frame from being amplified
KNEE, ROLL_OFF = 3.0, 1.5  # the blur keeps (1 + (k / KNEE)²)^(−ROLL_OFF / 2) of cosine number k
COSINES = 20  # kept along each side; the blur leaves little of the rest
WHITENING = 0.2  # 0 leaves the components their variances, and 1 makes them equal
MOTION_WEIGHT = 0.7


class Layout(nn.Module):
    """Principal components of the blurred frames. `fit` solves for them; no gradient moves them."""

    centre: Tensor
    basis: Tensor
    combine: Tensor
    cosines: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(SIDE, SIDE))
        self.register_buffer("basis", torch.zeros(COSINES**2, PLACES))
        places, motions = torch.eye(PLACES) / 2, torch.eye(PLACES, MOTIONS) * MOTION_WEIGHT
        older, newer = torch.cat([places, -motions], 1), torch.cat([places, motions], 1)
        self.register_buffer("combine", torch.cat([older, newer]))
        phases = torch.pi * torch.arange(COSINES)[:, None] * (torch.arange(SIDE) + 0.5) / SIDE
        self.register_buffer("cosines", nn.functional.normalize(phases.cos()))

    def shrink(self, stacks: Tensor) -> Tensor:
        """Each frame's thumbnail, less the mean one."""
        return _thumbnails(stacks) - self.centre

    def forward(self, small: Tensor) -> Tensor:
        """Each shrunk frame's components. Times `combine`, they are places and motions."""
        return (self._spectra(small) @ self.basis).flatten(1)

    @torch.no_grad()
    def fit(self, stacks: list[Tensor]) -> None:
        """Set the basis, so that the places' variances on these batches sum to 1."""
        small = torch.cat([_thumbnails(batch)[:, 1] for batch in stacks])
        self.centre = small.mean(0)
        k = torch.arange(COSINES, device=small.device)
        blur = (1 + (k[:, None] ** 2 + k**2).flatten() / KNEE**2) ** (-ROLL_OFF / 2)
        blurred = blur * self._spectra(small - self.centre)
        # On the CPU, as Apple's GPUs lack the factorisations.
        factors = torch.svd_lowrank(blurred.cpu(), min(2 * PLACES, len(small)), niter=4)
        _, singular, components = (factor.to(small.device) for factor in factors)
        deviations = (singular[:PLACES] / len(small) ** 0.5).clamp_min(1e-5)
        gains = deviations**-WHITENING
        self.basis = blur[:, None] * components[:, :PLACES] * gains / (deviations * gains).norm()

    def _spectra(self, small: Tensor) -> Tensor:
        return (self.cosines @ (small @ self.cosines.T)).flatten(-2)


def _thumbnails(stacks: Tensor) -> Tensor:
    """Each frame, shrunk and divided by its brightness, so that exposure hardly matters."""
    # The sum of each square, as a product of integers: onnxruntime's pooling is much slower.
    bands = stacks.reshape(-1, stacks.shape[1], SIDE, POOL * SIZE)
    squares = torch.eye(SIDE, device=stacks.device).repeat_interleave(POOL, 0).repeat(POOL, 1)
    if torch.onnx.is_in_onnx_export():
        factors, shape = (bands, squares.to(torch.int8)), (*bands.shape[:3], SIDE)
        small = torch.onnx.ops.symbolic("MatMulInteger", factors, dtype=torch.int32, shape=shape)
        small = small.float()
    else:
        small = bands.float() @ squares
    return small / small.mean((2, 3), keepdim=True).clamp_min(DARK * POOL**2)
