"""A Gymnasium action space, as named actions or as axes."""

import itertools
import math
from collections.abc import Callable, Sequence
from enum import EnumType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete

from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import MAX_ACTIONS
from dtamer.runtime.tasks.controls import Controls, among, pick_actions, pick_axes
from dtamer.runtime.tasks.options import Options

MAX_LISTED = 1000  # past this many, actions are picked by number alone

# Gymnasium's own tasks do not name their actions. The first is taken for the idle one.
ACTIONS = {
    "Acrobot": {"coast": 1, "clockwise": 0, "anticlockwise": 2},
    "CartPole": {"left": 0, "right": 1},
    "CliffWalking": {"up": 0, "right": 1, "down": 2, "left": 3},
    "FrozenLake": {"left": 0, "down": 1, "right": 2, "up": 3},
    "LunarLander": {"coast": 0, "left engine": 1, "main engine": 2, "right engine": 3},
    "MountainCar": {"coast": 1, "left": 0, "right": 2},
    "Taxi": {"down": 0, "up": 1, "right": 2, "left": 3, "pick up": 4, "drop off": 5},
}
AXES = {
    "CarRacing": ["steer", "gas", "brake"],
    "LunarLander": ["main", "side"],
    "LunarLanderContinuous": ["main", "side"],
    "MountainCarContinuous": ["push"],
    "Pendulum": ["torque"],
}


def own(env: gymnasium.Env, attribute: str, default: Any = None) -> Any:
    return env.get_wrapper_attr(attribute) if env.has_wrapper_attr(attribute) else default


def read_controls(
    task: str, env: gymnasium.Env, options: Options, notes: list[str], named: dict[str, int] | None
) -> Controls:
    """`named` stands in for a Discrete space's own names."""
    space, idle = env.action_space, own(env, "teach_idle", 0)
    family = env.spec.name if env.spec else ""
    if isinstance(space, Discrete):
        codes = range(int(space.start), int(space.start + space.n))
        return pick_actions(task, named or _named(env, family, codes), options, idle, among(codes))
    if isinstance(space, Box) and space.dtype.kind == "f":
        count = space.low.size
        names = _meanings(env, count) or _fitting(AXES.get(family), count)
        bounds = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
        offered = dict(zip(names or [f"axis {k}" for k in range(count)], bounds, strict=True))
        return pick_axes(task, offered, options, idle)
    if isinstance(space, MultiBinary | MultiDiscrete):
        return _combinations(task, env, options, idle, notes)
    raise InputError(
        f"{task} has actions of the space {space!s:.60}: give it a Discrete, a MultiDiscrete, "
        "a MultiBinary or a Box of floats, as with gymnasium.wrappers.TransformAction"
    )


def to_space(code: Any, space: gymnasium.Space) -> Any:
    """A code from `Controls`, in the type and shape that `step` takes."""
    return code if isinstance(space, Discrete) else np.array(code, space.dtype).reshape(space.shape)


def _named(env: gymnasium.Env, family: str, codes: range) -> dict[str, int]:
    if names := _meanings(env, len(codes)):
        return dict(zip(names, codes, strict=True))
    known = ACTIONS.get(family, {})
    if isinstance(listed := own(env, "actions"), EnumType):  # as MiniGrid has them
        members: Any = listed.__members__  # the order must be the codes', as saved agents have it
        values = {name.lower(): member.value for name, member in members.items()}
        known = {name: code for code in codes for name in values if values[name] == code}
    if len(known) == len(codes) and set(known.values()) == set(codes):
        return known
    return {f"action {code}": code for code in codes} if len(codes) <= MAX_LISTED else {}


def _meanings(env: gymnasium.Env, count: int) -> list[str] | None:
    return _fitting([str(name).lower() for name in own(env, "get_action_meanings", list)()], count)


def _fitting(names: list[str] | None, count: int) -> list[str] | None:
    return names if names and len(names) == len(set(names)) == count else None


def _combinations(
    task: str, env: gymnasium.Env, options: Options, idle: Any, notes: list[str]
) -> Controls:
    """Each combination of the parts is one action, so that a press is about one thing."""
    space = env.action_space
    assert isinstance(space, MultiBinary | MultiDiscrete)
    if isinstance(space, MultiDiscrete):
        sides = zip(space.start.ravel().tolist(), space.nvec.ravel().tolist(), strict=True)
        parts, buttons = [range(start, start + count) for start, count in sides], []
    else:
        parts = [range(2)] * math.prod(space.shape)
        listed = [str(name).lower() for name in own(env, "buttons") or ()]  # as Retro has them
        buttons = _meanings(env, len(parts)) or _fitting(listed, len(parts)) or []
        buttons = buttons or [f"b{k}" for k in range(len(parts))]
    rest = tuple(0 if 0 in part else part[0] for part in parts)
    if np.ndim(idle):
        rest, idle = tuple(np.ravel(idle).tolist()), 0
    if (count := math.prod(map(len, parts))) <= MAX_ACTIONS:
        codes = list(itertools.product(*parts))
    else:
        changes = ((k, value) for k, part in enumerate(parts) for value in part)
        changes = itertools.islice(changes, MAX_LISTED)  # type: ignore[assignment]
        codes = [(*rest[:k], value, *rest[k + 1 :]) for k, value in changes]
        if options.actions is None:
            example = _label((*codes[1][:-1], parts[-1][-1]), buttons)
            notes.append(
                f"Its {count:,} combinations are too many, so an action changes one part at a "
                f"time; --actions picks others, such as {example}."
            )
    read = _reader(parts, buttons)
    if read("/".join(map(str, rest))) is None:
        raise InputError(f"teach_idle of {task} is {list(rest)}: give an action of its space")
    offered = {_label(code, buttons): code for code in [rest, *codes]}
    return pick_actions(task, offered, options, idle, read)


def _label(code: Sequence[int], buttons: list[str]) -> str:
    if buttons:
        return "+".join(itertools.compress(buttons, code)) or "noop"
    return "/".join(map(str, code))


def _reader(parts: list[range], buttons: list[str]) -> Callable[[str], tuple[int, ...] | None]:
    """Reads a number for each part, as in 1/0/2, or buttons, as in right+jump."""

    def read(text: str) -> Any:
        if (held := set(text.lower().split("+"))) <= set(buttons):
            return tuple(int(button in held) for button in buttons)
        if len(typed := text.split("/")) != len(parts):
            return None
        code = tuple(among(part)(number) for part, number in zip(parts, typed, strict=True))
        return None if None in code else code

    return read
