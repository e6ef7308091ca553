"""Small networks that give each action's chance of approval, fitted to the person's verdicts."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from dtamer.runtime.learners import change, ensemble, verdicts
from dtamer.runtime.learners.credit import PAUSE, PRESENCE
from dtamer.runtime.learners.habits import HAND_LAGS
from dtamer.runtime.learners.interface import (
    Array,
    Choice,
    Setup,
    restore_attributes,
    save_attributes,
)
from dtamer.runtime.learners.settings import Positive, Range, Share, Weight

CURVATURE = 0.3  # an axis's κ before teaching, and the least by which it acts
PRECISION = 16.0  # of a point that is shown, which says far more than a press
CHECKPOINTS = 96  # one for each of the last 48 presses, and ever fewer of the 150 before
CATCH_UP = 150  # updates, at most, in an undo
FIT_UPDATES = 2000  # on demonstrations, before the first step
FIT_PACE, SHOWN_PACE = 0.5, 0.25  # the share of the step size as those begin, and after them
SHOWN_WORTH, AXIS_WORTH = 100.0, 10.0  # presses, of all demonstrations; a point has its PRECISION


@dataclass(frozen=True)
class Settings(ensemble.Settings, verdicts.Settings):
    coverage: Weight = 0.4  # the weight of the prior that some named action is good,
    axis_coverage: Weight = 0.2  # or the best point
    batch: Annotated[int, Range(1, 1024)] = 96  # steps
    updates: Annotated[float, Range(1, 100)] = 4.0  # a second
    baseline: Share = 0.5  # the share of an action's usual approval that is held against it
    sharpness: Positive = 1.6  # by which a logit is multiplied before that
    noise: Weight = 1.0  # the spread of exploration on an axis, times √(κ / (1 − p))
    noise_examples: Positive = 60.0  # that halve its variance, as they show the best point itself
    noise_seconds: Positive = 1.0  # the mean life of a draw
    trials: Weight = 0.5  # random named actions a second, at first
    trial_seconds: Positive = 0.5
    trial_half_life: Positive = 550.0  # presses
    restraint: Share = 0.65  # the share of the trials that goes if approval is sure


class Judged:
    """The logit of approval is y_a for a named action. For a point, y is (q, κ − CURVATURE, v):

        v + Σ_axes q a + κ (1/4 − a²/2),

    a parabola on each axis, with its top at q / κ.
    """

    version, continuous, sees_pixels = 2, True, False
    defaults = Settings()

    def __init__(self, setup: Setup) -> None:
        self.settings = settings = Settings(**setup.settings)
        self._setup, self._rng, count = setup, setup.rng, setup.actions
        self.verdicts = verdicts.Verdicts(setup, settings)
        if setup.continuous:  # a press says less about each of many axes
            scale = np.array([1 / count] * count + [0.6 / count] * count + [0.1])
            priors = np.array([0.05] * count + [0.3] * count + [0.5]), 1.7
        else:
            scale, priors = np.ones(count), (np.full(count, 2.0), 0.0)
        self.head = head = ensemble.Ensemble(setup.inputs, scale, *priors, settings, setup.rng)
        if (idle := setup.idle) is not None and setup.continuous:
            head.layers[-1][..., :count] = CURVATURE * idle
        elif idle is not None:
            head.layers[-1][..., idle] = 1e-3
        head.begin_at(head.theta)
        self.usual = np.zeros(count, np.float32)  # each named action's mean value of late
        self._outputs = np.zeros(len(scale), np.float32)  # y of the last step
        self._noise = np.zeros(count)
        self._now = self._trial_end = -math.inf
        self._period, self._due, self._trial, self._kept = 1 / setup.rate, 0.0, 0, False
        self._checkpoints = self._checkpoint(0)

    @property
    def attended(self) -> bool:
        """False once a person who has taught something has gone. All is then kept as it is."""
        if len(self._setup.shown) and self.verdicts.heard == -math.inf:
            return False
        return not self.verdicts.total or self._now <= self.verdicts.heard + PRESENCE

    def act(self, state: Array, t: float, learn: bool, explore: bool) -> Choice:
        if learn:
            self._advance(t)
        members = self._predict(state[None], self.head.layers if learn else None)[:, 0]
        outputs = members.sum(0) / len(members)
        choice = self._choose(outputs)
        if learn:
            self._outputs = outputs
            if explore:
                choice = self._explore(choice)
            if self.attended and not self._setup.continuous:
                values = self._value(outputs) * self._has_idled()
                self.usual += min(self._period / 60, 0.02) * (values - self.usual)
            approval = self._approval(choice.action)
            self._kept = self.verdicts.observe(t, self._period, state, choice.action, approval)
        return choice

    def applied(self, action: Any, guided: bool, learn: bool) -> None:
        """A guided step that was not kept counts for the one just before it."""
        if learn and (self._kept or (guided and len(self.verdicts.steps))):
            self.verdicts.amend(action, self._approval(action), guided)
            if guided and self._kept and self.verdicts.total > 10:
                self._time_hand()

    def feedback(self, value: float, t: float) -> float | None:
        first, kept = np.split(self._checkpoints, [1])
        number, numbers = self.verdicts.serial + 1, kept["number"]
        kept = kept[number - numbers < CHECKPOINTS // 2 * (numbers & -numbers)][2 - CHECKPOINTS :]
        self._checkpoints = np.concatenate([first, kept, self._checkpoint(number)])
        self.verdicts.press(value, t, self._now)
        press = self.verdicts.presses.rows[-1]
        return change.expected(value, press["miss"]) if press["kind"] == verdicts.PRESS else None

    def imitate(self) -> None:
        """No undo goes back past this."""
        self.verdicts.weigh(self._now)
        for left in range(FIT_UPDATES, 0, -1):
            self._descend(FIT_PACE * left / FIT_UPDATES)
        self._checkpoints = self._checkpoint(0)

    def rewards(self, state: Array, points: Array | None) -> Array:
        outputs = self._predict(state[None]).mean(0)[0]
        if points is None:
            return self._choose(outputs).values
        return np.tanh(self._logits(outputs, points) / 2)

    def credit(self, starts: Array, ends: Array, t: float) -> Array:
        return self.verdicts.delay.credit(starts, ends, t)

    def undo(self) -> bool:
        """Go back to weights that the press has not touched, and learn again what came since."""
        if not self.verdicts.undo(self._now):
            return False
        number, numbers = self.verdicts.serial + 1, self._checkpoints["number"]
        last = self._checkpoints[numbers <= number][-1]
        self._checkpoints = self._checkpoints[numbers < number]
        self.head.begin_at(last["weights"])
        self.usual[:] = last["usual"]
        worth, states = self.verdicts.judged_since(last["t"])
        if last["number"] and (sensors := self._setup.sensors):
            self._setup.standardise.restore(last)
            for state in states:
                self._setup.standardise.update(state[-sensors:])
        self._update(min(round(2 * worth), CATCH_UP))
        return True

    def new_episode(self) -> None:
        """Credit crosses the end of an episode, and a trial does not."""
        self._trial_end = min(self._trial_end, self._now)

    def state(self) -> dict[str, Array]:
        own = save_attributes(self, _SAVED) | {"checkpoints": self._checkpoints}
        return own | save_attributes(self.head, _SAVED_HEAD) | self.verdicts.state()

    def restore(self, state: dict[str, Array]) -> None:
        restore_attributes(self, _SAVED, state)
        restore_attributes(self.head, _SAVED_HEAD, state)
        self.verdicts.restore(state)
        self._checkpoints = state["checkpoints"].astype(self._checkpoints.dtype)

    def error(self, outputs: Array, batch: verdicts.Batch) -> tuple[Array, Array]:
        """∂ loss / ∂ y for each member and step, and p, the chance that its action was good.

        With r = lapse + (1 − 2 lapse) p, a step costs −good log r − bad log(1 − r) + silence × r.
        A firm one costs the same again with no lapse, which moves even a head that is sure.
        The action that a person shows is good, and the best: a named one costs its cross-entropy,
        with the others not good, and a point PRECISION × its logit's distance from the top.
        That some named action is good, or the best point, costs −coverage × the log of its chance.
        One that is still untried is taken not to be.
        """
        settings, count, actions = self.settings, self._setup.actions, batch.actions
        p, span = _sigmoid(self._logits(outputs, actions)), 1 - 2 * settings.lapse
        r, shown = settings.lapse + span * p, batch.shown[:, None]
        d_r = batch.bad / (1 - r) - (batch.good + 0.4 * batch.shown) / r + batch.silence
        d_firm = batch.firm * (batch.bad * p - batch.good * (1 - p))
        d_logit = (d_r * span * p * (1 - p) + d_firm)[..., None]
        if self._setup.continuous:
            best = self._top(outputs)[0]
            doubt = settings.axis_coverage * batch.judged * _sigmoid(-self._logits(outputs, best))
            pull = PRECISION * shown * (_basis(best) - _basis(actions))
            pull[..., count:-1] *= outputs[..., count:-1] > 0
            return d_logit * _basis(actions) - doubt[..., None] * _basis(best) + pull, p
        taken, chances = actions[:, None] == np.arange(count), _sigmoid(outputs)
        none = (1 - chances).prod(-1)
        doubt = settings.coverage * batch.judged * none / (1.0001 - none)
        odds = np.exp(outputs - outputs.max(-1, keepdims=True))
        pull = odds / odds.sum(-1, keepdims=True) - taken + 0.4 * chances * ~taken / (count - 1)
        d_chances = 0.4 * self._untried() - doubt[..., None]
        return d_logit * taken + d_chances * chances + shown * pull, p

    def _predict(self, states: Array, layers: list[Array] | None = None) -> Array:
        """Each member's y, by default from the averaged weights."""
        inputs = self._setup.standardise(states)
        return self.head.forward(layers or self.head.averaged_layers, inputs)[2]

    def _logits(self, outputs: Array, actions: Array) -> Array:
        if not self._setup.continuous:
            return outputs[..., np.arange(len(actions)), actions]
        basis = _basis(actions)
        return (outputs * basis).sum(-1) + CURVATURE * basis[..., self._setup.actions : -1].sum(-1)

    def _approval(self, action: Any) -> float:
        outputs = self._outputs
        logit = self._logits(outputs, action) if self._setup.continuous else outputs[action]
        return 0.5 + 0.5 * math.tanh(logit / 2)

    def _top(self, outputs: Array) -> tuple[Array, Array]:
        """The best point, and κ."""
        count = self._setup.actions
        curvature = CURVATURE + np.maximum(outputs[..., count:-1], 0)
        return (outputs[..., :count] / curvature).clip(-1, 1), curvature

    def _value(self, logits: Array) -> Array:
        return np.tanh(logits * (self.settings.sharpness / 2))

    def _choose(self, outputs: Array) -> Choice:
        """The baseline prefers an action that is good just here to an idle one that is let pass."""
        if self._setup.continuous:
            return Choice(point := self._top(outputs)[0], point)
        values = self._value(outputs) - self.settings.baseline * self.usual
        return Choice(int(values.argmax()), values / (1 + self.settings.baseline))

    def _untried(self) -> Array:
        """The named actions that no step took, though there was time to: they were added later."""
        count, taken = self._setup.actions, self.verdicts.steps.rows["action"]
        taught = self.verdicts.total > 10 * count and not len(self._setup.shown)
        return (taught * (np.bincount(taken, minlength=count) == 0)).astype(np.float32)

    def _has_idled(self) -> bool:
        """Not if there is no idle action, or it came after the steps that were taught."""
        idle, taken = self._setup.idle, self.verdicts.steps.rows["action"]
        return idle is not None and (not self.verdicts.total or idle in taken)

    def _explore(self, greedy: Choice) -> Choice:
        """Noise on axes, or trials of named actions. Both last long enough to be judged.

        After demonstrations, there is next to none until presses put its best action in doubt.
        """
        settings, rng, count = self.settings, self._rng, self._setup.actions
        approval, imitates = self._approval(greedy.action), len(self._setup.shown)
        if self._setup.continuous:
            if rng.random() * settings.noise_seconds < self._period:
                self._noise = rng.normal(0, settings.noise, count)
            point, curvature = self._top(self._outputs)
            early = 0.3 / (1 + (self.verdicts.total / 350) ** 4)  # as it is then too sure
            shown = 1 + self.verdicts.examples / settings.noise_examples
            doubt = (1 - approval) ** 2 if imitates else 1 - approval + early
            spread = np.sqrt(doubt / (curvature * shown))
            point = (point + spread * self._noise).clip(-1, 1).astype(np.float32)
            return Choice(point, greedy.values, bool(abs(point - greedy.action).max() > 0.5))
        rate = settings.trials * (1 - (1 if imitates else settings.restraint) * approval)
        rate /= 1 + self.verdicts.total / settings.trial_half_life
        chance = rate * min(self._period, settings.trial_seconds)
        if self._now >= self._trial_end and rng.random() < chance:
            self._trial = int(rng.integers(count))
            self._trial_end = self._now + settings.trial_seconds
        action = self._trial if self._now < self._trial_end else greedy.action
        return Choice(action, greedy.values, action != greedy.action)

    def _advance(self, t: float) -> None:
        """While the person is there, make a round of updates each second."""
        if t - self._now <= PAUSE:
            self._period = t - self._now
        self._now = t
        self._due += self._period * (t <= self.verdicts.heard + PRESENCE)
        if self._due >= 1:
            self.verdicts.weigh(t)
            self._update(round(self._due * self.settings.updates))
            self._due = 0.0

    def _update(self, count: int) -> None:
        for _ in range(count if self.verdicts.total else 0):
            self._descend(SHOWN_PACE if len(self._setup.shown) else 1)

    def _descend(self, pace: float) -> None:
        """One step on a batch of verdicts and a batch of demonstrations, each by its worth."""
        buffer, shown, size = self.verdicts, self._setup.shown, self.settings.batch
        gradient: Any = 0
        if buffer.total:
            picks, batch = buffer.sample(size)
            gradient, buffer.steps.rows["approval"][picks] = self._gradient(batch)
        if len(shown):
            worth = AXIS_WORTH if self._setup.continuous else SHOWN_WORTH
            batch = verdicts.Batch.of_examples(*shown.sample(self._rng, size))
            own, _ = self._gradient(batch, yields=self._setup.continuous and buffer.total > 0)
            gradient += worth / (worth + buffer.total) * (own - gradient)
        self.head.descend(gradient, pace)

    def _gradient(self, batch: verdicts.Batch, yields: bool = False) -> tuple[Array, Array]:
        """With each step's p. One that `yields` counts as p⁴, or no press could move its point."""
        inputs = self._setup.standardise(batch.states)
        mixed, hidden, outputs = self.head.forward(self.head.layers, inputs)
        error, p = self.error(outputs, batch)
        error /= len(inputs)
        if yields:
            error *= p.mean(0)[:, None] ** 4
        evidence = self.verdicts.total + len(self._setup.shown)
        return self.head.gradient(inputs, mixed, hidden, error, evidence), p.mean(0)

    def _time_hand(self) -> None:
        """Where the guiding hand changes, see which lag puts that where the head would change."""
        steps = self.verdicts.steps.rows
        pair = steps[-2:].repeat(len(HAND_LAGS))
        if len(steps) < 2 or not pair["shown"].all() or np.ptp(pair["action"], 0).max() < 0.3:
            return
        seen = self.verdicts.nearest(pair["t"] - np.tile(HAND_LAGS, 2))
        outputs = self._predict(steps["state"][seen]).mean(0)
        if self._setup.continuous:
            fits = np.exp(-2 * np.square(self._top(outputs)[0] - pair["action"]).sum(1))
        else:
            fits = np.exp(self._logits(outputs, pair["action"]) - np.logaddexp.reduce(outputs, 1))
        hand = self.verdicts.hand + np.log(0.1 + fits).reshape(2, -1).mean(0)
        self.verdicts.hand[:] = np.maximum(hand - hand.max(), -5)  # so that any lag may come back

    def _checkpoint(self, number: int) -> Array:
        """As it is before the press of this number, from 1."""
        parts = {"number": np.array(number), "weights": self.head.average.astype("f2")}
        parts |= {"t": np.array(self._now), "usual": self.usual} | self._setup.standardise.state()
        fields = [(name, part.dtype, part.shape) for name, part in parts.items()]
        return np.array([tuple(parts.values())], fields)


_SAVED = ["usual", "_outputs", "_noise", "_now", "_trial_end", "_period", "_due"]
_SAVED += ["_trial", "_kept"]
_SAVED_HEAD = ["theta", "average", "momentum", "square", "updates"]


def _basis(points: Array) -> Array:
    """What multiplies (q, κ, v)."""
    return np.concatenate([points, 0.25 - points**2 / 2, np.ones_like(points[..., :1])], -1)


def _sigmoid(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(logits / 2)
