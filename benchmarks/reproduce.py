"""Redo the paper's comparison on Bowling, with simulated trainers in place of its people.

    python benchmarks/reproduce.py

Each taught condition gets nine trainers: judge, novice and coach, each with three seeds of its own.
Run it again after an interruption, and it skips the runs that are finished.
"""

import argparse
import os
from contextlib import closing
from pathlib import Path

from dtamer.runtime import InputError
from dtamer.runtime.encoder import Encoder
from dtamer.runtime.learners import DEFAULT_LEARNER
from dtamer.runtime.tasks import DEFAULT_TASK, open_task
from dtamer.trainer import cluster, sweep
from dtamer.trainer.baseline import ALGORITHMS, Baseline
from dtamer.trainer.report import write_report
from dtamer.trainer.report.records import read_records

CONDITIONS = [
    (DEFAULT_LEARNER, None),
    ("paper", "uniform"),
    ("paper", "gamma"),
    ("linear", "uniform"),
]
TRAINERS = ("coach", "novice", "judge")


def plan(args: argparse.Namespace) -> dict[Path, sweep.Trial | Baseline]:
    jobs: dict[Path, sweep.Trial | Baseline] = {}
    for seed in range(args.baseline_seeds):
        for algorithm in ALGORITHMS:
            baseline = Baseline(algorithm, DEFAULT_TASK, seed, args.baseline_minutes)
            jobs[args.out / "runs" / f"{algorithm}_seed{seed}"] = baseline
    encoder = Encoder.open("bowling")
    with closing(open_task(DEFAULT_TASK, 0)) as task:
        for learner, delay in CONDITIONS:
            for seed in range(args.trainers):
                trainer, seeds = TRAINERS[seed % len(TRAINERS)], range(seed, seed + 1)
                [trial] = sweep.plan(
                    task, encoder, [learner], [delay], [trainer], seeds, args.minutes
                )
                jobs[args.out / "runs" / trial.name] = trial
    return jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trainers", type=int, default=9, help="for each taught condition")
    parser.add_argument("--minutes", type=float, default=15, help="of teaching, in virtual time")
    parser.add_argument("--baseline-seeds", type=int, default=9)
    parser.add_argument("--baseline-minutes", type=float, default=15, help="of wall-clock time")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--scheduler", help="a Dask scheduler, in place of local workers")
    parser.add_argument("--out", type=Path, default=Path("reproduction"))
    args = parser.parse_args()
    try:
        planned = plan(args)
        if jobs := sweep.unfinished(planned):
            with cluster.connect(args.scheduler, min(args.workers, len(jobs))) as client:
                cluster.make_runs(client, jobs)
        print(f"Wrote {write_report(*read_records(list(planned)), args.out / 'report')}")
    except InputError as error:
        parser.exit(1, f"Error: {error}\n")


if __name__ == "__main__":
    main()
