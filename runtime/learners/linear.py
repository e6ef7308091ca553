"""TAMER, the paper's baseline: one weight vector an action over the pixels, and no replay."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from dtamer.runtime.learners.credit import parse_delay
from dtamer.runtime.learners.interface import Array, Choice, Setup
from dtamer.runtime.learners.settings import StepSize
from dtamer.runtime.learners.timeline import Timeline

LATE = 2.0  # seconds for which frames outlive the delay, for presses that arrive late
MAX_FRAMES = 1000
UNDO_DEPTH = 8
WHITE = 255  # sensors that stand beside pixels are brought to their scale


@dataclass(frozen=True)
class Settings:
    step_size: StepSize = 0.5  # the share of a press's error that its update removes


class Linear:
    """Descends (h − Σ_i w_i θ[a_i]·s_i)², the loss on the window's weighted sum.

    The step is divided by the squared norm of that sum, so one size is stable on every screen.
    A state vector, which unlike a picture has a mean of zero, gets a constant 1 as well.
    """

    version, continuous, sees_pixels = 1, False, True
    defaults = Settings()
    attended, imitate = True, None

    def __init__(self, setup: Setup) -> None:
        self.settings = Settings(**setup.settings)
        self.setup, self.unit = setup, WHITE if setup.pixels else 1
        self._dtype = np.float16 if setup.sensors else np.uint8
        self.theta = np.zeros((setup.actions, setup.inputs + (not setup.pixels)), np.float32)
        self._timeline = Timeline(setup.delay or parse_delay("uniform"))
        self._frames: deque[Array] = deque(maxlen=MAX_FRAMES)  # of the timeline's last steps
        self._earlier: deque[Array] = deque(maxlen=UNDO_DEPTH)

    def act(self, state: Array, t: float, learn: bool, explore: bool) -> Choice:
        state = self.setup.standardise(state)
        if self.setup.sensors:  # which has made it a copy
            state[-self.setup.sensors :] *= self.unit
        state = state.astype(self._dtype)
        if not self.setup.pixels:
            state = np.append(state, np.float16(1))
        values = self.theta @ state.astype(np.float32) / self.unit
        action = int(values.argmax())
        self._timeline.close(t)
        if learn:
            self._timeline.open(action, t)
            self._frames.append(state)
            needed = len(self._timeline) - self._timeline.window(t - LATE)[0]
            while len(self._frames) > needed:
                self._frames.popleft()
        return Choice(action, values)

    def applied(self, action: int, guided: bool, learn: bool) -> None:
        if learn:
            self._timeline.amend(action)

    def feedback(self, value: float, t: float) -> None:
        self._earlier.append(self.theta)
        first, stop = self._timeline.window(t)
        oldest = len(self._timeline) - len(self._frames)
        steps = np.arange(max(first, oldest), stop)
        summed = np.zeros_like(self.theta)
        for step, weight in zip(steps, self._timeline.weights(steps, t), strict=True):
            action = self._timeline.actions.rows[step]
            summed[action] += np.float32(weight / self.unit) * self._frames[step - oldest]
        error = value - np.vdot(self.theta, summed)
        self.theta = (
            self.theta + self.settings.step_size * error / (1 + np.vdot(summed, summed)) * summed
        )

    def rewards(self, state: Array, points: Array | None) -> None:
        return None

    def credit(self, starts: Array, ends: Array, t: float) -> Array:
        return self._timeline.delay.weights(starts, ends, t)

    def undo(self) -> bool:
        if not self._earlier:
            return False
        self.theta = self._earlier.pop()
        return True

    def new_episode(self) -> None:
        """Credit crosses the end of an episode."""

    def state(self) -> dict[str, Array]:
        return self._timeline.state() | {
            "theta": self.theta,
            "frames": np.array(self._frames, self._dtype),
            "earlier": np.array(self._earlier, np.float32),
        }

    def restore(self, state: dict[str, Array]) -> None:
        self._timeline.restore(state)
        self.theta = state["theta"].reshape(self.theta.shape)
        self._frames.extend(state["frames"])
        self._earlier.extend(state["earlier"])
