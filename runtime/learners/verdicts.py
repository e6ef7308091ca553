"""What the agent did, what the person said, and which step each press was about.

While the person watches, good presses come at the rate a₊ r, and bad ones at a₋ (1 − r). r is the
chance that the step a moment before was good, and a₊ and a₋ are the person's own. The head is
fitted to this Poisson process by expectation maximisation, of which `weigh` is the E step.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np

from dtamer.runtime.learners import change
from dtamer.runtime.learners.credit import BURST, PAUSE, PRESENCE
from dtamer.runtime.learners.habits import HAND_LAGS, HAND_PRIOR, MEDIANS, PressDelay
from dtamer.runtime.learners.interface import Array, Setup, restore_attributes, save_attributes
from dtamer.runtime.learners.settings import Positive, Range, Share, Weight
from dtamer.runtime.learners.table import Table

MAX_STEPS, MAX_BYTES, MAX_PRESSES = 30_000, 64e6, 3000  # past any, the oldest are forgotten
MAX_WEIGHT = 3.0  # of one press, in mean presses
MAX_LATENESS = 10.0  # seconds from a press to its arrival
STEP_SECONDS = 0.09  # no step is kept sooner after the last
LONGEST_BURST = 0.8  # seconds, after which a stream of presses counts again
FIRM_SECONDS = 150.0  # after a change of mind
RECENT_SECONDS = 20.0
PRESS, REPEAT, TAKEOVER = range(3)
PRESS_ROW = [("t", "f8"), ("value", "f8"), ("kind", "i4"), *change.FIELDS]


@dataclass(frozen=True)
class Settings:
    lapse: Annotated[float, Range(0.001, 0.49)] = 0.09  # the chance of the wrong key
    trust: Share = 0.8  # the share of the head's confidence that decides what a press was about
    silence: Share = 0.35  # the weight of what the lack of presses says, if both keys are used
    evenness: Positive = 14.0  # seconds of evidence that both keys come at one rate
    absence: Weight = 0.08  # the prior odds that a silence means that the person has looked away
    takeover: Weight = 2.0  # bad presses
    examples: Weight = 3.0  # presses, for each second of guiding
    recency: Weight = 1.0  # the extra weight of the newest steps, which fades in RECENT_SECONDS
    change: Positive = 4.0  # the unusual misses from which the person has changed their mind


class Batch(NamedTuple):
    """Steps, and what each is worth in presses, for each press of weight that was drawn."""

    states: Array
    actions: Array
    good: Array
    bad: Array
    silence: Array  # (a₊ − a₋) × the seconds for which it was watched
    shown: Array
    judged: Array  # all the presses and examples that may be about it
    firm: Array  # 1 if it came just after a change of mind, when no press is put down to a lapse

    @classmethod
    def of_examples(cls, states: Array, actions: Array) -> "Batch":
        none, one = np.zeros(len(states), "f4"), np.ones(len(states), "f4")
        return cls(states, actions, none, none, none, one, one, none)


class Verdicts:
    """The replay buffer."""

    def __init__(self, setup: Setup, settings: Settings) -> None:
        self._settings, self._rng, self._standardise = settings, setup.rng, setup.standardise
        action = ("action", "f4", (setup.actions,)) if setup.continuous else ("action", "i4")
        step = np.dtype(
            [
                ("t", "f8"),
                ("seconds", "f4"),
                ("state", "f4", (setup.inputs,)),
                action,
                ("foreseen", "f4"),  # the chance of approval, by the head when it was taken,
                ("approval", "f4"),  # and when it was last replayed
                ("watched", "f4"),  # the chance that the person was ready to press
                ("shown", "f4"),  # its weight as an example
                ("outdated", "i4"),  # from 1, the press that showed a change of mind about it
            ]
        )
        self._capacity = min(MAX_STEPS, int(MAX_BYTES / step.itemsize))
        self.steps = Table((), step)
        self.presses = Table((), [*PRESS_ROW, ("evidence", "f4", (len(MEDIANS),))])
        self.delay, self.hand = PressDelay(setup.delay), HAND_PRIOR.copy()
        self.rates = np.array([0.5, 0.5])  # a₊ and a₋, a second
        self.serial, self.total = 0, 0.0  # presses so far, less those undone; all steps' weight
        self.examples = 0.0  # the part of that which was shown
        self.heard = -math.inf  # when the person last pressed or guided
        self.missed = math.inf  # the presses that have been expected since

    def observe(self, t: float, period: float, state: Array, action: Array, p: float) -> bool:
        """Return whether the step is kept. `p` is the head's chance of approval for it."""
        rows, settings = self.steps.rows, self._settings
        last = float(rows["t"][-1]) if len(rows) else t - 2 * PAUSE
        if t - last < STEP_SECONDS:
            return False
        if t - last <= PAUSE:
            rows["seconds"][-1] = t - last
        seconds, (praise, blame) = max(period, STEP_SECONDS), self.rates.tolist()
        self.missed += seconds * (praise * p + blame * (1 - p))
        away = settings.absence * math.exp(min(self.missed, 50))
        watched = (t < self.heard + PRESENCE) / (1 + away)
        self.steps.append((t, seconds, state, action, p, p, watched, 0, 0))
        if len(self.steps) > self._capacity or len(self.presses) > MAX_PRESSES:
            self._forget(t)
        return True

    def amend(self, action: Array, p: float, guided: bool) -> None:
        """The last step took this action. A person who takes over has found fault before it."""
        *before, step = self.steps.rows[-2:]
        step["action"], step["foreseen"], step["approval"] = action, p, p
        if not guided:
            return
        jump = min(float(np.abs(before[0]["action"] - action).max()), 1) if before else 0
        earlier = self.steps.rows[-1 - math.ceil(1 / step["seconds"]) :]  # in the last second
        if jump and not earlier["shown"].any():
            self._add(step["t"], -1, TAKEOVER)
        # Holding on says less than a change of action, as it can be told from the task's motion.
        step["shown"] = min(step["seconds"] * self._settings.examples, 0.5) * (1 + jump / 2)
        step["watched"], self.heard, self.missed = 0, float(step["t"]), 0.0

    def press(self, value: float, t: float, now: float) -> None:
        """Also learn from it how late the person is, and whether they have changed their mind."""
        self.heard, self.missed = now, 0.0
        rows = self.steps.rows
        steps = rows[slice(*rows["t"].searchsorted([t - self.delay.longest - PAUSE, t]))]
        credit = self.delay.credit(steps["t"], steps["t"] + steps["seconds"], t)
        if not (value and credit.any()):
            self._add(max(now, 0), 0, REPEAT)
        elif self._repeats(value, t):
            self._add(t, value, REPEAT)
        else:
            fits = np.sign(value) * (steps["foreseen"] - 0.5)
            own, other = self.rates[:: 1 if value > 0 else -1]
            odds = own * (0.5 + 0.6 * fits) / (other * (0.5 - 0.6 * fits))  # of this key
            evidence = self.delay.evidence(t - steps["t"], steps["seconds"], odds / (1 + odds))
            miss = 0.5 - fits @ credit / credit.sum()
            doubt = self._doubt(miss, steps["state"][credit.argmax()])
            self._add(t, value, PRESS, miss, doubt, evidence)
        self.serial += 1

    def undo(self, now: float) -> bool:
        """The silence since the last press goes with it."""
        rows, steps = self.presses.rows, self.steps.rows
        made = np.flatnonzero(rows["kind"] != TAKEOVER)
        if not len(made):
            return False
        steps["watched"][steps["t"] >= rows["t"][made[-1]]] = 0
        steps["outdated"][steps["outdated"] == self.serial] = 0
        self.presses.replace(np.delete(rows, made[-1]))
        self.serial, self.heard, self.missed = self.serial - 1, now, math.inf
        self._time_presses()
        self.weigh(now)
        return True

    def weigh(self, now: float) -> None:
        """Find what each step is worth: its presses, its silence, and its being shown."""
        settings, steps = self._settings, self.steps.rows
        if not len(steps):
            return
        r = settings.lapse + (1 - 2 * settings.lapse) * steps["approval"]
        starts, current = steps["t"], steps["outdated"] == 0
        watched = steps["watched"] * current * (starts < now - self.delay.horizon)
        good, bad, judged, heard = self._share(r, watched)
        lopsided = (abs(heard[0] - heard[1]) / (heard.sum() + 2)) ** 4  # 1 for one key alone
        self._fit_rates(heard, watched * steps["seconds"], r, lopsided)
        silence = (self.rates[0] - self.rates[1]) * watched * steps["seconds"]
        silence *= settings.silence + (1 - settings.silence) * lopsided
        self._worth = np.array([good, bad, silence, steps["shown"], judged + steps["shown"]])
        newness = np.exp((starts - starts[-1]) / RECENT_SECONDS)
        self._worth *= current * (1 + settings.recency * newness)
        self._weights = abs(self._worth).sum(0) / 2
        self.total, self.examples = float(self._weights.sum()), float(self._worth[3].sum())
        self._changed = starts[~current].max(initial=-math.inf)

    def judged_since(self, t: float) -> tuple[float, Array]:
        """The presses and examples about later steps, by the last `weigh`, and those states."""
        worth = self._worth[-1] * (self.steps.rows["t"] > t) if self.total else np.zeros(0)
        return float(worth.sum()), self.steps.rows["state"][np.flatnonzero(worth > 0.01)]

    def sample(self, count: int) -> tuple[Array, Batch]:
        """Steps drawn by their last `weigh`, evenly through the buffer, and their numbers."""
        marks = (np.arange(count) + 1 - self._rng.random()) * (self.total / count * (1 - 1e-9))
        picks = self._weights.cumsum().searchsorted(marks)
        steps, worth = self.steps.rows[picks], self._worth[:, picks] / self._weights[picks]
        states, shown = steps["state"], steps["shown"] > 0
        if shown.any():  # each is about a step that is drawn by the posterior of the hand's lag
            draws = self.hand + self._rng.gumbel(size=(count, len(HAND_LAGS)))
            seen = self.nearest(steps["t"] - HAND_LAGS[draws.argmax(1)])
            states[shown] = self.steps.rows["state"][seen[shown]]
        firm = (steps["t"] > self._changed) & (steps["t"] < self._changed + FIRM_SECONDS)
        return picks, Batch._make([states, steps["action"], *worth.astype("f4"), firm])

    def nearest(self, times: Array) -> Array:
        """The numbers of the steps that began nearest to these times."""
        starts = self.steps.rows["t"]
        later = starts.searchsorted(times).clip(0, len(starts) - 1)
        earlier = np.maximum(later - 1, 0)
        return np.where(times - starts[earlier] < starts[later] - times, earlier, later)

    def state(self) -> dict[str, Array]:
        tables = {"steps": self.steps.rows.copy(), "presses": self.presses.rows.copy()}
        return tables | save_attributes(self, _SAVED)

    def restore(self, state: dict[str, Array]) -> None:
        self.steps.replace(state["steps"])
        self.presses.replace(state["presses"])
        restore_attributes(self, _SAVED, state)
        self._time_presses()

    def _add(self, t: float, value: float, kind: int, *found: Any) -> None:
        self.presses.append((t, value, kind, *(found or (0, 0, 0))))
        self._time_presses()

    def _time_presses(self) -> None:
        self.delay.weigh(self.presses.rows["evidence"].sum(0, float))

    def _repeats(self, value: float, t: float) -> bool:
        """Whether a press is part of a burst, which says no more than its first."""
        made = self.presses.rows[-50:]
        made, first = made[made["kind"] != TAKEOVER], made["t"][made["kind"] == PRESS]
        if not len(first) or t - first[-1] >= LONGEST_BURST:
            return False
        return bool(made["value"][-1] * value > 0 and t - made["t"][-1] < BURST)

    def _share(self, r: Array, watched: Array) -> tuple[Array, Array, Array, Array]:
        """Share each press among its steps: by the delay, and by how well each explains its key.

        Return each step's good and bad presses, its presses by the delay alone, and how many of
        each key were about steps that were `watched`.
        """
        settings, steps, count = self._settings, self.steps.rows, len(self.steps)
        presses, starts = self.presses.rows[self.presses.rows["kind"] != REPEAT], steps["t"].copy()
        sizes, pressed = abs(presses["value"]), presses["kind"] == PRESS
        usual = sizes[pressed].mean() if pressed.any() else 1
        sizes = np.where(pressed, np.minimum(sizes / usual, MAX_WEIGHT), settings.takeover)
        stops = starts.searchsorted(presses["t"])
        width = (stops - starts.searchsorted(presses["t"] - self.delay.horizon)).max(initial=0) + 1
        index = stops[:, None] - 1 - np.arange(width)  # a row of steps for each press
        valid, index, ends = index >= 0, index.clip(0), starts + steps["seconds"]
        credit = valid * self.delay.credit(starts[index], ends[index], presses["t"][:, None])
        credit /= credit.sum(1, keepdims=True) + 1e-12
        signs, scolds = np.sign(presses["value"])[:, None], presses["value"] < 0
        shares = credit * (0.5 + signs * settings.trust * (r[index] - 0.5))
        shares *= (sizes / (shares.sum(1) + 1e-12))[:, None]
        keys = np.bincount((index + count * scolds[:, None]).ravel(), shares.ravel(), 2 * count)
        judged = np.bincount(index.ravel(), (credit * sizes[:, None]).ravel(), count)
        heard = np.bincount(scolds, (credit * watched[index]).sum(1), 2)
        return keys[:count], keys[count:], judged, heard

    def _fit_rates(self, counts: Array, seconds: Array, r: Array, lopsided: float) -> None:
        """Each key's presses, for each second that deserved it.

        One key alone cannot tell a rare press from a rare reason for it. It is then taken to come
        about once a second, as too high a rate only scales r down, and too low a rate flattens it.
        """
        evenness, total = self._settings.evenness, seconds.sum() + 1
        good = seconds @ r + 0.5
        prior = evenness * (counts.sum() + 0.5) / total
        self.rates[:] = (counts + prior) / (np.array([good, total - good]) + evenness)
        pace, more = min(1.2, 1 / float(self.steps.rows["seconds"][-1])), counts.argmax()
        self.rates[more] = max(self.rates[more], pace * lopsided)

    def _doubt(self, miss: float, state: Array) -> float:
        made = self.presses.rows[self.presses.rows["kind"] == PRESS]
        doubt, before = change.doubt_after(made, miss, self._settings.change)
        old = self.steps.rows[: self.steps.rows["t"].searchsorted(before)]
        near = change.contradicted(self._standardise(old["state"]), self._standardise(state))
        old["outdated"][near & (old["outdated"] == 0)] = self.serial + 1
        return doubt

    def _forget(self, now: float) -> None:
        """First the steps that say nothing, then the oldest, until a quarter is free."""
        self.weigh(now)
        steps, presses = self.steps.rows, self.presses.rows[-MAX_PRESSES * 3 // 4 :]
        kept = (self._weights > 1e-3) | (steps["t"] > now - self.delay.longest - MAX_LATENESS)
        kept |= steps["outdated"] > 0  # or their presses would fall on other steps
        if len(presses) < len(self.presses):
            kept &= steps["t"] > min(presses["t"][0], now) - self.delay.longest
        steps = steps[kept][-self._capacity * 3 // 4 :]
        self.presses.replace(presses[presses["t"] > steps["t"][0]])
        self.steps.replace(steps)
        self._time_presses()


_SAVED = ["hand", "rates", "serial", "total", "examples", "heard", "missed"]
