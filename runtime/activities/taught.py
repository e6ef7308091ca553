"""Opening the task that an agent was taught, or saying why another does not fit it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from dtamer.runtime.activities.defaults import picture_of
from dtamer.runtime.activities.folders import short_name
from dtamer.runtime.activities.trust import check_named, open_named
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.agent.exported import Exported
from dtamer.runtime.errors import HIDDEN, InputError
from dtamer.runtime.tasks import BORROWED
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options

UNNAMED = re.compile(r"(action|axis) -?\d+")  # a later release may know their names


def describe_taught(agent: Agent | Exported) -> dict[str, Any]:
    """How to open its task again, as JSON. An exported policy has this in its metadata."""
    if isinstance(agent, Exported):
        return agent.info
    origin, encoder = agent.origin, agent.encoder
    made_on = {"picture": encoder and picture_of(encoder)}
    settings = origin.get("task_settings", {})
    return {
        "task": origin.get("task", encoder and encoder.info["task"]),
        "options": Options.read(origin.get("options", made_on)).given(),
        "observe": "state" if not encoder else "both" if agent.sensor_count else "image",
        "rate": agent.rate,
        "sensors": agent.sensor_count if agent.has_acted else None,
        "sensor_names": origin.get("sensor_names", []),
        "reading": settings.get("reading", 1),
        "relative": settings.get("relative"),
        BORROWED: settings.get(BORROWED, False),
    }


@contextmanager
def open_taught(
    agent: Agent | Exported,
    env: object,
    seed: int,
    options: Options,
    by_name: bool = True,
    may_grow: bool = False,
) -> Iterator[Task]:
    """The task that the agent was taught, or `env` in its place, opened as it was then.

    `env` is what the user has named: never pass what a file says.
    Unless `by_name`, an agent that a program made may have names of its own for the actions.
    If `may_grow`, the task may have the agent's actions in another order, and more.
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
    name = short_name(env) if isinstance(env, str) else None
    arguments = saved.env_args | dict.fromkeys(about.get("left_out", ()), HIDDEN)
    if env is not None and name != short_name(str(taught)):
        arguments = {}
    check_named(taught if env is None else None, arguments, options.env_args)
    saved = replace(saved, env_args=arguments, observe=about["observe"], rate=agent.rate)
    saved = replace(saved, reading=about.get("reading", 1))
    if agent.spec.continuous:  # it acts as it was taught, whatever the task has declared since
        saved = replace(saved, relative=bool(saved.relative))
        if options.relative not in (None, saved.relative):
            flag = "--no-relative" if saved.relative else "--relative"
            raise InputError(
                f"the agent's actions keep the meaning it was taught: leave out {flag}"
            )
    with open_named(taught if env is None else env, seed, options.over(saved)) as task:
        _check_actions(agent, task, by_name, may_grow)
        motion, same = about.get("relative"), agent.spec.names == task.spec.actions.names
        if motion and same and motion["relative"] != task.controls.relative:
            raise InputError(
                f"{task.name} has other positions than the agent was taught: "
                "put its teach_relative back as it was"
            )
        sensors, names = len(task.spec.observation.sensors), about["sensor_names"]
        if about["sensors"] not in (None, sensors):
            raise InputError(
                f"the agent was taught a state of {about['sensors']} numbers, but {task.name} "
                f"has {sensors}: give it the task that it was taught"
            )
        if _reordered(names, task.spec.observation.sensors):
            raise InputError(
                f"the state of {task.name} is in another order than the agent was taught: "
                f"give it as {', '.join(map(str, names)):.200}"
            )
        yield task


def _reordered(old: Sequence[str], new: Sequence[str]) -> bool:
    return any(now in old and now != was for was, now in zip(old, new, strict=False))


def _check_actions(agent: Agent | Exported, task: Task, by_name: bool, may_grow: bool) -> None:
    taught, offered = agent.spec.names, task.spec.actions.names
    bounds = [spec.describe().get("bounds") for spec in (agent.spec, task.spec.actions)]
    by_name |= _reordered(offered, taught) or (isinstance(agent, Agent) and "task" in agent.origin)
    by_name &= not all(map(UNNAMED.fullmatch, taught))
    if may_grow and set(taught) <= set(offered):
        bounds[1] = bounds[1] and [bounds[1][offered.index(name)] for name in taught]
    elif len(taught) != len(offered) or (by_name and taught != offered):
        carry = ", or carry its run over with dtamer train --from" * (set(taught) <= set(offered))
        raise InputError(
            f"the agent was taught the actions {', '.join(taught)}, but {task.name} has "
            f"{', '.join(offered)}: give it the task and the --actions that it was taught{carry}"
        )
    if bounds[0] != bounds[1]:
        was, now = (f"axes from {each}" if each else "named actions" for each in bounds)
        raise InputError(
            f"the agent was taught {was}, but {task.name} has {now}: "
            "give it the task that it was taught"
        )
