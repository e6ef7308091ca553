"""The paper's autoencoder, which maps N×2×160×160 uint8 frames to 100 features and back.

The paper gives the encoder's 76,035 parameters and its 100 outputs, but not its layers. These are
a reconstruction that has both numbers exactly.
"""

import torch
from torch import Tensor, nn

from dtamer.runtime.encoders.preprocess import SIZE, STACK

FEATURES = 100
CHANNELS = (STACK, 64), (64, 64), (64, 64), (64, 1)
CONTRAST = 32  # grey levels to one unit of input and of loss


class Autoencoder(nn.Module):
    arch = "paper"
    background: Tensor
    mean: Tensor
    scale: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.decoder = nn.Sequential(), nn.Sequential(nn.Unflatten(1, (1, 10, 10)))
        for a, b in CHANNELS:
            block = nn.Conv2d(a, b, 3, 1, 1), nn.BatchNorm2d(b), nn.ReLU(), nn.MaxPool2d(2)
            self.encoder.extend(block)
        self.encoder.append(nn.Flatten())
        for b, a in reversed(CHANNELS):
            self.decoder.extend([nn.Upsample(scale_factor=2), nn.Conv2d(a, b, 3, 1, 1)])
            if b != STACK:
                self.decoder.extend([nn.BatchNorm2d(b), nn.ReLU()])
        self.register_buffer("background", torch.zeros(SIZE, SIZE))
        self.register_buffer("mean", torch.zeros(FEATURES))
        self.register_buffer("scale", torch.ones(FEATURES))

    def foreground(self, stacks: Tensor) -> Tensor:
        """What the decoder is to rebuild. Small objects hardly show in a loss on whole frames."""
        return (stacks.float() - self.background) / CONTRAST

    def rebuild(self, stacks: Tensor) -> Tensor:
        return self.decoder(self.encoder(self.foreground(stacks)))

    def forward(self, stacks: Tensor) -> Tensor:
        """The standardised features."""
        return (self.encoder(self.foreground(stacks)) - self.mean) * self.scale

    def fit_background(self, sample: list[Tensor]) -> None:
        """Before training, take the median frame of batches of stacks."""
        self.background[:] = torch.cat([batch[::8, 1] for batch in sample]).cpu().median(0).values

    @torch.no_grad()
    def standardise(self, sample: list[Tensor]) -> None:
        """After training, give each feature mean 0 and variance 1 on batches of stacks."""
        codes = torch.cat([self.encoder(self.foreground(batch)) for batch in sample])
        self.mean[:], self.scale[:] = codes.mean(0), 1 / codes.std(0).clamp_min(1e-2)
