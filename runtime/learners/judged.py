"""A small FC head that gives each action's chance of approval, fitted to the person's verdicts."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from dtamer.runtime.learners.credit import PAUSE, PRESENCE
from dtamer.runtime.learners.interface import (
    Array,
    Choice,
    Setup,
    restore_attributes,
    save_attributes,
)
from dtamer.runtime.learners.verdicts import EXAMPLE, PRESS, SILENCE, Verdicts

CURVATURE = 0.3  # the least κ of an axis
EXAMPLE_INTERVAL = 0.25  # seconds between the guided steps that are kept
SILENCE_GAP, SILENCE_INTERVAL = 1.2, 0.7  # seconds with no press; and between such verdicts
BETA1, BETA2, EPSILON = 0.9, 0.99, 1e-8  # Adam


@dataclass(frozen=True)
class Settings:
    rank: int = 16  # linear mixtures of the inputs
    hidden: int = 32  # ReLUs
    contrast: float = 0.5  # the share of the mean logit that is taken from each named action's
    lapse: float = 0.05  # the chance of the wrong key
    silent_lapse: float = 0.25  # the chance that a silence hides a press that was not made
    coverage: float = 0.6  # the weight of the prior that some named action is good
    decay: float = 0.3  # the Gaussian prior's precision
    skip_decay: float = 0.2  # the same, for the skip and the output's bias
    sparsity: float = 0.8  # the weight of the prior that few inputs matter
    step_size: float = 0.025
    batch: int = 32  # verdicts
    updates: float = 5.0  # a second
    averaging: float = 0.98  # an update, of the weights that act when learning is off
    baseline: float = 0.6  # the share of an action's usual approval that is held against it
    noise: float = 1.0  # the spread of exploration, in logits
    noise_seconds: float = 1.0  # the mean life of a draw
    trials: float = 0.25  # random named actions a second
    trial_seconds: float = 0.6
    mixture: bool = True  # False: a press is about all the steps before it, as in the paper
    learn_delay: bool = True
    silence: bool = True  # whether it stands for the key that a person does not use


class Judged:
    """All weights live in one vector, `theta`; `average` is its running mean."""

    version, continuous, sees_pixels = 1, True, False

    def __init__(self, setup: Setup) -> None:
        self.settings = settings = Settings(**setup.settings)
        self._setup, self._rng, count = setup, setup.rng, setup.actions
        self.verdicts = Verdicts(setup, settings.learn_delay)
        self.mix: Array
        if setup.continuous:
            self.mix = np.diag([1] * count + [2] * count + [0.15]).astype(np.float32)
        else:
            self.mix = (np.eye(count) - settings.contrast / count).astype(np.float32)
        rank, hidden, outputs = settings.rank, settings.hidden, len(self.mix)
        self._shapes = [(setup.inputs, rank), (rank, hidden), (hidden,)]
        self._shapes += [(hidden, outputs), (rank, outputs), (outputs,)]
        size = sum(map(math.prod, self._shapes))
        vectors = np.zeros((5, size), np.float32)
        self.theta, self.average, self._decay, self._mean, self._square = vectors
        self.layers = projection, weight, bias, *_ = self.split(self.theta)
        for layer, spread in (projection, 0.5), (weight, 1):
            layer[:] = self._rng.normal(0, spread / math.sqrt(max(len(layer), 10)), layer.shape)
        bias[:] = self._rng.normal(0, 0.3, hidden)
        self._decay[:] = settings.decay
        for layer in self.split(self._decay)[-2:]:
            layer[:] = settings.skip_decay
        self.averaged_layers = self.split(self.average)
        self.usual = np.zeros(count, np.float32)  # each named action's mean value of late
        self._noise, self._trial, self._updates, self._due = np.zeros(count), 0, 0, 0.0
        self._now = self._trial_end = self._heard = self._next_silence = self._shown = -math.inf
        self._period = 1 / setup.rate
        self._rest()

    @property
    def attended(self) -> bool:
        """False once a person who has taught something has gone. All is then kept as it is."""
        return not self.verdicts.total or self._now <= max(self._heard, self._shown) + PRESENCE

    def split(self, vector: Array) -> list[Array]:
        """Views of P, W, b, U, L and c."""
        parts = np.split(vector, np.cumsum([math.prod(shape) for shape in self._shapes[:-1]]))
        return [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def forward(self, layers: list[Array], inputs: Array) -> tuple[Array, Array, Array]:
        """z = x P, h = relu(z W + b) and y = (h U + z L + c) M, where M is fixed."""
        projection, weight, bias, top, skip, offset = layers
        mixed = inputs.dot(projection)
        hidden = np.maximum(mixed.dot(weight) + bias, 0)
        return mixed, hidden, (hidden.dot(top) + mixed.dot(skip) + offset).dot(self.mix)

    def approval(self, outputs: Array, actions: Array) -> tuple[Array, Array]:
        """p = σ(φ(a) · y), the chance that the action is good, and φ(a).

        For a named action φ is one-hot. For a point it is (a, 1/4 − a²/2, 1) and y is (q, κ, v),
        with CURVATURE added to κ: on each axis the logit is a parabola with its top at q / κ.
        """
        if not self._setup.continuous:
            basis = (actions[:, None] == np.arange(self._setup.actions)).astype(np.float32)
            return _sigmoid((basis * outputs).sum(1)), basis
        bowl = 0.25 - actions**2 / 2
        basis = np.column_stack([actions, bowl, np.ones(len(actions), np.float32)])
        return _sigmoid((basis * outputs).sum(1) + CURVATURE * bowl.sum(1)), basis

    def gradient(self, batch: tuple[Array, ...], total: float) -> Array:
        """∇ of the negative log posterior, for each of `total` verdicts.

        A verdict is about one step i, with the chance w_i that the delay gives it. So it costs
        −log Σ_i w_i f_i, where f_i = lapse + (1 − lapses) × (p_i if it is good, or else 1 − p_i).
        That some named action is good costs −coverage × Σ_i w_i log(1 − Π_a (1 − p_ia)).
        An example on axes costs Σ κ (a − q / κ)² / 2 instead: its logit's distance from the top.
        The prior is Σ decay × θ²/2 + Σ_inputs sparsity × log(‖P_j‖² + 0.1) / 2.
        """
        settings, (signs, sources, owner, credit, states, actions) = self.settings, batch
        inputs = self._setup.standardise(states)
        mixed, hidden, outputs = self.forward(self.layers, inputs)
        chance, basis = self.approval(outputs, actions)
        sign = signs[owner]
        lapse = np.where(sources[owner] == SILENCE, settings.silent_lapse, settings.lapse)
        span = 1 - settings.lapse - lapse
        fit: Array = lapse + span * (0.5 + sign * (chance - 0.5))
        if settings.mixture:
            fit = np.bincount(owner, credit * fit)[owner]
        error = basis * (-sign * span * chance * (1 - chance) / fit).astype(np.float32)[:, None]
        if self._setup.continuous:
            shown, count = sources[owner] == EXAMPLE, self._setup.actions
            learned, point = outputs[shown, count:-1], actions[shown]
            best = outputs[shown, :count] / (CURVATURE + np.maximum(learned, 0))
            d_curvature = (point**2 - best**2) / 2 * (learned > 0)
            error[shown] = np.column_stack([best - point, d_curvature, np.zeros(len(best))])
        else:
            chances = _sigmoid(outputs)
            none = (1 - chances).prod(1, keepdims=True)
            error -= settings.coverage * chances * (none / (1.0001 - none))
        error = (error * (credit / len(signs))[:, None]) @ self.mix
        projection, weight, _, top, skip, _ = self.layers
        d_hidden = (error @ top.T) * (hidden > 0)
        d_projection = inputs.T @ (d_hidden @ weight.T + error @ skip.T)
        prior = 1 / (total + 10)
        sizes = (projection**2).sum(1, keepdims=True) + 0.1
        d_projection += prior * settings.sparsity / sizes * projection
        parts = d_projection, mixed.T @ d_hidden, d_hidden.sum(0), hidden.T @ error, mixed.T @ error
        return np.concatenate([*parts, error.sum(0)], None) + prior * self._decay * self.theta

    def act(self, state: Array, t: float, learn: bool, explore: bool) -> Choice:
        if learn:
            self._advance(t)
        layers = self.layers if learn else self.averaged_layers
        outputs = self.forward(layers, self._setup.standardise(state))[2]
        choice = self._choose(outputs)
        if learn:
            if explore:
                choice = self._explore(outputs, choice)
            if self.attended and not self._setup.continuous:
                self.usual += min(self._period / 60, 0.02) * (np.tanh(outputs / 2) - self.usual)
            self.verdicts.observe(t, state, choice.action)
        return choice

    def applied(self, action: Any, guided: bool, learn: bool) -> None:
        """An example is a good verdict on its action, and a bad one on another named action."""
        if not learn:
            return
        recent, count = self.verdicts.recent, self._setup.actions
        recent[-1] = (*recent[-1][:2], np.copy(action))
        if guided and self._now >= self._shown + EXAMPLE_INTERVAL:
            self._shown = self._now
            if not self._setup.continuous:
                rival = (action + self._rng.integers(1, count)) % count
                self.verdicts.add(self.verdicts.example(rival), -1, EXAMPLE)
            self.verdicts.add(self.verdicts.example(action), 1, EXAMPLE)

    def feedback(self, value: float, t: float) -> None:
        verdict, fits = self.verdicts.window(t, self._now + self._period), None
        if verdict["mass"].any():
            inputs = self._setup.standardise(verdict["states"])
            outputs = self.forward(self.averaged_layers, inputs)[2]
            fits = np.sign(value) * self.approval(outputs, verdict["actions"])[0]
        self.verdicts.add(verdict, value, PRESS, fits)
        self._heard, self._next_silence = self._now, self._now + SILENCE_GAP

    def credit(self, starts: Array, ends: Array, t: float) -> Array:
        return self.verdicts.credit(starts, ends, t)

    def undo(self) -> bool:
        """The press is no longer replayed, its mark on the weights fades, and no silence counts."""
        self._heard, self._next_silence = self._now, math.inf
        undone = self.verdicts.undo()
        if undone and not self.verdicts.total:
            self._rest()
        return undone

    def new_episode(self) -> None:
        """Credit crosses the end of an episode, and a trial does not."""
        self._trial_end = min(self._trial_end, self._now)

    def state(self) -> dict[str, Array]:
        return save_attributes(self, _SAVED) | self.verdicts.state()

    def restore(self, state: dict[str, Array]) -> None:
        restore_attributes(self, _SAVED, state)
        self.verdicts.restore(state)

    def _rest(self) -> None:
        """Clear the output layer, so that the idle action is taken in every state."""
        top, skip, offset = self.layers[-3:]
        top[:] = skip[:] = offset[:] = self.usual[:] = self._mean[:] = 0
        if (idle := self._setup.idle) is not None and self._setup.continuous:
            offset[: self._setup.actions] = CURVATURE * idle
        elif idle is not None:
            offset[idle] = 1e-3
        self.average[:] = self.theta

    def _choose(self, outputs: Array, noise: Array | float = 0.0) -> Choice:
        """The named action with the highest 2p − 1 − baseline × usual, or the point q / κ.

        The baseline prefers an action that is good just here to one that is let pass everywhere.
        """
        if self._setup.continuous:
            count = self._setup.actions
            curvature = CURVATURE + np.maximum(outputs[count:-1], 0)
            point = (outputs[:count] + noise * np.sqrt(curvature)) / curvature
            point = point.clip(-1, 1).astype(np.float32)
            return Choice(point, point)
        values = np.tanh((outputs + noise) / 2) - self.settings.baseline * self.usual
        return Choice(int(values.argmax()), values / (1 + self.settings.baseline))

    def _explore(self, outputs: Array, greedy: Choice) -> Choice:
        """Noise on the logits, and trials of random actions. Both last long enough to be judged."""
        settings, rng, count = self.settings, self._rng, self._setup.actions
        if rng.random() * settings.noise_seconds < self._period:
            self._noise = rng.normal(0, settings.noise, count)
        action = self._choose(outputs, self._noise).action
        if self._setup.continuous:
            return Choice(action, greedy.values, bool(abs(action - greedy.action).max() > 0.5))
        chance = settings.trials * min(self._period, settings.trial_seconds)
        if self._now >= self._trial_end and rng.random() < chance:
            self._trial = int(rng.integers(count))
            self._trial_end = self._now + settings.trial_seconds
        if self._now < self._trial_end:
            action = self._trial
        return Choice(action, greedy.values, action != greedy.action)

    def _advance(self, t: float) -> None:
        """While the person is there, note their silence and make the updates that are due."""
        if t - self._now <= PAUSE:
            self._period = t - self._now
        self._now, verdicts = t, self.verdicts
        if not (self.attended and verdicts.total):
            return
        if self.settings.silence and self._next_silence <= t <= self._heard + PRESENCE:
            self._next_silence = t + SILENCE_INTERVAL
            if abs(verdicts.bias) > 0.5:
                verdict = verdicts.window(t - SILENCE_GAP / 2, t)
                verdicts.add(verdict, -np.sign(verdicts.bias), SILENCE)
        self._due += self.settings.updates * self._period
        while self._due >= 1:
            self._due -= 1
            batch = verdicts.sample(self._rng, self.settings.batch)
            self._descend(self.gradient(batch, verdicts.total))

    def _descend(self, gradient: Array) -> None:
        self._updates += 1
        self._mean += (1 - BETA1) * (gradient - self._mean)
        self._square += (1 - BETA2) * (gradient**2 - self._square)
        unbias = math.sqrt(1 - BETA2**self._updates) / (1 - BETA1**self._updates)
        step = self.settings.step_size * unbias
        self.theta -= step * self._mean / (np.sqrt(self._square) + EPSILON)
        share = max(1 - self.settings.averaging, 5 / (self._updates + 4))
        self.average += share * (self.theta - self.average)


_SAVED = ["theta", "average", "usual", "_mean", "_square", "_noise", "_updates", "_due", "_trial"]
_SAVED += ["_trial_end", "_now", "_period", "_heard", "_shown", "_next_silence"]


def _sigmoid(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(logits / 2)
