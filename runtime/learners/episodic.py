"""Episodic control (Blundell et al. 2016) on presses: do again what was followed by praise.

A step's return is the discounted sum of the presses after it. The unit of all values is the root
mean square of recent returns, so that one person's ±0.1 teaches as another's ±10.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from dtamer.runtime.learners import change, gaussian_process
from dtamer.runtime.learners.credit import BURST, PAUSE, PRESENCE, parse_delay
from dtamer.runtime.learners.dynamics import Dynamics
from dtamer.runtime.learners.interface import (
    Array,
    Choice,
    Setup,
    restore_attributes,
    save_attributes,
)
from dtamer.runtime.learners.settings import Positive, Range, Share, Weight

DELAY = "uniform:0.15,1.05"
EXAMPLE = 4.0  # presses, added to a guided step's return
LIMIT = 8.0  # standard deviations, of an input
HOLD = 0.1  # seconds for which a new action is kept, as many tasks do not notice less
REPETITION = 0.25, 4.0  # seconds ago, between which the same action at the same point counts as one
SAME = 0.016  # the distance within which it is the same point
STUCK, STUCK_PENALTY = 3.25, 10.0  # seconds of repetition, after which it costs this
PATIENCE = 0.05  # presses a second, above which repetition has been praised, and costs nothing
PRAISE = 2.5  # presses × κ that this needs with learning off, when a stray one is never put right
IMITATION = 1.2  # the gain from the action of the nearest demonstrations
OVERRULED = 3.0  # shortest length scales, within which a guided step replaces them
MAX_PRESSES = 3000  # that can be undone
PRESS = np.dtype([("t", "f8"), ("value", "f8"), ("returns", "f8", 3), *change.FIELDS])


@dataclass(frozen=True)
class Settings(gaussian_process.Settings):
    discount: Annotated[float, Range(0.1, 60)] = 3.3  # seconds in which a press's weight falls by e
    action_cost: Weight = 0.32  # an untried named action is taken to be this much worse than idle
    lookahead: Weight = 0.6  # seconds of an axis's effect on the state, by which it is valued
    persistence: Weight = 0.165  # the gain from going on with the last named action
    optimism: Weight = 0.21  # the gain from uncertainty while it explores,
    pessimism: Weight = 0.6  # and its cost otherwise
    repetition_penalty: Weight = 12.0  # for each second of it,
    max_repetition_penalty: Weight = STUCK_PENALTY  # up to this with learning off,
    taught_repetition_penalty: Weight = 2.5  # and this while a repetition may yet be praised
    bonus: Weight = 0.52  # a further, random gain from uncertainty: at first, and at a value of 0
    axis_bonus: Weight = 2.0  # the same on axes, whose values differ by more
    bonus_decay: Weight = 0.87  # it falls as exp(−decay × value),
    bonus_power: Share = 0.3  # and as this power of the evidence at the point
    bonus_half_life: Positive = 180.0  # seconds of the person's presence
    cooldown: Share = 0.2  # the share that is left after a try, to see what comes of it
    noise_seconds: Positive = 1.2  # the mean life of a draw
    change: Positive = 6.0  # the unusual misses from which the person has changed their mind


class Episodic:
    """It chooses among `levels`: the named actions, or for each axis its two ends and its rest."""

    version, continuous, sees_pixels = 2, True, False
    defaults = Settings()

    def __init__(self, setup: Setup) -> None:
        self.settings = settings = Settings(**setup.settings)
        self.shown = setup.shown
        self._setup, self._delay, count = setup, setup.delay or parse_delay(DELAY), setup.actions
        self.levels, self._idle = np.arange(count)[None], np.arange(count) == setup.idle
        if setup.continuous:
            idle = np.zeros(count) if setup.idle is None else np.asarray(setup.idle)
            ends = np.where(idle < -0.99, 0, -1), np.where(idle > 0.99, 0, 1)
            self.levels = np.column_stack([idle, *ends]).astype(np.float32)
            self._idle = np.tile([True, False, False], count)
        prior = -settings.action_cost * ~self._idle * (not setup.continuous)
        self.head = gaussian_process.GaussianProcess(
            setup.inputs, prior, len(self.levels), self.locate, settings
        )
        self.dynamics = Dynamics(setup.inputs * setup.continuous, count * setup.continuous)
        self._horizon = self._delay.longest + 2.1 * settings.discount  # of a return, in seconds
        self.persistence = settings.persistence * (not setup.continuous)
        self.scale = 1 / math.sqrt(setup.inputs or 1)
        self.hold, self.lag, window = (max(round(s * setup.rate), 1) for s in (HOLD, *REPETITION))
        steps, stuck = np.arange(window + 1), max(STUCK * setup.rate, 3)
        penalties = steps * (settings.repetition_penalty / setup.rate)
        most = [[settings.max_repetition_penalty], [settings.taught_repetition_penalty]]
        # For so many steps: a row with learning off, and one with it on.
        self.penalties = np.where(steps > stuck, STUCK_PENALTY, np.minimum(penalties, most))
        # This game's last steps, newest first: the point, and the action as its one-hot levels.
        self.history = np.zeros((window, setup.inputs + len(prior)), np.float32)
        self._points, self._taken = np.split(self.history, [setup.inputs], 1)
        fields = [(name, "?", len(prior)) for name in ("before", "action", "repeats")]
        self._step = np.dtype([("t", "f8"), ("state", "f4", setup.inputs), *fields, ("shown", "?")])
        self._waiting: deque[tuple[Any, ...]] = deque()  # for their returns
        self._returns = np.zeros(3)  # the mean and mean square of recent ones; seconds taught
        self._noise, self._turn = np.zeros(len(prior)), 0
        self._now = self._shown = self._cooldown_end = -math.inf
        self._period, self.press_size = 1 / setup.rate, 1.0
        self._set_presses(np.zeros(0, PRESS))

    @property
    def attended(self) -> bool:
        return not (self._returns[2] or len(self.shown)) or self._is_watched(self._now)

    def locate(self, state: Array) -> Array:
        return np.minimum(np.maximum(self._setup.standardise(state), -LIMIT), LIMIT) * self.scale

    def act(self, state: Array, t: float, learn: bool, explore: bool) -> Choice:
        """The highest Q + persistence − repetition + (a bonus, or pessimism) × uncertainty."""
        settings, history, point = self.settings, self.history, self.locate(state)
        if learn:
            self._advance(t, point)
        values, evidence, kernel = self._predict(point)
        uncertainty, last = (1 + evidence) ** -0.5, self._taken[0].copy()
        scores = values + self.persistence * last - settings.pessimism * uncertainty
        if imitates := len(self.shown):
            scores += IMITATION * self._votes(point)
        gaps = self._points[self.lag - 1 :] - point
        repeats = (np.einsum("ij,ij->i", gaps, gaps) < SAME**2).dot(self._taken[self.lag - 1 :])
        if repeats.any():
            praised = self.head.waiting.dot(kernel) > PRAISE * self.press_size * (not learn)
            scores -= self.penalties[int(learn), repeats.astype(int)] * ~praised
        if (held := last > self._taken[self.hold - 1]).any():
            scores[held], explore = scores.max() + settings.persistence, False
        action = best = self._best(scores)
        if imitates:  # it explores only where it expects to be scolded
            explore &= values[best].mean() * math.sqrt(self._returns[1]) + self._returns[0] < 0
        if explore:
            gain = settings.pessimism + settings.optimism
            best = self._best(scores + gain * uncertainty)
            bonus = self._bonus(values[best].mean(), evidence.sum() / len(self.levels))
            action = self._best(scores + (gain + bonus) * uncertainty)
            if t >= self._cooldown_end and (action & ~(best | self._idle | (last > 0))).any():
                self._cooldown_end = t + settings.discount
        history[1:] = history[:-1]
        self._points[0], self._taken[0] = point, action
        if learn:
            before = last > 0 if last.any() else action
            self._waiting.append((t, state, before, action, repeats > 0, False))
        if self._setup.continuous:
            taken = self.levels.ravel()
            return Choice(taken[action], taken[self._best(scores)], bool((action != best).any()))
        return Choice(int(action.argmax()), scores / 2, action.argmax() != scores.argmax())

    def applied(self, action: Any, guided: bool, learn: bool) -> None:
        self._taken[0] = nearest = self._nearest_levels(np.array([action]))[0]
        if learn:
            t, state, before, _, repeats, _ = self._waiting[-1]
            self._waiting[-1] = t, state, before, nearest, repeats, guided
            self._shown = self._now if guided else self._shown
            if guided and len(self.shown):
                self._correct(state, action, nearest)

    def feedback(self, value: float, t: float) -> float | None:
        """A press that is about no step is kept as a zero, for `undo` to take back."""
        if abs(t - self._now) >= PRESENCE:
            t, value = max(self._now, 0), 0
        returns = self._returns.copy()
        press = np.array((t, value, returns, *self._doubt(value, t)), PRESS)
        self._set_presses(np.append(self._presses[-MAX_PRESSES:], press))
        return change.expected(value, float(press["miss"])) if press["miss"] >= 0 else None

    def imitate(self) -> None:
        """It looks the demonstrations up as it acts."""

    def examples(self) -> tuple[Array, Array]:
        """The demonstrations' points, on today's scale, and their one-hot levels."""
        return self.locate(self.shown.states), self._nearest_levels(self.shown.actions)

    def rewards(self, state: Array, points: Array | None) -> Array:
        """Between two levels of an axis, the value is interpolated."""
        values = self._predict(self.locate(state))[0]
        if points is None:
            return values
        order = self.levels.argsort(1)
        axes = zip(points.T, self.levels, values.reshape(order.shape), order, strict=True)
        return np.mean([np.interp(at, levels[by], own[by]) for at, levels, own, by in axes], 0)

    def credit(self, starts: Array, ends: Array, t: float) -> Array:
        return self._weights(t - starts)

    def undo(self) -> bool:
        """Unlearn the returns that were not complete when the press was made."""
        if not len(self._presses):
            return False
        t, value, returns, *_ = self._presses[-1]
        self._set_presses(self._presses[:-1])
        if value:
            if self._shown <= t - self._horizon:  # else they are also of examples, which stay
                self._returns[:] = returns
            self.head.forget(t, t - self._horizon)
            self.improve(200)
        return True

    def improve(self, count: int) -> None:
        """Fit the head, by so many steps at most."""
        mean, square, _ = self._returns.tolist()
        unit = max(math.sqrt(square), self.press_size / 10)
        while count and self.head.improve(mean, unit):
            count -= 1

    def new_episode(self) -> None:
        self.history[:] = 0

    def state(self) -> dict[str, Array]:
        own = {"presses": self._presses, "waiting": np.array(list(self._waiting), self._step)}
        own |= save_attributes(self.dynamics, _SAVED_DYNAMICS)
        return own | save_attributes(self, _SAVED) | self.head.state()

    def restore(self, state: dict[str, Array]) -> None:
        self._set_presses(state["presses"].astype(PRESS))
        restore_attributes(self, _SAVED, state)
        restore_attributes(self.dynamics, _SAVED_DYNAMICS, state)
        self._waiting = deque(state["waiting"].astype(self._step).tolist())
        self.head.restore(state)

    def _predict(self, point: Array) -> tuple[Array, Array, Array]:
        """An axis is also valued by where it leads, which steps show better than presses do."""
        values, evidence, kernel = self.head.predict(point)
        if self._setup.continuous:
            gains = self.settings.lookahead * self.dynamics.effects.dot(self.head.slope(point))
            values += (gains[:, None] * self.levels).ravel()
        return values, evidence, kernel

    def _votes(self, point: Array) -> Array:
        """Each level's share of the demonstrations, by inverse distance weighting."""
        points, levels = self.examples()
        gaps = np.square(points - point).sum(1) + SAME**2
        weights = np.square(np.square(gaps.min() / gaps))
        return weights @ levels / weights.sum()

    def _correct(self, state: Array, action: Any, taken: Array) -> None:
        """A guided step that the demonstrations vote against replaces those just like it."""
        if (self._best(self._votes(point := self.locate(state))) != taken).any():
            points, levels = self.examples()
            near = np.square(points - point).sum(1) * self.head.rates[0] < OVERRULED**2
            self.shown.replace(near & (levels != taken).any(1), state, action)

    def _nearest_levels(self, actions: Array) -> Array:
        """A row of one-hot levels for each action."""
        gaps = abs(self.levels - actions.reshape(len(actions), -1, 1))
        return (gaps.argmin(2)[..., None] == np.arange(gaps.shape[2])).reshape(len(actions), -1)

    def _best(self, scores: Array) -> Array:
        """One-hot levels."""
        rows = scores.reshape(len(self.levels), -1)
        return (rows.argmax(1)[:, None] == np.arange(rows.shape[1])).ravel()

    def _set_presses(self, presses: Array) -> None:
        made = presses[presses["value"] != 0]
        self._presses, self._heard = presses, float(made["t"].max(initial=-math.inf))
        recent = made[made["t"] > self._heard - self._horizon - 2 * PRESENCE]
        self._recent: tuple[Array, Array] = recent["t"].copy(), recent["value"].copy()
        if len(made):
            self.press_size = float(abs(recent["value"]).mean())

    def _doubt(self, value: float, t: float) -> tuple[float, float]:
        """A press's miss, or −1 if it is not counted, and the doubt. A change renews exploring."""
        steps = [step for step in self._waiting if step[0] < t - self._delay.longest / 2]
        if not (value and steps and self._returns[1]) or t - self._heard < BURST:
            return -1, 0
        _, state, _, action, *_ = steps[-1]
        mean, square, taught = self._returns
        expected = self.head.predict(point := self.locate(state))[0][action].mean()
        miss = 0.5 - 0.5 * math.tanh(2 * np.sign(value) * (expected + mean / math.sqrt(square)))
        counted = self._presses[self._presses["miss"] >= 0]
        doubt, before = change.doubt_after(counted, miss, self.settings.change)
        if before > -math.inf:
            self.head.outdate(before, point, t)
            self._returns[2] = min(taught, 30)
        return miss, doubt

    def _bonus(self, expected: float, evidence: float) -> Array:
        """A lasting random gain for each action. It is larger where little is to be lost."""
        settings, rng = self.settings, self._setup.rng
        spent = rng.random(len(self._noise)) * settings.noise_seconds < self._period
        if spent.any():
            self._noise[spent] = rng.exponential(size=spent.sum())
        schedule = 0.05 + 0.95 / (1 + (self._returns[2] / settings.bonus_half_life) ** 2)
        bonus = settings.axis_bonus if self._setup.continuous else settings.bonus
        bonus *= schedule * (1 + evidence / 10) ** -settings.bonus_power
        bonus *= math.exp(-settings.bonus_decay * min(max(expected, -0.55), 2))
        return self._noise * (bonus * (settings.cooldown if self._now < self._cooldown_end else 1))

    def _seen(self, lags: Array) -> Array:
        """The chance that the person had seen a step so long before their press."""
        return np.interp(lags, self._delay.seconds, self._delay.cdf)

    def _weights(self, lags: Array) -> Array:
        discounts = np.exp(-lags.clip(0) / self.settings.discount)
        return self._seen(lags) * discounts * (lags < self._horizon)

    def _is_watched(self, t: float) -> bool:
        return max(self._heard, self._shown) > t - PRESENCE

    def _advance(self, t: float, point: Array) -> None:
        """Learn what the last action did, and from the steps whose returns are now complete."""
        if 0 < t - self._now <= PAUSE:
            self._period = t - self._now
            if self._setup.continuous and self._taken[0].any() and self.attended:
                action = self.levels.ravel()[self._taken[0] > 0]
                self.dynamics.add(self._points[0], action, (point - self._points[0]) / self._period)
                if t // 5 != self._now // 5:
                    self.dynamics.fit()
        self._now = t
        while self._waiting and self._waiting[0][0] < t - self._horizon:
            step = self._waiting.popleft()
            if self._is_watched(step[0]):
                ended = self._waiting[0][0] if self._waiting else t
                self._learn(min(max(ended - step[0], 1e-3), PAUSE), *step)

    def _learn(
        self, seconds: float, t: float, state: Array, before: Array, action: Array, *marks: Any
    ) -> None:
        (times, values), (repeats, shown), size = self._recent, marks, self.press_size
        value, example = float(values @ self._weights(times - t)), shown * EXAMPLE * size
        waiting = 0.0
        if repeats[action].all():
            waiting = values @ (self._seen(times - t) - self._seen(times - t - seconds))
            waiting += (example - PATIENCE * size) * seconds
        self._returns[2] += seconds
        moments = np.array([value + example, (value + example) ** 2])
        self._returns[:2] += seconds / min(self._returns[2], 120) * (moments - self._returns[:2])
        self.head.visit(t, state, before, action, value, example, waiting)
        count = min(math.ceil(seconds * 19), 20)  # about 20 a second
        for _ in range(count * bool(self._setup.sensors)):
            self._turn = (self._turn + 1) % self.head.size
            self.head.relocate(self._turn)
        self.improve(2 * count)


_SAVED = ["history", "_returns", "_noise", "_turn", "_now", "_shown", "_cooldown_end", "_period"]
_SAVED += ["press_size"]
_SAVED_DYNAMICS = ["effects", "steps", "count"]
