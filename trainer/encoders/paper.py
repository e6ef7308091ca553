"""Training the paper's autoencoder on grey footage, for a set time."""

import copy
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import mse_loss
from tqdm import tqdm

from dtamer.runtime.encoders.preprocess import SIZE
from dtamer.trainer.data.collect import Footage
from dtamer.trainer.encoders.autoencoder import CONTRAST, Autoencoder
from dtamer.trainer.encoders.checkpoint import Checkpoint
from dtamer.trainer.encoders.progress import TrainingBar

BATCH = 8  # on a CPU, which gets through few; a GPU takes 8 times as many
STEP_SIZE = 2e-3  # Adam's, falling linearly to zero
HELD_OUT = 0.05  # the share of the footage, from its end, that is never trained on
CHECKS = 10  # of the held-out loss; each improvement is saved
PROBES = 32  # held-out frames that a check looks at on a CPU
EXAMPLES = 8
NO_BETTER = (
    "Warning: on held-out frames it does no better than the background alone. "
    "Give it more --minutes, or frames in which something moves."
)


def stacks_at(footage: Footage, indices: np.ndarray) -> Tensor:
    """Each frame after the one before it, or after itself at the start of a clip."""
    before = np.maximum(indices - 1, 0)
    before = np.where(footage.clips[before] == footage.clips[indices], before, indices)
    stacks = torch.from_numpy(footage.frames[np.stack([before, indices], 1)])
    return stacks.contiguous(memory_format=torch.channels_last)


def pretrain_paper(
    footage: Footage,
    seconds: float,
    seed: int,
    out: Path,
    made: dict[str, Any],
    stop: Event | None = None,
    start: Checkpoint | None = None,
) -> Checkpoint:
    """Train until time is up or `stop` is set, keeping at `out` the best on held-out frames.

    Going on from `start`, the step size begins where it would be now, had all been one run.
    """
    torch.manual_seed(seed)
    rng, total = np.random.default_rng(seed), len(footage.frames)
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    training = total - int(total * HELD_OUT)
    size, probes = (BATCH, PROBES) if device.type == "cpu" else (8 * BATCH, 16 * PROBES)
    held_out = stacks_at(footage, _spread(training, total, probes)).to(device)
    examples = held_out[_spread(0, probes, EXAMPLES)].cpu()
    chosen = _spread(0, training, min(8 * probes, training))
    sample = list(stacks_at(footage, chosen).to(device).split(size))
    model = Autoencoder().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if start:
        model.load_state_dict(start.model.state_dict())
    # Another median of the same scene may differ, and the weights suit only their own.
    if not start or any(start.info[key] != getattr(footage, key) for key in ("task", "crop")):
        model.fit_background(sample)
    optimiser = torch.optim.Adam(model.parameters(), STEP_SIZE, fused=True)
    info, earlier = footage.describe((SIZE, SIZE)), start.samples if start else 0
    made = made | {"background_loss": float(model.foreground(held_out).square().mean())}
    best: Checkpoint | None = None

    def check(done: float, samples: int) -> float:
        nonlocal best
        with torch.no_grad():
            loss = _loss(model.eval(), held_out).item()
        tqdm.write(f"{done:4.0%}  held-out loss {loss:.5f}")
        if best is None or loss < best.info["made"]["loss"]:
            model.standardise(sample[::8])  # roughly, in case of a crash
            figures = {"made": made | {"samples": earlier + samples, "loss": loss}}
            best = Checkpoint(copy.deepcopy(model).cpu(), info | figures, examples)
            best.save(out)
        return loss

    if start:
        made["earlier_loss"] = check(0, 0)
    checks = samples = 0
    with TrainingBar(seconds, stop) as progress:
        while checks < CHECKS:
            done = progress.time_used()
            # The share of all training that this run will be, once its pace is known.
            share = samples / (samples + earlier * done) if samples else float(not earlier)
            samples += size
            optimiser.param_groups[0]["lr"] = STEP_SIZE * share * (1 - done)
            batch = stacks_at(footage, rng.integers(training, size=size)).to(device)
            optimiser.zero_grad()
            _loss(model.train(), batch).backward()
            optimiser.step()
            if (due := int(done * CHECKS) if progress.go_on(done) else CHECKS) > checks:
                checks = due
                check(done, samples)
    assert best is not None
    model.load_state_dict(best.model.state_dict())
    model.standardise(sample)
    best = Checkpoint(model.cpu(), best.info, examples)
    best.save(out)
    return best


def assess(checkpoint: Checkpoint) -> tuple[str, str | None]:
    made = checkpoint.info["made"]
    loss, baseline = made["loss"], made["background_loss"]
    summary = f"Held-out loss: {loss:.5f}, where the background alone gives {baseline:.5f}."
    if earlier := made.get("earlier_loss"):
        summary += f" Going on has lowered it by {1 - loss / earlier:.0%}."
    return summary, None if loss < baseline else NO_BETTER


@torch.no_grad()
def draw_reconstructions(checkpoint: Checkpoint) -> Image.Image:
    """Held-out frames, each with its reconstruction to its right."""
    model, stacks = checkpoint.model, checkpoint.examples
    assert isinstance(model, Autoencoder)
    rebuilt = model.rebuild(stacks)[:, 1] * CONTRAST + model.background
    pairs = torch.cat([stacks[:, 1], rebuilt.clamp(0, 255).byte()], 2)
    framed = torch.nn.functional.pad(pairs, (2, 2, 2, 2), value=255)
    sheet = torch.cat([torch.cat(list(row), 1) for row in framed.split(2)])
    return Image.fromarray(sheet.repeat_interleave(2, 0).repeat_interleave(2, 1).numpy())


def _loss(model: Autoencoder, stacks: Tensor) -> Tensor:
    return mse_loss(model.rebuild(stacks), model.foreground(stacks))


def _spread(start: int, stop: int, count: int) -> np.ndarray:
    return np.linspace(start, stop - 1, count).astype(np.int64)
