"""dtamer pretrain"""

import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dtamer.cli.output import destination
from dtamer.cli.tasks import task_options

if TYPE_CHECKING:
    from dtamer.runtime.tasks.options import Options
    from dtamer.trainer.data.collect import Footage

MIN_FRAMES, MAX_FRAMES = 200, 40_000  # 40,000 frames take 1 GB
MAX_COLOUR_FRAMES = 12_000  # which take as much
PLACES = "places"
NAMED = 30  # of the files skipped for one cause


@click.command()
@click.option("--env", metavar="ID", help="The Gymnasium task.  [default: Atari Bowling]")
@click.option(
    "--frames",
    type=click.Path(path_type=Path),
    metavar="PATH",
    help="In place of a task: a run, a recording, a folder of images, a video, .npy or .npz.",
)
@click.option(
    "--arch", type=click.Choice([PLACES, "compact", "paper"]), default=PLACES, show_default=True
)
@click.option(
    "--minutes",
    type=click.FloatRange(0, 10_000, min_open=True),
    help="For collecting and training, at most.  [default: 1 for places, else 5]",
)
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="[default: checkpoints/TASK.pt, or else a free name beside it]",
)
@task_options("between-games")
def command(
    options: "Options",
    env: str | None,
    frames: Path | None,
    arch: str,
    minutes: float | None,
    seed: int,
    out: Path | None,
) -> None:
    """Train an autoencoder on frames from random play, or on your own."""
    from dtamer.runtime.activities.defaults import CHECKPOINTS, short_name
    from dtamer.runtime.errors import InputError, command_line, quote, require
    from dtamer.runtime.storage.runlog.format import LOG
    from dtamer.runtime.tasks import DEFAULT_TASK

    minutes = minutes or (1 if arch == PLACES else 5)
    deadline = time.monotonic() + 60 * minutes
    if minutes != minutes:
        raise InputError("--minutes is not a number: give one above 0")
    if env is not None and frames is not None:
        raise InputError("--env and --frames both say where the frames come from: give one")
    if out and frames and out.resolve() == frames.resolve():
        raise InputError(f"the checkpoint would replace {frames}: choose another --out")
    flags, options = options.as_flags(), options.for_frames()
    if frames is not None and options.given().keys() - {"observe", "crop", "rate"}:
        raise InputError("--frames opens no task: of a task's flags, give only --crop and --rate")
    for module in ("torch", "tqdm", "PIL", "natsort", "pi_heif", "av"):
        require(module, "trainer")

    if frames is None:
        footage = _collect(env or DEFAULT_TASK, arch, minutes, seed, options)
        source, name = f"--env {quote(str(footage.task))}", short_name(str(footage.task))
    else:
        footage = _read(frames, arch, out.parent if out else CHECKPOINTS, options)
        source, name = f"--frames {quote(frames)}", short_name(frames.resolve().stem)
    source = f"{source} {command_line(flags)}".rstrip()
    typed = f"dtamer pretrain {source} --arch {arch} --minutes {minutes:g} --seed {seed}"
    made = {"command": typed} | ({"run": str(frames)} if frames and (frames / LOG).exists() else {})
    seconds = max(deadline - time.monotonic(), 30 * minutes)
    with destination(out, CHECKPOINTS / f"{name}.pt") as path:
        picture = path.with_name(f"{path.name}.png")
        if arch == PLACES:
            _train_places(footage, seconds, seed, path, picture, made)
        else:
            _train_grey(footage, arch, seconds, seed, path, picture, made)
    click.echo(f"Next: dtamer export {quote(out) if out else ''}".rstrip())


def _train_grey(
    footage: "Footage",
    arch: str,
    seconds: float,
    seed: int,
    path: Path,
    picture: Path,
    made: dict[str, str],
) -> None:
    from dtamer.trainer.encoders.pretrain import draw_reconstructions, pretrain

    checkpoint = pretrain(footage, arch, seconds, seed, path, made)
    draw_reconstructions(checkpoint, picture)
    click.echo(f"Wrote {path}, and frames beside their reconstructions to {picture}.")
    figures = checkpoint.info["made"]
    if not figures["loss"] < figures["background_loss"]:
        click.echo(
            f"Warning: its held-out loss, {figures['loss']:.5f}, is no better than that of the "
            f"background alone, {figures['background_loss']:.5f}. Give it more --minutes, or "
            "frames in which something moves.",
            err=True,
        )


def _train_places(
    footage: "Footage", seconds: float, seed: int, path: Path, picture: Path, made: dict[str, str]
) -> None:
    from dtamer.trainer.encoders.places.model import PlacesAutoencoder
    from dtamer.trainer.encoders.places.picture import draw_places
    from dtamer.trainer.encoders.places.pretrain import pretrain_places, warning

    checkpoint = pretrain_places(footage, seconds, seed, path, made)
    model, figures = checkpoint.model, checkpoint.info["made"]
    assert isinstance(model, PlacesAutoencoder)
    draw_places(model, checkpoint.examples[1::2], picture)
    click.echo(
        f"The view {'moves' if figures['view_moves'] else 'is fixed'}. "
        f"Kinds of thing: {model.locator.kinds}. Features: {len(model.features.chosen)}. "
        f"Held-out loss: {figures['loss']:.2f}, where 0 is knowing no places."
    )
    click.echo(f"Wrote {path}, and what each feature follows to {picture}.")
    if text := warning(checkpoint):
        click.echo(text, err=True)


def _collect(env: str, arch: str, minutes: float, seed: int, options: "Options") -> "Footage":
    from dtamer.runtime.display.introduction import observing
    from dtamer.runtime.tasks import open_task
    from dtamer.trainer.data.collect import FRAMES_A_MINUTE, InColour, collect

    count = min(max(round(minutes * FRAMES_A_MINUTE), MIN_FRAMES), MAX_FRAMES)
    with closing(open_task(env, seed, options)) as task:
        if arch == PLACES:
            footage = collect(task, min(count, MAX_COLOUR_FRAMES), seed, InColour(), 30 * minutes)
        else:
            footage = collect(task, count, seed)
    click.echo("\n".join([observing(task, choice=False), *task.notes]))
    click.echo(f"Read {len(footage.frames):,} frames of {task.name} under random actions.")
    return footage


def _read(path: Path, arch: str, scratch: Path, options: "Options") -> "Footage":
    from dtamer.runtime.encoders.preprocess import preprocess
    from dtamer.trainer.data.collect import InColour
    from dtamer.trainer.data.frames import read_frames

    prepare = InColour() if arch == PLACES else preprocess
    footage, skipped, notes = read_frames(path, scratch, prepare, options.crop, options.pace().rate)
    for note in notes[:NAMED]:
        click.echo(click.format_filename(note))
    for cause, names in skipped.items():
        more = f" and {len(names) - NAMED:,} more" if len(names) > NAMED else ""
        click.echo(click.format_filename(f"Skipped ({cause}): {', '.join(names[:NAMED])}{more}"))
    click.echo(f"Read {len(footage.frames):,} frames from {click.format_filename(path)}.")
    return footage
