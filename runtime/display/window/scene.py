"""All that the window is told, beside the picture. To show more, add a field and draw it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from dtamer.runtime.control.events import Step
from dtamer.runtime.control.progress import Sign
from dtamer.runtime.display.status import Status
from dtamer.runtime.specs import ActionSpec, read_actions

GAMES_SHOWN = 150


class Decision(NamedTuple):
    """The last step."""

    values: list[float]
    applied: int | list[float] | None
    guided: bool
    exploring: bool
    stale: bool
    waiting: bool


@dataclass(frozen=True)
class Scene:
    notice: str  # that is being shown
    keys_teach: bool
    games: int  # to be played by hand; 0 if an agent plays
    game: int  # the number of the one being played
    scores: list[float]  # of the last few, and then of that one
    step: Decision | None
    lost_remotes: list[str]
    # The rest are as `Status` has them.
    task: str
    actions: ActionSpec
    robot: bool
    teaching: bool
    touring: bool
    goal: str
    first_page: bool
    ways: Sequence[str]
    way: str
    best: bool
    sign: Sign | None
    advice: str
    in_study: bool
    may_guide: bool
    may_explore: bool
    show_score: bool
    show_predictions: bool
    paced: bool
    has_sight: bool
    good: int
    bad: int
    paused: bool
    stopped: bool
    warning: str
    time_left: str
    pace: str

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"actions": self.actions.describe()}

    @classmethod
    def from_json(cls, sent: dict[str, Any]) -> Self:
        rebuilt: dict[str, Any] = {
            "actions": read_actions(sent["actions"]),
            "step": sent["step"] and Decision(*sent["step"]),
            "sign": sent["sign"] and Sign(*sent["sign"]),
        }
        return cls(**sent | rebuilt)


def scene_of(status: Status, notice: str, keys_teach: bool, games: int = 0) -> Scene:
    step = status.step
    score = step.score if step and not step.done else 0.0
    own: dict[str, Any] = {
        "notice": notice,
        "keys_teach": keys_teach,
        "games": games,
        "game": len(status.scores) + 1,
        "scores": [*status.scores[1 - GAMES_SHOWN :], score],
        "step": step and _decision(step),
        "goal": status.goal * status.first_page,
        "lost_remotes": sorted(status.lost_remotes),
    }
    rest = (field.name for field in fields(Scene) if field.name not in own)
    return Scene(**own, **{name: getattr(status, name) for name in rest})


def _decision(step: Step) -> Decision:
    values, applied = (np.asarray(each).tolist() for each in (step.choice.values, step.applied))
    flags = step.guided, step.choice.exploring, step.stale, step.waiting
    return Decision(values, applied, *map(bool, flags))
