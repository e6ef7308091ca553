"""dtamer record"""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dtamer.cli.options import new_folder_option, stop_key_option, task_options, unattended_option
from dtamer.cli.output import say

if TYPE_CHECKING:
    from dtamer.runtime.tasks.options import Options


@click.command("record")
@click.option("--env", metavar="ID", help="A task or FILE.py:make, to move under random actions.")
@click.option(
    "--camera",
    metavar="SOURCE",
    help="A camera alone, while you move things about: its number, a device or a stream's URL.",
)
@click.option("--by-hand", is_flag=True, help="The robot moves only as you carry or guide it.")
@new_folder_option("DIR", "in recordings/")
@click.option(
    "--minutes", type=float, default=10.0, help="A minute takes up to 92 MB. [default: 10]"
)
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="[default: 0]")
@stop_key_option
@unattended_option
@task_options("between-games")
def command(
    options: "Options",
    env: str | None,
    camera: str | None,
    by_hand: bool,
    out: Path | None,
    minutes: float,
    seed: int,
    feedback: tuple[str, ...],
    unattended: bool,
) -> None:
    """Gather frames to pretrain on. This needs no torch."""
    from dtamer.runtime.activities.folders import default_recording
    from dtamer.runtime.activities.record import BY_HAND, open_camera, record
    from dtamer.runtime.activities.trust import open_named
    from dtamer.runtime.display.introduction import observing
    from dtamer.runtime.errors import InputError, quote
    from dtamer.runtime.storage.recording import NEVER_CHANGE, PREVIEW, Recording
    from dtamer.runtime.storage.runlog.folder import refuse_existing

    if (env is None) == (camera is None):
        raise InputError("say what to record: give either --env ID or --camera SOURCE")
    options = options.for_frames()
    if out is not None:
        refuse_existing(out)
    opened = open_named(env, seed, options) if env else closing(open_camera(str(camera), options))
    with opened as task:
        out = out or default_recording("camera" if env is None else task.name)
        unattended |= env is None  # a camera has no motors
        recording = Recording(out, task, named=env is not None)
        how = "as you carry or guide it" if by_hand else "under random actions"
        doing = f"{task.name} {how}" if env else "the camera"
        opening = "\n".join([observing(task, choice=False), *task.notes, ""])
        opening += f"Recording {doing} for {minutes:g} min into {out}. Ctrl-C ends it sooner."
        record(recording, task, feedback, minutes, seed, [], BY_HAND * by_hand, unattended, opening)
    if not recording.saved:
        raise InputError("it ended before the first frame, and nothing was written: record again")
    say(f"Wrote {out}: {recording.saved:,} frames, the last of them also as {PREVIEW}.")
    if not recording.changed and recording.saved > 1:
        say(f"Warning: the frames never change: {NEVER_CHANGE}.", err=True)
        return
    say(f"Next, on a workstation: dtamer pretrain --frames {quote(out)}")
