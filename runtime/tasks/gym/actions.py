"""A Gymnasium action space, as named actions or as axes."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from enum import EnumType
from typing import Any

import numpy as np
from gymnasium import Env, Wrapper
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete
from gymnasium.wrappers import RescaleAction

from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import MAX_ACTIONS
from dtamer.runtime.tasks.controls import (
    UNSAID,
    Controls,
    among,
    idle_point,
    pick_actions,
    pick_axes,
)
from dtamer.runtime.tasks.gym import wrappers
from dtamer.runtime.tasks.gym.wrappers import own
from dtamer.runtime.tasks.options import Options

MAX_LISTED = 1000  # past this many, actions are picked by number alone

# Gymnasium's own tasks do not name their actions.
ACTIONS = {
    "Acrobot": {"coast": 1, "clockwise": 0, "anticlockwise": 2},
    "CarRacing": {"coast": 0, "right": 1, "left": 2, "gas": 3, "brake": 4},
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


def read_controls(
    task: str, env: Env, options: Options, notes: list[str], named: dict[str, int] | None
) -> Controls:
    """`named` stands in for a Discrete space's own names."""
    space, told = wrappers.bounded_actions(env), []  # the layers that speak of these actions
    for layer in wrappers.layers(env):
        told.append(layer)
        if not options.literal and wrappers.changes_actions(layer):
            notes.append(
                f"Its wrapper {type(layer).__name__} may change actions, so their names and the "
                "idle one are not taken from beneath it; --actions and --idle give them."
            )
            break
    last = type(told[-1])
    known = told[-1].spec if options.literal or wrappers.is_gymnasiums(last) else None
    family = known.name if known and not issubclass(last, Wrapper) else ""
    # ViZDoom's first action is to press no button.
    idle = own(told, "teach_idle", 0 if last.__module__.startswith("vizdoom.") else UNSAID)
    if isinstance(space, Discrete):
        codes = range(int(space.start), int(space.start + space.n))
        return pick_actions(task, named or _named(told, family, codes), options, idle, among(codes))
    if isinstance(space, Box) and space.dtype.kind == "f":
        count = space.low.size
        names = _meanings(told, count) or _fitting(AXES.get(family), count)
        names = names or [f"axis {k}" for k in range(count)]
        idle = idle if options.literal else _idle_outside(told, names)
        return pick_axes(task, _bounds(told[0], names), options, idle, own(told, "teach_relative"))
    if isinstance(space, MultiBinary | MultiDiscrete):
        return _combinations(task, told, options, idle, notes)
    raise InputError(
        f"{task} has actions of the space {space!s:.60}: give it a Discrete, a MultiDiscrete, "
        "a MultiBinary or a Box of floats, as with gymnasium.wrappers.TransformAction"
    )


def to_space(code: Any, space: Mapping[str, Any]) -> Any:
    """A code from `Controls`, in the type and shape of the described action space."""
    return np.array(code, space["dtype"]).reshape(space["shape"]) if "shape" in space else code


def _bounds(env: Env, names: list[str]) -> dict[str, tuple[float, float]]:
    box: Any = wrappers.bounded_actions(env)
    pairs = zip(box.low.ravel().tolist(), box.high.ravel().tolist(), strict=True)
    return dict(zip(names, pairs, strict=True))


def _idle_outside(told: list[Env], names: list[str]) -> Any:
    """The idle point, carried outwards through each RescaleAction."""
    idle: Any = None if isinstance(told[-1], Wrapper) else UNSAID
    for layer in reversed(told):
        if type(layer) is RescaleAction and idle is not None:
            inner, outer = _bounds(layer.env, names), _bounds(layer, names)
            point = idle_point(idle, inner)
            idle = np.nan_to_num(list(map(np.interp, point, inner.values(), outer.values())))
        idle = own([layer], "teach_idle", idle)
    return idle


def _named(told: list[Env], family: str, codes: range) -> dict[str, int]:
    if names := _meanings(told, len(codes)):
        return dict(zip(names, codes, strict=True))
    known = ACTIONS.get(family, {})
    if isinstance(listed := own(told, "actions"), EnumType):  # as MiniGrid has them
        members: Any = listed.__members__  # the order must be the codes', as saved agents have it
        values = {name.lower(): member.value for name, member in members.items()}
        known = {name: code for code in codes for name in values if values[name] == code}
    if len(known) == len(codes) and set(known.values()) == set(codes):
        return known
    return {f"action {code}": code for code in codes} if len(codes) <= MAX_LISTED else {}


def _meanings(told: list[Env], count: int) -> list[str] | None:
    return _fitting([str(name).lower() for name in own(told, "get_action_meanings", list)()], count)


def _fitting(names: list[str] | None, count: int) -> list[str] | None:
    return names if names and len(names) == len(set(names)) == count else None


def _combinations(
    task: str, told: list[Env], options: Options, idle: Any, notes: list[str]
) -> Controls:
    """Each combination of the parts is one action, so that a press is about one thing."""
    space = told[0].action_space
    assert isinstance(space, MultiBinary | MultiDiscrete)
    if isinstance(space, MultiDiscrete):
        sides = zip(space.start.ravel().tolist(), space.nvec.ravel().tolist(), strict=True)
        parts, buttons = [range(start, start + count) for start, count in sides], []
    else:
        parts = [range(2)] * math.prod(space.shape)
        listed = [str(name).lower() for name in own(told, "buttons") or ()]  # as Retro has them
        buttons = _meanings(told, len(parts)) or _fitting(listed, len(parts)) or []
        buttons = buttons or [f"b{k}" for k in range(len(parts))]
    rest = tuple(0 if 0 in part else part[0] for part in parts)
    if np.ndim(idle):
        rest = tuple(np.ravel(idle).tolist())
        idle = _label(rest, buttons)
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
