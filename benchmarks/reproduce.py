"""Redo the paper's comparison on Bowling, with a simulated trainer in place of its people.

    python benchmarks/reproduce.py PAPER.onnx

PAPER.onnx is an encoder of `--arch paper`, which the paper's learners take. The default learner has
the packaged one. Run it again after an interruption, and it skips the runs that are finished.
`--seeds 0` runs the baselines alone, and `--baseline-seeds 0` the taught conditions alone.
"""

import argparse
import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import groupby, product
from pathlib import Path

import numpy as np

from dtamer.runtime import InputError
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.tasks import DEFAULT_TASK, open_task
from dtamer.trainer.experiments import cluster, sweep
from dtamer.trainer.experiments.baseline import Baseline
from dtamer.trainer.report.page import write_report
from dtamer.trainer.report.records import Record, read_records

# The learner and its delay. None is the default.
CONDITIONS = [(None, None), ("paper", "uniform"), ("paper", "gamma"), ("linear", "uniform")]
BASELINES = ("ddqn", "a3c")
SCORES = 40, 80, 120, 160  # which part the games, for their share of praise


def baselines(names: Sequence[str], seeds: int, minutes: float) -> Iterator[tuple[str, Baseline]]:
    for seed, algorithm in product(range(seeds), names):
        yield f"{algorithm}_seed{seed}", Baseline(algorithm, DEFAULT_TASK, seed, minutes)


def trials(
    encoder: str, trainer: str, seeds: int, minutes: float
) -> Iterator[tuple[str, sweep.Trial]]:
    """Seed by seed, so that an interruption leaves the conditions level."""
    with closing(open_task(DEFAULT_TASK, 0)) as task:
        for seed, (learner, delay) in product(range(seeds), CONDITIONS):
            choices = [learner], [delay], [trainer], range(seed, seed + 1)
            own = Encoder.open(encoder if learner else "bowling")
            [trial] = sweep.plan(task, own, *choices, minutes)
            yield trial.name, trial


def show_habits(runs: Sequence[Record]) -> None:
    """The figures by which the adaptive trainer is compared with the logs of people."""
    by_time, by_score = np.zeros((2, 5, 2))
    for run in runs:
        (minutes, values), (ends, scores) = run.presses.T, run.games.T
        bad, game = (values < 0).astype(int), ends.searchsorted(minutes)
        np.add.at(by_time, ((5 * minutes / run.minutes).astype(int).clip(max=4), bad), 1)
        scored = game < len(ends)
        np.add.at(by_score, (np.digitize(scores[game[scored]], SCORES), bad[scored]), 1)
    rate = np.median([len(run.presses) / run.minutes for run in runs])
    timed, scored = ((x[:, 0] / x.sum(1).clip(1)).round(2) for x in (by_time, by_score))
    print(f"{runs[0].method} {runs[0].delay}: {rate:.0f} presses a minute.")
    print(f"  Share of praise in each fifth of a run {timed}, and by the game's score {scored}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("encoder", metavar="PAPER.onnx")
    parser.add_argument("--trainer", default="adaptive")
    parser.add_argument("--seeds", type=int, default=10, help="for each taught condition")
    parser.add_argument("--minutes", type=float, default=15, help="of teaching, in virtual time")
    parser.add_argument("--baselines", nargs="+", choices=BASELINES, default=BASELINES)
    parser.add_argument("--baseline-seeds", type=int, default=3)
    parser.add_argument("--baseline-minutes", type=float, default=15, help="of wall-clock time")
    parser.add_argument("--workers", type=int, default=os.cpu_count() or 1)
    parser.add_argument("--scheduler", help="a Dask scheduler, in place of local workers")
    parser.add_argument("--out", type=Path, default=Path("reproduction"))
    args = parser.parse_args()
    if args.workers < 1 or max(args.seeds, args.baseline_seeds) < 1:
        parser.exit(2, "Error: give at least one worker, and a seed or a baseline seed\n")
    try:
        timed = baselines(args.baselines, args.baseline_seeds, args.baseline_minutes)
        taught = trials(args.encoder, args.trainer, args.seeds, args.minutes)
        paths = []
        # A baseline goes by the wall clock, so each has the computer to itself.
        for named, workers in (dict(taught), args.workers), (dict(timed), 1):
            planned = {args.out / "runs" / name: job for name, job in named.items()}
            jobs, paths = sweep.unfinished(planned), [*paths, *planned]
            print(f"{len(planned)} runs, {len(planned) - len(jobs)} finished already.", flush=True)
            if jobs:
                with cluster.connect(args.scheduler, min(workers, len(jobs))) as client:
                    cluster.make_runs(client, jobs)
        records, notes = read_records(paths)
        pressed = sorted((r for r in records if len(r.presses)), key=lambda r: (r.method, r.delay))
        for _, runs in groupby(pressed, lambda run: (run.method, run.delay)):
            show_habits(list(runs))
        print(f"Wrote {write_report(records, notes, args.out / 'report')}")
    except InputError as error:
        parser.exit(1, f"Error: {error}\n")


if __name__ == "__main__":
    main()
