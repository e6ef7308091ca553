"""Episodic control (Blundell et al. 2016) on presses: do again what was followed by praise.

A step's return is the discounted sum of the presses after it. The unit of all values is the root
mean square of recent returns, so that one person's ±0.1 teaches as another's ±10.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from dtamer.runtime.learners import gaussian_process
from dtamer.runtime.learners.credit import PAUSE, PRESENCE, parse_delay
from dtamer.runtime.learners.interface import (
    Array,
    Choice,
    Setup,
    restore_attributes,
    save_attributes,
)

DELAY = "uniform:0.3,0.75"
EXAMPLE = 4.0  # presses, added to a guided step's return
LIMIT = 8.0  # standard deviations, of an input
HOLD = 0.1  # seconds for which a new action is kept, as many tasks do not notice less
REPETITION = 0.25, 4.0  # seconds ago, between which the same action at the same point counts as one
SAME = 0.016  # the distance within which it is the same point
STUCK, STUCK_PENALTY = 3.25, 10.0  # seconds of repetition, after which it costs this


@dataclass(frozen=True)
class Settings(gaussian_process.Settings):
    discount: float = 4.4  # seconds in which a press's weight falls by e
    horizon: float = 9.25  # seconds beyond the longest delay, at which a return is complete
    persistence: float = 0.24  # the gain from going on with the last action
    pessimism: float = 0.15  # the cost of uncertainty
    deployed_pessimism: float = 0.8  # the same, with learning off
    repetition_penalty: float = 5.8  # for each second of it,
    max_repetition_penalty: float = 1.55  # up to this, which praise can outweigh
    bonus: float = 0.54  # the gain from uncertainty, at first, at a value of 0 and in a new place
    bonus_decay: float = 1.1  # the bonus falls as exp(−decay × value),
    bonus_knee: float = 0.56  # for values above minus this,
    bonus_power: float = 0.4  # and as this power of the evidence at the point
    bonus_half_life: float = 320.0  # seconds of the person's presence
    final_bonus: float = 0.08  # the share of it that never fades
    cooldown: float = 0.22  # the share that is left after a try, to see what comes of it,
    cooldown_seconds: float = 2.8  # for so long
    noise_seconds: float = 0.62  # the mean life of an action's random share of the bonus,
    noise_power: float = 1.1  # which is an exponential draw to this power


class Episodic:
    version, continuous, sees_pixels = 1, False, False

    def __init__(self, setup: Setup) -> None:
        self.settings = settings = Settings(**setup.settings)
        self._setup, self._delay = setup, setup.delay or parse_delay(DELAY)
        self._idle = idle = None if setup.idle is None else int(setup.idle)
        self.head = gaussian_process.GaussianProcess(setup.inputs, setup.actions, idle, settings)
        self._horizon = self._delay.longest + settings.horizon
        self.scale = 1 / math.sqrt(setup.inputs or 1)
        self.hold, self.lag, window = (max(round(s * setup.rate), 1) for s in (HOLD, *REPETITION))
        steps, stuck = np.arange(window + 1), max(STUCK * setup.rate, 3)
        penalties = steps * (settings.repetition_penalty / setup.rate)
        penalties = np.minimum(penalties, settings.max_repetition_penalty)
        self.penalties = np.where(steps > stuck, STUCK_PENALTY, penalties)  # for so many steps
        # This game's last steps, newest first: the point, and the action counted from 1.
        self.history = np.zeros((window, setup.inputs + 1), np.float32)
        fields = [("before", "i4"), ("action", "i4"), ("guided", "?")]
        self._step = np.dtype([("t", "f8"), ("point", "f4", setup.inputs), *fields])
        self._waiting: deque[tuple[float, Array, int, int, bool]] = deque()  # for their returns
        self._presses = np.zeros((0, 2))  # (t, value)
        self._noise = np.zeros(setup.actions)
        self._now = self._shown = self._heard = self._cooldown_end = -math.inf
        self._period, self._taught, self._press_size = 1 / setup.rate, 0.0, 1.0
        self._mean = self._square = 0.0  # of recent returns

    @property
    def attended(self) -> bool:
        return not self._taught or self._is_watched(self._now)

    def act(self, state: Array, t: float, learn: bool, explore: bool) -> Choice:
        """The highest Q + persistence − repetition + (bonus − pessimism) × uncertainty."""
        settings, history = self.settings, self.history
        if learn:
            self._advance(t)
        point = np.minimum(np.maximum(self._setup.standardise(state), -LIMIT), LIMIT) * self.scale
        values, evidence = self.head.predict(point)
        uncertainty, last = (1 + evidence) ** -0.5, int(history[0, -1]) - 1
        pessimism = settings.pessimism if learn else settings.deployed_pessimism
        scores = values - self._repetition(point) - pessimism * uncertainty
        if last >= 0:
            scores[last] += settings.persistence
        if last >= 0 and set(history[: self.hold, -1].tolist()) != {last + 1}:
            scores[last] = scores.max() + settings.persistence
            explore = False
        action = best = int(scores.argmax())
        if explore:
            bonus = self._bonus(values[best], evidence.sum())
            action = int((scores + bonus * uncertainty).argmax())
            if action not in (best, last, self._idle) and t >= self._cooldown_end:
                self._cooldown_end = t + settings.cooldown_seconds
        history[1:] = history[:-1]
        history[0, :-1], history[0, -1] = point, action + 1
        if learn:
            self._waiting.append((t, point, action if last < 0 else last, action, False))
        return Choice(action, scores / 2, action != best)

    def applied(self, action: int, guided: bool, learn: bool) -> None:
        self.history[0, -1] = action + 1
        if learn:
            self._waiting[-1] = *self._waiting[-1][:3], action, guided
            self._shown = self._now if guided else self._shown

    def feedback(self, value: float, t: float) -> None:
        """A press that is about no step is kept as a zero, for `undo` to take back."""
        press = (t, value) if abs(t - self._now) < PRESENCE else (max(self._now, 0), 0)
        self._set_presses(np.vstack([self._presses, press]))

    def credit(self, starts: Array, ends: Array, t: float) -> Array:
        return self._weights(t - starts)

    def undo(self) -> bool:
        """The returns that were complete keep their share of the press, which later visits fade."""
        found = len(self._presses) > 0
        self._set_presses(self._presses[:-1])
        return found

    def new_episode(self) -> None:
        self.history[:] = 0

    def state(self) -> dict[str, Array]:
        own = {"presses": self._presses, "waiting": np.array(list(self._waiting), self._step)}
        return own | save_attributes(self, _SAVED) | self.head.state()

    def restore(self, state: dict[str, Array]) -> None:
        restore_attributes(self, _SAVED, state)
        self._presses = state["presses"].astype(float).reshape(-1, 2)
        waiting = state["waiting"].astype(self._step)
        # Loading tries a few steps, which would not reach these.
        if not np.isin(waiting["action"], range(self._setup.actions)).all():
            raise ValueError("a step's action is out of range")
        self._waiting = deque(waiting.tolist())
        self.head.restore(state)

    def _set_presses(self, presses: Array) -> None:
        self._presses, (times, values) = presses, presses[presses[:, 1] != 0].T
        self._heard = float(times.max(initial=-math.inf))
        if len(values):
            self._press_size = float(abs(values).mean())

    def _repetition(self, point: Array) -> Array:
        """What it costs that an action was taken at this very point a moment ago, and led back."""
        earlier = self.history[self.lag - 1 :]
        gaps = earlier[:, :-1] - point
        taken = earlier[:, -1][np.einsum("ij,ij->i", gaps, gaps) < SAME**2].astype(int)
        return self.penalties.take(np.bincount(taken, minlength=self._setup.actions + 1)[1:])

    def _bonus(self, expected: float, evidence: float) -> Array:
        """A lasting random gain for each action. It is larger where little is to be lost."""
        settings, rng = self.settings, self._setup.rng
        spent = rng.random(len(self._noise)) * settings.noise_seconds < self._period
        if spent.any():
            self._noise[spent] = rng.exponential(size=spent.sum()) ** settings.noise_power
        schedule = (1 - settings.final_bonus) / (1 + (self._taught / settings.bonus_half_life) ** 2)
        bonus = settings.bonus * (settings.final_bonus + schedule)
        bonus *= math.exp(max(-settings.bonus_decay * max(expected, -settings.bonus_knee), -1.5))
        bonus *= (1 + evidence / 10) ** -settings.bonus_power
        return self._noise * (bonus * (settings.cooldown if self._now < self._cooldown_end else 1))

    def _weights(self, lags: Array) -> Array:
        """The chance that the person had seen the step, discounted."""
        seen = np.interp(lags, self._delay.seconds, self._delay.cdf)
        return seen * np.exp(-lags.clip(0) / self.settings.discount) * (lags < self._horizon)

    def _is_watched(self, t: float) -> bool:
        return max(self._heard, self._shown) > t - PRESENCE

    def _advance(self, t: float) -> None:
        """Learn from the steps whose returns are now complete."""
        if 0 < t - self._now <= PAUSE:
            self._period = t - self._now
        self._now = t
        while self._waiting and self._waiting[0][0] < t - self._horizon:
            began, point, before, action, guided = self._waiting.popleft()
            if not self._is_watched(began):
                continue
            value = float(self._presses[:, 1] @ self._weights(self._presses[:, 0] - began))
            value += guided * EXAMPLE * self._press_size
            ended = self._waiting[0][0] if self._waiting else t
            seconds = min(max(ended - began, 1e-3), PAUSE)
            self._taught += seconds
            share = seconds / min(self._taught, 120)
            self._mean += share * (value - self._mean)
            self._square += share * (value**2 - self._square)
            self.head.visit(began, point, before, action, value)
            unit = max(math.sqrt(self._square), self._press_size / 10)
            for _ in range(min(math.ceil(seconds * 19), 20)):  # about 20 a second
                self.head.improve(self._mean, unit)
        while len(self._presses) and self._presses[0, 0] < t - self._horizon - PRESENCE - PAUSE:
            self._presses = self._presses[1:]


_SAVED = ["history", "_noise", "_now", "_shown", "_heard", "_cooldown_end", "_period", "_taught"]
_SAVED += ["_press_size", "_mean", "_square"]
