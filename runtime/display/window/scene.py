"""All that the window is told, beside the picture. To show more, add a field and draw it."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from dtamer.runtime.control.events import Step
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


@dataclass(frozen=True)
class Scene:
    task: str
    actions: ActionSpec
    robot: bool
    learning: bool
    keys_teach: bool
    games: int  # to be played by hand; 0 if an agent plays
    in_study: bool
    may_guide: bool
    show_score: bool
    show_predictions: bool
    paced: bool
    has_sight: bool
    step: Decision | None
    game: int  # the number of the one being played
    scores: list[float]  # of the last few, and then of that one
    good: int
    bad: int
    paused: bool
    stopped: bool
    may_explore: bool
    lost: list[str]
    sign: str  # a notice that is being shown
    time_left: str
    pace: str

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"actions": self.actions.describe()}

    @classmethod
    def from_json(cls, sent: dict[str, Any]) -> Self:
        step = sent["step"] and Decision(*sent["step"])
        rebuilt: dict[str, Any] = {"actions": read_actions(sent["actions"]), "step": step}
        return cls(**sent | rebuilt)


def scene_of(status: Status, sign: str, keys_teach: bool, games: int = 0) -> Scene:
    step = status.step
    score = step.score if step and not step.done else 0.0
    return Scene(
        task=status.task,
        actions=status.actions,
        robot=status.robot,
        learning=bool(status.teaching),
        keys_teach=keys_teach,
        games=games,
        in_study=status.in_study,
        may_guide=status.may_guide,
        show_score=status.show_score,
        show_predictions=status.show_predictions,
        paced=status.paced,
        has_sight=status.has_sight,
        step=_decision(step) if step else None,
        game=len(status.scores) + 1,
        scores=[*status.scores[1 - GAMES_SHOWN :], score],
        good=status.good,
        bad=status.bad,
        paused=status.paused,
        stopped=status.stopped,
        may_explore=bool(status.may_explore),
        lost=sorted(status.lost),
        sign=sign,
        time_left=status.time_left,
        pace=status.pace,
    )


def _decision(step: Step) -> Decision:
    values, applied = (np.asarray(each).tolist() for each in (step.choice.values, step.applied))
    flags = step.guided, step.choice.exploring, step.stale
    return Decision(values, applied, *map(bool, flags))
