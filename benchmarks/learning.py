"""Teach with dtamer's simulated trainers, and then score with learning off.

    python benchmarks/learning.py --env dtamer/Catch-v0 --minutes 5 --learner judged paper
    python benchmarks/learning.py --trainer coach judge,delay=1.2 novice,drawn

Each line of output is one combination: the mean of the seeds, its standard error, and the worst.
"""

import argparse
import itertools
import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from dtamer.runtime.activities.defaults import new_agent, open_to_teach
from dtamer.runtime.activities.evaluate import evaluate
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.feedback.simulated import Simulated, way_of
from dtamer.runtime.tasks import DEFAULT_TASK
from dtamer.runtime.tasks.options import Options


def trial(args: argparse.Namespace, learner: str, trainer: str, seed: int) -> float:
    with open_to_teach(args.env, args.encoder, seed, Options()) as (task, encoder):
        name, _, delay = learner.partition("/")
        way, inbox = None if name else way_of(task, trainer), Inbox(VirtualClock())
        agent = new_agent(task, encoder, seed, name or None, delay or None, way)
        Loop(agent, task, inbox, [Simulated(inbox, task, seed, trainer)]).run(60 * args.minutes)
        return statistics.fmean(evaluate(agent, task, args.games))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--env", default=DEFAULT_TASK)
    parser.add_argument("--encoder", help="left out: the default")
    parser.add_argument("--learner", nargs="+", default=[""], metavar="NAME[/DELAY]")
    parser.add_argument("--trainer", nargs="+", default=["novice"], metavar="NAME[,HABITS]")
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--games", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    with ProcessPoolExecutor(args.jobs) as pool:
        for case in itertools.product(args.learner, args.trainer):
            scores = list(pool.map(partial(trial, args, *case), seeds))
            error = statistics.stdev(scores) / len(scores) ** 0.5
            figures = f"{statistics.fmean(scores):.1f} ± {error:.1f} (worst {min(scores):.1f})"
            print(*case, figures, "|", *(f"{score:.0f}" for score in scores), flush=True)


if __name__ == "__main__":
    main()
