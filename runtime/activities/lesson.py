"""A new run, and the task and the agent with which it begins, for `dtamer train` and `teach`."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from dtamer.runtime.activities import defaults
from dtamer.runtime.activities.carry import open_from
from dtamer.runtime.activities.defaults import Say, new_agent, open_to_teach
from dtamer.runtime.activities.demonstrate import check_sources, demonstrate, read_examples
from dtamer.runtime.activities.teach import Sitting, announce, teach
from dtamer.runtime.activities.tour import Tour
from dtamer.runtime.activities.trust import check_named
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.control.events import Watcher
from dtamer.runtime.control.meter import Meter
from dtamer.runtime.encoders.encoder import VECTOR, Encoder
from dtamer.runtime.feedback.simulated import way_of
from dtamer.runtime.storage.files import partial_name, rename
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.folder import refuse_existing
from dtamer.runtime.storage.runlog.format import LOG, SHOWN
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options


class _Demonstrations(Watcher):
    """They are copied beside the run before that exists, and moved into it as it begins."""

    def __init__(self, run: Path) -> None:
        self.folder = partial_name(run.with_name(f"{run.name}-{SHOWN}"))
        self._home: Path | None = run / SHOWN

    def poll(self) -> None:
        if self._home:
            rename(self.folder, self._home)
            self._home = None


def give_lesson(
    env: object,
    options: Options,
    sitting: Sitting,
    say: Say,
    out: Path | None = None,
    frames: bool = True,
    watchers: Sequence[Watcher] = (),
    by_flags: bool = False,
    demos: Sequence[Path] = (),
    **choices: Any,
) -> tuple[Path, Meter]:
    """`choices` are for `open_lesson`. If `by_flags`, it tells of the flags that change things."""
    if out:
        refuse_existing(out)
    check_sources(demos)
    with ExitStack() as stack:
        lesson = open_lesson(env, options, sitting, say, demos=demos, frames=frames, **choices)
        task, agent, settings = stack.enter_context(lesson)
        out, taught = out or defaults.default_run(task.name), choices.get("start_from")
        if demos:
            shown = _Demonstrations(out.absolute())
            stack.callback(shutil.rmtree, shown.folder, ignore_errors=True)
            demonstrate(agent, task, demos, say, shown.folder, frames)
            watchers = [shown, *watchers]
            settings["demos"] = [path.resolve().name for path in demos]
        read = taught or (agent.encoder and f"encoder {agent.encoder.name}")
        opening = f"Read {read}.\n" * bool(read)
        opening += announce(task, agent, sitting, out, by_flags and not taught)
        free = not (taught or demos or choices.get("learner") or choices.get("teach_by"))
        return out, teach(out, task, agent, sitting, watchers, frames, opening, free, **settings)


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
    demos: Sequence[Path] = (),
    frames: bool = True,
) -> Iterator[tuple[Task, Agent, dict[str, Any]]]:
    """With settings for the log. `env` is a name, an environment or robot, or None."""
    if start_from is None:

        def begin(task: Task, found: Encoder | str = VECTOR) -> Agent:
            names = (name.partition(":") for name in sitting.feedback if not learner)
            ways = (way_of(task, name) for source, _, name in names if source == "simulated")
            return new_agent(task, found, seed, learner, delay, teach_by or next(ways, None))

        def check(task: Task) -> None:
            agent = begin(task)
            if demos:
                agent.check_imitates()
            if encoder is None and (options.observe or not task.has_vector):  # it may pretrain
                for path in demos:
                    next(read_examples(path, task, seed, lambda line: None), None)

        if env is None and demos and (demos[0] / LOG).exists():
            env, options = _played_task(demos[0], options)
        with ExitStack() as stack:
            tour = Tour(sitting, say, stack, frames, demos)
            opening = open_to_teach(env, encoder, seed, options, say, check, tour)
            task, found = stack.enter_context(opening)
            yield task, begin(task, found), {}
        return
    choices = encoder, learner, delay, teach_by
    with open_from(Path(start_from), env, seed, options, say, *choices) as opened:
        yield opened


def _played_task(path: Path, options: Options) -> tuple[str, Options]:
    """The task of a run, opened as it was then."""
    with Run(path) as run:
        task, saved = run.settings["task"], Options.read(run.settings["options"])
    check_named(task, saved.env_args, options.env_args)
    return task, options.over(replace(saved, observe=None, picture=None))
