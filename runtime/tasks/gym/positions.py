"""Where a Gymnasium task whose axes are positions says what those are at present."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space

PART, INFO = "agent_pos", "pos_agent"  # as LeRobot's tasks have them, PushT among them


def find_pose(axes: Mapping[str, Any], state: list[str], space: Space) -> tuple[list[str], str]:
    """The state's names, with an axis's for each number that reads it; and that place in words."""
    names, count = list(axes), len(axes)
    part = [name for name in state if name.partition(" ")[0] == PART]
    first = np.c_[space.low.flat[:count], space.high.flat[:count]] if isinstance(space, Box) else []
    if set(axes) & set(state):
        return state, "the observation's parts of the same names"
    if len(part) == count:
        return [names[part.index(n)] if n in part else n for n in state], f"its {PART}"
    if state and len(first) == count and np.allclose(first, list(axes.values())):
        return names, "the observation's first numbers, which have the same bounds"
    return [], f'info["{INFO}"] or, with none, taken to be in the middle as a game begins'
