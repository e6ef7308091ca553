"""Gathering frames under random actions, or as a person moves a robot."""

from collections.abc import Sequence
from contextlib import closing, suppress
from types import SimpleNamespace

from dtamer.runtime.activities.deploy import deploy
from dtamer.runtime.agent.actor import RandomActor, StillActor
from dtamer.runtime.control.events import Watcher
from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.recording import Recording
from dtamer.runtime.storage.runlog.folder import why
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options
from dtamer.runtime.tasks.robot import RobotTask
from dtamer.runtime.tasks.robot.camera import Source, VideoEnded

MAX_RECORDING_MINUTES = 600
BY_HAND = "Carry or drive it round the room."


def open_camera(source: Source, options: Options) -> Task:
    """As a robot that has nothing else."""
    tripod = SimpleNamespace(actions=["watch"], camera=source, apply=lambda _: 0, stop=lambda: 0)
    return RobotTask("the camera", tripod, options)


def record(
    recording: Recording,
    task: Task,
    feedback: Sequence[str],
    minutes: float,
    seed: int,
    watchers: Sequence[Watcher] = (),
    advice: str = "",
    unattended: bool = False,
    opening: str = "",
) -> None:
    """Record, and close `recording`. An unwatched game runs at full speed.

    The actions are random, unless there is `advice` for a person, who alone then moves the robot.
    """
    if not 0 < minutes <= MAX_RECORDING_MINUTES:
        raise InputError(
            f"cannot record for {minutes:g} minutes: give over 0 and up to {MAX_RECORDING_MINUTES}"
        )
    if advice and not task.spec.robot:
        raise InputError(f"{task.name} is a game, which is played at random: leave out --by-hand")
    virtual = not (feedback or task.spec.robot)
    actions, rate = task.spec.actions, task.spec.pace.rate
    actor = StillActor(actions, advice) if advice else RandomActor(actions, seed, rate)
    try:
        with closing(recording), suppress(VideoEnded):
            watchers = [recording, *watchers]
            deploy(actor, task, feedback, minutes, watchers, unattended, opening, virtual)
    except (OSError, InputError) as error:
        folder, cause = recording.folder, str(error)
        if isinstance(error, OSError):
            cause = f"cannot write {folder} ({why(error)}): free some space, or use another disk"
        kept = f"; {folder} is saved with {recording.saved:,} frames" * bool(recording.saved)
        raise InputError(cause + kept) from error
