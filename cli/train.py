"""dtamer train"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dtamer.cli.plugins import import_learners
from dtamer.cli.tasks import introduction, task_options

if TYPE_CHECKING:
    from dtamer.runtime.tasks.options import Options


@click.command("train")
@click.option(
    "--env",
    metavar="ID",
    help="A Gymnasium task, or a robot as FILE.py:make. [default: the encoder's, or Bowling]",
)
@click.option(
    "--encoder",
    metavar="NAME|FILE",
    help="[default: the last one exported for the task, or the packaged one; with none, vector]",
)
@click.option(
    "--learner",
    metavar="NAME",
    callback=import_learners,
    help="judged, kernel, paper, linear or my_module:Class. "
    "[default: judged, or kernel on a version-1 encoder]",
)
@click.option(
    "--delay",
    help="Seconds until a press: uniform, gamma, uniform:LOW,HIGH or gamma:SHAPE,SCALE.",
)
@click.option(
    "--feedback",
    metavar="SOURCE",
    multiple=True,
    help="keyboard, terminal, gamepad, web[:HOST][:PORT] or simulated[:TRAINER]; may be repeated. "
    "[default: keyboard]",
)
@click.option("--minutes", type=float, help="How long to teach now. [default: 15]")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="[default: 0]")
@click.option("--headless", is_flag=True, help="No window; a simulated trainer runs at full speed.")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="RUN",
    help="The folder to create. [default: a new one in runs/]",
)
@click.option(
    "--resume",
    type=click.Path(path_type=Path),
    metavar="RUN",
    help="Go on with a run, after a stop or a crash.",
)
@task_options()
def command(
    options: "Options",
    resume: Path | None,
    minutes: float | None,
    feedback: tuple[str, ...],
    headless: bool,
    **fixed: Any,
) -> None:
    """Teach an agent by pressing good and bad."""
    changes: dict[str, Any] = {} if minutes is None else {"minutes": minutes}
    if feedback or headless:
        changes["headless"] = headless
    if feedback:
        changes["feedback"] = feedback
    given = {name: value for name, value in fixed.items() if value is not None}
    if resume is None:
        _start(changes, options, **given)
    else:
        _resume(resume, changes, options, given)


def _start(
    changes: dict[str, Any],
    options: "Options",
    env: str | None = None,
    encoder: str | None = None,
    seed: int = 0,
    out: Path | None = None,
    **learning: str,
) -> None:
    from dtamer.cli.teaching import Progress, print_outcome
    from dtamer.runtime.activities.defaults import default_run
    from dtamer.runtime.activities.matching import new_agent, open_to_teach
    from dtamer.runtime.activities.teach import Sitting, teach

    sitting = Sitting(**changes)
    with open_to_teach(env, encoder, seed, options) as (task, found):
        agent = new_agent(task, found, seed, **learning)
        out = out or default_run(task.name)
        read = f"Read encoder {agent.encoder.name}.\n" if agent.encoder else ""
        opening = read + introduction(task)
        progress = Progress(opening, task.name, agent.settings["learner"], sitting, out)
        meter = teach(out, task, agent, sitting, [progress])
    print_outcome(out, meter)


def _resume(path: Path, changes: dict[str, Any], options: "Options", given: dict[str, Any]) -> None:
    from dtamer.cli.teaching import Progress, print_outcome
    from dtamer.runtime import InputError
    from dtamer.runtime.activities.teach import in_study, next_sitting, resume
    from dtamer.runtime.storage.runlog import Run
    from dtamer.runtime.tasks.interface import Task

    def watch(task: Task) -> list[Progress]:
        opening = f"Read {path}, {minutes:.1f} minutes in.\n{introduction(task, choice=False)}"
        return [Progress(opening, task.name, learner, sitting, path)]

    with Run(path) as run:
        settings, minutes = run.settings, run.seconds / 60
        kept: dict[str, Any] = settings | settings.get("options", {}) | run.described_agent()
        kept |= {"env": settings["task"], "out": path}
        for name, value in (given | replace(options, rate=None).given()).items():
            if (Path(value).name if name == "encoder" else value) != kept.get(name):
                flag = name.replace("_", "-").replace("args", "arg")
                raise InputError(
                    f"a resumed run keeps its own --{flag}: leave that out "
                    "(dtamer replay tries another learner, delay or seed)"
                )
        learner = None if in_study(run) else kept["learner"]  # which would give the condition away
        sitting = replace(next_sitting(run), **changes)
        meter = resume(run, sitting, watch, options.rate)
    print_outcome(path, meter)
