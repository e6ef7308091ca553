"""What a user may ask of a task, by flags or in a study file. Runs and encoders keep it."""

import ast
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import USUAL_RATE, Crop, Pace, check_crop

OBSERVE = ("image", "state", "both")
READING = 2  # the version of the rules by which a task is read. An agent's task keeps its own


@dataclass(frozen=True)
class Options:
    """None leaves the choice to the task."""

    observe: str | None = None
    actions: str | None = None  # as typed: "left,right" or "go=2,turn=0"
    idle: str | None = None  # a name, a point such as "0,0.5", or "none"
    relative: bool | None = None  # whether its axes are positions, to be taught by speeds
    rate: float | None = None
    repeat: int | None = None
    between_games: float | None = None
    env_args: dict[str, Any] = field(default_factory=dict)
    crop: Crop | None = None
    picture: str | None = None  # "observation" or "rendering": what an encoder was made on
    reading: int | None = None

    def __post_init__(self) -> None:
        if self.observe not in (None, *OBSERVE):
            raise InputError(f"cannot observe {self.observe!r}: choose from {', '.join(OBSERVE)}")
        if not isinstance(self.relative, bool | None):
            raise InputError(f"relative is {self.relative!r:.40}: give True or False")
        if self.crop is not None:
            object.__setattr__(self, "crop", check_crop(self.crop))
        self.pace()

    @property
    def literal(self) -> bool:
        """By the first rules, wrappers go unseen, and the first action is the idle one."""
        return self.reading == 1

    @classmethod
    def read(cls, saved: Any) -> Self:
        """From what `given` returned, by way of a file."""
        try:
            options = cls(**saved)
            texts = options.actions, options.idle
            if isinstance(options.env_args, dict) and all(isinstance(t, str | None) for t in texts):
                return options
        except TypeError:
            pass
        raise InputError(f"the task's saved options are damaged ({saved!r:.60}): use another copy")

    @classmethod
    def from_values(cls, **given: Any) -> Self:
        """From a program's or a study's own values, where the flags take text."""
        for name in ("actions", "idle"):
            if (value := given.get(name)) is not None:
                parts = value if isinstance(value, list | tuple) else [value]
                given[name] = ",".join(map(str, parts))
        given["env_args"] = check_env_args(given.get("env_args") or {})
        return cls(**given)

    def given(self) -> dict[str, Any]:
        """Those that are set, as JSON."""
        given = {key: value for key, value in asdict(self).items() if value not in (None, {})}
        return json.loads(json.dumps(given))

    def as_flags(self) -> list[str]:
        """The words that a user would type for them."""
        given, words = replace(self, picture=None, reading=None).given(), []
        for key, value in given.pop("env_args", {}).items():
            words += ["--env-arg", f"{key}={json.dumps(value, separators=(',', ':'))}"]
        if "relative" in given:
            words.append("--relative" if given.pop("relative") else "--no-relative")
        for name, value in given.items():
            text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
            words += [f"--{name.replace('_', '-')}", text]
        return words

    def over(self, defaults: "Options") -> "Options":
        merged = Options(**defaults.given() | self.given())
        return replace(merged, env_args=defaults.env_args | self.env_args)

    def for_frames(self) -> Self:
        """An encoder is made on the picture alone."""
        if self.observe == "state":
            raise InputError(
                "a state vector needs no frames or pretraining: run dtamer train --observe state"
            )
        return replace(self, observe="image")

    def pace(self, own_rate: float | None = None) -> Pace:
        """`own_rate` is the task's `teach_rate`."""
        rate = next(rate for rate in (self.rate, own_rate, USUAL_RATE) if rate is not None)
        repeat = 1 if self.repeat is None else self.repeat
        return Pace(float(Pace(rate).rate), repeat, self.between_games or 0.0)


def parse_crop(typed: str) -> Crop:
    sides = [side.strip() for side in typed.split(",")]
    return check_crop([int(side) if side.isdecimal() else side for side in sides])  # type: ignore[misc]


def parse_env_args(typed: Sequence[str]) -> dict[str, Any]:
    """Each KEY=VALUE. A value is a Python or JSON literal if it reads as one, and else text."""
    found = {}
    for text in typed:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (equals and key.isidentifier()):
            raise InputError(f"cannot read --env-arg {text!r}: write KEY=VALUE, as in gravity=5")
        found[key] = read_literal(value)
    return check_env_args(found)


def check_env_args(env_args: Mapping[str, Any]) -> dict[str, Any]:
    """They are logged as JSON, and a resumed run must get what the first sitting did."""
    try:
        return json.loads(json.dumps(env_args))
    except TypeError as error:
        raise InputError(
            f"the task's arguments cannot be saved ({error}): "
            "give numbers, text, true, false, lists or tables"
        ) from error


def read_literal(text: str) -> Any:
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            pass
    return text
