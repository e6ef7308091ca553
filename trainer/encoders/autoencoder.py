"""The grey autoencoders. Each maps N×2×160×160 uint8 frames to 100 features and back."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d

from dtamer.runtime.encoders.preprocess import SIZE, STACK
from dtamer.trainer.encoders.layout import MOTIONS, PLACES, Layout

FEATURES = 100
DETAILS = FEATURES - PLACES - MOTIONS  # the compact encoder's convolutional features
DETAIL_SHARE = 0.01  # their variance, as a share of the places'
CONTRAST = 32  # grey levels to one unit of input and of loss
GAIN = 8  # brings a thumbnail, which is in units of its brightness, to about that scale


class Autoencoder(nn.Module):
    background: Tensor
    spread: Tensor
    mean: Tensor
    mix: Tensor

    def __init__(self, arch: str) -> None:
        super().__init__()
        self.arch = arch
        self.encoder, self.decoder = _paper() if arch == "paper" else _compact()
        self.layout = None if arch == "paper" else Layout()
        self.register_buffer("background", torch.zeros(SIZE, SIZE))
        self.register_buffer("spread", torch.ones(FEATURES))
        self.register_buffer("mean", torch.zeros(FEATURES))
        self.register_buffer("mix", torch.eye(FEATURES))

    def foreground(self, stacks: Tensor) -> Tensor:
        """What the decoder is to rebuild. Small objects hardly show in a loss on whole frames."""
        return (stacks.float() - self.background) / CONTRAST

    def code(self, stacks: Tensor) -> Tensor:
        parts, join = self._parts(stacks)
        return parts @ join

    def rebuild(self, stacks: Tensor) -> Tensor:
        """The decoder's version of the foreground."""
        return self.decoder(self.code(stacks) / self.spread)

    def forward(self, stacks: Tensor) -> Tensor:
        """(code − mean) @ mix: the standardised features, in an order that exports as one layer."""
        parts, join = self._parts(stacks)
        return torch.addmm(-self.mean @ self.mix, parts, join @ self.mix)

    def _parts(self, stacks: Tensor) -> tuple[Tensor, Tensor]:
        """What the paths give, and the constant matrix that makes the code of it."""
        join = torch.eye(FEATURES, device=stacks.device)
        if self.layout is None:
            return self.encoder(self.foreground(stacks)), join
        small = self.layout.shrink(stacks)
        first, rest = cast(nn.Conv2d, self.encoder[0]), self.encoder[1:]
        details = rest(conv2d(small, GAIN * first.weight, first.bias, first.stride, first.padding))
        join = torch.cat([self.layout.combine @ join[:-DETAILS], join[-DETAILS:]])
        return torch.cat([self.layout(small), details], 1), join

    @torch.no_grad()
    def prepare(self, sample: list[Tensor]) -> None:
        """Before training, set what needs no gradient, from batches of stacks."""
        self.background[:] = torch.cat([batch[::8, 1] for batch in sample]).cpu().median(0).values
        if self.layout is not None:
            self.layout.fit(sample)
            layouts = torch.cat([self.code(batch)[:, :-DETAILS] for batch in sample])
            self.spread[:-DETAILS] = layouts.std(0).clamp_min(3e-3)

    @torch.no_grad()
    def standardise(self, sample: list[Tensor]) -> None:
        """After training, give each feature mean 0 and variance 1 on batches of stacks."""
        codes = torch.cat([self.code(batch) for batch in sample])
        mix = torch.eye(FEATURES, device=codes.device)
        if self.layout is not None:
            details = codes[:, -DETAILS:].var(0).sum().clamp_min(1e-4)
            mix[-DETAILS:] *= (DETAIL_SHARE / details).sqrt()
            # Scaling each component to variance 1 would spoil the layout's distances. The Hartley
            # transform is a rotation, so it keeps them, and shares out the variance about evenly.
            spectrum = torch.fft.fft(mix, norm="ortho")
            mix = spectrum.real - spectrum.imag
        self.mean[:] = codes.mean(0)
        self.mix[:] = mix / (codes @ mix).std(0).clamp_min(1e-2)


def _compact() -> tuple[nn.Sequential, nn.Sequential]:
    encoder = nn.Sequential(
        *(nn.Conv2d(STACK, 16, 4, 2, 1), nn.ReLU()),
        *(nn.Conv2d(16, 16, 4, 4), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(400, DETAILS)),
    )
    decoder = nn.Sequential(
        *(nn.Linear(FEATURES, 1600), nn.ReLU(), nn.Unflatten(1, (16, 10, 10))),
        *(nn.ConvTranspose2d(16, 16, 4, 2, 1), nn.ReLU()),
        *(nn.ConvTranspose2d(16, 16, 4, 2, 1), nn.ReLU()),
        nn.ConvTranspose2d(16, STACK, 4, 4),
    )
    return encoder, decoder


def _paper() -> tuple[nn.Sequential, nn.Sequential]:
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
