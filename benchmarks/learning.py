"""Teach with a simulated trainer, perhaps a flawed one, then score with learning off.

    python benchmarks/learning.py --env dtamer/Catch-v0 --minutes 5 --learner kernel paper
    python benchmarks/learning.py --trainer coach judge --variant plain slow wrong
    python benchmarks/learning.py --learner kernel --without nothing daring ruts

Each line of output is one combination: the mean of the seeds, its standard error, and the worst.
"""

import argparse
import itertools
import random
import statistics
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from unittest.mock import patch

from dtamer.runtime import Agent
from dtamer.runtime.activities.defaults import short_name
from dtamer.runtime.activities.evaluate import evaluate
from dtamer.runtime.feedback.simulated import TRAINERS
from dtamer.runtime.learners import kernel
from dtamer.runtime.specs import USUAL_RATE
from dtamer.runtime.tasks import DEFAULT_TASK, open_task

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

# Each part of the kernel learner, and the constant that takes it out.
PARTS = {
    "nothing": (kernel, "DARING", kernel.DARING),
    "daring": (kernel, "DARING", 0),
    "calm": (kernel, "CALM", 1),
    "habit": (kernel, "HABIT", 0),
    "effort": (kernel.head, "EFFORT", 0),
    "sharing": (kernel.head, "SHARED", 0),
    "horizon": (kernel.ledger, "HORIZON", 0.5),
    "forgetting": (kernel.ledger, "MEMORY", 1),
    "ruts": (kernel.ruts, "SAME", float("nan")),  # not 0, as a distance can round below it
    "objection": (kernel, "OBJECTED", 0),
    "zoom": (kernel.zoom, "RARE", 0),
}


def guide(ram) -> int:
    """Walk to the middle of the pins and bowl straight."""
    from dtamer.runtime.feedback.simulated.bowling import AIMING, PIN_ROWS, Scene

    scene = Scene.from_ram(ram)
    if scene.phase != AIMING:
        return 0
    return 2 if scene.row + 1 < round(statistics.fmean(scene.pins or PIN_ROWS)) else 1


def trial(args, learner: str, style: str, variant: str, without: str, seed: int) -> float:
    with patch.object(*PARTS[without]), closing(open_task(args.env, seed)) as task:
        game, trainer = task.env.unwrapped, TRAINERS[task.name][style](seed)
        trainer.delay *= 2 if variant == "slow" else 1
        trainer.wrong *= 2 if variant == "wrong" else 1
        name, _, delay = learner.partition("/")
        encoder = args.encoder or short_name(task.name)
        agent = Agent(encoder, task.spec.actions, seed, name, delay or None)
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
    parser.add_argument("--encoder", help="left out: the task's packaged one, grey for kernel")
    parser.add_argument("--learner", nargs="+", default=["dual"], metavar="NAME[/DELAY]")
    parser.add_argument("--trainer", nargs="+", default=["novice"])
    parser.add_argument("--variant", nargs="+", default=["plain"], choices=VARIANTS)
    parser.add_argument("--without", nargs="+", default=["nothing"], choices=PARTS)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--games", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    if args.without != ["nothing"] and args.learner != ["kernel"]:
        parser.error("--without takes parts out of kernel: add --learner kernel")
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    with ProcessPoolExecutor(args.jobs) as pool:
        for case in itertools.product(args.learner, args.trainer, args.variant, args.without):
            scores = list(pool.map(partial(trial, args, *case), seeds))
            error = statistics.stdev(scores) / len(scores) ** 0.5
            figures = f"{statistics.fmean(scores):.1f} ± {error:.1f} (worst {min(scores):.1f})"
            print(
                *case[:-1],
                "without",
                case[-1],
                figures,
                "|",
                *(f"{score:.0f}" for score in scores),
                flush=True,
            )


if __name__ == "__main__":
    main()
