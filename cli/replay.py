"""dtamer replay"""

from pathlib import Path
from typing import Any

import click

from dtamer.cli.options import (
    FLAGS,
    PATH,
    import_learners,
    new_folder_option,
    task_options,
    teach_by_option,
)
from dtamer.cli.output import say


@click.command("replay")
@click.argument("path", metavar="RUN", type=PATH)
@click.option("--until", type=float, metavar="M", help="Give the agent as it was at this minute.")
@click.option("--since", type=float, metavar="M", help="Leave out all teaching before this minute.")
@teach_by_option("the run's")
@click.option("--learner", metavar="NAME", callback=import_learners, help="[default: the run's]")
@click.option("--delay", help="As for dtamer train. [default: the run's]")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="[default: the run's]")
@click.option("--encoder", metavar="NAME|FILE", help="For the run's frames. [default: the run's]")
@click.option("--env", metavar="ID", help="The task, if it has gained actions.")
@task_options(*FLAGS.keys() - {"actions", "idle", "env-arg"})
@new_folder_option("RUN2", "beside RUN")
def command(
    path: Path,
    teach_by: str | None,
    learner: str | None,
    delay: str | None,
    seed: int | None,
    encoder: str | None,
    out: Path | None,
    **others: Any,
) -> None:
    """Teach a fresh agent from a run's logged steps and presses."""
    from dtamer.cli.teaching import print_outcome
    from dtamer.runtime.activities.defaults import choose_learner, open_encoder
    from dtamer.runtime.activities.rebuild import Changes
    from dtamer.runtime.activities.replay import replay
    from dtamer.runtime.encoders.encoder import VECTOR
    from dtamer.runtime.errors import InputError
    from dtamer.runtime.storage.runlog import Run
    from dtamer.runtime.storage.runlog.folder import fresh_name

    if encoder == VECTOR:
        raise InputError("a replay observes what its run did: give a picture's --encoder, or none")
    learner = learner if teach_by is None else choose_learner(learner, teach_by)
    with Run(path) as run:
        beside = path.resolve() if path.name in ("", "..") else path
        out = out or fresh_name(beside.with_name(f"{beside.name}-replay"))
        changes = Changes(learner, delay, seed, open_encoder(encoder) if encoder else None)
        taught = replay(run, out, changes, say, **others)
    say(
        f"Replayed {path} to learner {taught.settings['learner']}; "
        "the scores logged are that run's."
    )
    print_outcome(out)
