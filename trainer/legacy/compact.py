"""The forward pass of the retired `compact` encoder, so that its checkpoints can be exported.

It shrinks each of two grey frames to a thumbnail. 72 features are principal components of their
lowest cosines, and 28 come from two convolutions.
"""

import torch
from torch import Tensor, nn

from dtamer.runtime.encoders.preprocess import SIZE, STACK

POOL = 4
SIDE = SIZE // POOL
DARK = 16.0  # grey levels; keeps the noise of a dark frame from being amplified
GAIN = 8  # on the convolutions' input
BUFFERS = {
    "centre": (SIDE, SIDE),
    "cosines": (20, SIDE),
    "basis": (400, 56),
    "combine": (112, 72),
    "mean": (100,),
    "mix": (100, 100),
}


class Compact(nn.Module):
    arch = "compact"

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            *(nn.Conv2d(STACK, 16, 4, 2, 1), nn.ReLU()),
            *(nn.Conv2d(16, 16, 4, 4), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(400, 28)),
        )
        for name, shape in BUFFERS.items():
            self.register_buffer(name, torch.zeros(shape))

    def forward(self, stacks: Tensor) -> Tensor:
        centre, cosines, basis, combine, mean, mix = map(self.get_buffer, BUFFERS)
        small = _thumbnails(stacks) - centre
        components = ((cosines @ (small @ cosines.T)).flatten(-2) @ basis).flatten(1)
        details = self.encoder(GAIN * small)
        return (torch.cat([components @ combine, details], 1) - mean) @ mix


def _thumbnails(stacks: Tensor) -> Tensor:
    """Each frame, shrunk and divided by its brightness."""
    # The sum of each square, as a product, since onnxruntime's pooling is slow.
    bands = stacks.reshape(-1, STACK, SIDE, POOL * SIZE).float()
    small = bands @ torch.eye(SIDE).repeat_interleave(POOL, 0).repeat(POOL, 1)
    return small / small.mean((2, 3), keepdim=True).clamp_min(DARK * POOL**2)
