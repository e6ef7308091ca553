"""dtamer train"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dtamer.cli.options import (
    PATH,
    new_folder_option,
    set_option,
    task_options,
    teach_by_option,
    unattended_option,
)
from dtamer.cli.output import say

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
    help="[default: one that was made for the task; else vector, if the task has one; "
    "else a new one]",
)
@teach_by_option("the task's own way, or else actions")
@click.option(
    "--learner",
    metavar="NAME",
    help="judged, episodic, paper, linear, deep-coach or my_module:Class. "
    "[default: judged for actions, and episodic for outcomes]",
)
@set_option("One of the learner's settings; may be repeated.")
@click.option(
    "--delay", help="Seconds until a press: uniform, gamma, uniform:LOW,HIGH or gamma:SHAPE,SCALE."
)
@click.option(
    "--feedback",
    metavar="SOURCE",
    multiple=True,
    help="keyboard, terminal, gamepad, web[:HOST][:PORT], simulated[:TRAINER] or your own buttons "
    "as FILE.py:make; may be repeated. [default: keyboard]",
)
@click.option("--minutes", type=float, help="How long to teach now. [default: 15]")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="[default: 0]")
@click.option("--headless", is_flag=True, help="No window; a simulated trainer runs at full speed.")
@unattended_option
@new_folder_option()
@click.option(
    "--resume", type=PATH, metavar="RUN", help="Go on with a run, after a stop or a crash."
)
@click.option(
    "--from",
    "start_from",
    type=PATH,
    metavar="AGENT|RUN",
    help="Go on teaching that agent, in a new run.",
)
@click.option(
    "--demos",
    type=PATH,
    metavar="PATH",
    multiple=True,
    help="Begin from demonstrations: a run of dtamer play, an .npz, a donkeycar tub or a LeRobot "
    "data set; may be repeated.",
)
@click.option("--no-frames", is_flag=True, help="Keep no pictures in the run.")
@task_options()
def command(
    options: "Options",
    env: str | None,
    resume: Path | None,
    minutes: float | None,
    feedback: tuple[str, ...],
    headless: bool,
    unattended: bool,
    **typed: Any,
) -> None:
    """Teach an agent by pressing good and bad."""
    from dtamer.cli.teaching import print_outcome
    from dtamer.runtime.activities import defaults, teach, trust
    from dtamer.runtime.activities.lesson import give_lesson
    from dtamer.runtime.storage.runlog import Run

    files = {name: typed.pop(name) for name in ("out", "start_from", "demos")}
    files["frames"] = not typed.pop("no_frames")
    choices, changes = defaults.Choices.read(**typed), dict[str, Any](unattended=unattended)
    if minutes is not None:
        changes["minutes"] = minutes
    if feedback or headless:
        changes["headless"] = headless
    if feedback:
        changes["feedback"] = feedback
        trust.note_buttons(feedback)
    if resume is None:
        lesson = env, options, teach.Sitting(**changes), say, choices
        return print_outcome(*give_lesson(*lesson, by_flags=True, **files))
    with Run(resume) as run:
        defaults.check_resumes(run, env, options, choices, files)
        sitting = replace(teach.next_sitting(run), **changes)
        if not feedback:
            trust.check_buttons(sitting.feedback)
        meter = teach.resume(run, sitting, env, options, choices, say)
    print_outcome(resume, meter)
