"""A Gaussian process on the feedback that follows each action.

docs/kernel.md has the equations. Values are in presses. The constants in steps assume 20 a second.

It is frozen: saved agents depend on every rule and constant in this folder. Those saved at
version 1 keep its rules for undo, for overrides with learning off and for the start of a game.
"""

import math

import numpy as np

from dtamer.runtime.learners.credit import parse_delay
from dtamer.runtime.learners.interface import Array, Choice, Setup
from dtamer.runtime.learners.kernel.head import KernelHead
from dtamer.runtime.learners.kernel.ledger import Ledger
from dtamer.runtime.learners.kernel.objection import Objection
from dtamer.runtime.learners.kernel.points import Point
from dtamer.runtime.learners.kernel.ruts import Ruts
from dtamer.runtime.learners.kernel.zoom import Zoom

DELAY = "uniform:0.3,0.8"
SOLVE_EVERY = 5  # steps
MAX_LENGTH = 200.0  # of a state, 20 times the usual; float32 distances fail far beyond it

HABIT = 0.26  # the bonus for going on with the last action
CAUTION, CAUTION_DEPLOYED = 0.32, 0.95  # the cost of doubt, with learning on and off
OBJECTED = 3.0  # the cost of an action that the trainer has objected to

DARING = 0.45  # the gain from doubt, at a whim of 1
WHIM_STEPS, WHIM_TAIL = 15, 1.5  # how long a whim lasts; it is an exponential draw to this power
FADE_SECONDS, FADE_FLOOR = 860.0, 0.12  # of the trainer's attention
CALM_STEPS, CALM = 42, 0.25  # after trying something it dares less, to see what comes of it

MIND = np.dtype([(name, "i8") for name in ("steps", "before", "last", "calm")])


