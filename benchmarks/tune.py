"""Search a learner's settings on the tasks of grades.py, by the cross-entropy method.

    python benchmarks/tune.py deep-coach step_size=1e-4:1e-2 entropy=0.003:2 batch=4:64

Each setting is drawn on a log scale, at first from its range. All the candidates of a round meet
the same simulated trainers, and the next round is drawn near the best third. Seeds begin at 100,
and the tasks that grades.py keeps for checking are left out.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import grades
import numpy as np

from dtamer.runtime.learners import LEARNERS

TUNING = "CartPole", "Pendulum", "Lander", "MountainCar", "Pong", "LavaGap", "Defend", "Park"
FIRST_SEED = 100


def grade(args: argparse.Namespace, seed: int, settings: list[str]) -> list[float]:
    """Each task's, from 0 to 1."""
    args, found = argparse.Namespace(**vars(args), set=settings), []
    for name in args.tasks:
        encoder, chance, best = grades.prepare(args, name)
        found.append((grades.trial(args, name, encoder, seed).scores[0] - chance) / (best - chance))
    return np.clip(found, 0, 1).round(2).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("learner", choices=LEARNERS)
    parser.add_argument("ranges", nargs="+", metavar="KEY=LOW:HIGH")
    parser.add_argument("--tasks", nargs="+", default=TUNING)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--candidates", type=int, default=18, help="in each round")
    parser.add_argument("--encoders", type=Path, default=Path("encoders/grades"))
    parser.add_argument("--jobs", type=int, default=2)
    parser.set_defaults(
        minutes=10, habits="", delay=None, check=[], encoder=None, arch=None, pretrain_minutes=15
    )
    args, rng = parser.parse_args(), np.random.default_rng(0)
    keys, ranges = zip(*(each.split("=") for each in args.ranges), strict=True)
    low, high = np.log([[float(end) for end in each.split(":")] for each in ranges]).T
    mean, spread, defaults = (low + high) / 2, (high - low) / 3, LEARNERS[args.learner].defaults

    def written(point: np.ndarray) -> list[str]:
        values = zip(keys, np.exp(point), strict=True)
        return [
            f"{k}={round(v) if type(getattr(defaults, k)) is int else v:.3g}" for k, v in values
        ]

    with ProcessPoolExecutor(args.jobs) as pool:
        list(pool.map(partial(grades.prepare, args), args.tasks))
        for seed in range(FIRST_SEED, FIRST_SEED + args.rounds):
            points, means = (
                rng.normal(mean, spread, (args.candidates, len(keys))).clip(low, high),
                [],
            )
            candidates = [written(point) for point in points]
            results = pool.map(partial(grade, args, seed), candidates)
            for settings, found in zip(candidates, results, strict=True):
                means.append(np.mean(found))
                print(f"{means[-1]:.2f}", found, *settings, flush=True)
            best = points[np.argsort(means)[-args.candidates // 3 :]]
            mean, spread = best.mean(0), (spread + best.std(0)) / 2
            print(f"After seed {seed}, the middle of the best:", *written(mean), flush=True)


if __name__ == "__main__":
    main()
