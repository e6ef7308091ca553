"""The task and the agent with which a new run begins, for `dtamer train` and for `teach`."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from dtamer.runtime.activities.defaults import Say, new_agent, open_to_teach, refuse_changes
from dtamer.runtime.activities.rebuild import load_player, move_on
from dtamer.runtime.activities.taught import describe_taught, open_taught
from dtamer.runtime.activities.teach import Sitting
from dtamer.runtime.activities.tour import Tour
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.encoders.encoder import VECTOR, Encoder
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.simulated import way_of
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options


class Lesson(NamedTuple):
    task: Task
    agent: Agent
    settings: dict[str, Any]  # for the run's log


@contextmanager
def open_lesson(
    env: object,
    options: Options,
    sitting: Sitting,
    say: Say,
    seed: int = 0,
    encoder: str | os.PathLike[str] | None = None,
    learner: str | None = None,
    delay: str | None = None,
    teach_by: str | None = None,
    start_from: str | os.PathLike[str] | None = None,
) -> Iterator[Lesson]:
    """`env` is a task's name, an environment or robot that has been made, or None."""
    if start_from is None:

        def begin(task: Task, found: Encoder | str = VECTOR) -> Agent:
            asked = teach_by is not None or learner is not None or not sitting.simulated
            return new_agent(task, found, seed, learner, delay, teach_by if asked else way_of(task))

        with ExitStack() as stack:
            tour = Tour(sitting, say, stack)
            opening = open_to_teach(env, encoder, seed, options, say, begin, tour)
            task, found = stack.enter_context(opening)
            yield Lesson(task, begin(task, found), {})
        return
    if not isinstance(agent := load_player(Path(start_from)), Agent):
        raise InputError(
            f"{start_from} is an exported policy, which cannot learn: "
            "give the run or the agent file that it came from"
        )
    kept = agent.settings | describe_taught(agent)
    kept |= {"encoder": agent.encoder_name, "crop": agent.encoder and agent.encoder.crop}
    given = {"encoder": encoder, "delay": delay, "observe": options.observe, "crop": options.crop}
    refuse_changes("a taught agent", kept, given)
    move_on(agent, learner, teach_by, say)
    with open_taught(agent, env, seed, options) as task:
        agent.expect(len(task.spec.observation.sensors))
        agent.rate = task.spec.pace.rate
        agent.begin_again()
        yield Lesson(task, agent, {"from": Path(start_from).resolve().name})
