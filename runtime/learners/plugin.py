"""A researcher's own learner, named as `my_module:Class`.

Agent files and runs name their learner too, and may come from a stranger. So looking one up never
imports: only `import_trusted` does, and it is only ever given what the user typed or wrote.
"""

import sys
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import is_dataclass, replace
from typing import Any

import numpy as np

from dtamer.runtime.errors import InputError
from dtamer.runtime.learners.interface import Array, Choice, Learner, Setup
from dtamer.runtime.specs import check_vector
from dtamer.runtime.userscode import import_module, is_module_name, place

REQUIRED = ("act", "feedback", "state", "restore")


def import_trusted(module: str, typed: str = "") -> None:
    """Import a module that is installed or in the current folder."""
    _check_name(module, typed or module)
    import_module(module)


def import_learner(name: str) -> None:
    """Import the module of a learner that the user named, if it has one."""
    if ":" in name:
        import_trusted(name.rpartition(":")[0], name)


def find_plugin(name: str) -> type[Learner]:
    module, _, attribute = name.rpartition(":")
    _check_name(module, name)
    if module not in sys.modules:
        raise InputError(
            f"learner {name!r} is in a module that has not been imported: if you trust it, "
            f"run dtamer --import {module} COMMAND, or in Python import {module} first"
        )
    found = vars(sys.modules[module]).get(attribute)  # getattr could make it import more
    if not isinstance(found, type):
        raise InputError(f"{module} has no class {attribute!r}: write my_module:Class")
    if missing := [method for method in REQUIRED if not callable(getattr(found, method, None))]:
        raise InputError(f"{name} is not a learner: give it the methods {', '.join(missing)}")
    optional: dict[str, Any] = {"continuous": getattr(found, "continuous", False) is True}
    optional["version"] = version if type(version := getattr(found, "version", 1)) is int else 1
    if isinstance(defaults := getattr(found, "defaults", None), type):
        raise InputError(f"{name}.defaults is a class: write defaults = {defaults.__name__}()")
    declared = isinstance(defaults, dict) or is_dataclass(defaults)
    optional["defaults"] = defaults if declared else None
    return type(attribute, (Plugin,), optional | {"own_class": found})


class Plugin:
    """The user's class as a whole Learner. It is given standardised states, as float16."""

    own_class: type
    sees_pixels, attended = False, True

    def __init__(self, setup: Setup) -> None:
        make, self._continuous = self.own_class, setup.continuous
        self._name, self._actions = make.__name__, setup.actions
        self._standardise = setup.standardise
        setup = replace(setup, settings=deepcopy(setup.settings))  # which it may change
        self._own, self._shown = self._run("__init__", make, setup), setup.shown
        self.imitate = self._imitate if hasattr(self._own, "imitate") else None

    def act(self, state: Array, t: float, learn: bool, explore: bool) -> Choice:
        state, count = self._standardise(state).astype(np.float16), self._actions
        match self._call("act", state, t, learn, explore):
            case (action, values, *exploring) if np.shape(values) == (count,):
                shown = np.array(values, float), any(exploring)
                if self._continuous:
                    point = check_vector(action, f"the action from {self._name}.act", count)
                    return Choice(point.clip(-1, 1), *shown)
                if isinstance(action, int | np.integer) and 0 <= action < count:
                    return Choice(int(action), *shown)
        wanted = f"{count} numbers from -1 to 1" if self._continuous else f"an index below {count}"
        raise InputError(
            f"{self._name}.act gave something else than (action, values): "
            f"return {wanted}, and {count} numbers"
        )

    def feedback(self, value: float, t: float) -> None:
        self._call("feedback", value, t)

    def state(self) -> dict[str, Array]:
        """Copies, as another thread writes them out while the learner goes on."""
        if not isinstance(given := self._call("state"), Mapping):
            raise InputError(f"{self._name}.state gave {given!r:.40}: return a dict of arrays")
        arrays = {name: self._run("state", np.array, value) for name, value in given.items()}
        for name, array in arrays.items():
            if array.dtype.kind not in "biufV" or array.dtype.hasobject:
                raise InputError(f"{self._name}.state gave {name!r} of {array.dtype}: use numbers")
        return arrays

    def restore(self, state: dict[str, Array]) -> None:
        self._call("restore", state)

    def applied(self, action: int | Array, guided: bool, learn: bool) -> None:
        if learn:
            self._call("applied", action, guided)

    def rewards(self, state: Array, points: Array | None) -> None:
        return None

    def credit(self, starts: Array, ends: Array, t: float) -> None:
        return None

    def undo(self) -> bool:
        return bool(self._call("undo"))

    def new_episode(self) -> None:
        self._call("new_episode")

    def _imitate(self) -> None:
        states = self._standardise(self._shown.states).astype(np.float16)
        self._call("imitate", states, self._shown.actions.copy())

    def _call(self, method: str, *arguments: object) -> Any:
        function = getattr(self._own, method, None)
        return None if function is None else self._run(method, function, *arguments)

    def _run(self, method: str, function: Callable[..., Any], *arguments: object) -> Any:
        """Turn an exception into one line, with its place in the user's file."""
        try:
            return function(*arguments)
        except Exception as error:
            line = place(error)
            remedy = f"see {line}" if line else "give it the form in docs/learners.md"
            raise InputError(
                f"{self._name}.{method} raised {type(error).__name__} ({error}): {remedy}"
            ) from error


def _check_name(module: str, typed: str) -> None:
    if not is_module_name(module):
        raise InputError(
            f"{typed!r} does not name a module: for Class in my_module.py, write my_module:Class"
        )
