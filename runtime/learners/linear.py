"""TAMER, the paper's baseline: one weight vector an action over the pixels, and no replay."""

from collections import deque

import numpy as np

from dtamer.runtime.learners.credit import parse_delay
from dtamer.runtime.learners.interface import Array, Choice, Setup
from dtamer.runtime.learners.timeline import Timeline

STEP_SIZE = 0.5  # the share of a press's error that its update removes
LATE = 2.0  # seconds for which frames outlive the delay, for presses that arrive late
MAX_FRAMES = 1000
UNDO_DEPTH = 8


class Linear:
    """Descends (h − Σ_i w_i θ[a_i]·s_i)², the loss on the window's weighted sum.

    The step is divided by the squared norm of that sum, so one size is stable on every screen.
    """

    sees_pixels = True

    def __init__(self, setup: Setup) -> None:
        self.theta = np.zeros((setup.actions, setup.inputs), np.float32)
        self._timeline = Timeline(setup.delay or parse_delay("uniform"))
        self._frames: deque[Array] = deque(maxlen=MAX_FRAMES)  # of the timeline's last steps
        self._earlier: deque[Array] = deque(maxlen=UNDO_DEPTH)

    def act(self, state: Array, t: float, learn: bool, explore: bool) -> Choice:
        values = self.theta @ state.astype(np.float32) / 255
        action = int(values.argmax())
        self._timeline.close(t)
        if learn:
            self._timeline.open(action, t)
            self._frames.append(state)
            needed = len(self._timeline) - self._timeline.window(t - LATE)[0]
            while len(self._frames) > needed:
                self._frames.popleft()
        return Choice(action, values)

    def applied(self, action: int, guided: bool) -> None:
        self._timeline.amend(action)

    def feedback(self, value: float, t: float) -> None:
        self._earlier.append(self.theta)
        first, stop = self._timeline.window(t)
        oldest = len(self._timeline) - len(self._frames)
        steps = np.arange(max(first, oldest), stop)
        summed = np.zeros_like(self.theta)
        for step, weight in zip(steps, self._timeline.weights(steps, t), strict=True):
            action = self._timeline.actions.rows[step]
            summed[action] += np.float32(weight / 255) * self._frames[step - oldest]
        error = value - np.vdot(self.theta, summed)
        self.theta = self.theta + STEP_SIZE * error / (1 + np.vdot(summed, summed)) * summed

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
            "frames": np.array(self._frames, np.uint8),
            "earlier": np.array(self._earlier, np.float32),
        }

    def restore(self, state: dict[str, Array]) -> None:
        self._timeline.restore(state)
        self.theta = state["theta"].reshape(self.theta.shape)
        self._frames.extend(state["frames"])
        self._earlier.extend(state["earlier"])
