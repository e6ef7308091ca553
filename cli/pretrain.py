"""dtamer pretrain"""

import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dtamer.cli.tasks import observing, task_options

if TYPE_CHECKING:
    from dtamer.runtime.tasks.options import Options
    from dtamer.trainer.data.collect import Footage

CHECKPOINTS = Path("checkpoints")
FRAMES_A_MINUTE, MIN_FRAMES, MAX_FRAMES = 10_000, 200, 40_000  # 40,000 frames take 1 GB
NAMED = 30  # of the files skipped for one cause


@click.command()
@click.option("--env", metavar="ID", help="The Gymnasium task.  [default: Atari Bowling]")
@click.option(
    "--frames",
    type=click.Path(path_type=Path),
    metavar="PATH",
    help="In place of a task: a recording, a folder of images, a video, or an .npy or .npz file.",
)
@click.option(
    "--arch", type=click.Choice(["compact", "paper"]), default="compact", show_default=True
)
@click.option(
    "--minutes",
    type=click.FloatRange(0, 10_000, min_open=True),
    default=5,
    show_default=True,
    help="For collecting and training together.",
)
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="[default: checkpoints/TASK.pt]",
)
@task_options("between-games")
def command(
    options: "Options",
    env: str | None,
    frames: Path | None,
    arch: str,
    minutes: float,
    seed: int,
    out: Path | None,
) -> None:
    """Train an autoencoder on frames from random play, or on your own."""
    from dtamer.cli.teaching import quote
    from dtamer.runtime.activities.defaults import short_name
    from dtamer.runtime.errors import InputError, require
    from dtamer.runtime.tasks import DEFAULT_TASK

    deadline = time.monotonic() + 60 * minutes
    if minutes != minutes:
        raise InputError("--minutes is not a number: give one above 0")
    if env is not None and frames is not None:
        raise InputError("--env and --frames both say where the frames come from: give one")
    flags, options = options.as_flags(), options.for_frames()
    if frames is not None and options.given().keys() - {"observe", "crop", "rate"}:
        raise InputError("--frames opens no task: of a task's flags, give only --crop and --rate")
    for module in ("torch", "tqdm", "PIL", "natsort", "pi_heif"):
        require(module, "trainer")
    from dtamer.trainer.encoders.pretrain import draw_reconstructions, pretrain

    if frames is None:
        footage = _collect(env or DEFAULT_TASK, minutes, seed, options)
        source, name = f"--env {quote(str(footage.task))}", short_name(str(footage.task))
    else:
        footage = _read(frames, out.parent if out else CHECKPOINTS, options)
        source, name = f"--frames {quote(str(frames))}", short_name(frames.resolve().stem)
    path = out or CHECKPOINTS / f"{name}.pt"
    source = " ".join([source, *map(quote, flags)])
    typed = f"dtamer pretrain {source} --arch {arch} --minutes {minutes:g} --seed {seed}"
    seconds = max(deadline - time.monotonic(), 30 * minutes)
    checkpoint = pretrain(footage, arch, seconds, seed, path, {"command": typed})
    picture = path.with_name(f"{path.name}.png")
    draw_reconstructions(checkpoint, picture)
    click.echo(f"Wrote {path}, and frames beside their reconstructions to {picture}.")
    click.echo(f"Next: dtamer export {quote(str(out)) if out else ''}".rstrip())


def _collect(env: str, minutes: float, seed: int, options: "Options") -> "Footage":
    from dtamer.runtime.tasks import open_task
    from dtamer.trainer.data.collect import collect

    count = min(max(round(minutes * FRAMES_A_MINUTE), MIN_FRAMES), MAX_FRAMES)
    with closing(open_task(env, seed, options)) as task:
        footage = collect(task, count, seed)
    click.echo("\n".join([observing(task, choice=False), *task.notes]))
    click.echo(f"Read {count:,} frames of {task.name} under random actions.")
    return footage


def _read(path: Path, scratch: Path, options: "Options") -> "Footage":
    from dtamer.trainer.data.frames import read_frames

    footage, skipped = read_frames(path, scratch, crop=options.crop, rate=options.pace().rate)
    for cause, names in skipped.items():
        more = f" and {len(names) - NAMED:,} more" if len(names) > NAMED else ""
        click.echo(click.format_filename(f"Skipped ({cause}): {', '.join(names[:NAMED])}{more}"))
    click.echo(f"Read {len(footage.frames):,} frames from {click.format_filename(path)}.")
    return footage
