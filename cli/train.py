"""dtamer train"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dtamer.cli.options import (
    PATH,
    import_learners,
    new_folder_option,
    task_options,
    teach_by_option,
    unattended_option,
)
from dtamer.cli.output import say

if TYPE_CHECKING:
    from dtamer.runtime.control.meter import Meter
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
    callback=import_learners,
    help="judged, episodic, paper, linear or my_module:Class. "
    "[default: judged for actions, and episodic for outcomes]",
)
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
    callback=lambda _, __, paths: paths or None,
    help="Begin from demonstrations: a run of dtamer play, an .npz, a donkeycar tub or a LeRobot "
    "data set; may be repeated.",
)
@click.option("--no-frames", is_flag=True, default=None, help="Keep no pictures in the run.")
@task_options()
def command(
    options: "Options",
    resume: Path | None,
    minutes: float | None,
    feedback: tuple[str, ...],
    headless: bool,
    unattended: bool,
    **fixed: Any,
) -> None:
    """Teach an agent by pressing good and bad."""
    from dtamer.cli.teaching import print_outcome
    from dtamer.runtime.activities.lesson import give_lesson
    from dtamer.runtime.activities.teach import Sitting
    from dtamer.runtime.activities.trust import note_buttons

    changes: dict[str, Any] = {"unattended": unattended}
    if minutes is not None:
        changes["minutes"] = minutes
    if feedback or headless:
        changes["headless"] = headless
    if feedback:
        changes["feedback"] = feedback
        note_buttons(feedback)
    given = {name: value for name, value in fixed.items() if value is not None}
    if resume is not None:
        return print_outcome(resume, _resume(resume, changes, options, **given))
    sitting, env, frames = Sitting(**changes), given.pop("env", None), not given.pop("no_frames", 0)
    given |= {"frames": frames, "by_flags": True}
    print_outcome(*give_lesson(env, options, sitting, say, **given))


def _resume(path: Path, changes: dict[str, Any], options: "Options", **given: Any) -> "Meter":
    from dtamer.runtime.activities.defaults import refuse_changes
    from dtamer.runtime.activities.folders import identity
    from dtamer.runtime.activities.teach import next_sitting, resume
    from dtamer.runtime.activities.trust import check_buttons
    from dtamer.runtime.errors import without_secrets
    from dtamer.runtime.storage.runlog import Run

    learner, teach_by, env = (given.pop(name, None) for name in ("learner", "teach_by", "env"))
    given |= without_secrets(replace(options, rate=None).given())
    given |= {"from": given.pop("start_from", None), "env": identity(env)}
    if "demos" in given:
        given["demos"] = [each.resolve().name for each in given["demos"]]
    with Run(path) as run:
        kept = run.settings | run.settings["options"] | run.described_agent()
        kept |= {"env": identity(kept["task"]), "out": path, "no_frames": not kept.get("frames")}
        if "env_args" in given:
            given["env_args"] = kept.get("env_args", {}) | given["env_args"]
        refuse_changes("a resumed run", kept, given)
        if not run.end.events:
            run.check_not_empty()
        sitting = replace(next_sitting(run), **changes)
        if "feedback" not in changes:
            check_buttons(sitting.feedback)
        choices = options.rate, learner, teach_by, say, env, options.env_args
        return resume(run, sitting, *choices)
