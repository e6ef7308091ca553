"""Teach with a simulated trainer, perhaps a flawed one, then score with learning off.

    python benchmarks/learning.py --env dtamer/Catch-v0 --minutes 5 --learner judged paper
    python benchmarks/learning.py --trainer coach judge --variant plain slow wrong

Each line of output is one combination: the mean of the seeds, its standard error, and the worst.
"""

import argparse
import itertools
import random
import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from dtamer.runtime.activities.defaults import new_agent, open_to_teach
from dtamer.runtime.activities.evaluate import evaluate
from dtamer.runtime.feedback.simulated import TRAINERS
from dtamer.runtime.specs import USUAL_RATE
from dtamer.runtime.tasks import DEFAULT_TASK
from dtamer.runtime.tasks.options import Options

VARIANTS = {
    "plain": "the trainer as it is",
    "slow": "twice the delay",
    "wrong": "twice as many wrong keys",
    "fading": "the share of presses that are made halves every 5 minutes",
    "none": "no presses",
    "shuffled": "each press has the value of one picked at random from those so far",
    "reversed": "good for bad, and bad for good",
    "guided": "for the first minute, the trainer also plays (Bowling)",
}
GUIDED_SECONDS, HALF_LIFE = 60, 300


def guide(ram) -> int:
    """Walk to the middle of the pins and bowl straight."""
    from dtamer.runtime.feedback.simulated.bowling import AIMING, PIN_ROWS, Lane

    lane = Lane.from_ram(ram)
    if lane.phase != AIMING:
        return 0
    return 2 if lane.row + 1 < round(statistics.fmean(lane.pins or PIN_ROWS)) else 1


def trial(args, learner: str, style: str, variant: str, seed: int) -> float:
    with open_to_teach(args.env, args.encoder, seed, Options()) as (task, encoder):
        game, trainer = task.env.unwrapped, TRAINERS[task.name][style](seed)
        trainer.delay *= 2 if variant == "slow" else 1
        trainer.wrong *= 2 if variant == "wrong" else 1
        name, _, delay = learner.partition("/")
        agent = new_agent(
            task, encoder, seed, name or None, delay or None, None if name else trainer.teach_by
        )
        chance, values = random.Random(f"variant {seed}"), []
        task.reset()
        for step in range(round(args.minutes * 60 * USUAL_RATE)):
            now = step / USUAL_RATE
            action = agent.act(task.observe(), now)
            if variant == "guided" and now < GUIDED_SECONDS:
                action = guide(game.ale.getRAM())
                agent.override(action, guided=True)
            done = task.apply(action).done
            trainer.look(game, now + 1 / USUAL_RATE)
            for t, value in trainer.presses_until(now + 1 / USUAL_RATE):
                values.append(value)
                made = {"none": 0, "fading": 0.5 ** (t / HALF_LIFE)}.get(variant, 1)
                if chance.random() < made:
                    altered = {"shuffled": chance.choice(values), "reversed": -value}
                    agent.feedback(altered.get(variant, value), t)
            if done:
                task.reset()
                agent.new_episode()
        return statistics.fmean(evaluate(agent, task, args.games))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name}: {meaning}" for name, meaning in VARIANTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--env", default=DEFAULT_TASK)
    parser.add_argument("--encoder", help="left out: the default")
    parser.add_argument("--learner", nargs="+", default=[""], metavar="NAME[/DELAY]")
    parser.add_argument("--trainer", nargs="+", default=["novice"])
    parser.add_argument("--variant", nargs="+", default=["plain"], choices=VARIANTS)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--games", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    with ProcessPoolExecutor(args.jobs) as pool:
        for case in itertools.product(args.learner, args.trainer, args.variant):
            scores = list(pool.map(partial(trial, args, *case), seeds))
            error = statistics.stdev(scores) / len(scores) ** 0.5
            figures = f"{statistics.fmean(scores):.1f} ± {error:.1f} (worst {min(scores):.1f})"
            print(*case, figures, "|", *(f"{score:.0f}" for score in scores), flush=True)


if __name__ == "__main__":
    main()
