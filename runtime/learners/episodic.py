"""Episodic control (Blundell et al. 2016) on presses: do again what was followed by praise.

A step's return is the discounted sum of the presses after it. The unit of all values is the root
mean square of recent returns, so that one person's ±0.1 teaches as another's ±10.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from dtamer.runtime.learners import cells
from dtamer.runtime.learners.credit import PAUSE, PRESENCE, parse_delay
from dtamer.runtime.learners.interface import Array, Choice, Setup

DELAY = "uniform:0.3,0.75"
BURST = 0.45  # seconds past the longest delay, until which presses are still a step's echo
EXAMPLE = 4.0  # presses, added to a guided step's return
LIMIT = 8.0  # standard deviations, of an input
HOLD = 0.1  # seconds for which a new action is kept, as many tasks do not notice less
RUT = 0.25, 4.0  # seconds ago, between which the same action at the same point is a rut
SAME = 0.016  # the distance within which it is the same point
STUCK, STUCK_COST = 3.25, 10.0  # seconds in a rut, after which it costs this


@dataclass(frozen=True)
class Settings(cells.Settings):
    discount: float = 4.4  # seconds in which a press's weight falls by e
    horizon: float = 9.25  # seconds beyond the longest delay, at which a return is complete
    habit: float = 0.24  # the gain from going on with the last action
    caution: float = 0.15  # the cost of doubt
    deployed_caution: float = 0.8  # the same, with learning off
    rut: float = 5.8  # the cost of each second in one,
    deepest_rut: float = 1.55  # up to this, which praise can outweigh
    daring: float = 0.54  # the gain from doubt, at first, at a value of 0 and in a new place
    content: float = 1.1  # daring falls as exp(−content × value),
    despair: float = 0.56  # for values above minus this,
    familiar: float = 0.4  # and as this power of the evidence at the point
    fade: float = 320.0  # seconds of the person's presence, in which daring about halves
    least_fade: float = 0.08
    calm: float = 0.22  # what is left of daring after a try, to see what comes of it,
    calm_seconds: float = 2.8  # for so long
    whim_seconds: float = 0.62  # the mean life of an action's random share of daring,
    whim_tail: float = 1.1  # which is an exponential draw to this power


class Episodic:
    version, standardises = 1, True

    def __init__(self, setup: Setup) -> None:
        self.settings = Settings(**setup.settings)
        self._setup, self._delay = setup, setup.delay or parse_delay(DELAY)
        self._idle = None if setup.idle is None else int(setup.idle)
        self.cells = cells.Cells(setup.inputs, setup.actions, self._idle, self.settings)
        self._horizon = self._delay.longest + self.settings.horizon
        self.echo_lags = self._delay.shortest, self._delay.longest + BURST
        self.scale = 1 / math.sqrt(setup.inputs or 1)
        self.hold, self.rut_lag, window = (max(round(s * setup.rate), 1) for s in (HOLD, *RUT))
        steps, stuck = np.arange(window + 1), max(STUCK * setup.rate, 3)
        costs = np.minimum(steps * (self.settings.rut / setup.rate), self.settings.deepest_rut)
        self.rut_costs = np.where(steps > stuck, STUCK_COST, costs)  # of so many steps in one
        # This game's last steps, newest first: the point, and the action counted from 1.
        self.trail = np.zeros((window, setup.inputs + 1), np.float32)
        fields = [("before", "i4"), ("action", "i4"), ("guided", "?")]
        self._step = np.dtype([("t", "f8"), ("point", "f4", setup.inputs), *fields])
        self._waiting: deque[tuple[float, Array, int, int, bool]] = deque()  # for their returns
        self._presses = np.zeros((0, 2))  # (t, value)
        self._whims = np.zeros(setup.actions)
        self._now = self._shown = self._heard = self._calm_end = -math.inf
        self._period, self._taught, self._press_size = 1 / setup.rate, 0.0, 1.0
        self._mean = self._square = self._usual_echo = 0.0
        self.expected_echo = 0.0  # of the last step, from its point alone

    @property
    def attended(self) -> bool:
        return not self._taught or self._is_watched(self._now)

    def act(self, state: Array, t: float, learn: bool, explore: bool) -> Choice:
        """The action with the highest Q + habit − rut + (daring − caution) × doubt."""
        settings, trail = self.settings, self.trail
        point, values, evidence = self._look(state, t, learn)
        doubts, last = (1 + evidence) ** -0.5, int(trail[0, -1]) - 1
        caution = settings.caution if learn else settings.deployed_caution
        scores = values - self._ruts(point) - caution * doubts
        if last >= 0:
            scores[last] += settings.habit
        if last >= 0 and set(trail[: self.hold, -1].tolist()) != {last + 1}:
            scores[last] = scores.max() + settings.habit
            explore = False
        action = best = int(scores.argmax())
        if explore:
            action = int((scores + self._daring(values[best], evidence.sum()) * doubts).argmax())
            if action not in (best, last, self._idle) and t >= self._calm_end:
                self._calm_end = t + settings.calm_seconds
        self._remember(point, action, learn)
        return Choice(action, scores / 2, action != best)

    def follow(self, state: Array, t: float, action: int) -> None:
        """Learn from a step that another learner chose."""
        self._remember(self._look(state, t, True)[0], action, True)

    def forget(self) -> None:
        """Start afresh, with only the latest presses."""
        self.cells = cells.Cells(self._setup.inputs, self._setup.actions, self._idle, self.settings)
        self._taught = self._mean = self._square = 0.0
        self._waiting.clear()

    def applied(self, action: int, guided: bool) -> None:
        self.overridden(action)
        self._waiting[-1] = *self._waiting[-1][:3], action, guided
        if guided:
            self._shown = self._now

    def overridden(self, action: int) -> None:
        self.trail[0, -1] = action + 1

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
        self.trail[:] = 0

    def echo(self, t: float) -> float | None:
        """The presses just after time t, less what is usual. None if no one was there."""
        if not self._is_watched(t):
            return None
        first, last = t + self.echo_lags[0], t + self.echo_lags[1]
        return sum(h for at, h in self._presses.tolist() if first < at < last) - self._usual_echo

    def state(self) -> dict[str, Array]:
        own = {name.lstrip("_"): np.array(getattr(self, name)) for name in _ARRAYS + _NUMBERS}
        waiting = np.array(list(self._waiting), self._step)
        return own | {"presses": self._presses, "waiting": waiting} | self.cells.state()

    def restore(self, state: dict[str, Array]) -> None:
        for name in _ARRAYS:
            getattr(self, name)[:] = state[name.lstrip("_")]
        for name in _NUMBERS:
            setattr(self, name, state[name.lstrip("_")].item())
        self._presses = state["presses"].astype(float).reshape(-1, 2)
        waiting = state["waiting"].astype(self._step)
        # Loading tries a few steps, which would not reach these.
        if not np.isin(waiting["action"], range(self._setup.actions)).all():
            raise ValueError("a step's action is out of range")
        self._waiting = deque(waiting.tolist())
        self.cells.restore(state)

    def _set_presses(self, presses: Array) -> None:
        self._presses, (times, values) = presses, presses[presses[:, 1] != 0].T
        self._heard = float(times.max(initial=-math.inf))
        if len(values):
            self._press_size = float(abs(values).mean())

    def _look(self, state: Array, t: float, learn: bool) -> tuple[Array, Array, Array]:
        """The state as a point, and each action's Q and evidence there."""
        if learn:
            self._advance(t)
        point = np.minimum(np.maximum(self._setup.standardise(state), -LIMIT), LIMIT) * self.scale
        values, evidence, self.expected_echo = self.cells.recall(point)
        return point, values, evidence

    def _remember(self, point: Array, action: int, learn: bool) -> None:
        last = int(self.trail[0, -1]) - 1
        self.trail[1:] = self.trail[:-1]
        self.trail[0, :-1], self.trail[0, -1] = point, action + 1
        if learn:
            self._waiting.append((self._now, point, action if last < 0 else last, action, False))

    def _ruts(self, point: Array) -> Array:
        """What it costs that an action was taken at this very point a moment ago, and led back."""
        earlier = self.trail[self.rut_lag - 1 :]
        gaps = earlier[:, :-1] - point
        taken = earlier[:, -1][np.einsum("ij,ij->i", gaps, gaps) < SAME**2].astype(int)
        return self.rut_costs.take(np.bincount(taken, minlength=self._setup.actions + 1)[1:])

    def _daring(self, expected: float, evidence: float) -> Array:
        """A lasting random gain for each action. It is larger where little is to be lost."""
        settings, rng = self.settings, self._setup.rng
        spent = rng.random(len(self._whims)) * settings.whim_seconds < self._period
        if spent.any():
            self._whims[spent] = rng.exponential(size=spent.sum()) ** settings.whim_tail
        fade = (1 - settings.least_fade) / (1 + (self._taught / settings.fade) ** 2)
        daring = settings.daring * (settings.least_fade + fade)
        daring *= math.exp(max(-settings.content * max(expected, -settings.despair), -1.5))
        daring *= (1 + evidence / 10) ** -settings.familiar
        return self._whims * (daring * (settings.calm if self._now < self._calm_end else 1))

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
            if (echo := self.echo(began)) is None:
                continue
            value = float(self._presses[:, 1] @ self._weights(self._presses[:, 0] - began))
            value += guided * EXAMPLE * self._press_size
            ended = self._waiting[0][0] if self._waiting else t
            seconds = min(max(ended - began, 1e-3), PAUSE)
            self._taught += seconds
            share = seconds / min(self._taught, 120)
            self._mean += share * (value - self._mean)
            self._square += share * (value**2 - self._square)
            self._usual_echo += echo * seconds / min(self._taught, 30)
            self.cells.visit(began, point, before, action, value, echo)
            unit = max(math.sqrt(self._square), self._press_size / 10)
            for _ in range(min(math.ceil(seconds * 19), 20)):  # about 20 a second
                self.cells.improve(self._mean, unit)
        while len(self._presses) and self._presses[0, 0] < t - self._horizon - PRESENCE - PAUSE:
            self._presses = self._presses[1:]


_ARRAYS = ["trail", "_whims"]
_NUMBERS = ["_now", "_shown", "_heard", "_calm_end", "_period", "_taught", "_press_size"]
_NUMBERS += ["_mean", "_square", "_usual_echo", "expected_echo"]
