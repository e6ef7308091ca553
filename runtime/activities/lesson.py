"""The task and the agent with which a new run begins, for `dtamer train` and for `teach`."""

import importlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from dtamer.runtime.activities import defaults
from dtamer.runtime.activities.deploy import load_player
from dtamer.runtime.activities.matching import new_agent, open_taught, open_to_teach
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.errors import InputError, command_line
from dtamer.runtime.learners import check_serves, find_learner
from dtamer.runtime.learners.credit import parse_delay
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options

GENERAL = "general"
TRAINER_NEEDS = ("torch", "onnx", "onnxscript", "tqdm", "PIL")


class Lesson(NamedTuple):
    task: Task
    agent: Agent
    settings: dict[str, Any]  # for the run's log


@contextmanager
def open_lesson(
    env: object,
    options: Options,
    say: Callable[[str], object],
    seed: int = 0,
    encoder: str | os.PathLike[str] | None = None,
    learner: str | None = None,
    delay: str | None = None,
    start_from: str | os.PathLike[str] | None = None,
) -> Iterator[Lesson]:
    """`env` is a task's name, an environment or robot that has been made, or None."""
    if start_from is None:
        make = partial(_first_encoder, seed=seed, learner=learner, delay=delay, say=say)
        with open_to_teach(env, encoder, seed, options, make, learner) as (task, found):
            yield Lesson(task, new_agent(task, found, seed, learner, delay), {})
        return
    given = {"encoder": encoder, "learner": learner, "delay": delay, **options.given()}
    for name in ("encoder", "learner", "delay", "observe", "crop"):
        if given.get(name) is not None:
            flag = name + " or --teach-by" * (name == "learner")
            raise InputError(f"a taught agent keeps its own --{flag}: leave that out")
    if not isinstance(agent := load_player(Path(start_from)), Agent):
        raise InputError(
            f"{start_from} is an exported policy, which cannot learn: "
            "give the run or the agent file that it came from"
        )
    with open_taught(agent, env, seed, options) as task:
        agent.policy.expect(len(task.spec.observation.sensors))
        agent.rate = task.spec.pace.rate
        agent.begin_again()
        yield Lesson(task, agent, {"from": Path(start_from).resolve().name})


def _first_encoder(
    task: Task, seed: int, learner: str | None, delay: str | None, say: Callable[[str], object]
) -> Encoder:
    """For a picture that has none. Pretraining takes random actions, which no robot is made to."""
    if task.spec.robot or not all(map(find_spec, TRAINER_NEEDS)):
        remedy = defaults.how_to_make(task)
        if not task.spec.robot:
            remedy = f"run {command_line(['pip', 'install', '.[trainer]'])} in the dtamer folder"
        if task.options.crop:
            raise InputError(f"--crop needs an encoder that was made with it: {remedy}")
        say(f"Taking the {GENERAL} encoder. For one that knows this picture, {remedy}.")
        return Encoder.open(GENERAL)
    if learner is not None:  # a slip is better found now than in a minute
        find_learner(learner)
        check_serves(learner, task.spec.actions.continuous)
    if delay is not None:
        parse_delay(delay)
    say(f"{task.name} has no encoder yet. Pretraining one on random play takes about a minute.")
    # The one way up from the runtime to the trainer, which is taken only if that is installed.
    trainer = importlib.import_module("dtamer.trainer.first_encoder")
    return Encoder.open(trainer.make_encoder(task, seed, say))
