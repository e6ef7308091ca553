"""Where a Gymnasium task whose axes are positions says what those are at present."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Env
from gymnasium.spaces import Box

from dtamer.runtime.specs import USUAL_RATE
from dtamer.runtime.tasks.controls import Controls
from dtamer.runtime.tasks.gym.observations import ObservationReader
from dtamer.runtime.tasks.gym.wrappers import layers, own
from dtamer.runtime.tasks.motion import SPEED, Motion, Point

PART, INFO = "agent_pos", "pos_agent"  # as LeRobot's tasks have them, PushT among them


def find_motion(env: Env, controls: Controls, reader: ObservationReader) -> tuple[Motion, str]:
    """With where the pose is read. A step is as long at every --rate."""
    axes, space = list(controls.axes), env.observation_space
    bounds, count = np.array(list(controls.axes.values())), len(axes)
    state = list(reader.names()) if reader.has_vector else []
    part = [name for name in state if name.partition(" ")[0] == PART]
    first = np.c_[space.low.flat[:count], space.high.flat[:count]] if isinstance(space, Box) else []
    if set(axes) & set(state):
        source = "the observation's parts of the same names"
    elif len(part) == count:
        state = [axes[part.index(name)] if name in part else name for name in state]
        source = f"the observation's {PART}"
    elif state and len(first) == count and np.allclose(first, bounds):
        state, source = axes, "the observation's first numbers, which have the same bounds"
    else:
        source = f'info["{INFO}"] or, with none, taken to be in the middle as a game begins'
    speed, rate = own(layers(env), "teach_speed", SPEED), own(layers(env), "teach_rate")
    rest = np.where(controls.relative, bounds.mean(1), np.asarray(controls.others))
    motion = controls.motion(state, rest, speed, 1 / (rate or USUAL_RATE))
    return motion, source


def read_pose(motion: Motion, reader: ObservationReader, observation: Any, info: Any) -> Point:
    if motion.sensed:
        return motion.read(reader.vector(observation))
    told = np.ravel(info.get(INFO, ()) if isinstance(info, Mapping) else ())
    return told.astype(float) if len(told) == len(motion.bounds) else motion.read(())
