"""A new run, and the task and the agent with which it begins, for `dtamer train` and `teach`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from dtamer.runtime.activities import defaults
from dtamer.runtime.activities.carry import open_from
from dtamer.runtime.activities.defaults import Say, new_agent, open_to_teach
from dtamer.runtime.activities.teach import Sitting, announce, teach
from dtamer.runtime.activities.tour import Tour
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.control.events import Watcher
from dtamer.runtime.control.meter import Meter
from dtamer.runtime.encoders.encoder import VECTOR, Encoder
from dtamer.runtime.feedback.simulated import way_of
from dtamer.runtime.storage.runlog.folder import refuse_existing
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options


def give_lesson(
    env: object,
    options: Options,
    sitting: Sitting,
    say: Say,
    out: Path | None = None,
    frames: bool = True,
    watchers: Sequence[Watcher] = (),
    by_flags: bool = False,
    **choices: Any,
) -> tuple[Path, Meter]:
    """`choices` are for `open_lesson`. If `by_flags`, it tells of the flags that change things."""
    if out:
        refuse_existing(out)
    with open_lesson(env, options, sitting, say, **choices) as (task, agent, settings):
        out, taught = out or defaults.default_run(task.name), choices.get("start_from")
        read = taught or (agent.encoder and f"encoder {agent.encoder.name}")
        opening = f"Read {read}.\n" * bool(read)
        opening += announce(task, agent, sitting, out, by_flags and not taught)
        return out, teach(out, task, agent, sitting, watchers, frames, opening, **settings)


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
) -> Iterator[tuple[Task, Agent, dict[str, Any]]]:
    """With settings for the log. `env` is a name, an environment or robot, or None."""
    if start_from is None:

        def begin(task: Task, found: Encoder | str = VECTOR) -> Agent:
            names = (name.partition(":") for name in sitting.feedback if not learner)
            ways = (way_of(task, name) for source, _, name in names if source == "simulated")
            return new_agent(task, found, seed, learner, delay, teach_by or next(ways, None))

        with ExitStack() as stack:
            tour = Tour(sitting, say, stack)
            opening = open_to_teach(env, encoder, seed, options, say, begin, tour)
            task, found = stack.enter_context(opening)
            yield task, begin(task, found), {}
        return
    choices = encoder, learner, delay, teach_by
    with open_from(Path(start_from), env, seed, options, say, *choices) as opened:
        yield opened
