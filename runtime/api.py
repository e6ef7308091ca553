"""The public Agent: the one in agent/, with the storage that it may not import."""

import os
from typing import Any, Self

from dtamer.runtime.agent import core
from dtamer.runtime.storage.agentfile import load_snapshot, save_snapshot
from dtamer.runtime.storage.runlog import Run


class Agent(core.Agent):
    """Acts on observations and learns from presses. Use it from one thread. See docs/api.md."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained file, atomically."""
        save_snapshot(self.snapshot(), path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read an agent file or a run. Its clock may go on from the saved one, or start again."""
        if os.path.isdir(path):
            with Run(path) as run:
                return run.agent(cls)
        return cls.from_snapshot(load_snapshot(path), os.fspath(path))

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, Any]:
        """The environment's action for its observation, and the `state` to pass with the next.

        It serves batches, as Stable-Baselines3 calls it. It never learns or explores, whatever
        `deterministic` says, and leaves the agent as it was.
        """
        from dtamer.runtime.activities.predict import predict  # which loads gymnasium

        return predict(self, observation, state, episode_start)
