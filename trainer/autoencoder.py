"""The autoencoders. Each maps N×2×160×160 uint8 frames to 100 features and back."""

import torch
from torch import Tensor, nn

from dtamer.runtime.preprocess import SIZE, STACK

FEATURES = 100
CONTRAST = 32  # grey levels to one unit of input and of loss


class Autoencoder(nn.Module):
    background: Tensor
    mean: Tensor
    mix: Tensor

    def __init__(self, arch: str) -> None:
        super().__init__()
        self.arch = arch
        self.encoder, self.decoder = _paper() if arch == "paper" else _compact()
        self.register_buffer("background", torch.zeros(SIZE, SIZE))
        self.register_buffer("mean", torch.zeros(FEATURES))
        self.register_buffer("mix", torch.eye(FEATURES))

    def foreground(self, stacks: Tensor) -> Tensor:
        """What the decoder is to rebuild. Small objects hardly show in a loss on whole frames."""
        return (stacks.float() - self.background) / CONTRAST

    def forward(self, stacks: Tensor) -> Tensor:
        """The standardised features, as they are exported."""
        return (self.encoder(self.foreground(stacks)) - self.mean) @ self.mix


def _compact() -> tuple[nn.Module, nn.Module]:
    encoder = nn.Sequential(
        *(nn.Conv2d(STACK, 16, 4, 4), nn.ReLU()),
        *(nn.Conv2d(16, 16, 4, 2, 1), nn.ReLU()),
        *(nn.Conv2d(16, 16, 4, 2, 1), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(1600, FEATURES)),
    )
    decoder = nn.Sequential(
        *(nn.Linear(FEATURES, 1600), nn.ReLU(), nn.Unflatten(1, (16, 10, 10))),
        *(nn.ConvTranspose2d(16, 16, 4, 2, 1), nn.ReLU()),
        *(nn.ConvTranspose2d(16, 16, 4, 2, 1), nn.ReLU()),
        nn.ConvTranspose2d(16, STACK, 4, 4),
    )
    return encoder, decoder


def _paper() -> tuple[nn.Module, nn.Module]:
    """A reconstruction that has the paper's 76,035 encoder parameters and its 100 outputs."""
    channels = [(STACK, 64), (64, 64), (64, 64), (64, 1)]
    encoder, decoder = nn.Sequential(), nn.Sequential(nn.Unflatten(1, (1, 10, 10)))
    for a, b in channels:
        encoder.extend([nn.Conv2d(a, b, 3, 1, 1), nn.BatchNorm2d(b), nn.ReLU(), nn.MaxPool2d(2)])
    for b, a in reversed(channels):
        decoder.extend([nn.Upsample(scale_factor=2), nn.Conv2d(a, b, 3, 1, 1)])
        if b != STACK:
            decoder.extend([nn.BatchNorm2d(b), nn.ReLU()])
    return encoder.append(nn.Flatten()), decoder
