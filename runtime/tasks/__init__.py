"""Games and robots."""

from dtamer.runtime.tasks.interface import Task

DEFAULT_TASK = "ALE/Bowling-v5"


def open_task(name: str, seed: int) -> Task:
    """Open a Gymnasium id, or `module:id` for one that importing that module registers."""
    from dtamer.runtime.tasks.atari import is_atari, open_atari
    from dtamer.runtime.tasks.gym import open_gym
    from dtamer.runtime.tasks.registry import find_task

    name, spec = find_task(name)
    return open_atari(spec, seed) if is_atari(spec) else open_gym(name, spec, seed)
