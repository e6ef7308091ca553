"""From an id, or an environment that a user has made, to a task. Older ones are adapted."""

import difflib
import importlib.util
import sys
from collections.abc import Callable
from inspect import signature
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Tuple

from dtamer.runtime.errors import InputError, require
from dtamer.runtime.tasks.gym.task import GymTask
from dtamer.runtime.tasks.gym.wrappers import Inserted, layers, own
from dtamer.runtime.tasks.options import Options
from dtamer.runtime.userscode import import_module, is_module_name, place

GAME_STEPS = 4500  # ends a game that has no limit of its own, even if the agent stands still
RENDERING = {"render_mode": "rgb_array"}
OLD_GYM = "is built on the old gym package: in its code, write import gymnasium as gym"

gymnasium.register("dtamer/Catch-v0", "dtamer.runtime.tasks.catch:Catch")
gymnasium.register("dtamer/EasyCatch-v0", "dtamer.runtime.tasks.catch:EasyCatch")


def find_task(name: str) -> tuple[str, EnvSpec]:
    """Return the full name, which opens the same task in another process, and its entry."""
    module, colon, typed = name.rpartition(":")
    if colon:
        if not is_module_name(module):
            raise InputError(
                f"{module!r} is not a module name: write the task as my_module:MyTask-v0, "
                "or my_robot.py:make"
            )
        import_module(module)
        if not _matches(typed) and _is_in_old_registry(typed):
            raise InputError(f"{name} {OLD_GYM}")
    if not _matches(typed) and (typed.startswith("ALE/") or importlib.util.find_spec("ale_py")):
        require("ale_py", "atari")  # registers its games
    if not (matches := _matches(typed)):
        raise InputError(f"there is no task {name!r}: {_remedy(typed)}")
    spec = max(matches, key=lambda spec: spec.version or 0)
    return f"{module}{colon}{spec.id}", spec


def open_gym(name: str, spec: EnvSpec, seed: int, options: Options) -> GymTask:
    arguments = {"max_episode_steps": spec.max_episode_steps or GAME_STEPS} | options.env_args
    env = make_env(spec, arguments)
    if "rgb_array" in env.metadata.get("render_modes", ()) and not env.render_mode:
        env.close()
        try:
            env = make_env(spec, arguments | RENDERING)
        except InputError:  # it lists the mode, but does not take the argument
            env = make_env(spec, arguments)
    env, notes = _check_env(name, env)
    settings = {"game_steps": arguments["max_episode_steps"]}
    return GymTask(env, name, seed, options, settings, notes=notes)


def adopt_gym(
    name: str, env: gymnasium.Env, seed: int, options: Options, borrowed: bool = False
) -> GymTask:
    """An environment that the user has made."""
    env, notes = _check_env(name, env)
    steps = own(layers(env), "_max_episode_steps") or GAME_STEPS
    limited = gymnasium.wrappers.TimeLimit(env, steps)
    if borrowed:  # its owner may go on with it
        vars(limited)["close"] = lambda: None
    return GymTask(limited, name, seed, options, {"game_steps": steps}, notes=notes)


def make_env(spec: EnvSpec | str, arguments: dict[str, Any]) -> gymnasium.Env:
    name = spec if isinstance(spec, str) else spec.id
    try:
        return gymnasium.make(spec, **{"disable_env_checker": True} | arguments)
    except (gymnasium.error.Error, ImportError) as error:  # these name the package to install
        raise InputError(f"cannot open {name}: {' '.join(str(error).split())}") from error
    except Exception as error:  # it is the task's own code, and may fail in any way
        cause = " ".join(str(error).split()).partition(" was raised from")[0]
        if "Gym is incompatible" in cause:
            raise InputError(f"{name} {OLD_GYM}") from error
        # Gymnasium raises a TypeError afresh, with the task's own as its context.
        line = place(error.__context__ or error) or place(error)
        raise InputError(
            f"cannot open {name} ({type(error).__name__}: {cause:.200}): "
            f"{f'see {line}, and ' * bool(line)}check any --env-arg against its own arguments"
        ) from error


