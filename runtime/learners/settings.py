"""A learner's settings: its defaults, and the check of what a user gives in their place."""

import json
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from typing import Annotated, Any, NamedTuple, get_type_hints

from dtamer.runtime.errors import InputError, without_secrets


class Range(NamedTuple):
    """The least and the most that a setting may be, as in `Annotated[int, Range(1, 64)]`."""

    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"


Share = Annotated[float, Range(0, 1)]
Weight = Annotated[float, Range(0, 100)]
Positive = Annotated[float, Range(0.001, 10_000)]
StepSize = Annotated[float, Range(1e-8, 1)]

FORMS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def defaults_of(kind: Any) -> dict[str, Any]:
    declared = kind.defaults
    return _as_json(asdict(declared) if is_dataclass(type(declared)) else declared or {})


def ranges_of(kind: Any) -> dict[str, Range]:
    hints = get_type_hints(type(kind.defaults), include_extras=True).items()
    notes = ((key, note) for key, hint in hints for note in getattr(hint, "__metadata__", ()))
    return {key: note for key, note in notes if isinstance(note, Range)}


def check_settings(learner: str, kind: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """Each with its default's type. A learner that declares no defaults takes any."""
    given, defaults = _as_json(given), defaults_of(kind)
    if kind.defaults is None:
        return given
    for key in (key for key in given if key not in defaults):
        remedy = f"choose from {spell(defaults)}" if defaults else "leave it out"
        raise InputError(f"learner {learner} has no setting {key!r:.40}: {remedy}")
    ranges, what = ranges_of(kind), "the setting {} of " + learner
    return {k: _like(defaults[k], v, ranges.get(k), what.format(k)) for k, v in given.items()}


def _like(default: Any, value: Any, limits: Range | None, what: str) -> Any:
    """A list with a range keeps its length, and the range is that of each number."""
    kind, fault = type(default), f"{what} is {value!r:.40}"
    if kind is list and limits:
        if not (isinstance(value, list) and len(value) == len(default)):
            raise InputError(f"{fault}: give a list of {len(default)} numbers, such as {default}")
        return [_like(*pair, limits, what) for pair in zip(default, value, strict=True)]
    if {kind, type(value)} == {int, float} and abs(value) < 2**53 and kind(value) == value:
        value = kind(value)
    fits = default is None or type(value) is kind
    if not fits or (limits and not limits.low <= value <= limits.high):
        span = f" from {limits}" if limits else ""
        form = FORMS.get(kind, f"a {kind.__name__}")
        raise InputError(f"{fault}: give {form}{span}, such as {json.dumps(default)}")
    return value


def _as_json(settings: Mapping[str, Any]) -> dict[str, Any]:
    """They are saved so, and a resumed run must get what its first sitting did."""
    if not isinstance(settings, Mapping):
        raise InputError(f'the settings are {settings!r:.40}: give a dict, as in {{"key": 0.1}}')
    saved = {}
    for key, value in settings.items():
        try:
            text = json.dumps(value, allow_nan=False, default=lambda number: number.tolist())
        except (TypeError, ValueError, AttributeError):
            raise InputError(
                f"the setting {key} is {value!r:.40}: give a finite number, text, true, false "
                "or a list"
            ) from None
        saved[str(key).replace("-", "_")] = json.loads(text)
    if len(saved) < len(settings):
        raise InputError("a setting is given twice, with - and with _: leave one out")
    if without_secrets(saved) != saved:
        raise InputError("a setting looks like a password, which no run keeps: read it from a file")
    return saved


def spell(settings: Mapping[str, Any], joiner: str = ", ") -> str:
    """As they are typed after --set."""
    return joiner.join(f"{key}={json.dumps(value)}" for key, value in settings.items())
