"""dtamer pretrain"""

import time
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

import click

from dtamer.cli.options import FILE, PATH, task_options
from dtamer.cli.output import destination, say

if TYPE_CHECKING:
    from dtamer.runtime.tasks.options import Options
    from dtamer.trainer.data.collect import Footage

MINUTES = {"places": 2, "paper": 5}  # for each architecture, by default
NAMED = 30  # of the files skipped for one cause


@click.command()
@click.option("--env", metavar="ID", help="The Gymnasium task.  [default: Atari Bowling]")
@click.option(
    "--frames",
    type=PATH,
    metavar="PATH",
    multiple=True,
    help="In place of a task: a run, a recording, a folder of images, a video, .npy, .npz, "
    "a donkeycar tub or a LeRobot data set; may be repeated.",
)
@click.option("--arch", type=click.Choice(list(MINUTES)), help="[default: places]")
@click.option(
    "--from",
    "earlier",
    type=FILE,
    metavar="CHECKPOINT",
    help="Go on training this one of --arch paper, by default on the task that it was made for.",
)
@click.option(
    "--minutes",
    type=click.FloatRange(0, 10_000, min_open=True),
    help="For collecting and training, at most.  [default: 2 for places, 5 for paper]",
)
@click.option(
    "--backbone",
    type=PATH,
    metavar="FOLDER",
    help="Where a camera's pretrained backbone is.  [default: downloaded, if the frames need it]",
)
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True)
@click.option(
    "--out", type=FILE, help="[default: checkpoints/TASK.pt, or else a free name beside it]"
)
@task_options("between-games")
def command(
    options: "Options",
    env: str | None,
    frames: tuple[Path, ...],
    arch: str | None,
    earlier: Path | None,
    minutes: float | None,
    backbone: Path | None,
    seed: int,
    out: Path | None,
) -> None:
    """Train an autoencoder on frames from random play, or on your own."""
    from dtamer.runtime import signals
    from dtamer.runtime.activities.folders import CHECKPOINTS, short_name
    from dtamer.runtime.errors import InputError, command_line, quote, require, without_secrets
    from dtamer.runtime.storage.runlog.format import LOG
    from dtamer.runtime.tasks import DEFAULT_TASK
    from dtamer.runtime.tasks.options import Options

    arch = arch or ("paper" if earlier else "places")
    minutes = minutes or MINUTES[arch]
    began = time.perf_counter()
    if minutes != minutes:
        raise InputError("--minutes is not a number: give one above 0")
    if env is not None and frames:
        raise InputError("--env and --frames both say where the frames come from: give one")
    if backbone and arch == "paper":
        raise InputError("the paper's encoder has no backbone: leave out --backbone")
    if out and out.resolve() in map(Path.resolve, frames):
        raise InputError(f"the checkpoint would replace {out}: choose another --out")
    if frames and options.for_frames().given().keys() - {"observe", "crop", "rate"}:
        raise InputError("--frames opens no task: of a task's flags, give only --crop and --rate")
    for module in ("torch", "tqdm", "PIL", "natsort", "pi_heif", "av"):
        require(module, "trainer")
    from dtamer.trainer.encoders.pretrain import go_on_from, pretrain

    own: dict[str, object] = {"backbone": backbone} if backbone else {}
    draws = seed
    if earlier:
        start, env, options = go_on_from(earlier, arch, env, bool(frames), options)
        own["start"] = start
        draws += start.samples  # new play, so that what is held out is unseen
    flags = Options.read(without_secrets(options.given())).as_flags()
    flags += ["--from", str(earlier)] if earlier else []
    options = options.for_frames()
    if not frames:
        footage = _collect(env or DEFAULT_TASK, arch, minutes, draws, options)
        source, name = f"--env {quote(str(footage.task))}", short_name(str(footage.task))
    else:
        footage = _read(frames, arch, out.parent if out else CHECKPOINTS, options)
        source = " ".join(f"--frames {quote(path)}" for path in frames)
        name = short_name(frames[0].resolve().stem)
    source = f"{source} {command_line(flags)}".rstrip()
    typed = f"dtamer pretrain {source} --arch {arch} --minutes {minutes:g} --seed {seed}"
    runs = [str(path) for path in frames if (path / LOG).exists()]
    made = {"command": typed} | ({"run": runs[0]} if runs else {})
    stop = Event()
    with (
        destination(out, CHECKPOINTS / f"{name}.pt") as path,
        signals.handled(lambda _: stop.set(), ["SIGINT"]),  # Ctrl-C keeps what has been learned
    ):
        trained = pretrain(footage, arch, 60 * minutes, began, seed, path, made, stop, **own)
        say(f"{trained.summary}\nWrote {path}, and what it sees to {trained.picture}.")
    if trained.warning:
        say(trained.warning, err=True)
    say(f"Next: dtamer export {quote(out) if out else ''}".rstrip())


def _collect(env: str, arch: str, minutes: float, seed: int, options: "Options") -> "Footage":
    from dtamer.runtime.activities.trust import open_named
    from dtamer.runtime.display.introduction import observing
    from dtamer.trainer.encoders.pretrain import play

    with open_named(env, seed, options) as task:
        footage = play(task, arch, 60 * minutes, seed)
    say("\n".join([observing(task, choice=False), *task.notes]))
    say(f"Read {len(footage.frames):,} frames of {task.name} under random actions.")
    return footage


def _read(paths: tuple[Path, ...], arch: str, scratch: Path, options: "Options") -> "Footage":
    from dtamer.trainer.data.frames import read_frames
    from dtamer.trainer.encoders.pretrain import ARCHITECTURES

    prepare = ARCHITECTURES[arch].preparer()
    footage, skipped, notes = read_frames(
        paths, scratch, prepare, options.crop, options.pace().rate
    )
    for note in notes[:NAMED]:
        say(note)
    for cause, names in skipped.items():
        more = f" and {len(names) - NAMED:,} more" if len(names) > NAMED else ""
        say(f"Skipped ({cause}): {', '.join(names[:NAMED])}{more}")
    say(f"Read {len(footage.frames):,} frames from {', '.join(map(str, paths))}.")
    return footage