def _check_env(name: str, env: Any) -> tuple[gymnasium.Env, list[str]]:
    """Return it with today's interface, and notes on what that took. Nothing is played."""
    if any(_is_old(each) for each in (env, getattr(env, "action_space", None))):
        raise InputError(f"{name} {OLD_GYM}")
    if hasattr(env, "num_envs") and not isinstance(env, gymnasium.Env):
        raise InputError(f"{name} is a batch of environments: return one of them")
    if not isinstance(env, gymnasium.Env):
        raise InputError(f"{name} is not an environment: derive its class from gymnasium.Env")
    for space in ("observation_space", "action_space"):
        if not isinstance(getattr(env, space, None), gymnasium.Space):
            raise InputError(f"{name} has no {space}: set it to one of gymnasium.spaces")
    *_, wrapper, inner = None, *layers(env)
    if _is_robot(inner):
        raise InputError(
            f"{name} holds a robot, which nothing could stop in a game: "
            "have a function return the robot itself, unwrapped, and name that as my_robot.py:make"
        )
    adapted = wrapper if isinstance(wrapper, _Compatibility) else _Compatibility(name, inner)
    if wrapper not in (None, adapted):  # else it is bare, or has been opened before
        wrapper.env = adapted
    return adapted if wrapper is None else env, adapted.opening_notes


class _Compatibility(Inserted):
    """Takes `reset`, `step` and `render` as Gym had them before 0.26, too."""

    def __init__(self, name: str, env: gymnasium.Env) -> None:
        mode = {"mode": "rgb_array"} if "mode" in signature(env.render).parameters else {}
        takes = [key for key in ("seed", "options") if _takes(env.reset, key)]
        notes: list[str] = []
        super().__init__(env, _name=name, _mode=mode, _takes=takes, opening_notes=notes)
        if "seed" not in takes:
            notes.append("Its reset takes no seed, so --seed may not repeat its games.")
        modes = [*env.metadata.get("render_modes", ()), *env.metadata.get("render.modes", ())]
        if "rgb_array" in modes and not env.render_mode:
            if "render_mode" in signature(type(env).__init__).parameters and not mode:
                notes.append(
                    'It was made without render_mode="rgb_array", so its render is unused.'
                )
            else:  # it cannot be asked when it is made
                env.render_mode = "rgb_array"

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        arguments = {key: {"seed": seed, "options": options}[key] for key in self._takes}
        if seed is not None and "seed" not in arguments:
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


def _matches(typed: str) -> list[EnvSpec]:
    """An id without its version matches every version."""
    specs = gymnasium.registry.values()
    return [spec for spec in specs if typed in (spec.id, spec.id.removesuffix(f"-v{spec.version}"))]


def _remedy(typed: str) -> str:
    # Of ids with one bare name, such as Bowling-v4 and ALE/Bowling-v5, the newest is kept.
    specs = sorted(gymnasium.registry.values(), key=lambda spec: spec.version or 0)
    ids = {spec.name.lower(): spec.id for spec in specs if "NoFrameskip" not in spec.name}
    bare = typed.lower().rpartition("/")[2].partition("-v")[0]
    space, slash, _ = typed.partition("/")
    module = space if slash and space not in {spec.namespace for spec in specs} else "my_module"
    form = (
        f"for a task that a module registers, write module:id, as in {module}:{typed or 'Task-v0'}"
    )
    if near := difflib.get_close_matches(bare, ids, n=2, cutoff=0.8):
        return f"did you mean {' or '.join(ids[name] for name in near)}? Or, {form}"
    extra = (
        "" if importlib.util.find_spec("ale_py") else "; Atari games need pip install '.[atari]'"
    )
    return f"give a Gymnasium id, such as dtamer/Catch-v0, or, {form}{extra}"


def _is_in_old_registry(task_id: str) -> bool:
    registry = getattr(sys.modules.get("gym.envs"), "registry", {})
    return any(known.startswith(task_id) for known in getattr(registry, "env_specs", registry))


def _is_robot(env: object) -> bool:
    parts = set(dir(env))
    return parts >= {"actions", "apply", "stop"} and bool(parts & {"camera", "sensors"})


def _is_old(thing: object) -> bool:
    return any(kind.__module__.split(".")[0] == "gym" for kind in type(thing).__mro__)


def _takes(function: Callable[..., Any], keyword: str) -> bool:
    parameters = signature(function).parameters
    return keyword in parameters or any(p.kind == p.VAR_KEYWORD for p in parameters.values())
