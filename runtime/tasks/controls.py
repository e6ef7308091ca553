"""From all the actions that a task has to those that are taught: --actions and --idle."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import (
    MAX_ACTIONS,
    ActionSpec,
    Axes,
    ContinuousActions,
    DiscreteActions,
    SavedAxes,
    check_vector,
)
from dtamer.runtime.tasks.options import Options

LISTED = 12  # names, in a message
UNSAID: Any = object()  # in place of a `teach_idle` that a task does not have
_IDLE = (
    r"no ?(op|action|move)|nop|none|(do ?)?nothing|idle|neutral|off|coast|halt|hold|pause|rest"
    r"|still|stop|wait|(stay|stand)( ?still)?"
)
_MOTORS = r"(all|full|motors?|wheels?|position)"
IDLE_NAMES = re.compile(_IDLE.replace(" ", "[ _-]"), re.IGNORECASE)
# In a game these may be moves like any other.
ROBOT_IDLE_NAMES = re.compile(
    rf"({_MOTORS} ?)?({_IDLE}|brakes?|park|freeze|hover|stand ?by|sleep|relax)(p?e?d)?"
    rf"( ?{_MOTORS})?".replace(" ", "[ _-]"),
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Controls:
    spec: ActionSpec
    codes: list[Any]  # what the task calls each action, or its number for each axis
    others: NDArray[Any] | None = None  # a point on all its axes, where those left out are held
    axes: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # all, in its own units
    relative: Sequence[bool] = ()  # for each of those, whether its action is a speed

    def code(self, action: Any) -> Any:
        if self.others is None:
            return self.codes[action]
        point = self.others.copy()
        point[self.codes] = action
        return point


def pick_actions(
    task: str,
    offered: Mapping[str, Any],
    options: Options,
    own_idle: object,
    read_code: Callable[[str], Any],
    robot: bool = False,
) -> Controls:
    """`offered` maps names to codes, and `read_code` reads a typed code or gives None."""
    if options.relative:
        raise InputError(f"{task} has named actions, and no positions: leave out --relative")
    picked = dict(_pick(task, options.actions, offered, read_code))
    if len(picked) > MAX_ACTIONS or not picked:
        raise InputError(
            f"{task} has over {MAX_ACTIONS} actions: pick some, as in --actions wait=0,go=1"
        )
    names, codes = list(picked), list(picked.values())
    if options.idle is not None:
        typed = options.idle.strip()
        index = int(typed) if typed.isdecimal() else None if typed.lower() == "none" else typed
        return Controls(DiscreteActions(names, _named(typed, names) or index), codes)
    if own_idle is UNSAID:
        listed = [*offered.items(), *picked.items()]
        patterns = [IDLE_NAMES] + [ROBOT_IDLE_NAMES] * robot
        named = (code for each in patterns for name, code in listed if each.fullmatch(name))
        idle = listed[0][1] if options.literal else next((c for c in named if c in codes), None)
    elif not isinstance(own_idle, int | np.integer) or (idle := read_code(f"{own_idle:d}")) is None:
        meant = _named(own_idle, offered) if isinstance(own_idle, str) else None
        own = DiscreteActions(list(offered) or names, meant or own_idle).idle
        idle = None if own is None else (list(offered.values()) or codes)[own]
    return Controls(DiscreteActions(names, codes.index(idle) if idle in codes else None), codes)


def pick_axes(
    task: str,
    offered: Mapping[str, tuple[float, float]],
    options: Options,
    own_idle: Any,
    own_relative: Any,
) -> Controls:
    """`offered` maps names to bounds. Only those of the picked axes need be usable."""
    numbers = {name: number for number, name in enumerate(offered)}
    relative = find_positions(task, list(offered), options.relative, own_relative)
    pairs = zip((Axes(offered) if any(relative) else offered).values(), relative, strict=True)
    bounds = [(-1, 1) if speed else pair for pair, speed in pairs]
    picked = dict(_pick(task, options.actions, numbers, among(range(len(numbers)))))
    codes = list(picked.values())
    if len(codes) > MAX_ACTIONS:
        raise InputError(f"{task} has over {MAX_ACTIONS} axes: pick some, as in --actions a=0,b=1")
    axes = (SavedAxes if options.literal else Axes)({n: bounds[k] for n, k in picked.items()})
    others = np.where(relative, 0, idle_point(own_idle, offered))
    idle: Any = None if own_idle is None and not all(relative) else others[codes]
    if options.idle is not None:
        idle = None if options.idle.strip().lower() == "none" else _read_point(options.idle, axes)
        if any(speed and relative[code] for speed, code in zip(idle or (), codes, strict=False)):
            raise InputError("a position is idle when it stays where it is: give it 0 in --idle")
    return Controls(ContinuousActions(axes, idle), codes, others, offered, relative)


def find_positions(task: str, axes: list[str], flag: bool | None, declared: Any) -> list[bool]:
    """Which axes are positions. `declared` is the task's `teach_relative`."""
    if declared is None or isinstance(declared, int | np.bool_):
        declared = axes if declared else []
    elif not isinstance(declared, list | tuple | set) or not all(n in axes for n in declared):
        raise InputError(
            f"teach_relative of {task} is {declared!r:.60}: give True, False or a list of its axes"
        )
    named = declared if flag is None else (declared or axes) if flag else []
    return [name in named for name in axes]