class Kernel:
    version = 2

    def __init__(self, setup: Setup) -> None:
        self._rng, self.version = setup.rng, setup.version or self.version
        self._idle = -1 if setup.idle is None else int(setup.idle)
        self._scale = 10 / math.sqrt(setup.inputs)
        self.head = KernelHead(setup.inputs, setup.actions, self._idle)
        self._ledger = Ledger(setup.delay or parse_delay(DELAY))
        self._ruts = Ruts(setup.inputs, setup.actions)
        self._objection = Objection(setup.inputs, setup.actions)
        self._zoom = Zoom()
        self._parts = self.head, self._ledger, self._ruts, self._objection, self._zoom
        # Until it has been taught anything, it acts like any head with random weights.
        self._untaught = setup.rng.normal(0, 0.1, (setup.actions, setup.inputs))
        self._whims = [0.0] * setup.actions
        self._steps = self._calm = 0
        self._before = self._last = max(self._idle, 0)  # the last two actions

    def act(self, state: Array, t: float, learn: bool, explore: bool) -> Choice:
        point, last = self._point(state), self._last
        if self._zoom.unsettled:
            self._zoom.unsettled -= 1
            self._update()
        distances, nearness = self.head.compare(point)
        # Each action's numbers are in lists: on so few, Python is faster than numpy.
        values, doubts = self.head.predict(nearness, last)
        if not self._ledger.taught:
            values = (self._untaught @ point.x).tolist()
        caution = CAUTION if learn else CAUTION_DEPLOYED
        terms = zip(values, self._ruts.penalties(point), doubts, strict=True)
        scores = [value - rut - caution * doubt for value, rut, doubt in terms]
        scores[last] += HABIT
        for objected in self._objection.against(point.x) if learn else ():
            scores[objected] -= OBJECTED
        if explore:
            best = scores.index(max(scores))
            terms = zip(scores, self._daring(values[best]), doubts, strict=True)
            scores = [score + daring * doubt for score, daring, doubt in terms]
            action = scores.index(max(scores))
        else:
            action = best = self._ruts.choose(scores)
        if last != self._before:  # one step is too short for many tasks to notice
            action = last
        if action not in (best, last, self._idle) and not self._calm:
            self._calm = CALM_STEPS
        self._before, self._last = last, action
        self._ruts.add(point, action)
        if learn:
            self._ledger.add_step(t, *self._cell(point, distances, nearness))
            self._steps += 1
            self._rescale(self._zoom.review(self._steps, distances, self._ledger.watched))
            if self._steps % SOLVE_EVERY == 0:
                self._ledger.listen()
                self._update()
        predicted = np.array([value + self._ledger.average for value in values])
        return Choice(action, predicted, explore and action != best)

    def applied(self, action: int, guided: bool) -> None:
        if action != self._last:
            self._last = action
            point = self._ruts.amend(action)
            self._ledger.amend_step(*self._cell(point, *self.head.compare(point)))
        if guided:
            self._ledger.add_example()

    def overridden(self, action: int) -> None:
        if self.version > 1:
            self._last = action
            self._ruts.amend(action)

    def feedback(self, value: float, t: float) -> None:
        self._ledger.add_press(value, t)
        self._objection.hear(value, t, self._ledger.now, self._ruts.states, self._ruts.actions)
        self._update()

    def credit(self, starts: Array, ends: Array, t: float) -> Array:
        return self._ledger.credit_at(t - starts)

    def undo(self) -> bool:
        undone = self._ledger.undo()
        if undone:
            if self.version > 1:
                self._ledger.recall_presence()
            self._objection.undo()
            self._update()
        return undone

    def new_episode(self) -> None:
        self._ruts.clear()
        if self.version > 1:
            self._before = self._last = max(self._idle, 0)

    def state(self) -> dict[str, Array]:
        own = {
            "mind": np.array((self._steps, self._before, self._last, self._calm), MIND),
            "untaught": self._untaught,
            "whims": np.array(self._whims),
        }
        for part in self._parts:
            own |= part.state()
        return own

    def restore(self, state: dict[str, Array]) -> None:
        self._steps, self._before, self._last, self._calm = state["mind"].item()
        self._untaught[:] = state["untaught"]
        self._whims = state["whims"].astype(float).reshape(len(self._whims)).tolist()
        for part in self._parts:
            part.restore(state)
        # Loading tries a few steps, which would not reach this or the parts' own checks.
        if not np.isin(state["steps"]["cell"], range(self.head.size)).all():
            raise ValueError("a step's cell is out of range")

    def _point(self, state: Array) -> Point:
        x = state.astype(np.float32)
        scale = min(self._scale, MAX_LENGTH / (math.sqrt(x.dot(x)) or 1))
        return Point(x * (self._zoom.factor * scale))

    def _rescale(self, change: float) -> None:
        if change != 1:
            self.head.rescale(change)
            self._ruts.rescale(change)
            self._objection.withdraw()

    def _daring(self, expected: float) -> list[float]:
        """What each action gains for its doubt. It dares more where it expects to do badly."""
        for action, chance in enumerate(self._rng.random(len(self._whims)).tolist()):
            if chance < 1 / WHIM_STEPS:
                self._whims[action] = self._rng.exponential() ** WHIM_TAIL
        fade = max(1 - self._ledger.attention / FADE_SECONDS, FADE_FLOOR)
        daring = DARING * fade * math.exp(min(max(-expected, -1.5), 1))
        if self._calm:
            self._calm -= 1
            daring *= CALM
        return [daring * whim for whim in self._whims]

    def _cell(self, point: Point, distances: Array, nearness: Array) -> tuple[int, bool]:
        """The cell of the step just taken, and whether it had to be made."""
        cell = self.head.find(distances, self._before, self._last)
        if cell is not None:
            return cell, False
        cell = self._ledger.spare_cell(self.head.switches)
        self.head.place(cell, point, nearness, self._before, self._last)
        self._zoom.born[cell] = self._steps
        return cell, True

    def _update(self) -> None:
        if self.head.size:
            self.head.improve(*self._ledger.targets(self.head.size))
