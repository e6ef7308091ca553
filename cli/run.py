"""dtamer run"""

import math
from contextlib import closing
from pathlib import Path

import click

from dtamer.cli.driving import at_hand, feedback_option


@click.command("run")
@click.argument("path", metavar="RUN|AGENT", type=click.Path(path_type=Path))
@click.option("--env", metavar="ID", help="A task or FILE.py:make. [default: the one taught]")
@feedback_option
@click.option("--minutes", type=float, default=math.inf, help="[default: until you quit]")
@click.option("--headless", is_flag=True, help="Show a game in no window.")
def command(
    path: Path, env: str | None, feedback: tuple[str, ...], minutes: float, headless: bool
) -> None:
    """Deploy a taught agent, with learning off."""
    from dtamer.cli.teaching import Commentary
    from dtamer.runtime import Agent, InputError
    from dtamer.runtime.activities.driving import deploy
    from dtamer.runtime.activities.evaluate import taught_task
    from dtamer.runtime.tasks import is_robot, open_task

    if headless and "keyboard" in feedback:
        raise InputError("the keyboard needs the window: drop --headless")
    agent = Agent.load(path)
    with closing(open_task(taught_task(path, agent) if env is None else env, 0)) as task:
        feedback = feedback or (at_hand() if is_robot(task) else () if headless else ("keyboard",))
        opening = f"Read {path}.\nRunning {task.name} with learning off. Ctrl-C ends it."
        commentary = Commentary(opening, feedback)
        meter = deploy(agent, task, feedback, minutes, [commentary])
    click.echo(f"Ran {commentary.steps} steps{commentary.last_game}.")
    for line in meter.report():
        click.echo(line)
