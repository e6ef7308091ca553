"""dtamer play"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from dtamer.cli.options import new_folder_option, task_options
from dtamer.cli.output import say

if TYPE_CHECKING:
    from dtamer.runtime.tasks.options import Options

CUT = " (cut by the step limit)"


@click.command("play")
@click.option("--env", metavar="ID", help="A Gymnasium task. [default: Bowling]")
@click.option("--games", type=click.IntRange(1, 100), default=2, metavar="N", help="[default: 2]")
@new_folder_option()
@task_options("observe", "crop")
def command(options: "Options", env: str | None, games: int, out: Path | None) -> None:
    """Play a task yourself, and log the scores."""
    import secrets

    from dtamer.cli.teaching import quote
    from dtamer.runtime.activities.defaults import default_run
    from dtamer.runtime.activities.play import play
    from dtamer.runtime.activities.trust import open_named
    from dtamer.runtime.storage.runlog import Run
    from dtamer.runtime.tasks import DEFAULT_TASK

    out = out or default_run("play")
    seed = secrets.randbits(31)  # a fixed one would give every visit the same games
    with open_named(env or DEFAULT_TASK, seed, options) as task:
        play(out, task, games, seed)
    with Run(out) as run:
        scores = " ".join(f"{game.score:.12g}" + CUT * game.cut for game in run.games())
    say(f"Wrote {out}. {f'Scores: {scores}' if scores else 'No game was finished.'}")
    say(f"An agent can begin from these games: dtamer train --demos {quote(out)}")
    say(f"Next: dtamer report {quote(out)}")
