"""Teach the simulated arm to reach a ball, and count the balls that it then reaches.

    python benchmarks/arm.py [--observe state|image|both] [--habits takeovers=1] [--env-arg K=V]

The trainer is simulated, and presses and takes over. Each agent is scored with learning off, on the
same starts and balls. An encoder is pretrained for each camera, and kept in --encoders.
This needs the benchmark extra.
"""

import argparse
import statistics
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from grades import HERE, SCORED_SEED, Script, score

from dtamer.runtime.activities.defaults import new_agent, open_to_teach
from dtamer.runtime.agent.actor import RandomActor
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox, Step, Watcher
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.feedback.simulated import Simulated
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.options import Options, parse_env_args

ARM = f"{HERE.parent}/examples/sim_arm.py:make_fast"


class Guided(Watcher):
    def __init__(self) -> None:
        self.steps: list[bool] = []

    def on_step(self, step: Step) -> None:
        self.steps.append(step.guided)


def pretrained(args: argparse.Namespace, options: Options) -> str:
    stem = args.encoders / options.env_args.get("camera", "usual")
    encoder, checkpoint = stem.with_suffix(".onnx"), stem.with_suffix(".pt")
    if not encoder.exists():
        flags = Options(env_args=options.env_args).as_flags()
        pretrain = ["pretrain", "--env", ARM, *flags, "--minutes", 2, "--out", checkpoint]
        for command in (pretrain, ["export", checkpoint, "--out", encoder]):
            dtamer = [sys.executable, "-c", "from dtamer.cli.main import main; main()"]
            subprocess.run([*dtamer, *map(str, command)], check=True)
    return str(encoder)


def references(options: Options, games: int) -> tuple[float, float]:
    """What random play reaches, and a script that does what the trainer wants."""
    with closing(open_task(ARM, SCORED_SEED, Options("state").over(options))) as task:
        script = Script(task, task.env.unwrapped.table.way_to_ball)
        random = RandomActor(task.spec.actions, 0, task.spec.pace.rate)
        return score(random, task, games, VirtualClock()), score(
            script, task, games, VirtualClock()
        )


def trial(
    args: argparse.Namespace, options: Options, encoder: str, seed: int
) -> tuple[float, float]:
    """The share of the balls that it reaches, and of the lesson for which it was guided."""
    inbox, guided = Inbox(VirtualClock()), Guided()
    with open_to_teach(ARM, encoder, seed, options) as (task, found):
        agent, trainer = new_agent(task, found, seed), Simulated(inbox, task, seed, args.habits)
        Loop(agent, task, inbox, [trainer, guided]).run(60 * args.minutes)
        agent.learning = False
        agent.new_episode()
        task.reseed(SCORED_SEED)
        reached = score(agent, task, args.games, VirtualClock(60 * args.minutes))
    return reached, statistics.fmean(guided.steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--observe", choices=["state", "image", "both"], default="state")
    parser.add_argument("--habits", default="takeovers=1", help="the trainer's")
    parser.add_argument("--env-arg", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--actions", help="the joints that are taught; left out, all six")
    parser.add_argument("--encoder", help="such as general; none is then pretrained")
    parser.add_argument("--encoders", type=Path, default=Path("encoders/arm"))
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--games", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    # Beside a camera, the sensors read only the joints.
    env_args = {"ball": args.observe == "state"} | parse_env_args(args.env_arg)
    options = Options(args.observe, args.actions, env_args=env_args)
    encoder = "vector" if args.observe == "state" else args.encoder or pretrained(args, options)
    reached = []
    for seed in range(args.first_seed, args.first_seed + args.seeds):
        share, guided = trial(args, options, encoder, seed)
        reached.append(share)
        print(
            f"Seed {seed}: {share:.0%} reached; guided for {guided:.0%} of the lesson", flush=True
        )
    chance, best = references(Options(env_args=env_args), args.games)
    print(f"Mean {statistics.fmean(reached):.0%}; random play {chance:.0%}, the script {best:.0%}")


if __name__ == "__main__":
    main()
