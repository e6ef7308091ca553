"""An encoder for a task that has none: made now, or else `general` and word of how to make one."""

import importlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from dtamer.runtime.activities.folders import ENCODERS, default_recording
from dtamer.runtime.errors import InputError, command_line, quote, without_secrets
from dtamer.runtime.tasks.interface import Task

GENERAL = "general"
TRAINER_NEEDS = ("torch", "onnx", "onnxscript", "tqdm", "PIL", "natsort", "pi_heif")


class Host:
    """Whoever is there while an encoder is chosen. This one is nobody, as in a sweep."""

    keeps_frames = True

    def allows_play(self, task: Task) -> bool:
        """Whether the task may be played at random. A robot never is."""
        return not task.spec.robot

    def show_round(self, task: Task) -> AbstractContextManager[Path | None]:
        """A recording of a robot's room."""
        return nullcontext()


def new_encoder(task: Task, seed: int, say: Callable[[str], object], host: Host) -> Path | str:
    installed, robot = all(map(find_spec, TRAINER_NEEDS)), task.spec.robot
    with host.show_round(task) if installed and robot else nullcontext() as recording:
        if recording or (installed and host.allows_play(task)):
            # The one way up from the runtime to the trainer, taken only if that is installed.
            trainer = importlib.import_module("dtamer.trainer.first_encoder")
            if made := trainer.make_encoder(task, seed, say, recording, host.keeps_frames):
                return made
    remedy = how_to_make(task, recording if host.keeps_frames else None)
    if not (installed or robot):
        remedy = [f"run {command_line(['pip', 'install', '.[trainer]'])} in the dtamer folder"]
    if task.options.crop:
        raise InputError(" ".join(["--crop needs an encoder that was made with it:", *remedy]))
    say("\n  ".join([f"Taking the {GENERAL} encoder. For one that knows this picture,", *remedy]))
    return GENERAL


def how_to_make(task: Task, recording: Path | None = None) -> list[str]:
    """The parts of a sentence. Each of a robot's commands is one, so that it can have a line."""
    arguments = without_secrets(task.options.env_args)
    options = replace(task.options, observe=None, between_games=None, env_args=arguments)
    flags = command_line(["--env", task.name, *options.as_flags()])
    if not task.spec.robot:
        return [f"run dtamer pretrain {flags}, then dtamer export"]
    folder = quote(recording or default_recording(task.name))
    record = f"dtamer record {flags} --by-hand --minutes 2 --out {folder}"
    return [
        *([] if recording else ["carry or drive it round during", record]),
        f"{'with' if recording else 'then, with'} a copy of {folder} on a laptop, run",
        *(f"dtamer pretrain --frames {folder}", "and then", "dtamer export"),
        f"and copy the .onnx file into {ENCODERS}/ here",
    ]
