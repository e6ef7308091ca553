"""The Agent's checks of what a program gives it."""

import math
import numbers
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import (
    MAX_ACTIONS,
    ActionSpec,
    Axes,
    ContinuousActions,
    Vector,
    action_spec,
    check_vector,
)

MAX_SECONDS = 1e12
NO_SENSORS: Vector = np.zeros(0, np.float32)


def check_actions(actions: Any, idle: object) -> ActionSpec:
    if isinstance(actions, ActionSpec) and not actions.continuous:
        actions, idle = actions.names, actions.idle
    named = not isinstance(actions, str) and hasattr(actions, "__len__")
    if isinstance(actions, Axes | ActionSpec) or (named and 2 <= len(actions) <= MAX_ACTIONS):
        return action_spec(actions, idle)
    raise InputError(
        f"the actions are {actions!r:.40}: list 2 to {MAX_ACTIONS} names, or give Axes"
    )


def check_seed(seed: object) -> int:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"the seed is {seed!r}: pass a whole number, 0 or more")
    return int(seed)


def check_number(number: object, what: str) -> float:
    try:
        # float is named too, because the test for an abstract class is slow
        if isinstance(number, (float, numbers.Real)) and math.isfinite(number):
            return float(number)
    except OverflowError:
        pass
    raise InputError(f"{what} is not a finite number: pass a float or an int")


def check_time(t: float | None) -> float:
    """None is now."""
    seconds = time.perf_counter() if t is None else check_number(t, "the time")
    if abs(seconds) > MAX_SECONDS:
        raise InputError(f"the time is {seconds:g}: pass seconds, within ±{MAX_SECONDS:g}")
    return seconds


def check_points(points: Any, axes: ContinuousActions | None) -> Vector | None:
    """Rows of points, with each axis from −1 to 1. Named actions have none."""
    if axes is None:
        if points is not None:
            raise InputError("named actions have no points: call rewards() with none")
        return None
    with suppress(TypeError, ValueError):
        rows = np.asarray(points, float)
        if rows.ndim == 2 and rows.shape[1] == len(axes.names) and np.isfinite(rows).all():
            return axes.to_unit(rows.clip(axes.low, axes.high))
    raise InputError(f"the points are {points!r:.40}: pass rows of {len(axes.names)} numbers")


def split_observation(observation: Any, has_picture: bool, count: int | None) -> tuple[Any, Vector]:
    """The picture, unchecked, and the sensors. `count` is how many those must be, once known."""
    image, sensors = (observation, None) if has_picture else (None, observation)
    if type(observation) is not np.ndarray and isinstance(observation, Mapping):
        image, sensors = observation.get("image"), observation.get("sensors")
        if observation.keys() - {"image", "sensors"} or (image is None) == has_picture:
            form = '"image" and "sensors"' if has_picture else "the vector alone"
            raise InputError(f"the observation has the keys {[*observation]!r:.60}: pass {form}")
    if has_picture and sensors is None:
        if count:
            raise InputError(
                f"this agent also takes {count} sensors: "
                'pass {"image": frame, "sensors": numbers}'
            )
        return image, NO_SENSORS
    if count == 0:
        raise InputError("this agent began without sensors: pass the frame alone")
    return image, check_vector(sensors, "the state vector", count)
