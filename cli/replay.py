"""dtamer replay"""

from pathlib import Path

import click

from dtamer.cli.options import PATH, import_learners, new_folder_option, teach_by_option
from dtamer.cli.output import say


@click.command("replay")
@click.argument("path", metavar="RUN", type=PATH)
@teach_by_option("the run's")
@click.option("--learner", metavar="NAME", callback=import_learners, help="[default: the run's]")
@click.option("--delay", help="As for dtamer train. [default: the run's]")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="[default: the run's]")
@click.option("--encoder", metavar="NAME|FILE", help="For the run's frames. [default: the run's]")
@new_folder_option("RUN2", "beside RUN")
def command(
    path: Path,
    teach_by: str | None,
    learner: str | None,
    delay: str | None,
    seed: int | None,
    encoder: str | None,
    out: Path | None,
) -> None:
    """Teach a fresh agent from a run's logged steps and presses."""
    from dtamer.cli.teaching import print_outcome
    from dtamer.runtime.activities.defaults import choose_learner, open_encoder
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
        taught = replay(run, out, learner, delay, seed, open_encoder(encoder) if encoder else None)
        if "from" in run.settings and (learner, delay, seed, encoder) != (None,) * 4:
            say(f"What {run.settings['from']!r} had been taught before is left out.")
        if (encoder or taught.sees_pixels) and (missing := run.missing_frames()):
            say(f"{missing} steps have no frame, and are left out with their presses.")
    say(
        f"Replayed {path} to learner {taught.settings['learner']}; "
        "the scores logged are that run's."
    )
    print_outcome(out)
