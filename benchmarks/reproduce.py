"""Redo the paper's comparison on Bowling, with simulated trainers in place of its people.

    python benchmarks/reproduce.py

Each taught condition gets eight trainers: each of four kinds, with two seeds of its own.
Run it again after an interruption, and it skips the runs that are finished. `--trainers 0` runs the
baselines alone, and `--baseline-seeds 0` the taught conditions alone.
"""

import argparse
import os
from collections.abc import Iterator
from contextlib import closing
from itertools import product
from pathlib import Path

from dtamer.runtime import InputError
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.tasks import DEFAULT_TASK, open_task
from dtamer.trainer.experiments import cluster, sweep
from dtamer.trainer.experiments.baseline import Baseline
from dtamer.trainer.report.page import write_report
from dtamer.trainer.report.records import read_records

# The learner and its delay. None is the default.
CONDITIONS = [(None, None), ("paper", "uniform"), ("paper", "gamma"), ("linear", "uniform")]
BASELINES = ("ddqn", "a2c")
TRAINERS = ("coach", "novice", "judge", "adaptive")


def baselines(seeds: int, minutes: float) -> Iterator[tuple[str, Baseline]]:
    for seed, algorithm in product(range(seeds), BASELINES):
        yield f"{algorithm}_seed{seed}", Baseline(algorithm, DEFAULT_TASK, seed, minutes)


def trials(trainers: int, minutes: float) -> Iterator[tuple[str, sweep.Trial]]:
    """Trainer by trainer, so that an interruption leaves the conditions level."""
    with closing(open_task(DEFAULT_TASK, 0)) as task:
        for seed, (learner, delay) in product(range(trainers), CONDITIONS):
            choices = [learner], [delay], [TRAINERS[seed % len(TRAINERS)]], range(seed, seed + 1)
            [trial] = sweep.plan(task, Encoder.open("bowling"), *choices, minutes)
            yield trial.name, trial


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trainers", type=int, default=8, help="for each taught condition")
    parser.add_argument("--minutes", type=float, default=15, help="of teaching, in virtual time")
    parser.add_argument("--baseline-seeds", type=int, default=3)
    parser.add_argument("--baseline-minutes", type=float, default=15, help="of wall-clock time")
    parser.add_argument("--workers", type=int, default=os.cpu_count() or 1)
    parser.add_argument("--scheduler", help="a Dask scheduler, in place of local workers")
    parser.add_argument("--out", type=Path, default=Path("reproduction"))
    args = parser.parse_args()
    if args.workers < 1 or max(args.trainers, args.baseline_seeds) < 1:
        parser.exit(2, "Error: give at least one worker, and a trainer or a baseline seed\n")
    try:
        named: dict[str, Baseline | sweep.Trial] = {
            **dict(baselines(args.baseline_seeds, args.baseline_minutes)),
            **dict(trials(args.trainers, args.minutes)),
        }
        planned = {args.out / "runs" / name: job for name, job in named.items()}
        jobs = sweep.unfinished(planned)
        print(f"{len(planned)} runs, {len(planned) - len(jobs)} finished already.", flush=True)
        if jobs:
            with cluster.connect(args.scheduler, min(args.workers, len(jobs))) as client:
                cluster.make_runs(client, jobs)
        print(f"Wrote {write_report(*read_records(list(planned)), args.out / 'report')}")
    except InputError as error:
        parser.exit(1, f"Error: {error}\n")


if __name__ == "__main__":
    main()
