"""Gymnasium environments as tasks."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Discrete

from dtamer.runtime.encoders.preprocess import Crop, Frame
from dtamer.runtime.errors import InputError
from dtamer.runtime.tasks.interface import Outcome
from dtamer.runtime.tasks.sdl import quieten_sdl

GAME_STEPS = 4500  # ends a game that has no limit of its own, even if the agent stands still

# Gymnasium's own tasks do not name their actions. The idle one comes first.
ACTIONS = {
    "Acrobot": {"coast": 1, "clockwise": 0, "anticlockwise": 2},
    "CartPole": {"left": 0, "right": 1},
    "LunarLander": {"coast": 0, "left engine": 1, "main engine": 2, "right engine": 3},
    "MountainCar": {"coast": 1, "left": 0, "right": 2},
}


class GymTask:
    """The picture is the observation if that is an image, and the rendering if not."""

    def __init__(
        self,
        env: gymnasium.Env,
        name: str,
        actions: dict[str, int],
        seed: int,
        settings: dict[str, Any],
        crop: Crop | None = None,
    ) -> None:
        self.env, self.name, self.actions, self.crop = env, name, list(actions), crop
        self._codes = list(actions.values())
        self._rendered = not _is_image(env.observation_space)
        picture = "rendering" if self._rendered else "observation"
        self.settings = settings | {"picture": picture, "action_codes": self._codes}
        self._seed: int | None = seed

    def reset(self) -> None:
        self._observation, _ = self.env.reset(seed=self._seed)
        self._seed = None

    def observe(self) -> Frame:
        frame = np.asarray(self.env.render() if self._rendered else self._observation)
        return frame[..., 0] if frame.shape[2:] == (1,) else frame

    def apply(self, action: int) -> Outcome:
        self._observation, reward, ended, cut_short, _ = self.env.step(self._codes[action])
        return Outcome(action, float(reward), bool(ended or cut_short))

    def stop(self) -> None:
        """A game stands still between steps."""

    def close(self) -> None:
        self.env.close()


def open_gym(name: str, spec: EnvSpec, seed: int) -> GymTask:
    quieten_sdl()
    steps = spec.max_episode_steps or GAME_STEPS
    env = _make(spec, max_episode_steps=steps)
    _check_actions(name, env)
    if not _is_image(env.observation_space):
        env.close()
        if "rgb_array" not in env.metadata.get("render_modes", ()):
            raise InputError(
                f"{name} has no image: give it uint8 H×W×3 observations, or rgb_array rendering"
            )
        env = _make(spec, max_episode_steps=steps, render_mode="rgb_array")
    return GymTask(env, name, named_actions(env, spec), seed, {"game_steps": steps})


def adopt_gym(name: str, env: gymnasium.Env, seed: int) -> GymTask:
    """An environment that the user's function has made."""
    _check_actions(name, env)
    if not _is_image(env.observation_space) and env.render_mode != "rgb_array":
        env.close()
        raise InputError(
            f'{name} has no image: give it uint8 H×W×3 observations, or render_mode="rgb_array"'
        )
    actions = named_actions(env, env.spec or EnvSpec("Made"))
    steps = (env.spec and env.spec.max_episode_steps) or GAME_STEPS
    limited = gymnasium.wrappers.TimeLimit(env, steps)
    return GymTask(limited, name, actions, seed, {"game_steps": steps})


def named_actions(env: gymnasium.Env, spec: EnvSpec) -> dict[str, int]:
    """Each action's name, and its number in the environment."""
    space = env.action_space
    assert isinstance(space, Discrete)
    codes = range(int(space.start), int(space.start + space.n))
    if env.has_wrapper_attr("get_action_meanings"):
        names = [str(name).lower() for name in env.get_wrapper_attr("get_action_meanings")()]
        if len(names) == len(set(names)) == len(codes):
            return dict(zip(names, codes, strict=True))
    return ACTIONS.get(spec.name) or {f"action {code}": code for code in codes}


def _check_actions(name: str, env: gymnasium.Env) -> None:
    if not isinstance(space := env.action_space, Discrete):
        env.close()
        kind = "continuous" if isinstance(space, Box) else type(space).__name__
        raise InputError(
            f"{name} has {kind} actions: choose a task with Discrete ones, "
            "or register it inside gymnasium.wrappers.DiscretizeAction"
        )


def _make(spec: EnvSpec, **options: Any) -> gymnasium.Env:
    try:
        return gymnasium.make(spec, disable_env_checker=True, **options)
    except (gymnasium.error.Error, ImportError) as error:  # these name the package to install
        raise InputError(f"cannot open {spec.id}: {' '.join(str(error).split())}") from error


def _is_image(space: gymnasium.Space) -> bool:
    return (
        isinstance(space, Box)
        and space.dtype == np.uint8
        and len(space.shape) >= 2
        and space.shape[2:] in ((), (1,), (3,))
    )
