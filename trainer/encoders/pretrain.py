"""Training a grey autoencoder, compact or paper, on footage, for a set time."""

import copy
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import mse_loss

from dtamer.runtime.storage.files import atomic_write
from dtamer.trainer.data.collect import Footage
from dtamer.trainer.encoders.autoencoder import CONTRAST, Autoencoder
from dtamer.trainer.encoders.checkpoint import Checkpoint
from dtamer.trainer.encoders.progress import interruption, progress_bar

BATCH = 32
STEP_SIZE = 2e-3  # Adam's, falling linearly to zero
HELD_OUT = 0.05  # the share of the footage, from its end, that is never trained on
CHECKS = 10  # of the held-out loss; each improvement is saved
EXAMPLES = 8


def stacks_at(footage: Footage, indices: np.ndarray) -> Tensor:
    """Each frame after the one before it, or after itself at the start of a clip."""
    before = np.maximum(indices - 1, 0)
    before = np.where(footage.clips[before] == footage.clips[indices], before, indices)
    stacks = torch.from_numpy(footage.frames[np.stack([before, indices], 1)])
    return stacks.contiguous(memory_format=torch.channels_last)


def pretrain(
    footage: Footage, arch: str, seconds: float, seed: int, out: Path, made: dict[str, Any]
) -> Checkpoint:
    """Train until time is up or Ctrl-C, keeping the checkpoint of least held-out loss at `out`."""
    footage.check()
    total = len(footage.frames)
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    training = total - int(total * HELD_OUT)
    probes = 32 if arch == "paper" and device.type == "cpu" else 512
    held_out = stacks_at(footage, _spread(training, total, probes)).to(device)
    chosen = _spread(0, training, min(8 * probes, training))
    sample = list(stacks_at(footage, chosen).to(device).split(BATCH))
    model = Autoencoder(arch).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    model.prepare(sample)
    optimiser = torch.optim.Adam(model.parameters(), STEP_SIZE, fused=True)
    made = made | {"seed": seed, "frames": total, "samples": 0}
    made["background_loss"] = model.foreground(held_out).square().mean().item()
    best: Checkpoint | None = None
    start, checks = monotonic(), 0
    with interruption() as interrupted, progress_bar(seconds) as bar:
        while checks < CHECKS:
            progress = min((monotonic() - start) / seconds, 1)
            optimiser.param_groups[0]["lr"] = STEP_SIZE * (1 - progress)
            batch = stacks_at(footage, rng.integers(training, size=BATCH)).to(device)
            optimiser.zero_grad()
            _loss(model.train(), batch).backward()
            optimiser.step()
            made["samples"] += BATCH
            bar.update(progress * seconds - bar.n)
            due = CHECKS if interrupted.is_set() else int(progress * CHECKS)
            if due > checks:
                checks = due
                with torch.no_grad():
                    loss = _loss(model.eval(), held_out).item()
                bar.write(
                    f"{progress:4.0%}  held-out loss {loss:.5f}"
                    f"  (background alone {made['background_loss']:.5f})"
                )
                if best is None or loss < best.info["made"]["loss"]:
                    model.standardise(sample if checks == CHECKS else sample[::8])
                    best = Checkpoint(
                        copy.deepcopy(model).cpu(),
                        footage.origin() | {"made": made | {"loss": loss}},
                        held_out[_spread(0, len(held_out), EXAMPLES)].cpu(),
                    )
                    best.save(out)
    assert best is not None
    return best


def draw_reconstructions(checkpoint: Checkpoint, path: Path) -> None:
    """Held-out frames, each with its reconstruction to its right."""
    model, stacks = checkpoint.model, checkpoint.examples
    assert isinstance(model, Autoencoder)
    with torch.no_grad():
        rebuilt = model.rebuild(stacks) * CONTRAST
    pairs = torch.cat([stacks[:, 1], (rebuilt[:, 1] + model.background).clamp(0, 255).byte()], 2)
    framed = torch.nn.functional.pad(pairs, (2, 2, 2, 2), value=255)
    sheet = torch.cat([torch.cat(list(row), 1) for row in framed.split(2)])
    with atomic_write(path) as file:
        Image.fromarray(sheet.repeat_interleave(2, 0).repeat_interleave(2, 1).numpy()).save(
            file, "PNG"
        )


def _loss(model: Autoencoder, stacks: Tensor) -> Tensor:
    return mse_loss(model.rebuild(stacks), model.foreground(stacks))


def _spread(start: int, stop: int, count: int) -> np.ndarray:
    return np.linspace(start, stop - 1, count).astype(np.int64)
