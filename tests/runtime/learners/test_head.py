import numpy as np
import pytest
import torch

from dtamer.runtime.learners.head import Head
from dtamer.runtime.learners.interface import Setup
from dtamer.runtime.learners.paper import Paper

STEP_SIZE = 1e-3


def torch_loss(layers, unit, states, actions, targets, weights):
    x = torch.tensor(states)
    for weight, bias in layers[:-1]:
        x = unit(x @ weight + bias)
    predicted = (x @ layers[-1][0] + layers[-1][1])[torch.arange(len(x)), torch.tensor(actions)]
    return (torch.tensor(weights) * (predicted - torch.tensor(targets)) ** 2).sum()


def random_batch(rng):
    return rng.normal(size=(40, 100)), rng.integers(4, size=40), rng.normal(size=40), rng.random(40)


def test_the_head_has_the_shape_of_the_papers():
    head = Paper(Setup(100, 4, None, np.random.default_rng(0))).head
    assert [weight.shape for weight, _ in head.layers] == [(100, 16), (16, 16), (16, 4)]


@pytest.mark.parametrize(("momentum", "tanh"), [(None, True), (0.9, False), (0.0, False)])
def test_gradient_and_descent_match_torch(momentum, tanh):
    rng, unit = np.random.default_rng(0), torch.tanh if tanh else torch.relu
    head = Head((100, 16, 4), rng, STEP_SIZE, momentum, tanh)
    theta = torch.tensor(head.theta, requires_grad=True)
    optimiser = torch.optim.SGD([theta], STEP_SIZE)
    if momentum is not None:
        optimiser = torch.optim.Adam([theta], STEP_SIZE, (momentum, 0.999))
    for _ in range(5):
        batch = random_batch(rng)
        optimiser.zero_grad()
        blocks = theta.split([101 * 16, 17 * 16, 17 * 4])
        blocks = [block.view(-1, width) for block, width in zip(blocks, (16, 16, 4), strict=True)]
        torch_loss([(block[:-1], block[-1]) for block in blocks], unit, *batch).backward()
        gradient = head.gradient(*batch)
        np.testing.assert_allclose(gradient, theta.grad.numpy(), atol=1e-9)
        if momentum is None:
            theta.grad /= max(theta.grad.norm() / 10, 1)
        optimiser.step()
        head.descend(gradient)
        np.testing.assert_allclose(head.theta, theta.detach().numpy(), atol=1e-9)
