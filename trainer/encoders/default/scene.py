"""The summary of the scene: a small autoencoder on the backbone's map.

It is given a frame in other light, from a knocked camera and with noise on its features, and must
rebuild the clean map of a frame from about the same moment. So it keeps what lasts.
"""

import torch
from torch import Tensor, nn

from dtamer.trainer.encoders.default.part import Part
from dtamer.trainer.encoders.default.settings import Settings


class Scene(Part):
    """map ─► its principal components ─► a hidden layer ─► the code."""

    mean: Tensor  # cells×1×channels
    components: Tensor  # cells×channels×components
    hidden: Tensor
    hidden_bias: Tensor
    code: Tensor
    code_bias: Tensor

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """The code, and what each cell adds to it as a share of the most that any adds."""
        parts = (maps.flatten(2).permute(2, 0, 1) - self.mean) @ self.components
        hidden = torch.addmm(self.hidden_bias, parts.sum(0), self.hidden).relu()
        code, limit = torch.addmm(self.code_bias, hidden, self.code), self.settings.limit
        attention = (parts * parts).sum(2).T.sqrt()
        return code.clamp(-limit, limit), attention / (attention.amax(1, True) + 1e-6)


def fit_scene(
    views: Tensor, near: Tensor, held: Tensor, settings: Settings
) -> tuple[Scene, dict[str, float]]:
    """From V×N maps: each frame as it is, then changed. `near` lists each frame's neighbours.

    The figures are of the `held` frames, which it does not train on: the share of their maps'
    variance that it rebuilds, and the share of their code's that the changes leave as it is.
    """
    flat = views.flatten(2)
    mean = flat[0].mean(0)
    axes, deviations = _principal(flat[0, ~held] - mean, settings.components)
    axes = axes / deviations**settings.whitening
    points = (flat - mean) @ axes
    size = points[0].square().mean().sqrt().clamp_min(1e-9)
    axes, points, count = axes / size, points / size, axes.shape[1]

    first, second = nn.Linear(count, settings.hidden), nn.Linear(settings.hidden, settings.scene)
    decoder = nn.Linear(settings.scene, count)
    network = nn.Sequential(first, nn.ReLU(), second, decoder)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=settings.decay, fused=True)
    [training] = (~held).nonzero().T
    for step in range(settings.steps):
        optimiser.param_groups[0]["lr"] = settings.step_size * (1 - step / settings.steps)
        frames, view, neighbour = (
            torch.randint(each, (settings.batch,))
            for each in (len(training), len(views), near.shape[1])
        )
        given, wanted = points[view, training[frames]], points[0, near[training[frames], neighbour]]
        optimiser.zero_grad()
        with torch.enable_grad():
            rebuilt = network(given + settings.noise * torch.randn_like(given))
            (rebuilt - wanted).square().mean().backward()
        optimiser.step()

    # The code is turned to the principal axes of what it rebuilds, and those of more are larger.
    rebuilt = network(points)
    centre = rebuilt[0].mean(0)
    turn, deviations = _principal(rebuilt[0] - centre, settings.scene)
    scales = (deviations / deviations[0]) ** settings.scene_power
    turn = turn * scales / deviations * settings.scene_scale / scales.square().mean().sqrt()
    channels = views.shape[2]
    scene = Scene(
        settings,
        mean=mean.view(channels, 1, -1).permute(2, 1, 0).contiguous(),
        components=axes.view(channels, -1, count).transpose(0, 1).contiguous(),
        hidden=first.weight.detach().T.contiguous(),
        hidden_bias=first.bias.detach(),
        code=second.weight.T @ decoder.weight.T @ turn,
        code_bias=(decoder(second.bias) - centre) @ turn,
    )
    code = (rebuilt[:, held] - centre) @ turn
    return scene, {
        "rebuilt": _explained(points[0, held], rebuilt[0, held]),
        "steady": _explained(code[0], code[1:]),
    }


def _principal(points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The first axes of centred points, and the deviation along each, which is never quite 0."""
    _, lengths, axes = torch.svd_lowrank(points, min(count + 16, *points.shape), niter=3)
    deviations = lengths[:count] / len(points) ** 0.5
    return axes[:, :count], deviations.clamp_min(1e-3 * float(deviations[0]) + 1e-6)


def _explained(truth: Tensor, guess: Tensor) -> float:
    return max(1 - float((guess - truth).square().mean() / (truth.square().mean() + 1e-9)), 0)
