"""A Gymnasium space as JSON, so that a saved agent can meet its environment without opening it."""

import math
from typing import Any

from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from dtamer.runtime.specs import MAX_SENSORS


def describe_space(space: Space) -> dict[str, Any]:
    """Of a Box's bounds only the widest are kept, by which a picture is known and scaled."""
    if isinstance(space, Dict):
        keys = [key if isinstance(key, int | str) else str(key) for key in space]
        return {"kind": "Dict", "keys": keys, "parts": list(map(describe_space, space.values()))}
    if isinstance(space, Tuple):
        return {"kind": "Tuple", "parts": list(map(describe_space, space))}
    if isinstance(space, Discrete):
        return {"kind": "Discrete", "n": int(space.n), "start": int(space.start)}
    array = {"shape": list(space.shape or ()), "dtype": str(space.dtype)}
    if isinstance(space, Box):
        bounds = [float(space.low.min()), float(space.high.max())] if space.low.size else [0, 0]
        return {"kind": "Box", **array, "bounds": [x if math.isfinite(x) else None for x in bounds]}
    if isinstance(space, MultiDiscrete) and space.nvec.size <= MAX_SENSORS:
        sides = {"nvec": space.nvec.tolist(), "start": space.start.tolist()}
        return {"kind": "MultiDiscrete", **array, **sides}
    return {"kind": type(space).__name__, **(array if isinstance(space, MultiBinary) else {})}
