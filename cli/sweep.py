"""dtamer sweep"""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dtamer.cli.options import FOLDER, set_option, task_options, teach_by_option
from dtamer.cli.output import say

if TYPE_CHECKING:
    from dtamer.runtime.tasks.options import Options


@click.command("sweep")
@click.option("--env", metavar="ID", help="A task with a simulated trainer. [default: as in train]")
@click.option("--encoder", metavar="NAME|FILE", help="[default: as in train]")
@click.option(
    "--learner",
    "learners",
    metavar="NAME",
    multiple=True,
    help="A name, or my_module:Class; may be repeated. [default: as in train]",
)
@teach_by_option("as in train")
@set_option(
    "A learner's setting. Repeat a KEY to compare its values; LEARNER.KEY is for one alone.", True
)
@click.option(
    "--trainer",
    "trainers",
    metavar="NAME",
    multiple=True,
    help="A simulated trainer, with any habits, as in coach,delay=1.2; may be repeated. "
    "[default: all that the task has]",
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
    type=FOLDER,
    default="sweep",
    metavar="DIR",
    help="Runs that are already there are skipped. [default: sweep]",
)
@task_options()
def command(
    options: "Options",
    env: str | None,
    encoder: str | None,
    learners: tuple[str, ...],
    teach_by: str | None,
    settings: list[tuple[str, Any]],
    trainers: tuple[str, ...],
    delays: tuple[str, ...],
    seeds: int,
    minutes: float,
    workers: int | None,
    scheduler: str | None,
    out: Path,
) -> None:
    """Run learners × settings × simulated trainers × delays × seeds, on Dask."""
    from dtamer.runtime.activities.defaults import Choices, open_to_teach
    from dtamer.runtime.display.introduction import introduction
    from dtamer.runtime.encoders.encoder import VECTOR
    from dtamer.runtime.errors import InputError, quote, require

    if workers and scheduler:
        raise InputError("a scheduler brings its own workers: leave out --workers")
    for module in ("distributed", "tqdm"):
        require(module, "study")
    from dtamer.trainer.experiments import cluster, sweep

    named = [Choices.read(teach_by, learner=name).learner for name in learners or [None]]

    def plan(task: Any, found: Any = VECTOR) -> list[sweep.Trial]:
        """It is also tried before any pretraining, to refuse a mistake at once."""
        typed = options if env else replace(task.options, observe=options.observe, picture=None)
        choices = named, delays or [None], trainers, range(seeds)
        return sweep.plan(task, found, *choices, minutes, typed, settings)

    with open_to_teach(env, encoder, 0, options, say, plan) as (task, found):
        trials = plan(task, found)
    jobs = sweep.unfinished(planned := sweep.place(trials, out, say))
    say(introduction(task))
    say(
        f"Sweeping {task.name} with encoder {trials[0].encoder} and simulated trainers: "
        f"{len(planned)} runs of {minutes:g} min, {len(planned) - len(jobs)} finished already."
    )
    if jobs:
        out.mkdir(parents=True, exist_ok=True)
        with cluster.connect(scheduler, min(workers or os.cpu_count() or 1, len(jobs))) as client:
            if not client.nthreads():
                say(f"Waiting for a worker: dask worker {scheduler} --nthreads 1")
            cluster.send_modules(client, {name.split(":")[0] for name in learners if ":" in name})
            cluster.make_runs(client, jobs)
    say(f"Wrote {len(jobs)} runs into {out}.\nNext: dtamer report {quote(out)}")
