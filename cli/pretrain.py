"""dtamer pretrain"""

import shlex
import time
from contextlib import closing
from pathlib import Path

import click

CHECKPOINTS = Path("checkpoints")
FRAMES_A_MINUTE, MIN_FRAMES, MAX_FRAMES = 10_000, 200, 40_000  # 40,000 frames take 1 GB


@click.command()
@click.option("--env", metavar="ID", help="The Gymnasium task.  [default: Atari Bowling]")
@click.option(
    "--arch", type=click.Choice(["compact", "paper"]), default="compact", show_default=True
)
@click.option(
    "--minutes",
    type=click.FloatRange(0, 10_000, min_open=True),
    default=9,
    show_default=True,
    help="For collecting and training together.",
)
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="[default: checkpoints/TASK.pt]",
)
def command(env: str | None, arch: str, minutes: float, seed: int, out: Path | None) -> None:
    """Train an autoencoder on frames from random play."""
    from dtamer.runtime.errors import InputError, require
    from dtamer.runtime.tasks import DEFAULT_TASK, open_task

    deadline = time.monotonic() + 60 * minutes
    if minutes != minutes:
        raise InputError("--minutes is not a number: give one above 0")
    for module in ("torch", "tqdm", "PIL"):
        require(module, "trainer")
    from dtamer.trainer.collect import collect
    from dtamer.trainer.pretrain import draw_reconstructions, pretrain

    with closing(open_task(env or DEFAULT_TASK, seed)) as task:
        count = min(max(round(minutes * FRAMES_A_MINUTE), MIN_FRAMES), MAX_FRAMES)
        footage = collect(task, count, seed)
    click.echo(f"Read {count:,} frames of {task.name} under random actions.")
    path = out or CHECKPOINTS / f"{task.name.split('/')[-1].split('-v')[0].lower()}.pt"
    typed = f"dtamer pretrain --env {task.name} --arch {arch} --minutes {minutes:g} --seed {seed}"
    seconds = max(deadline - time.monotonic(), 30 * minutes)
    checkpoint = pretrain(footage, arch, seconds, seed, path, {"command": typed})
    picture = path.with_name(f"{path.name}.png")
    draw_reconstructions(checkpoint, picture)
    click.echo(f"Wrote {path}, and frames beside their reconstructions to {picture}.")
    click.echo(f"Next: dtamer export {shlex.quote(str(out)) if out else ''}".rstrip())
