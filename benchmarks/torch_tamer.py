"""The baseline of speed.py: Deep TAMER, as one would write it in eager torch.

It takes the usual care: evaluation mode, no autograd while acting, one thread, one encoding a
frame, and features rather than frames in the replay buffer. The encoder's weights are random,
which does not change the work.
"""

import random
from collections import deque
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

BOWLING, ROWS, SIDE = (210, 160, 3), slice(34, 194), 160
LUMA = torch.tensor([0.299, 0.587, 0.114]) / 255
SHORTEST, LONGEST = 0.2, 4.0  # the uniform delay, in seconds
REPLAY_INTERVAL, REPLAY_PRESSES = 10, 8

Batch = tuple[Tensor, Tensor, Tensor, Tensor]  # features, actions, feedback, weights

torch.set_num_threads(1)


def square(frame: np.ndarray) -> Tensor:
    """Bowling is cropped. A camera's frame is shrunk while it is still bytes, which is cheapest."""
    if frame.shape == BOWLING:
        return torch.from_numpy(frame[ROWS])
    batch = torch.from_numpy(frame)[None].permute(0, 3, 1, 2)
    return nn.functional.interpolate(batch, SIDE, mode="bilinear")[0].permute(1, 2, 0)


class TorchTamer:
    """With `tuned`, batch norm is folded into the convolutions and the channels come last."""

    def __init__(self, actions: int, tuned: bool = False) -> None:
        torch.manual_seed(0)
        self.learning = True
        self.encoder = nn.Sequential()
        for a, b in pairwise((2, 64, 64, 64, 1)):
            layers = [nn.Conv2d(a, b, 3, 1, 1).eval(), nn.BatchNorm2d(b).eval()]
            if tuned:
                layers = [nn.utils.fuse_conv_bn_eval(*layers)]
            self.encoder.extend([*layers, nn.ReLU(inplace=True), nn.MaxPool2d(2)])
        self._layout = torch.channels_last if tuned else torch.contiguous_format
        self.encoder.append(nn.Flatten()).eval().to(memory_format=self._layout)
        self.head = nn.Sequential(
            nn.Linear(100, 16), nn.ReLU(), nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, actions)
        )
        self._optimiser = torch.optim.Adam(self.head.parameters())
        self._random = random.Random(0)
        self._previous: Tensor | None = None
        self._recent: deque[tuple[float, Tensor, int]] = deque(maxlen=100)
        self._buffer: list[Batch] = []
        self._steps = 0

    def act(self, frame: np.ndarray, t: float) -> int:
        with torch.inference_mode():
            grey = square(frame).float() @ LUMA
            stack = torch.stack([grey if self._previous is None else self._previous, grey])
            features = self.encoder(stack[None].contiguous(memory_format=self._layout))[0]
            action = int(self.head(features).argmax())
        self._previous = grey
        if self.learning:
            self._recent.append((t, features, action))
            self._steps += 1
            if self._steps % REPLAY_INTERVAL == 0 and self._buffer:
                self._update(self._random.choices(self._buffer, k=REPLAY_PRESSES))
        return action

    def feedback(self, value: float, t: float) -> None:
        credited = [step for step in self._recent if SHORTEST <= t - step[0] <= LONGEST]
        if credited:
            _, features, actions = zip(*credited, strict=True)
            ones = torch.ones(len(credited))
            batch = torch.stack(features), torch.tensor(actions), value * ones, ones / ones.sum()
            self._buffer.append(batch)
            self._update([batch])

    def new_episode(self) -> None:
        self._previous = None

    def _update(self, batches: list[Batch]) -> None:
        features, actions, feedback, weights = map(torch.cat, zip(*batches, strict=True))
        predicted = self.head(features).gather(1, actions[:, None])[:, 0]
        loss = (weights * (predicted - feedback) ** 2).sum() / len(batches)
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