def idle_point(idle: Any, offered: Mapping[str, tuple[float, float]]) -> NDArray[np.float64]:
    """A `teach_idle` on all the axes, within their exact bounds; or else the nearest to zero."""
    low, high = np.transpose(list(offered.values()))
    if isinstance(idle, Mapping) and set(idle) == set(offered):
        idle = [idle[name] for name in offered]
    if idle is None or idle is UNSAID or (np.isscalar(idle) and idle == 0):
        return np.zeros(len(low)).clip(low, high)
    given = [idle] * len(low) if np.isscalar(idle) else np.ravel(idle)
    point = check_vector(given, "the idle action", len(low)).astype(float)
    if not np.allclose(point, point.clip(low, high), rtol=1e-3):
        raise InputError(f"the idle action is {idle!r:.40}: keep it within the axes' bounds")
    return point.clip(low, high)


def among(numbers: range) -> Callable[[str], int | None]:
    """A `read_code` for codes that are these numbers."""

    def read(text: str) -> int | None:
        return int(text) if text.removeprefix("-").isdecimal() and int(text) in numbers else None

    return read


def _pick(
    task: str, typed: str | None, offered: Mapping[str, Any], read_code: Callable[[str], Any]
) -> Iterator[tuple[str, Any]]:
    """Each of NAME or NEW=NAME, where a code may stand for NAME. Or all, by new names."""
    if typed is None:
        yield from offered.items()
        return
    items = [[part.strip() for part in item.split("=", 1)] for item in typed.split(",")]
    known = [_named(item[-1], offered) for item in items]
    codes = [
        offered[name] if name else read_code(i[-1]) for name, i in zip(known, items, strict=True)
    ]
    if codes == [None] * len(offered) and "=" not in typed:
        codes = list(offered.values())
    names = {code: name for name, code in offered.items()}
    seen: set[object] = set()
    for item, name, code in zip(items, known, codes, strict=True):
        if code is None or not item[0]:
            listed = ", ".join([*offered][:LISTED]) + ", ..." * (len(offered) > LISTED)
            raise InputError(
                f"{task} has no action {'='.join(item)!r}: give --actions names from {listed}, "
                "or NAME=NUMBER, with commas between"
            )
        if len(item) == 1 and (name or read_code(item[0]) is not None):
            item = [names.get(code, item[0])]
        if seen & {item[0], (code,)}:
            raise InputError(f"--actions has {item[0]!r} twice, by name or number: give each once")
        seen |= {item[0], (code,)}
        yield item[0], code


def _named(typed: str, names: Any) -> str | None:
    """The name that was meant, whatever its case."""
    alike = (name for name in names if name.casefold() == typed.casefold())
    return typed if typed in names else next(alike, None)


def _read_point(typed: str, axes: Axes) -> list[float]:
    try:
        return [float(number) for number in typed.split(",")]
    except ValueError:
        raise InputError(
            f"the idle action is {typed!r}, but the actions are continuous: "
            f"give a number for each of {', '.join(axes)}, with commas between, or none"
        ) from None
