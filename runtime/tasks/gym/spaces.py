"""A Gymnasium space as JSON, so that a saved agent can meet its environment without opening it."""

import math
from typing import Any

import numpy as np
from gymnasium import Env, Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from dtamer.runtime.specs import MAX_SENSORS
from dtamer.runtime.tasks.controls import Controls


def describe_interface(env: Env, controls: Controls) -> dict[str, Any]:
    """All that stands between the environment's terms and the agent's."""
    spaces = {"observation": env.observation_space, "action": env.action_space}
    held = {} if controls.others is None else {"held_axes": controls.others.tolist()}
    described = {name: describe_space(space) for name, space in spaces.items()}
    return {"action_codes": controls.codes, **held, "spaces": described}


def describe_space(space: Space) -> dict[str, Any]:
    """Of a Box's bounds only the widest are kept, by which a picture is known and scaled."""
    if isinstance(space, Dict):
        keys = [key if isinstance(key, int) else str(key) for key in space]
        return {"kind": "Dict", "keys": keys, "parts": list(map(describe_space, space.values()))}
    if isinstance(space, Tuple):
        return {"kind": "Tuple", "parts": list(map(describe_space, space))}
    if isinstance(space, Discrete):
        return {"kind": "Discrete", "n": int(space.n), "start": int(space.start)}
    array = {"shape": list(space.shape or ()), "dtype": str(space.dtype)}
    if isinstance(space, Box):
        bounds = [float(space.low.min()), float(space.high.max())] if space.low.size else [0, 0]
        return {"kind": "Box", **array, "bounds": [x if math.isfinite(x) else None for x in bounds]}
    if isinstance(space, MultiBinary):
        return {"kind": "MultiBinary", **array}
    if isinstance(space, MultiDiscrete) and space.nvec.size <= MAX_SENSORS:
        sides = {"nvec": space.nvec.tolist(), "start": space.start.tolist()}
        return {"kind": "MultiDiscrete", **array, **sides}
    return {"kind": "other"}


def read_space(described: dict[str, Any]) -> Space:
    parts = [read_space(part) for part in described.get("parts", ())]
    match described["kind"]:
        case "Dict":
            return Dict(list(zip(described["keys"], parts, strict=True)))
        case "Tuple":
            return Tuple(parts)
        case "Discrete":
            return Discrete(described["n"], start=described["start"])
        case "Box":
            return _read_box(described)
        case "MultiBinary":
            return MultiBinary(described["shape"])
        case "MultiDiscrete":
            return MultiDiscrete(described["nvec"], described["dtype"], start=described["start"])
    return Space()


def _read_box(described: dict[str, Any]) -> Box:
    """Only a picture's type matters to its reader, and float64 holds the bounds of any other."""
    low, high = described["bounds"]
    dtype: Any = np.dtype(described["dtype"])
    dtype = dtype if dtype == np.uint8 or dtype.kind == "f" else np.float64
    bounds = -np.inf if low is None else low, np.inf if high is None else high
    return Box(*bounds, described["shape"], dtype)
