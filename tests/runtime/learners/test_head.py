import numpy as np
import torch

from dtamer.runtime.learners.head import Head

STEP_SIZE = 1e-3


def torch_loss(layers, states, actions, targets, weights):
    x = torch.tensor(states)
    for weight, bias in layers[:-1]:
        x = torch.relu(x @ weight + bias)
    predicted = (x @ layers[-1][0] + layers[-1][1])[torch.arange(len(x)), torch.tensor(actions)]
    return (torch.tensor(weights) * (predicted - torch.tensor(targets)) ** 2).sum()


def random_batch(rng):
    return rng.normal(size=(40, 100)), rng.integers(4, size=40), rng.normal(size=40), rng.random(40)


def test_the_head_has_the_shape_of_the_papers():
    head = Head(100, 4, np.random.default_rng(0), STEP_SIZE)
    assert [weight.shape for weight, _ in head.layers] == [(100, 16), (16, 16), (16, 4)]


def test_gradient_and_adam_match_torch():
    rng = np.random.default_rng(0)
    head = Head(100, 4, rng, STEP_SIZE)
    theta = torch.tensor(head.theta, requires_grad=True)
    adam = torch.optim.Adam([theta], STEP_SIZE)
    for _ in range(5):
        batch = random_batch(rng)
        adam.zero_grad()
        blocks = theta.split([101 * 16, 17 * 16, 17 * 4])
        blocks = [block.view(-1, width) for block, width in zip(blocks, (16, 16, 4), strict=True)]
        torch_loss([(block[:-1], block[-1]) for block in blocks], *batch).backward()
        gradient = head.gradient(*batch)
        np.testing.assert_allclose(gradient, theta.grad.numpy(), atol=1e-9)
        adam.step()
        head.descend(gradient)
        np.testing.assert_allclose(head.theta, theta.detach().numpy(), atol=1e-9)
