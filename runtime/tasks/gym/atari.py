"""Atari games, with the same settings whichever id names them."""

import numpy as np
from gymnasium.envs.registration import EnvSpec

from dtamer.runtime.errors import command_line, require
from dtamer.runtime.tasks.gym.opening import GAME_STEPS, RENDERING, make_env
from dtamer.runtime.tasks.gym.task import GymTask
from dtamer.runtime.tasks.options import Options

CONSOLE = {"frameskip": 4, "repeat_action_probability": 0.0, "full_action_space": False}
MAX_WAIT = 30  # idle steps before a game; the console is deterministic, so this varies the starts

BOWLING_ACTIONS = {"noop": 0, "bowl": 1, "up": 2, "down": 3}  # the paper's four
BOWLING_CROP = (80, 176, 0, 160)  # the lane, without the score and the marks for each frame


class AtariTask(GymTask):
    def reset(self) -> None:
        super().reset()
        noop = np.zeros(self.env.action_space.shape or (), int)[()]
        for _ in range(self.env.np_random.integers(MAX_WAIT + 1)):
            self._observation = self.env.step(noop)[0]


def is_atari(spec: EnvSpec) -> bool:
    return str(spec.entry_point).startswith("ale_py.")


def open_atari(spec: EnvSpec, seed: int, options: Options) -> AtariTask:
    ale_py = require("ale_py", "atari")
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    game = spec.kwargs["game"]
    name = f"ALE/{game.title().replace('_', '')}-v5"
    arguments = {"max_episode_steps": GAME_STEPS, **CONSOLE, **RENDERING} | options.env_args
    settings = {key: arguments[key] for key in CONSOLE}
    settings |= {"game_steps": arguments["max_episode_steps"], "max_wait": MAX_WAIT}
    named, crop = (BOWLING_ACTIONS, BOWLING_CROP) if game == "bowling" else (None, None)
    named = None if arguments["full_action_space"] else named
    if isinstance(arguments["frameskip"], list):  # a range, which JSON has made a list
        arguments["frameskip"] = tuple(arguments["frameskip"])
    env = make_env(name, arguments)
    notes = [] if spec.id == name else [_swap(spec, name, env.unwrapped.spec)]
    return AtariTask(env, name, seed, options, settings, named, crop, notes)


def _swap(asked: EnvSpec, name: str, opened: EnvSpec | None) -> str:
    ours = opened.kwargs if opened else {}
    lost = {key: value for key, value in asked.kwargs.items() if ours.get(key) != value}
    lost.pop("render_mode", None)
    said = f"{asked.id} is opened as {name}, with the settings of every Atari game here"
    flags = command_line(Options(env_args=lost).as_flags())
    return f"{said}; for its own, add {flags}" if lost else f"{said}."
