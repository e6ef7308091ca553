"""The check that every Gymnasium task gets as it is opened, and what older ones are forgiven."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

import gymnasium
from gymnasium.spaces import Tuple

from dtamer.runtime.errors import InputError

OLD_GYM = "is built on the old gym package: in its code, write import gymnasium as gym"


def check_env(name: str, env: Any) -> tuple[gymnasium.Env, list[str]]:
    """Return it with today's interface, and notes on what that took. Nothing is played."""
    if any(_is_old(each) for each in (env, getattr(env, "action_space", None))):
        raise InputError(f"{name} {OLD_GYM}")
    if not isinstance(env, gymnasium.Env):
        raise InputError(f"{name} is not an environment: derive its class from gymnasium.Env")
    for space in ("observation_space", "action_space"):
        if not isinstance(getattr(env, space, None), gymnasium.Space):
            raise InputError(f"{name} has no {space}: set it to one of gymnasium.spaces")
    wrapper = None
    inner = env
    while isinstance(inner, gymnasium.Wrapper):
        wrapper, inner = inner, inner.env
    if isinstance(wrapper, Forgiving):  # it has been opened before
        return env, wrapper.notes
    forgiving = Forgiving(name, inner)
    if wrapper is None:
        return forgiving, forgiving.notes
    wrapper.env = forgiving
    return env, forgiving.notes


def is_in_old_registry(task_id: str) -> bool:
    registry = getattr(sys.modules.get("gym.envs"), "registry", {})
    return any(known.startswith(task_id) for known in getattr(registry, "env_specs", registry))


class Forgiving(gymnasium.Wrapper):
    """Takes `reset`, `step` and `render` as Gym had them before 0.26, too."""

    def __init__(self, name: str, env: gymnasium.Env) -> None:
        super().__init__(env)
        self._name, self._seeded = name, _takes(env.reset, "seed")
        self._options, self.notes = _takes(env.reset, "options"), []
        if not self._seeded:
            self.notes.append("Its reset takes no seed, so --seed may not repeat its games.")
        modes = [*env.metadata.get("render_modes", ()), *env.metadata.get("render.modes", ())]
        self._mode = {"mode": "rgb_array"} if "mode" in _parameters(env.render) else {}
        if "rgb_array" in modes and not env.render_mode:
            if "render_mode" in _parameters(type(env).__init__) and not self._mode:
                self.notes.append(
                    'It was made without render_mode="rgb_array", so its render is unused.'
                )
            else:  # it cannot be asked when it is made
                env.render_mode = "rgb_array"

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        arguments = {"options": options} if self._options else {}
        if self._seeded:
            arguments["seed"] = seed
        elif seed is not None:
            gymnasium.Env.reset(self.env, seed=seed)
            if callable(set_seed := getattr(self.env, "seed", None)):
                set_seed(seed)
        space = self.env.observation_space
        match result := self.env.reset(**arguments):
            case (_, dict()) if isinstance(space, Tuple) and space.contains(result):
                pass
            case (observation, dict() | None as info):
                return observation, info or {}
            case None:
                raise InputError(
                    f"reset in {self._name} returned nothing: return observation, {{}}"
                )
        return result, {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        match result := self.env.step(action):
            case (observation, reward, ended, cut_short, info):
                return observation, reward, ended, cut_short, info
            case (observation, reward, done, info):
                return observation, reward, done, False, info
        raise InputError(
            f"step in {self._name} returned {result!r:.40}: "
            "return observation, reward, terminated, truncated, info"
        )

    def render(self) -> Any:
        return self.env.render(**self._mode)


def _is_old(thing: object) -> bool:
    return any(kind.__module__.split(".")[0] == "gym" for kind in type(thing).__mro__)


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(function).parameters)


def _takes(function: Callable[..., Any], keyword: str) -> bool:
    parameters = _parameters(function)
    return keyword in parameters or any(p.kind == p.VAR_KEYWORD for p in parameters.values())
