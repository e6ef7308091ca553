"""Gymnasium environments as tasks."""

import gymnasium
import numpy as np

from dtamer.runtime.preprocess import Crop, Frame
from dtamer.runtime.tasks.interface import Outcome


class GymTask:
    """The picture is the observation if that is an image, and the rendering if not."""

    def __init__(
        self, env: gymnasium.Env, name: str, actions: list[str], seed: int, crop: Crop | None = None
    ) -> None:
        self.env, self.name, self.actions, self.crop = env, name, actions, crop
        self._seed: int | None = seed

    def reset(self) -> None:
        self._observation, _ = self.env.reset(seed=self._seed)
        self._seed = None

    def observe(self) -> Frame:
        return np.asarray(self._observation)

    def apply(self, action: int) -> Outcome:
        self._observation, reward, ended, cut_short, _ = self.env.step(action)
        return Outcome(action, float(reward), ended or cut_short)

    def stop(self) -> None:
        """A game stands still between steps."""

    def close(self) -> None:
        self.env.close()
