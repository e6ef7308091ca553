"""What the parts of the model share."""

import torch
from torch import Tensor, nn

from dtamer.trainer.encoders.default.settings import Settings


class Part(nn.Module):
    """A module that is made from its weights, as fitting decides their shapes too."""

    def __init__(self, settings: Settings, **weights: Tensor) -> None:
        super().__init__()
        self.settings = settings
        for name, value in weights.items():
            self.register_buffer(name, value)

    def constants(self, **values: Tensor) -> None:
        """Tensors that follow from the weights and settings, and so are not saved."""
        for name, value in values.items():
            self.register_buffer(name, value, persistent=False)


def centres(count: int) -> Tensor:
    """Of `count` equal parts of a side, which runs from −0.5 to 0.5."""
    return (torch.arange(count) + 0.5) / count - 0.5


def tents(points: Tensor, count: int, reach: float) -> Tensor:
    """points×count: weights that fall from 1 at each point to 0 at `reach` from it."""
    return (1 - (points[:, None] - centres(count)).abs() / reach).relu()


def members(count: int, edges: Tensor) -> Tensor:
    """count×(edges + 1): which of the stretches between these edges each line lies in."""
    return torch.eye(len(edges) + 1)[torch.bucketize(centres(count), edges)]


def flat(values: Tensor) -> Tensor:
    """As `flatten(1)`, but an export need not then work out the size of the batch."""
    return values.reshape(-1, values.shape[1:].numel())
