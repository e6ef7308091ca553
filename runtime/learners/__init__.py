"""Learners turn states, actions, times and presses into a policy."""

from dtamer.runtime.errors import InputError
from dtamer.runtime.learners.deep_coach import DeepCoach
from dtamer.runtime.learners.episodic import Episodic
from dtamer.runtime.learners.interface import Learner
from dtamer.runtime.learners.judged import Judged
from dtamer.runtime.learners.linear import Linear
from dtamer.runtime.learners.paper import Paper
from dtamer.runtime.learners.plugin import find_plugin

LEARNERS: dict[str, type[Learner]] = {
    "judged": Judged,
    "episodic": Episodic,
    "paper": Paper,
    "linear": Linear,
    "deep-coach": DeepCoach,
}
FOR_WAY = {"actions": "judged", "outcomes": "episodic"}  # of teaching


def find_learner(name: str, continuous: bool = False) -> type[Learner]:
    """One of dtamer's, or `my_module:Class` if that module has been imported."""
    if not isinstance(name, str) or not (name in LEARNERS or ":" in name):
        raise InputError(
            f"there is no learner {name!r}: choose from {', '.join(LEARNERS)}, or my_module:Class"
        )
    found = LEARNERS.get(name) or find_plugin(name)
    if continuous and not found.continuous:
        able = " or ".join(other for other, kind in LEARNERS.items() if kind.continuous)
        raise InputError(
            f"learner {name} takes only named actions, and these are continuous: "
            f"choose the learner {able}"
        )
    return found
