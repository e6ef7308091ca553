"""dtamer train"""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from dtamer.cli.plugins import import_learners


@click.command("train")
@click.option(
    "--env",
    metavar="ID",
    help="A Gymnasium task, or a robot as FILE.py:make. [default: the encoder's, or Bowling]",
)
@click.option(
    "--encoder",
    metavar="NAME|FILE",
    help="[default: the last one exported for the task, or the packaged one]",
)
@click.option(
    "--learner",
    metavar="NAME",
    callback=import_learners,
    help="kernel (the default), paper, linear or my_module:Class.",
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
def command(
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
        _start(changes, **given)
    else:
        _resume(resume, changes, given)


def _start(
    changes: dict[str, Any],
    env: str | None = None,
    encoder: str | None = None,
    seed: int = 0,
    out: Path | None = None,
    **options: str,
) -> None:
    from dtamer.cli.teaching import Progress, print_outcome
    from dtamer.runtime import Agent
    from dtamer.runtime.activities import defaults
    from dtamer.runtime.activities import teach as session
    from dtamer.runtime.encoders.encoder import Encoder
    from dtamer.runtime.tasks import open_task

    sitting = session.Sitting(**changes)
    named = None if encoder is None else Encoder.open(encoder)
    with closing(open_task(defaults.default_task(named) if env is None else env, seed)) as task:
        agent = Agent(named or defaults.default_encoder(task.name), task.actions, seed, **options)
        out = out or defaults.default_run(task.name)
        read = f"encoder {agent.encoder.name}"
        progress = Progress(read, task.name, agent.settings["learner"], sitting, out)
        meter = session.teach(out, task, agent, sitting, [progress])
    print_outcome(out, meter)


def _resume(path: Path, changes: dict[str, Any], given: dict[str, Any]) -> None:
    from dtamer.cli.teaching import Progress, print_outcome
    from dtamer.runtime import InputError
    from dtamer.runtime.activities import teach as session
    from dtamer.runtime.storage.runlog import Run

    with Run(path) as run:
        kept: dict[str, Any] = run.described_agent() | {"env": run.settings["task"], "out": path}
        for name, value in given.items():
            if (Path(value).name if name == "encoder" else value) != kept[name]:
                raise InputError(
                    f"a resumed run keeps its own --{name}: leave that out "
                    "(dtamer replay tries another learner, delay or seed)"
                )
        sitting = replace(session.next_sitting(run), **changes)
        read = f"{path}, {run.seconds / 60:.1f} minutes in"
        progress = Progress(read, kept["env"], kept["learner"], sitting, path)
        meter = session.resume(run, sitting, [progress])
    print_outcome(path, meter)
