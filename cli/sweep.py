"""dtamer sweep"""

import os
from contextlib import closing
from pathlib import Path

import click

from dtamer.cli.plugins import import_learners


@click.command("sweep")
@click.option("--env", metavar="ID", help="A task with a simulated trainer. [default: as in train]")
@click.option("--encoder", metavar="NAME|FILE", help="[default: as in train]")
@click.option(
    "--learner",
    "learners",
    metavar="NAME",
    multiple=True,
    callback=import_learners,
    help="A name, or my_module:Class; may be repeated. [default: dtamer's own]",
)
@click.option(
    "--trainer",
    "trainers",
    metavar="NAME",
    multiple=True,
    help="A simulated trainer; may be repeated. [default: all that the task has]",
)
@click.option(
    "--delay",
    "delays",
    multiple=True,
    help="As in train; may be repeated. [default: each learner's own]",
)
@click.option(
    "--seeds",
    type=click.IntRange(1, 10_000),
    default=3,
    metavar="N",
    help="Seeds 0 to N-1. [default: 3]",
)
@click.option("--minutes", type=float, default=15, help="Of each run. [default: 15]")
@click.option("--workers", type=click.IntRange(1, 1024), metavar="N", help="[default: one a core]")
@click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler, in place of local workers.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="sweep",
    metavar="DIR",
    help="Runs that are already there are skipped. [default: sweep]",
)
def command(
    env: str | None,
    encoder: str | None,
    learners: tuple[str, ...],
    trainers: tuple[str, ...],
    delays: tuple[str, ...],
    seeds: int,
    minutes: float,
    workers: int | None,
    scheduler: str | None,
    out: Path,
) -> None:
    """Run learners × simulated trainers × delays × seeds, on Dask."""
    from dtamer.cli.teaching import quote
    from dtamer.runtime.activities import defaults
    from dtamer.runtime.encoders.encoder import Encoder
    from dtamer.runtime.errors import InputError, require
    from dtamer.runtime.learners import DEFAULT_LEARNER
    from dtamer.runtime.tasks import open_task

    if workers and scheduler:
        raise InputError("a scheduler brings its own workers: leave out --workers")
    for module in ("distributed", "tqdm"):
        require(module, "study")
    from dtamer.trainer.experiments import cluster, sweep

    named = None if encoder is None else Encoder.open(encoder)
    with closing(open_task(defaults.default_task(named) if env is None else env, 0)) as task:
        named = named or defaults.default_encoder(task.name)
        choices = learners or [DEFAULT_LEARNER], delays or [None], trainers
        trials = sweep.plan(task, named, *choices, range(seeds), minutes)
    planned = {out / trial.name: trial for trial in trials}
    jobs, folder = sweep.unfinished(planned), click.format_filename(out)
    click.echo(
        f"Sweeping {task.name} with encoder {named.name} and simulated trainers: "
        f"{len(planned)} runs of {minutes:g} min, {len(planned) - len(jobs)} finished already."
    )
    if jobs:
        out.mkdir(parents=True, exist_ok=True)
        with cluster.connect(scheduler, min(workers or os.cpu_count() or 1, len(jobs))) as client:
            if not client.nthreads():
                click.echo(f"Waiting for a worker: dask worker {scheduler} --nthreads 1")
            cluster.send_modules(client, {name.split(":")[0] for name in learners if ":" in name})
            cluster.make_runs(client, jobs)
    click.echo(f"Wrote {len(jobs)} runs into {folder}.\nNext: dtamer report {quote(folder)}")
