"""Gathering frames under random actions."""

from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from dtamer.runtime.activities.deploy import drive
from dtamer.runtime.agent.actor import RandomActor
from dtamer.runtime.control.events import Watcher
from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.recording import Recording
from dtamer.runtime.storage.runlog.folder import why
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options
from dtamer.runtime.tasks.robot import RobotTask
from dtamer.runtime.tasks.robot.camera import Source, VideoEnded

MAX_RECORDING_MINUTES = 600


class _Tripod:
    """A robot that is only a camera."""

    actions = ("watch",)

    def __init__(self, camera: Source) -> None:
        self.camera = camera

    def apply(self, action: str) -> None:
        pass

    def stop(self) -> None:
        pass


def open_camera(source: Source, options: Options) -> Task:
    return RobotTask("the camera", _Tripod(source), options)


def record(
    recording: Recording,
    task: Task,
    feedback: Sequence[str],
    minutes: float,
    seed: int,
    watchers: Sequence[Watcher] = (),
) -> None:
    """Record under random actions, and close `recording`. An unwatched game runs at full speed."""
    if not 0 < minutes <= MAX_RECORDING_MINUTES:
        raise InputError(
            f"cannot record for {minutes:g} minutes: give over 0 and up to {MAX_RECORDING_MINUTES}"
        )
    virtual = not (feedback or task.spec.robot)
    actor = RandomActor(task.spec.actions, seed, task.spec.pace.rate)
    try:
        with closing(recording), suppress(VideoEnded):
            drive(actor, task, feedback, minutes, [recording, *watchers], virtual)
    except OSError as error:
        raise InputError(
            f"cannot write {recording.folder} ({why(error)}): free some disk space or choose "
            f"another --out{_kept(recording.folder, recording.saved)}"
        ) from error
    except InputError as error:
        raise InputError(f"{error}{_kept(recording.folder, recording.saved)}") from error


def _kept(folder: Path, frames: int) -> str:
    return f"; {folder} is saved with {frames:,} frames" if frames else ""
