"""A task as the baselines' networks take it."""

from collections import deque
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from dtamer.runtime.encoders.preprocess import SIZE, preprocess
from dtamer.runtime.specs import ContinuousActions, Frame, check_crop, check_frame
from dtamer.runtime.tasks.interface import Task

FRAMES, SIDE = 4, SIZE // 2


class TaskEnv(gymnasium.Env):
    """A picture is the last four small grey frames, and each axis runs from −1 to 1.

    With a picture and named actions the reward is cut to its sign, as is usual for Atari.
    A step's `games` has the last action, last reward and score of a game that it has ended.
    """

    def __init__(self, task: Task) -> None:
        self.task, self._seen, self._actions = task, task.spec.observation, task.spec.actions
        count = len(self._actions.names)
        self.action_space = (
            spaces.Box(-1, 1, (count,)) if self._actions.continuous else spaces.Discrete(count)
        )
        image = spaces.Box(0, 255, (FRAMES, SIDE, SIDE), np.uint8)
        state = spaces.Box(-np.inf, np.inf, (len(self._seen.sensors),))
        both = spaces.Dict({"image": image, "sensors": state})
        kinds: dict[str, spaces.Space] = {"image": image, "state": state, "both": both}
        self.observation_space = kinds[self._seen.kind]
        self._frames: deque[Frame] = deque(maxlen=FRAMES)
        self._score = 0.0

    def reset(self, **unused: Any) -> tuple[Any, dict[str, Any]]:
        self.task.reset()
        self._frames.clear()
        self._score = 0.0
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        axes = self._actions if isinstance(self._actions, ContinuousActions) else None
        outcome = self.task.apply(axes.from_unit(action) if axes else int(action))
        self._score += outcome.reward
        reward = np.sign(outcome.reward) if self._seen.image and not axes else outcome.reward
        game = np.asarray(outcome.applied).tolist(), outcome.reward, self._score
        info = {"games": [game] * outcome.done}
        ended = outcome.done and not outcome.timed_out
        return self._observe(), float(reward), ended, outcome.timed_out, info

    def close(self) -> None:
        self.task.close()

    def _observe(self) -> Any:
        observation: Any = self.task.observe()
        if not self._seen.image:
            return observation
        frame = check_frame(observation["image"] if self._seen.sensors else observation)
        crop = self._seen.crop and check_crop(self._seen.crop, frame.shape)
        grey = preprocess(frame, crop).astype(np.uint16)
        rows = grey[::2] + grey[1::2]
        small = ((rows[:, ::2] + rows[:, 1::2]) // 4).astype(np.uint8)
        self._frames.extend([small] * (1 if self._frames else FRAMES))
        stack = np.array(self._frames)
        return observation | {"image": stack} if self._seen.sensors else stack
