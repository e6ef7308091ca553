"""Atari games, with the same settings whichever id names them."""

import gymnasium
from gymnasium.envs.registration import EnvSpec

from dtamer.runtime.errors import require
from dtamer.runtime.tasks.gym import GAME_STEPS, GymTask, named_actions

CONSOLE = {"frameskip": 4, "repeat_action_probability": 0.0, "full_action_space": False}
MAX_WAIT = 30  # idle steps before a game; the console is deterministic, so this varies the starts

BOWLING_ACTIONS = {"noop": 0, "bowl": 1, "up": 2, "down": 3}  # the paper's four
BOWLING_CROP = (80, 176, 0, 160)  # the lane, without the score and the marks for each frame


class AtariTask(GymTask):
    def reset(self) -> None:
        super().reset()
        for _ in range(self.env.np_random.integers(MAX_WAIT + 1)):
            self.apply(0)


def is_atari(spec: EnvSpec) -> bool:
    return str(spec.entry_point).startswith("ale_py.")


def open_atari(spec: EnvSpec, seed: int) -> AtariTask:
    ale_py = require("ale_py", "atari")
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    game = spec.kwargs["game"]
    name = f"ALE/{game.title().replace('_', '')}-v5"
    env = gymnasium.make(name, max_episode_steps=GAME_STEPS, disable_env_checker=True, **CONSOLE)
    settings = CONSOLE | {"game_steps": GAME_STEPS, "max_wait": MAX_WAIT}
    if game == "bowling":
        return AtariTask(env, name, BOWLING_ACTIONS, seed, settings, BOWLING_CROP)
    return AtariTask(env, name, named_actions(env, spec), seed, settings)
