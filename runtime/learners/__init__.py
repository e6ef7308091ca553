"""Learners turn states, actions, times and presses into a policy."""

from collections.abc import Callable

from dtamer.runtime.errors import InputError
from dtamer.runtime.learners.interface import Learner, Setup
from dtamer.runtime.learners.kernel import Kernel
from dtamer.runtime.learners.linear import Linear
from dtamer.runtime.learners.paper import Paper
from dtamer.runtime.learners.plugin import find_plugin

LEARNERS: dict[str, Callable[[Setup], Learner]] = {
    "kernel": Kernel,
    "paper": Paper,
    "linear": Linear,
}
DEFAULT_LEARNER = "kernel"


def find_learner(name: str) -> Callable[[Setup], Learner]:
    """One of dtamer's, or `my_module:Class` if that module has been imported."""
    if isinstance(name, str) and ":" in name:
        return find_plugin(name)
    if name not in LEARNERS:
        raise InputError(
            f"there is no learner {name!r}: choose from {', '.join(LEARNERS)}, or my_module:Class"
        )
    return LEARNERS[name]
