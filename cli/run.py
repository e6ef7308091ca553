"""dtamer run"""

import math
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dtamer.cli.options import PATH, stop_key_option, task_options, unattended_option
from dtamer.cli.output import say, warn

if TYPE_CHECKING:
    from dtamer.runtime.tasks.options import Options


@click.command("run")
@click.argument("path", metavar="RUN|AGENT|POLICY", type=PATH)
@click.option("--env", metavar="ID", help="A task or FILE.py:make. [default: the one taught]")
@stop_key_option
@unattended_option
@click.option("--minutes", type=float, default=math.inf, help="[default: until you quit]")
@click.option("--headless", is_flag=True, help="Show a game in no window.")
@click.option(
    "--service",
    is_flag=True,
    help="As from boot: wait for the camera, pad and network, and keep the page's address.",
)
@task_options("observe", "crop", "idle")
def command(
    options: "Options",
    path: Path,
    env: str | None,
    feedback: tuple[str, ...],
    unattended: bool,
    minutes: float,
    headless: bool,
    service: bool,
) -> None:
    """Deploy a taught agent, with learning off."""
    from dtamer.cli.teaching import StepCount
    from dtamer.runtime import InputError
    from dtamer.runtime.activities.deploy import deploy
    from dtamer.runtime.activities.rebuild import load_player
    from dtamer.runtime.activities.taught import describe_taught, open_taught
    from dtamer.runtime.activities.trust import find_named
    from dtamer.runtime.display.introduction import introduction
    from dtamer.runtime.service import as_service

    if headless and "keyboard" in feedback:
        raise InputError("the keyboard needs the window: drop --headless")
    agent = load_player(path, warn)
    env = env or find_named(describe_taught(agent)["task"], path)
    with as_service() if service else nullcontext():
        with open_taught(agent, env, 0, options) as task:
            if not (task.spec.robot or headless):
                feedback = feedback or ("keyboard",)
            opening = f"Read {path}.\n{introduction(task, choice=False)}\n"
            opening += f"Running {task.name} with learning off. Ctrl-C ends it."
            ran = StepCount()
            meter = deploy(agent, task, feedback, minutes, [ran], unattended, opening)
        say("\n".join([f"Ran {ran.steps} steps{ran.last_game}.", *meter.report()]))
