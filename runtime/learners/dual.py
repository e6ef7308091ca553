"""For a person of either kind: `judged` and `episodic` both learn, and the one that suits acts.

Someone who judges actions presses according to what the agent has just done. Someone who waits for
outcomes presses according to what has just come into view, whatever the agent is doing by then. So
each step foretells its echo, the next second's presses, in both ways, and the better guess wins.
"""

import math
from collections import deque
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from dtamer.runtime.learners.episodic import Episodic
from dtamer.runtime.learners.interface import Array, Choice, Setup, under
from dtamer.runtime.learners.judged import Judged


@dataclass(frozen=True)
class Settings:
    margin: float = 0.2  # by which the view's correlation with the echo must pass the action's,
    doubt: float = 1.0  # plus this over the root of the number of presses
    window: float = 180.0  # seconds of the person's presence, over which they are taken
    patience: float = 30.0  # the fewest of those that can tell
    judged: dict[str, Any] = field(default_factory=dict)
    episodic: dict[str, Any] = field(default_factory=dict)


class Dual:
    version, standardises = 1, True

    def __init__(self, setup: Setup) -> None:
        given = Settings(**setup.settings)
        self.judged = Judged(replace(setup, settings=given.judged))
        self.episodic = Episodic(replace(setup, settings=given.episodic))
        self._parts: dict[str, Judged | Episodic] = {
            "judged": self.judged,
            "episodic": self.episodic,
        }
        judged, episodic = asdict(self.judged.settings), asdict(self.episodic.settings)
        self.settings = replace(given, judged=judged, episodic=episodic)
        self.by_outcomes = self._has_switched = False
        self._guesses: deque[tuple[float, float, float]] = deque()  # (t, by view, by action)
        self._moments = np.zeros((4, 4))  # of (1, echo, by view, by action)
        self._presses = 0

    @property
    def acting(self) -> Judged | Episodic:
        return self.episodic if self.by_outcomes else self.judged

    @property
    def attended(self) -> bool:
        return self.judged.attended

    def act(self, state: Array, t: float, learn: bool, explore: bool) -> Choice:
        if not learn:
            return self.acting.act(state, t, False, False)
        self._weigh(t)
        choice = self.acting.act(state, t, True, explore)
        if self.by_outcomes:
            self.judged.act(state, t, True, False)
            self.judged.applied(choice.action, False)
        else:
            self.episodic.follow(state, t, choice.action)
        self._guesses.append(self._guess(t, choice.action))
        return choice

    def applied(self, action: int, guided: bool) -> None:
        for part in self._parts.values():
            part.applied(action, guided)
        self._guesses[-1] = self._guess(self._guesses[-1][0], action)

    def overridden(self, action: int) -> None:
        if self.by_outcomes:
            self.episodic.overridden(action)

    def feedback(self, value: float, t: float) -> None:
        self._presses += 1
        for part in self._parts.values():
            part.feedback(value, t)

    def credit(self, starts: Array, ends: Array, t: float) -> Array:
        return self.acting.credit(starts, ends, t)

    def undo(self) -> bool:
        undone = self.judged.undo()
        self._presses -= undone
        self.episodic.undo()
        if not self._presses:
            self.by_outcomes, self._moments[:] = False, 0
        return undone

    def new_episode(self) -> None:
        for part in self._parts.values():
            part.new_episode()

    def correlations(self) -> tuple[float, float]:
        """Of the echo with the guess from the view, and with the guess from the action."""
        moments = self._moments / (self._moments[0, 0] or 1)
        covariance = moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:])
        spreads = np.sqrt(covariance.diagonal().clip(1e-9 * moments.diagonal()[1:] + 1e-100))
        view, action = covariance[0, 1:] / (spreads[0] * spreads[1:])
        return view, action

    def state(self) -> dict[str, Array]:
        own = {"by_outcomes": self.by_outcomes, "moments": self._moments, "presses": self._presses}
        arrays = {name: np.array(value) for name, value in own.items()}
        arrays["has_switched"] = np.array(self._has_switched)
        arrays["approvals"] = self.judged.approvals
        arrays["guesses"] = np.reshape(self._guesses, (-1, 3))
        for prefix, part in self._parts.items():
            arrays |= {f"{prefix}.{name}": array for name, array in part.state().items()}
        return arrays

    def restore(self, state: dict[str, Array]) -> None:
        self.by_outcomes, self._presses = bool(state["by_outcomes"]), int(state["presses"])
        self._has_switched = bool(state["has_switched"])
        self._moments[:], self.judged.approvals[:] = state["moments"], state["approvals"]
        self._guesses = deque(map(tuple, state["guesses"].reshape(-1, 3).tolist()))
        for prefix, part in self._parts.items():
            part.restore(under(f"{prefix}.", state))

    def _guess(self, t: float, action: int) -> tuple[float, float, float]:
        """The action's guess is its approval less the mean of all, in which the view cancels."""
        approvals = self.judged.approvals
        advantage = approvals[action] - approvals.sum() / len(approvals)
        return t, self.episodic.expected_echo, float(advantage)

    def _weigh(self, t: float) -> None:
        """About once a second, score the guesses whose echoes are complete, and choose who acts."""
        complete = t - self.episodic.echo_lags[1]
        if len(self._guesses) < 2 or self._guesses[0][0] > complete - 1:
            return
        settings, samples, weights = self.settings, [], []
        while len(self._guesses) > 1 and self._guesses[0][0] < complete:
            began, *guesses = self._guesses.popleft()
            if (echo := self.episodic.echo(began)) is not None:
                samples.append((1, echo, *guesses))
                weights.append(min(self._guesses[0][0] - began, 5))
        if samples:
            rows = np.array(samples)
            self._moments *= math.exp(-sum(weights) / settings.window)
            self._moments += (rows.T * weights) @ rows
        if self._moments[0, 0] > settings.patience:
            view, action = self.correlations()
            if not self.by_outcomes:
                action = max(action, 0) + settings.margin
                action += settings.doubt / math.sqrt(self._presses + 1)
            self.by_outcomes = bool(view > action)
        if self.by_outcomes and not self._has_switched:
            self._has_switched = True
            self.episodic.forget()  # as its returns so far are those of the other's way of playing
