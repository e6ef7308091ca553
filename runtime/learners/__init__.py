"""Learners turn states, actions, times and presses into a policy."""

from collections.abc import Callable

from dtamer.runtime.errors import InputError
from dtamer.runtime.learners.dual import Dual
from dtamer.runtime.learners.episodic import Episodic
from dtamer.runtime.learners.interface import Learner, Setup
from dtamer.runtime.learners.judged import Judged
from dtamer.runtime.learners.kernel import Kernel
from dtamer.runtime.learners.linear import Linear
from dtamer.runtime.learners.paper import Paper
from dtamer.runtime.learners.plugin import find_plugin

LEARNERS: dict[str, Callable[[Setup], Learner]] = {
    "dual": Dual,
    "judged": Judged,
    "episodic": Episodic,
    "kernel": Kernel,
    "paper": Paper,
    "linear": Linear,
}
FOR_WAY = {"actions": "judged", "outcomes": "episodic"}


def find_learner(name: str) -> Callable[[Setup], Learner]:
    """One of dtamer's, or `my_module:Class` if that module has been imported."""
    if isinstance(name, str) and ":" in name:
        return find_plugin(name)
    if not isinstance(name, str) or name not in LEARNERS:
        raise InputError(
            f"there is no learner {name!r}: choose from {', '.join(LEARNERS)}, or my_module:Class"
        )
    return LEARNERS[name]


def check_serves(name: str, continuous: bool) -> None:
    """Refuse a learner that cannot take these actions, and name those that can."""
    if continuous and not getattr(find_learner(name), "continuous", False):
        able = (other for other, make in LEARNERS.items() if getattr(make, "continuous", False))
        remedy = f"choose the learner {' or '.join(able)}"
        if name == FOR_WAY["outcomes"]:
            remedy += ", or teach by actions in place of outcomes"
        raise InputError(
            f"learner {name} takes only named actions, and these are continuous: {remedy}"
        )
