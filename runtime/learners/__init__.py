"""Learners turn states, actions, times and presses into a policy."""

from collections.abc import Callable

from dtamer.runtime.errors import InputError
from dtamer.runtime.learners.interface import Learner, Setup
from dtamer.runtime.learners.linear import Linear
from dtamer.runtime.learners.paper import Paper

LEARNERS: dict[str, Callable[[Setup], Learner]] = {"paper": Paper, "linear": Linear}
DEFAULT_LEARNER = "paper"


def find_learner(name: str) -> Callable[[Setup], Learner]:
    if name not in LEARNERS:
        raise InputError(f"there is no learner {name!r}: choose from {', '.join(LEARNERS)}")
    return LEARNERS[name]
