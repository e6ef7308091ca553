"""Learners turn states, actions, times and presses into a policy."""

from collections.abc import Callable

from dtamer.runtime.errors import InputError
from dtamer.runtime.learners.dual import Dual
from dtamer.runtime.learners.episodic import Episodic
from dtamer.runtime.learners.interface import Learner, Setup
from dtamer.runtime.learners.judged import Judged
from dtamer.runtime.learners.kernel import Kernel
from dtamer.runtime.learners.linear import Linear
from dtamer.runtime.learners.paper import TUNED, Paper
from dtamer.runtime.learners.plugin import find_plugin

LEARNERS: dict[str, Callable[[Setup], Learner]] = {
    "dual": Dual,
    "judged": Judged,
    "episodic": Episodic,
    "kernel": Kernel,
    "paper": Paper,
    "linear": Linear,
}
# For each default, those that earlier releases had in its place.
FORMER_DEFAULTS = {"dual": ("judged",)}
# For each answer to "what will you judge?"
TEACH_BY = {"actions": "judged", "outcomes": "episodic"}
# With no learner named, this packaged encoder's name stands for `kernel` on its grey one. `dual`
# has yet to match that with a trainer who judges nothing but outcomes: see docs/outcomes.md.
KERNEL_ENCODER = "bowling"


def chosen_learner(learner: str | None, teach_by: str | None) -> str | None:
    if teach_by is None:
        return learner
    if not isinstance(teach_by, str) or teach_by not in TEACH_BY:
        raise InputError(f"there is no teaching by {teach_by!r}: choose {' or '.join(TEACH_BY)}")
    if learner not in (None, TEACH_BY[teach_by]):
        raise InputError(
            f"teaching by {teach_by} takes the learner {TEACH_BY[teach_by]}, not {learner}: "
            "leave out one of the two"
        )
    return TEACH_BY[teach_by]


def default_learner(grey_encoder: bool, continuous: bool) -> str:
    """`kernel` was made for named actions on a version-1 encoder's features."""
    if continuous:
        return "judged"
    return "kernel" if grey_encoder else "dual"


def first_settings(learner: str, arch: str | None) -> dict[str, float]:
    """A new agent's settings on this kind of encoder, where they are not the learner's defaults."""
    return TUNED if (learner, arch) == ("paper", "places") else {}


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
        if name == TEACH_BY["outcomes"]:
            remedy += ", or teach by actions in place of outcomes"
        raise InputError(
            f"learner {name} takes only named actions, and these are continuous: {remedy}"
        )
