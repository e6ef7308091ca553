"""Fitting a task, an encoder and an agent to each other, or saying why they do not fit."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

from dtamer.runtime.activities import defaults
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.agent.exported import Exported
from dtamer.runtime.encoders.encoder import VECTOR, Encoder, open_encoder
from dtamer.runtime.errors import InputError
from dtamer.runtime.tasks import BORROWED, open_task
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options

UNNAMED = re.compile(r"(action|axis) -?\d+")  # a later release may know their names


@contextmanager
def open_to_teach(
    env: object,
    named: str | os.PathLike[str] | Encoder | None,
    seed: int,
    options: Options,
    make: Callable[[Task], Encoder] | None = None,
    learner: str | None = None,
) -> Iterator[tuple[Task, Encoder | str]]:
    """The task and its encoder, as Agent takes that. What is None gets its default.

    `make` is asked for an encoder if the picture needs one, and has none.
    """
    encoder = None if named is None else open_encoder(named, learner)
    if named is not None and (encoder is None) != (options.observe == "state"):
        if options.observe is not None:
            raise InputError(
                f"encoder {encoder.name if encoder else VECTOR} cannot observe "
                f"{options.observe}: leave out --encoder or --observe"
            )
        options = replace(options, observe="state")
    if env is None:
        env, options = defaults.default_task(encoder, options)
    with closing(open_task(env, seed, options)) as task:
        if encoder is None and task.spec.observation.image:
            needed = bool(options.observe or options.crop or not task.has_vector)
            encoder = defaults.default_encoder(task.name, borrow=needed or task.spec.robot)
            encoder = encoder and encoder.for_learner(learner)
            if encoder and not _fits_object(encoder, task, seed):
                encoder = None
            if encoder is None and needed and make:
                encoder = make(task)
            elif encoder is None and needed:
                instead = "; or use --observe state" * ("state" in task.offers)
                remedy = defaults.how_to_make(task)
                raise InputError(f"there is no encoder for {task.name}: {remedy}{instead}")
        if encoder is None:
            task.select("state")
        else:
            task.select(options.observe or "image", _picture(encoder))
        check_encoder(encoder, task)
        yield task, encoder or VECTOR


def _fits_object(encoder: Encoder, task: Task, seed: int) -> bool:
    """An object's name says little: it may be wrapped, or be of another class that is so named."""
    if task.spec.robot or not (task.settings.get(BORROWED) and encoder.info["task"]):
        return True
    task.select("image", _picture(encoder))
    task.reset()
    frame: Any = task.observe()
    task.reseed(seed)
    return list(frame.shape[:2]) == encoder.info["frame_shape"]


def check_encoder(encoder: Encoder | None, task: Task) -> None:
    crop = task.options.crop
    if encoder is None:
        if crop:
            raise InputError("a state vector has no picture to crop: leave out --crop")
    elif not defaults.suits(encoder, task.name):
        raise InputError(
            f"encoder {encoder.name} was made for {encoder.info['task']}, not {task.name}: "
            f"{defaults.how_to_make(task)}"
        )
    elif crop not in (None, encoder.crop):
        raise InputError(
            f"encoder {encoder.name} was made with another crop, and knows no other: "
            f"{defaults.how_to_make(task)}"
        )


def new_agent(
    task: Task,
    encoder: Encoder | str,
    seed: int,
    learner: str | None = None,
    delay: str | None = None,
) -> Agent:
    agent = Agent(encoder, task.spec.actions, seed, learner, delay, rate=task.spec.pace.rate)
    agent.policy.expect(len(task.spec.observation.sensors))
    return agent


def describe_taught(agent: Agent | Exported) -> dict[str, Any]:
    """How to open its task again, as JSON. An exported policy has this in its metadata."""
    if isinstance(agent, Exported):
        return agent.info
    origin, encoder = agent.origin, agent.encoder
    saved = Options(picture="rendering" if "task" in origin else _picture(encoder))
    return {
        "task": origin.get("task", encoder and encoder.info["task"]),
        "options": Options.read(origin.get("options", saved.given())).given(),
        "observe": "state" if not encoder else "both" if agent.policy.sensors else "image",
        "rate": agent.rate,
        "sensors": agent.policy.sensors if agent.has_acted else None,
        "sensor_names": origin.get("sensor_names", []),
        BORROWED: origin.get("task_settings", {}).get(BORROWED, False),
    }


@contextmanager
def open_taught(
    agent: Agent | Exported, env: object, seed: int, options: Options, by_name: bool = True
) -> Iterator[Task]:
    """The task that the agent was taught, or `env` in its place, opened as it was then.

    Unless `by_name`, an agent that a program made may have names of its own for the actions.
    """
    about = describe_taught(agent)
    taught, saved = about["task"], Options.read(about["options"])
    if env is None and not isinstance(taught, str):
        raise InputError("the agent does not say which task it was taught: name that with --env")
    if env is None and about.get(BORROWED):
        raise InputError(
            f"the agent was taught a {taught} that a program had made: "
            "name a task like it with --env, or use the agent from Python"
        )
    name = defaults.short_name(env) if isinstance(env, str) else None
    if env is not None and name != defaults.short_name(str(taught)):
        saved = replace(saved, env_args={})
    options = options.over(replace(saved, observe=about["observe"], rate=agent.rate))
    with closing(open_task(str(taught) if env is None else env, seed, options)) as task:
        _check_actions(agent, task, by_name)
        sensors, names = len(task.spec.observation.sensors), about["sensor_names"]
        if about["sensors"] not in (None, sensors):
            raise InputError(
                f"the agent was taught a state of {about['sensors']} numbers, but {task.name} "
                f"has {sensors}: give it the task that it was taught"
            )
        if any(
            new in names and new != old
            for old, new in zip(names, task.spec.observation.sensors, strict=False)
        ):
            raise InputError(
                f"the state of {task.name} is in another order than the agent was taught: "
                f"give it as {', '.join(map(str, names)):.200}"
            )
        yield task


def _picture(encoder: Encoder | None) -> str | None:
    """Before encoders said so, all but the plainest observations gave way to the rendering."""
    if encoder is None or not encoder.info["task"]:
        return None
    return encoder.info.get("options", {"picture": "rendering"}).get("picture")


def _check_actions(agent: Agent | Exported, task: Task, by_name: bool) -> None:
    taught, offered = agent.spec, task.spec.actions
    bounds = [spec.describe().get("bounds") for spec in (taught, offered)]
    moved = any(
        old != new and old in offered.names
        for old, new in zip(taught.names, offered.names, strict=False)
    )
    by_name |= moved or (isinstance(agent, Agent) and "task" in agent.origin)
    by_name &= not all(map(UNNAMED.fullmatch, taught.names))
    if len(taught.names) != len(offered.names) or (by_name and taught.names != offered.names):
        raise InputError(
            f"the agent was taught the actions {', '.join(taught.names)}, but {task.name} has "
            f"{', '.join(offered.names)}: give it the task and the --actions that it was taught"
        )
    if bounds[0] != bounds[1]:
        was, now = (f"axes from {each}" if each else "named actions" for each in bounds)
        raise InputError(
            f"the agent was taught {was}, but {task.name} has {now}: "
            "give it the task that it was taught"
        )
