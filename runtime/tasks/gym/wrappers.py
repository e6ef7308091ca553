"""What an environment's wrappers do to all that it declares."""

import ast
import gc
import inspect
import math
import re
import textwrap
from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from functools import partial
from typing import Any

import numpy as np
from gymnasium import ActionWrapper, Env, ObservationWrapper, Space, Wrapper, wrappers
from gymnasium.spaces import Discrete

from dtamer.runtime.errors import InputError

KEEP_MEANING = wrappers.ClipAction, wrappers.RescaleAction, wrappers.StickyAction
READS = ast.BinOp, ast.Compare, ast.FormattedValue  # which leave what they are given as it was


class Inserted(Wrapper):
    """For one of ours among a user's, whose wrappers may get and set attributes of `self.env`."""

    def __init__(self, env: Env, **kept: Any) -> None:
        vars(self).update(vars(Wrapper(env)), **kept)

    def __getattr__(self, name: str) -> Any:
        return self.__getattribute__(name) if name.startswith("__") else getattr(self.env, name)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value) if name in vars(self) else setattr(self.env, name, value)


def layers(env: Env) -> list[Any]:
    """The wrappers, outermost first, and then the environment itself."""
    return [env, *layers(env.env)] if isinstance(env, Wrapper) else [env]


def own(among: Sequence[Env], attribute: str, default: Any = None) -> Any:
    """The outermost layer's. What a wrapper only forwards by `__getattr__` is not its own."""
    for layer in among:
        look: Any = inspect.getattr_static if isinstance(layer, Wrapper) else getattr
        if look(layer, attribute, own) is not own:
            return getattr(layer, attribute)
    return default


def is_gymnasiums(kind: type) -> bool:
    return kind.__module__.startswith("gymnasium.")


def bounded_actions(env: Env) -> Space:
    """ClipAction declares no bounds, and keeps to those of what it wraps."""
    space = env.action_space
    for layer in layers(env):
        if isinstance(layer, wrappers.ClipAction) and layer.action_space is space:
            space = layer.env.action_space
    return space


def changes_actions(layer: Env) -> bool:
    """Whether an action may mean something else beneath this layer."""
    if not isinstance(layer, Wrapper) or type(layer) in KEEP_MEANING:
        return False
    if isinstance(layer, ActionWrapper) or layer.action_space != layer.env.action_space:
        return True
    written = [vars(kind) for kind in type(layer).__mro__ if not is_gymnasiums(kind)]
    mutable = not isinstance(layer.action_space, Discrete)
    return not all(
        _hands_on(method, mutable) if name == "step" else "step" not in _names_in(method)
        for methods in written
        for name, method in methods.items()
        if name != "reset"
    )


def describe_wrappers(env: Env) -> dict[str, bool]:
    """What they do to observations that no space shows."""
    names = " ".join(type(layer).__name__ for layer in layers(env))
    stacked = bool(re.search(r"FrameStack|Stack\w*Frame", names))
    return {"stacked": stacked, "normalised": any(map(normalises, layers(env)))}


def switch_off_statistics(task: str, env: Env) -> list[str]:
    """Running statistics would begin afresh in each process, and mean something else there.

    Those that the user has frozen are left. Return a note on each that is switched off.
    """
    notes, every = [], layers(env)
    for depth, layer in enumerate(every):
        if isinstance(layer, wrappers.NormalizeReward) and layer.update_running_mean:
            vars(layer)["step"] = partial(Wrapper.step, layer)
            notes.append("Its NormalizeReward is switched off, so that scores can be compared.")
        if normalises(layer):
            for each in [*(out for out in every[:depth] if _clips(task, out, layer)), layer]:
                vars(each)["observation"] = np.float32
            notes.append(f"Its {type(layer).__name__} is switched off: the agent standardises.")
    return notes


def normalises(layer: Any) -> bool:
    """Whether it does so by running statistics. Users' copies of Gymnasium's keep its names."""
    has_them = issubclass(type(layer), ObservationWrapper) and "obs_rms" in vars(layer)
    return has_them and own([layer], "update_running_mean", True)


def watch_normalisers() -> Callable[[Any], None]:
    """Return a check that a state is not what a normaliser in this process has given since.

    An observation does not say whence it came. But a normaliser's mean tells what it was given,
    and a copy of it as it was tells what it made of that.
    """
    found = [layer for layer in gc.get_objects() if normalises(layer)]
    watched = [(layer, deepcopy(layer.obs_rms)) for layer in found]

    def check(state: Any) -> None:
        for layer, before in watched:
            if getattr(now := layer.obs_rms, "count", 0) > getattr(before, "count", 0):
                (twin := copy(layer)).obs_rms = before
                share = (now.count - before.count) / now.count
                gave = np.ravel(twin.observation(before.mean + (now.mean - before.mean) / share))
                if gave.any() and all(np.isclose(state, each, 1e-3, 1e-5).any() for each in gave):
                    raise InputError(
                        "the environment's NormalizeObservation is running, but the agent was "
                        "taught with it switched off: leave that wrapper out"
                    )

    return check


def _clips(task: str, outer: Env, normaliser: Any) -> bool:
    """Whether it only limits what the normaliser gives. Other work on those values is refused."""
    kind = type(outer)
    arranges = is_gymnasiums(kind) and kind is not wrappers.TransformObservation
    if arranges or not isinstance(outer, ObservationWrapper):
        return False
    usual = np.full(outer.env.observation_space.shape or (), -0.375, np.float32)
    if not np.array_equal(outer.observation(usual.copy()), usual):
        raise InputError(
            f"{kind.__name__} in {task} works on what {type(normaliser).__name__} gives, whose "
            "running statistics would be lost: leave that out, as the agent standardises its "
            "state, or load its statistics and set its update_running_mean to False"
        )
    return True


def _hands_on(step: Callable[..., Any], mutable: bool) -> bool:
    """Whether a wrapper's `step` passes its action on untouched. To try it would be to play.

    Until it has, it may only compare an array or do sums with it, as any call might write to it.
    """
    try:
        nodes = list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(step)))))
        action = list(inspect.signature(step).parameters)[1]
    except (OSError, TypeError, SyntaxError, IndexError):
        return False
    plain = rf"((self\.env|super\(.*\))\.step\(|[\w.]+\.step\(self, )(\w+=)?(int\()?{action}\)+"
    calls = [n for n in nodes if isinstance(n, ast.Call) and ast.unparse(n.func).endswith(".step")]
    passed = calls and all(re.fullmatch(plain, ast.unparse(call)) for call in calls)
    if hasattr(step, "__wrapped__") or not passed:
        return False
    loops = any(isinstance(n, ast.For | ast.While) for n in nodes)
    last = math.inf if loops else max(call.lineno for call in calls)
    harmless = [part for call in calls for part in ast.walk(call)]
    harmless += [part for n in nodes if isinstance(n, READS) for part in ast.iter_child_nodes(n)]
    uses = [n for n in nodes if isinstance(n, ast.Name) and n.id == action and n.lineno <= last]
    return all(isinstance(n.ctx, ast.Load) and (n in harmless or not mutable) for n in uses)


def _names_in(method: Any) -> tuple[str, ...]:
    code = getattr(inspect.unwrap(method), "__code__", None) if callable(method) else None
    return code.co_names if code else ()
