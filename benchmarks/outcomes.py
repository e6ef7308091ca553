"""Teach by outcomes on several tasks, with one set of settings, and score with learning off.

    python benchmarks/outcomes.py [TASK ...] [--set optimism=0] [--first-seed 100]

Coach, Novice and Judge are Bowling's simulated trainers on lane.py, and give the game's score. The
others give a grade: 0 is random play, and 1 a script that does what the trainer wants.
"""

import argparse
import json
import math
import os
import statistics
from collections import deque
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from typing import Any

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import gymnasium
import numpy as np
import opinions
from lane import Alley

from dtamer.runtime.agent.core import Agent
from dtamer.runtime.feedback.simulated import bowling
from dtamer.runtime.feedback.simulated.trainer import Trainer
from dtamer.runtime.learners.episodic import Episodic
from dtamer.runtime.learners.interface import Setup
from dtamer.runtime.specs import Axes, action_spec

GAMES, SCORED_SEED = 12, 10**6


class World(Trainer):
    """A task with a state vector, and the simulated trainer who watches it."""

    actions: Any
    rate, steps, every = 5.0, 100, (1.2, 2.0)  # a second; a game; seconds between two opinions

    def begin(self, rng: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def move(self, action: Any) -> tuple[np.ndarray, float]:
        raise NotImplementedError

    def wanted(self) -> Any:
        raise NotImplementedError

    def progress(self) -> tuple[float, bool]:
        """What is to rise, in amounts that a person would notice, and whether it is enough."""
        raise NotImplementedError

    def reset(self, rng: np.random.Generator) -> np.ndarray:
        self._seen: deque[float] = deque(maxlen=round(1.5 * self.rate) + 1)
        self._due = 0.0
        return self.begin(rng)

    def look(self, game: None, t: float) -> None:
        """Say whether things are better than they were a second and a half ago."""
        self._now, (level, enough) = t, self.progress()
        self._seen.append(level)
        if t >= self._due and len(self._seen) == self._seen.maxlen:
            self._due, gain = t + self._random.uniform(*self.every), level - self._seen[0]
            self._react(t, 1 if enough else (gain > 1) - (gain < -1))


class Pendulum(World):
    """The trainer says only whether it got higher, and praises it at the top."""

    actions, rate, steps, every = Axes({"torque": (-2.0, 2.0)}), 4.0, 200, (0.8, 1.4)

    def begin(self, rng: np.random.Generator) -> np.ndarray:
        self._env = gymnasium.make("Pendulum-v1").unwrapped
        return self._env.reset(seed=int(rng.integers(2**30)))[0]

    def move(self, action: Any) -> tuple[np.ndarray, float]:
        return self._env.step(action)[:2]

    def wanted(self) -> Any:
        return opinions.pendulum(self._env)

    def progress(self) -> tuple[float, bool]:
        return 20 * (height := math.cos(self._env.state[0])), height > 0.9


class Park(World):
    """Drive to a spot, and wait there. The trainer says whether it got closer."""

    actions: Any = ("wait", "up", "down", "left", "right")
    moves = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)])

    def begin(self, rng: np.random.Generator) -> np.ndarray:
        self._state = rng.uniform((0, 0, 0.3), (1, 1, 0.7))
        return self._state

    @property
    def gap(self) -> np.ndarray:
        return np.array([self._state[2], 0.5]) - self._state[:2]

    def move(self, action: Any) -> tuple[np.ndarray, float]:
        by = action if isinstance(self.actions, Axes) else self.moves[action]
        self._state = (self._state + np.append(0.04 * by, 0)).clip(0, 1)
        return self._state, self.progress()[1]

    def wanted(self) -> Any:
        if isinstance(self.actions, Axes):
            return (25 * self.gap).clip(-1, 1)
        return int((self.moves @ self.gap).argmax())

    def progress(self) -> tuple[float, bool]:
        return -(distance := math.hypot(*self.gap)) / 0.05, distance < 0.15


class Glide(Park):
    """The same, with two axes."""

    actions = Axes({"down": (-1.0, 1.0), "right": (-1.0, 1.0)})


def play(world: World, act: Callable[[np.ndarray], Any], new_episode: Callable[[], Any]) -> float:
    rng, total = np.random.default_rng(SCORED_SEED), 0.0
    for _ in range(GAMES):
        state = world.reset(rng)
        new_episode()
        for _ in range(world.steps):
            state, reward = world.move(act(state))
            total += reward
    return total


@cache
def references(kind: type[World]) -> tuple[float, float]:
    world, rng = kind(0), np.random.default_rng(0)
    spec = action_spec(world.actions)
    return play(world, lambda _: spec.sample(rng), list), play(
        world, lambda _: world.wanted(), list
    )


def grade(kind: type[World], settings: dict, seed: int) -> float:
    world, rng = kind(seed), np.random.default_rng(seed)
    saved = {"learner_version": Episodic.version, "learner_settings": settings}
    agent = Agent(None, world.actions, seed, "episodic", rate=world.rate, saved=saved)
    for step in range(round(600 * world.rate)):
        if step % world.steps == 0:
            state = world.reset(rng)
            agent.new_episode()
        state, _ = world.move(agent.act(state, step / world.rate))
        world.look(None, now := (step + 1) / world.rate)
        for t, value in world.presses_until(now):
            agent.feedback(value, t)
    agent.learning = False
    chance, best = references(kind)
    return (play(world, partial(agent.act, t=600), agent.new_episode) - chance) / (best - chance)


def bowl(kind: type[bowling.Judge], settings: dict, seed: int) -> float:
    """The learner is driven by itself, as an Agent would standardise a state vector."""
    alley, trainer, rng = Alley(seed), kind(seed), np.random.default_rng(seed)
    learner = Episodic(Setup(len(alley.features()), 4, None, rng, settings=settings))
    for step in range(18_000):
        alley.step(learner.act(alley.features(), step / 20, True, True).action)
        trainer.watch(alley.lane, now := (step + 1) / 20)
        for t, value in trainer.presses_until(now):
            learner.feedback(value, t)
        if alley.score is not None:
            alley = Alley(rng.random())
            learner.new_episode()
    scores = []
    for alley in map(Alley, range(SCORED_SEED, SCORED_SEED + 3)):
        learner.new_episode()
        for _ in range(4500):
            if alley.score is None:
                alley.step(learner.act(alley.features(), 900, False, False).action)
        scores.append(alley.score or sum(alley.rolls))
    return statistics.fmean(scores)


TASKS = {kind.__name__: partial(grade, kind) for kind in (Pendulum, Park, Glide)}
TASKS |= {k.__name__: partial(bowl, k) for k in (bowling.Coach, bowling.Novice, bowling.Judge)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=list(TASKS), help=" ".join(TASKS))
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    settings = {key: json.loads(value) for key, value in (each.split("=") for each in args.set)}
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    with ProcessPoolExecutor(args.jobs) as pool:
        for name in args.names:
            got = list(pool.map(partial(TASKS[name], settings), seeds))
            error = statistics.stdev(got) / len(got) ** 0.5
            figures = f"{statistics.fmean(got):.3g} ± {error:.2g} |"
            print(f"{name:9}", figures, *(f"{each:.3g}" for each in got), flush=True)


if __name__ == "__main__":
    main()
