"""From what the user typed to a Gymnasium specification."""

import difflib
import importlib.util

import gymnasium
from gymnasium.envs.registration import EnvSpec

from dtamer.runtime.errors import InputError, require
from dtamer.runtime.tasks.gym_check import OLD_GYM, is_in_old_registry
from dtamer.runtime.userscode import import_module, is_module_name

gymnasium.register("dtamer/Catch-v0", "dtamer.runtime.tasks.catch:Catch")


def find_task(name: str) -> tuple[str, EnvSpec]:
    """Return the full name, which opens the same task in another process, and its entry."""
    module, colon, typed = name.rpartition(":")
    if colon:
        _import_users(module)
        if not _matches(typed) and is_in_old_registry(typed):
            raise InputError(f"{name} {OLD_GYM}")
    if not _matches(typed) and (typed.startswith("ALE/") or importlib.util.find_spec("ale_py")):
        require("ale_py", "atari")  # registers its games
    if not (matches := _matches(typed)):
        raise InputError(f"there is no task {name!r}: {_remedy(typed)}")
    spec = max(matches, key=lambda spec: spec.version or 0)
    return f"{module}{colon}{spec.id}", spec


def _matches(typed: str) -> list[EnvSpec]:
    """An id without its version matches every version."""
    specs = gymnasium.registry.values()
    return [spec for spec in specs if typed in (spec.id, spec.id.removesuffix(f"-v{spec.version}"))]


def _import_users(module: str) -> None:
    if not is_module_name(module):
        raise InputError(
            f"{module!r} is not a module name: write the task as my_module:MyTask-v0, "
            "or my_robot.py:make"
        )
    import_module(module)


def _remedy(typed: str) -> str:
    # Of ids with one bare name, such as Bowling-v4 and ALE/Bowling-v5, the newest is kept.
    specs = sorted(gymnasium.registry.values(), key=lambda spec: spec.version or 0)
    ids = {spec.name.lower(): spec.id for spec in specs if "NoFrameskip" not in spec.name}
    bare = typed.lower().rpartition("/")[2].partition("-v")[0]
    if near := difflib.get_close_matches(bare, ids, n=2, cutoff=0.8):
        return f"did you mean {' or '.join(ids[name] for name in near)}?"
    if importlib.util.find_spec("ale_py"):
        return "give a Gymnasium id, such as ALE/Bowling-v5 or dtamer/Catch-v0"
    return "give a Gymnasium id, such as dtamer/Catch-v0; Atari games need pip install '.[atari]'"
