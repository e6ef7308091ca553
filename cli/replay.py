"""dtamer replay"""

from pathlib import Path
from typing import Any

import click

from dtamer.cli.options import (
    FLAGS,
    PATH,
    new_folder_option,
    set_option,
    task_options,
    teach_by_option,
)
from dtamer.cli.output import say


@click.command("replay")
@click.argument("path", metavar="RUN", type=PATH)
@click.option("--until", type=float, metavar="M", help="Give the agent as it was at this minute.")
@click.option("--since", type=float, metavar="M", help="Leave out all teaching before this minute.")
@teach_by_option("the run's")
@click.option("--learner", metavar="NAME", help="[default: the run's]")
@set_option("One of the learner's settings, in place of the run's; may be repeated.")
@click.option("--delay", help="As for dtamer train. [default: the run's]")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="[default: the run's]")
@click.option("--encoder", metavar="NAME|FILE", help="For the run's frames. [default: the run's]")
@click.option("--env", metavar="ID", help="The task, if it has gained actions.")
@task_options(*FLAGS.keys() - {"actions", "idle", "env-arg"})
@new_folder_option("RUN2", "beside RUN")
def command(path: Path, out: Path | None, **typed: Any) -> None:
    """Teach a fresh agent from a run's logged steps and presses."""
    from dtamer.cli.teaching import print_outcome
    from dtamer.runtime.activities.defaults import Choices
    from dtamer.runtime.activities.replay import replay
    from dtamer.runtime.storage.runlog import Run
    from dtamer.runtime.storage.runlog.folder import fresh_name

    others = {name: typed.pop(name) for name in ("since", "until", "env", "options")}
    with Run(path) as run:
        beside = path.resolve() if path.name in ("", "..") else path
        out = out or fresh_name(beside.with_name(f"{beside.name}-replay"))
        taught = replay(run, out, Choices.read(**typed), say, **others)
    say(f"Replayed {path} to learner {taught.learner_name}; the scores logged are that run's.")
    print_outcome(out)
