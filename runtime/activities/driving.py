"""The loop with nothing to learn or log: deploying an agent, and recording frames."""

import math
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from dtamer.runtime.agent.actor import Actor, RandomActor
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.control.clock import Clock, RealClock, VirtualClock
from dtamer.runtime.control.ending import Ending
from dtamer.runtime.control.events import Inbox, Watcher
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.control.meter import Meter
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback import open_sources
from dtamer.runtime.storage.recording import Recording
from dtamer.runtime.storage.runlog.folder import why
from dtamer.runtime.tasks import is_robot
from dtamer.runtime.tasks.interface import Task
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


def open_camera(source: Source) -> Task:
    return RobotTask("the camera", _Tripod(source))


def deploy(
    agent: Agent,
    task: Task,
    feedback: Sequence[str],
    minutes: float = math.inf,
    watchers: Sequence[Watcher] = (),
) -> Meter:
    """Let the agent act in real time with learning off. The sources can pause, stop and quit."""
    if not minutes > 0:
        raise InputError(f"cannot run for {minutes:g} minutes: give over 0")
    if agent.actions != list(task.actions):
        raise InputError(
            f"the agent was taught the actions {', '.join(agent.actions)}, but {task.name} has "
            f"{', '.join(task.actions)}: give --env the task that it was taught"
        )
    agent.learning = False
    agent.new_episode()
    return _drive(agent, task, RealClock(), feedback, minutes, watchers)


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
    clock = RealClock() if feedback or is_robot(task) else VirtualClock()
    actor = RandomActor(task.actions, seed)
    try:
        with closing(recording), suppress(VideoEnded):
            _drive(actor, task, clock, feedback, minutes, [recording, *watchers])
    except OSError as error:
        raise InputError(
            f"cannot write {recording.folder} ({why(error)}): free some disk space or choose "
            f"another --out{_kept(recording.folder, recording.saved)}"
        ) from error
    except InputError as error:
        raise InputError(f"{error}{_kept(recording.folder, recording.saved)}") from error


def _kept(folder: Path, frames: int) -> str:
    return f"; {folder} is saved with {frames:,} frames" if frames else ""


def _drive(
    actor: Actor,
    task: Task,
    clock: Clock,
    feedback: Sequence[str],
    minutes: float,
    watchers: Sequence[Watcher],
) -> Meter:
    if any(name.startswith("simulated") for name in feedback):
        raise InputError("nothing is taught here: leave out --feedback simulated")
    inbox, meter, until = Inbox(clock), Meter(clock), 60 * minutes
    headless = "keyboard" not in feedback
    with (
        Ending(inbox, is_robot(task)) as ending,
        open_sources(
            feedback, inbox, task, actor, seed=0, until=until, headless=headless
        ) as sources,
    ):
        Loop(actor, task, inbox, [meter, ending, *sources, *watchers]).run(until)
    return meter
