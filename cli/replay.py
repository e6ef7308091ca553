"""dtamer replay"""

from pathlib import Path

import click

from dtamer.cli.plugins import import_learners


@click.command("replay")
@click.argument("path", metavar="RUN", type=click.Path(path_type=Path))
@click.option("--learner", metavar="NAME", callback=import_learners, help="[default: the run's]")
@click.option("--delay", help="As for dtamer train. [default: the run's]")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="[default: the run's]")
@click.option("--encoder", metavar="NAME|FILE", help="For the run's frames. [default: the run's]")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="RUN2",
    help="The folder to create. [default: a new one beside RUN]",
)
def command(
    path: Path,
    learner: str | None,
    delay: str | None,
    seed: int | None,
    encoder: str | None,
    out: Path | None,
) -> None:
    """Teach a fresh agent from a run's logged steps and presses."""
    from dtamer.cli.teaching import print_outcome
    from dtamer.runtime.activities.replay import replay
    from dtamer.runtime.encoders.encoder import VECTOR, Encoder
    from dtamer.runtime.errors import InputError
    from dtamer.runtime.storage.runlog import Run
    from dtamer.runtime.storage.runlog.folder import fresh_name

    if encoder == VECTOR:
        raise InputError("a replay observes what its run did: give a picture's --encoder, or none")
    with Run(path) as run:
        beside = path.resolve() if path.name in ("", "..") else path
        out = out or fresh_name(beside.with_name(f"{beside.name}-replay"))
        replay(run, out, learner, delay, seed, Encoder.open(encoder) if encoder else None)
        if "from" in run.settings and (learner, delay, seed, encoder) != (None,) * 4:
            click.echo(f"What {run.settings['from']!r} had been taught before is left out.")
    click.echo(f"Replayed {click.format_filename(path)}; the scores logged are that run's.")
    print_outcome(out)
