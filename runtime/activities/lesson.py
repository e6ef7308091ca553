"""A new run, and the task and the agent with which it begins, for `dtamer train` and `teach`."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from dtamer.runtime.activities.carry import open_from
from dtamer.runtime.activities.defaults import (
    Choices,
    Say,
    default_run,
    new_agent,
    open_to_teach,
    stored_task,
)
from dtamer.runtime.activities.demonstrate import check_sources, demonstrate, read_examples
from dtamer.runtime.activities.teach import Sitting, announce, teach
from dtamer.runtime.activities.tour import Tour
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.control.meter import Meter
from dtamer.runtime.encoders.encoder import VECTOR, Encoder
from dtamer.runtime.feedback.simulated import way_of
from dtamer.runtime.storage.files import partial_name
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.folder import refuse_existing
from dtamer.runtime.storage.runlog.format import LOG, SHOWN
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options


def give_lesson(
    env: object,
    options: Options,
    sitting: Sitting,
    say: Say,
    choices: Choices,
    out: Path | None = None,
    start_from: Path | None = None,
    demos: Sequence[Path] = (),
    frames: bool = True,
    by_flags: bool = False,
) -> tuple[Path, Meter]:
    """`env` is a name, an environment or robot, or None. If `by_flags`, it tells of flags."""
    if out:
        refuse_existing(out)
    check_sources(demos)
    with ExitStack() as stack:
        task, agent, logged = stack.enter_context(
            open_from(start_from, env, options, choices, say)
            if start_from
            else open_lesson(env, options, sitting, say, choices, demos, frames)
        )
        out = out or default_run(task.name)
        if demos:  # they are copied beside the run, which takes them in as it is made
            logged["shown"] = shown = partial_name(out.absolute().with_name(f"{out.name}-{SHOWN}"))
            stack.callback(shutil.rmtree, shown, ignore_errors=True)
            demonstrate(agent, task, demos, say, shown, frames)
            logged["demos"] = [path.resolve().name for path in demos]
        read = start_from or (agent.encoder and f"encoder {agent.encoder.name}")
        opening = f"Read {read}.\n" * bool(read)
        opening += announce(task, agent, sitting, out, by_flags and not start_from)
        free = not (start_from or demos or choices.learner or choices.settings)
        return out, teach(out, task, agent, sitting, (), frames, opening, free, **logged)


@contextmanager
def open_lesson(
    env: object,
    options: Options,
    sitting: Sitting,
    say: Say,
    choices: Choices,
    demos: Sequence[Path] = (),
    frames: bool = True,
) -> Iterator[tuple[Task, Agent, dict[str, Any]]]:
    """As `open_from`, for a new agent."""
    learner, seed = choices.learner, choices.seed or 0

    def begin(task: Task, found: Encoder | str = VECTOR) -> Agent:
        names = (name.partition(":") for name in sitting.feedback if not learner)
        ways = (way_of(task, name) for source, _, name in names if source == "simulated")
        way = next(ways, None)
        return new_agent(task, found, seed, learner, choices.delay, way, choices.settings)

    def check(task: Task) -> None:
        agent = begin(task)
        if demos:
            agent.check_imitates()
        if choices.encoder is None and (options.observe or not task.has_vector):  # it may pretrain
            for path in demos:
                next(read_examples(path, task, seed, lambda line: None), None)

    if env is None and demos and (demos[0] / LOG).exists():
        with Run(demos[0]) as run:
            env, options = stored_task(run.settings["task"], run.settings["options"], options)
    with ExitStack() as stack:
        tour = Tour(sitting, say, stack, frames, demos)
        opening = open_to_teach(env, choices.encoder, seed, options, say, check, tour)
        task, found = stack.enter_context(opening)
        yield task, begin(task, found), {}
