"""Games and robots."""

from dtamer.runtime.errors import require
from dtamer.runtime.tasks.interface import Task

DEFAULT_TASK = "ALE/Bowling-v5"


def open_task(name: str, seed: int) -> Task:
    import gymnasium

    from dtamer.runtime.tasks.gym import GymTask

    require("ale_py", "atari")
    env = gymnasium.make(name, frameskip=4, repeat_action_probability=0.0)
    return GymTask(env, name, ["noop", "bowl", "up", "down"], seed, (34, 194, 0, 160))
