"""Teach many tasks with one set of settings and a simulated trainer, and grade each agent.

    python benchmarks/grades.py [TASK ...] [--habits drawn] [--learner paper] [--set hidden=16]

A grade of 0 is random play, and 1 a script that does what the trainer wants. An encoder is
pretrained for each picture and kept in --encoders, unless --encoder names one for them all.
RoomBall and RoomLine are taught by day, and scored both by day and in the evening.
This needs the benchmark extra.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
import opinions
from scipy.stats import spearmanr

from dtamer.cli.options import parse_settings
from dtamer.runtime.activities.defaults import new_agent, open_to_teach
from dtamer.runtime.agent.actor import Actor
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox, Step, Watcher
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.control.progress import Progress
from dtamer.runtime.feedback.simulated import Simulated
from dtamer.runtime.feedback.simulated.trainer import Wish
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options

HERE = Path(__file__).parent
SCORED_SEED = 10**6  # every agent plays the same games


class Entry(NamedTuple):
    env: str
    options: Options
    opinion: Callable[[Any], Wish]
    games: int  # scored
    other_light: str | None = None  # the agent is scored again in this, with no more teaching


def state(**options: Any) -> Options:
    return Options("state", **options)


def picture(steps: int | None = None, env_args: dict | None = None, **options: Any) -> Options:
    limit = {"max_episode_steps": steps} if steps else {}
    return Options("image", env_args=limit | (env_args or {}), **options)


DOOM = {"frame_skip": 2, "objects_info_enabled": True, "screen_resolution": "RES_160X120"}
BALL = f"{HERE.parent}/examples/sim_rover_ball.py"
LINE = f"{HERE.parent}/examples/sim_rover.py:make_fast"
CLUTTERED = picture(env_args={"cluttered": True})
TASKS = {
    "CartPole": Entry("CartPole-v1", state(rate=3, idle="none"), opinions.cartpole, 5),
    "Pendulum": Entry("Pendulum-v1", state(rate=4), opinions.pendulum, 10),
    "Lander": Entry(
        "LunarLander-v3",
        state(rate=4, repeat=2, env_args={"max_episode_steps": 400}),
        opinions.lander,
        10,
    ),
    "MountainCar": Entry("MountainCar-v0", picture(rate=10), opinions.mountaincar, 4),
    "Pong": Entry(
        "ALE/Pong-v5",
        picture(1000, {"frameskip": 2}, rate=10, actions="stay=0,up=2,down=3"),
        opinions.Pong(),
        3,
    ),
    "LavaGap": Entry(
        "minigrid:MiniGrid-LavaGapS6-v0",
        picture(30, {"highlight": False}, rate=1, actions="left,right,forward", idle="none"),
        opinions.grid,
        20,
    ),
    "Defend": Entry(
        "vizdoom.gymnasium_wrapper:VizdoomDefendCenter-v1",
        picture(700, DOOM | {"death_penalty": 0}, rate=10, actions="wait=0,left=3,right=2,fire=1"),
        opinions.defend,
        4,
    ),
    "Park": Entry(f"{HERE}/worlds.py:Park", picture(), opinions.park, 12),
    "Acrobot": Entry("Acrobot-v1", state(rate=3), opinions.acrobot, 8),
    "FrozenLake": Entry(
        "FrozenLake-v1",
        picture(20, {"is_slippery": False}, rate=1, idle="none"),
        opinions.maze,
        10,
    ),
    "Chase": Entry(f"{HERE}/worlds.py:Chase", picture(), opinions.chase, 10),
    "Ball": Entry(BALL, picture(), opinions.rover, 2),
    "Line": Entry(LINE, picture(), opinions.rover, 1),
    "RoomBall": Entry(BALL, CLUTTERED, opinions.rover, 2, other_light="evening"),
    "RoomLine": Entry(LINE, CLUTTERED, opinions.rover, 1, other_light="evening"),
}


class Script(Actor):
    def __init__(self, task: Task, choose: Callable[[], Any]) -> None:
        super().__init__(task.spec.actions)
        self._choose = choose

    def act(self, frame: Any, t: float) -> Any:
        return self._choose()


class Total(Watcher):
    score = 0.0

    def on_step(self, step: Step) -> None:
        self.score += step.reward


def score(actor: Any, task: Task, games: int, clock: VirtualClock) -> float:
    Loop(actor, task, Inbox(clock), [total := Total()]).run(games=games)
    return total.score / games


def reference(name: str, obedient: bool) -> float:
    entry, rng = TASKS[name], np.random.default_rng(0)
    with closing(open_task(entry.env, SCORED_SEED, entry.options)) as task:
        actions = task.spec.actions

        def obey() -> Any:
            if (wish := entry.opinion(task.env.unwrapped)) is None:
                return actions.rest
            return actions.clip(wish) if actions.continuous else actions.names.index(wish[0])

        script = Script(task, obey if obedient else partial(actions.sample, rng))
        return score(script, task, entry.games, VirtualClock())


def prepare(args: argparse.Namespace, name: str) -> tuple[str, float, float]:
    """The encoder, and the scores that grade 0 and 1. Both are kept for next time."""
    entry, stem = TASKS[name], args.encoders / name
    encoder, checkpoint, kept = (stem.with_suffix(end) for end in (".onnx", ".pt", ".json"))
    args.encoders.mkdir(parents=True, exist_ok=True)
    if not kept.exists():
        kept.write_text(json.dumps([reference(name, obedient) for obedient in (False, True)]))
    if entry.options.observe == "image" and args.encoder:
        return args.encoder, *json.loads(kept.read_text())
    if entry.options.observe == "image" and not encoder.exists():
        pretrain = ["pretrain", "--env", entry.env, *entry.options.as_flags(), "--out", checkpoint]
        pretrain += ["--minutes", args.pretrain_minutes, *(["--arch", args.arch] * bool(args.arch))]
        for command in (pretrain, ["export", checkpoint, "--out", encoder]):
            dtamer = [sys.executable, "-c", "from dtamer.cli.main import main; main()"]
            subprocess.run([*dtamer, *map(str, command)], check=True, stdout=subprocess.DEVNULL)
    return str(encoder) if encoder.exists() else "vector", *json.loads(kept.read_text())


class Checks(Watcher):
    """Keeps a copy of the agent, and the level of progress that was shown, at these minutes."""

    def __init__(self, agent: Agent, progress: Progress, minutes: Sequence[float]) -> None:
        self._agent, self._progress, self._due = agent, progress, sorted(minutes)
        self.kept: list[tuple[Agent, float]] = []

    def on_step(self, step: Step) -> None:
        if self._due and step.t >= 60 * self._due[0]:
            self._due.pop(0)
            self.keep()

    def keep(self) -> None:
        self.kept.append((self._agent.player(), self._progress.sign.level or 0))


class Result(NamedTuple):
    scores: list[float]  # as taught and, if the task has one, in its other light
    checks: list[tuple[float, float]]  # the level that was shown and the score, the end's last


def trial(args: argparse.Namespace, name: str, encoder: str, seed: int) -> Result:
    entry, inbox = TASKS[name], Inbox(VirtualClock())
    with open_to_teach(entry.env, encoder, seed, entry.options) as (task, found):
        settings = dict(parse_settings(args.set))
        agent = new_agent(task, found, seed, args.learner, args.delay, settings=settings)
        own = hasattr(task.env.unwrapped, "simulated_trainer")
        trainer = Simulated(inbox, task, seed, args.habits, None if own else entry.opinion)
        checks = Checks(agent, progress := Progress(), args.check)
        Loop(agent, task, inbox, [trainer, progress, checks]).run(60 * args.minutes)
        checks.keep()

    def play(player: Agent, **change: str) -> float:
        options = replace(entry.options, env_args=entry.options.env_args | change)
        with closing(open_task(entry.env, SCORED_SEED, options)) as task:
            return score(player, task, entry.games, VirtualClock(60 * args.minutes))

    checked = [(level, play(player)) for player, level in checks.kept]
    others = [play(agent.player(), light=entry.other_light)] if entry.other_light else []
    return Result([checked[-1][1], *others], checked)


def show(name: str, scores: Sequence[float], chance: float, best: float) -> float:
    """Print a row of grades, and return their mean."""
    grades = [(each - chance) / (best - chance) for each in scores]
    mean, listed = statistics.fmean(grades), " ".join(f"{grade:5.2f}" for grade in grades)
    print(f"{name:12}{mean:5.2f} | {listed} | scores {chance:.4g} to {best:.4g}", flush=True)
    return mean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=list(TASKS), help=" ".join(TASKS))
    parser.add_argument("--habits", default="", help="the trainer's, as in drawn,takeovers=1")
    parser.add_argument("--learner", help="left out: the default")
    parser.add_argument("--delay", help="that the learner assumes; left out: its own")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="one of the learner's settings",
    )
    parser.add_argument("--encoder", help="for every picture, such as general; none is pretrained")
    parser.add_argument("--encoders", type=Path, default=Path("encoders/grades"))
    parser.add_argument("--arch", help="of an encoder that is not yet there")
    parser.add_argument("--pretrain-minutes", type=float, default=1)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--check", type=float, nargs="+", default=[], help="grade at these too")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    seeds, means, signs = range(args.first_seed, args.first_seed + args.seeds), [], []
    with ProcessPoolExecutor(args.jobs) as pool:
        prepared = dict(zip(args.names, pool.map(partial(prepare, args), args.names), strict=True))
        trials = {
            name: [pool.submit(trial, args, name, encoder, seed) for seed in seeds]
            for name, (encoder, *_) in prepared.items()
        }
        for name, (_, chance, best) in prepared.items():
            results = [each.result() for each in trials[name]]
            as_taught, *others = zip(*(result.scores for result in results), strict=True)
            signs += [(np.array(r.checks) - (0, chance)) / (1, best - chance) for r in results]
            means.append(min(show(name, as_taught, chance, best), 1))
            for scores in others:
                show(f"  {TASKS[name].other_light}", scores, chance, best)
    print(
        f"Mean {statistics.fmean(means):.2f}, a task counting as 1 at most; worst {min(means):.2f}"
    )
    ends, every = np.array(signs)[:, -1], np.reshape(signs, (-1, 2))
    for when, pairs in (("the end", ends), ("every check", every))[: 1 + bool(args.check)]:
        rank = spearmanr(pairs[:, 0], np.minimum(pairs[:, 1], 1)).statistic
        print(f"Progress and grade, at {when}: a rank correlation of {rank:.2f} in {len(pairs)}")


if __name__ == "__main__":
    main()
