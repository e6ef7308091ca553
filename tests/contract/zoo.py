"""One small task with any observation space and any action space: `--env zoo.py:make`.

It checks each action against its space, and scores 1 whenever an action's last number is positive.
"""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple

from dtamer.runtime.feedback.simulated.trainer import Glancer

PICTURE = Box(0, 255, (20, 30, 3), np.uint8)
OBSERVATIONS = {
    "picture": PICTURE,
    "channels first": Box(0, 255, (3, 20, 30), np.uint8),
    "floats": Box(0, 1, (20, 30, 3)),
    "vector": Box(np.array([-1e-6, 0, 5, -1e9]), np.array([1e-6, 1, 5.001, 1e9]), dtype=float),
    "discrete": Discrete(5, start=-2),
    "tuple": Tuple([Discrete(3), Box(-1, 1, (2, 2)), MultiBinary(2)]),
    "dict": Dict(camera=PICTURE, arm=Dict(joints=Box(-1, 1, (3,)), gear=Discrete(2)), note=Text(4)),
}
ACTIONS = {
    "discrete": Discrete(3, start=1),
    "axis": Box(-2, 2, (1,)),
    "axes": Box(np.float32([[0.1, -1], [-3, 0]]), np.float32([[0.3, 1], [-1, 9]])),
    "multidiscrete": MultiDiscrete([3, 2], start=[-1, 0]),
    "multibinary": MultiBinary(3),
    "many buttons": MultiBinary(12),
}


class Fan(Glancer):
    def see(self, game):
        return game.score

    def judge(self, before, after):
        return 1 if after > before else -1


class Zoo(gymnasium.Env):
    simulated_trainer = Fan

    def __init__(self, observation_space, action_space, steps=12):
        self.observation_space, self.action_space, self.steps = (
            observation_space,
            action_space,
            steps,
        )
        self.taken, self.score = [], 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.age = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), f"{action!r} is not in {self.action_space}"
        self.taken.append(action)
        self.age, self.score = (
            self.age + 1,
            self.score + (reward := float(np.ravel(action)[-1] > 0)),
        )
        return self.observation_space.sample(), reward, self.age == self.steps, False, {}


def make(observations="vector", actions="discrete", steps=12):
    return Zoo(OBSERVATIONS[observations], ACTIONS[actions], steps)
