"""Observations that come straight from an environment, alone or in a batch, as `act` takes them.

Each reader gives a list with one for each environment, and whether there was a batch.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete

from dtamer.runtime.errors import InputError
from dtamer.runtime.tasks.gym.observations import ObservationReader, Part
from dtamer.runtime.tasks.interface import join

RENDERED = "pixels"  # where gymnasium.wrappers.AddRenderObservation puts the rendering

Batch = tuple[list[Any], bool]


def read_taught(observation: Any, task: str, space: Space, observe: str, rendered: bool) -> Batch:
    """As the task gave them to the agent, from the observation space that it had."""
    numbers = pictures = ObservationReader(task, space)
    picture = state = observation
    if rendered:
        if isinstance(observation, Mapping) and RENDERED in observation:
            picture = observation[RENDERED]
            state = observation if isinstance(space, Dict) else observation.get("state")
        elif observe == "both" or not _may_be_pictures(observation, space):
            raise InputError(
                f"the agent was taught on the rendering of {task}: wrap the environment in "
                f"gymnasium.wrappers.AddRenderObservation(env, render_only={observe == 'image'})"
            )
        pictures = ObservationReader(task, _picture_space(picture))
    images, vectors, batched = [], [], False
    if observe != "state":
        each, batched = _unbatch(pictures, pictures.pictures, picture, task)
        images = [pictures.picture_of(one) for one in each]
    if observe != "image":
        each, batched = _unbatch(numbers, numbers.flat, state, task)
        vectors = [numbers.vector_of(one) for one in each]
    return _join(images, vectors), batched


def read_plain(observation: Any, image: bool, games: int) -> Batch:
    """As `act` takes them, or a batch of those. A picture may also be of floats, or transposed."""
    parts = observation
    if not isinstance(observation, Mapping):
        parts = {"image" if image else "sensors": observation}
    if not parts or parts.keys() - {"image", "sensors"}:
        raise InputError(
            f"the observation has the keys {[*parts]!r:.60}, and the agent does not know its "
            "environment's spaces: pass what act takes, or teach it with dtamer train"
        )
    images, vectors, batched = [], [], False
    if "image" in parts:
        reader = ObservationReader("the environment", _picture_space(parts["image"], games))
        each, batched = _unbatch(reader, reader.pictures, parts["image"], "the environment")
        images = [reader.picture_of(one) for one in each]
    if "sensors" in parts:
        batched = _array(parts["sensors"]).ndim == 2
        vectors = list(parts["sensors"]) if batched else [parts["sensors"]]
    return _join(images, vectors), batched


def _unbatch(reader: ObservationReader, parts: list[Part], observation: Any, task: str) -> Batch:
    """Each environment's values of these parts, and whether there was a batch."""
    columns, batched = [], False
    for part in parts:
        shape = part.space.shape
        try:
            given = array = _array(part.of(observation))
        except (LookupError, TypeError):
            raise InputError(
                f"the observation has no {part.name!r}: pass those of {task}, as it gives them"
            ) from None
        batched = array.ndim > len(shape)
        array = array if batched else array[None]
        if len(shape) == 3 and shape != array.shape[1:] == (shape[2], *shape[:2]):
            array = np.moveaxis(array, 1, 3)  # as VecTransposeImage leaves a picture
        if array.shape[1:] != shape or not len(array):
            raise InputError(
                f"{part.name or 'the observation'} has shape {given.shape}: "
                f"pass {shape}, as {task} gives it, or a batch of those"
            )
        if part.space.dtype == np.uint8 != array.dtype and part in reader.pictures:
            raise InputError(f"the picture is {array.dtype}: pass uint8, as {task} gives it")
        if isinstance(part.space, Discrete) and not all(map(part.space.contains, array)):
            raise InputError(f"the observation is {given!s:.40}: pass one of {part.space}")
        columns.append(array)
    _check_alike(*columns)
    return list(zip(*columns, strict=True)), batched


def _may_be_pictures(observation: Any, space: Space) -> bool:
    """Whether it can be a rendering, and not what the environment gives unwrapped."""
    if not isinstance(observation, np.ndarray) or observation.ndim < 3:
        return False
    return not (space.shape and observation.shape[-len(space.shape) :] == space.shape)


def _picture_space(pictures: Any, games: int = 1) -> Box:
    """Of one picture or a batch. 3×H×W is one in colour, unless there are three `games`."""
    array = _array(pictures)
    channels = array.ndim == 4 or (array.ndim == 3 and array.shape[2] in (1, 3))
    channels |= array.ndim == 3 and len(array) == 3 != games
    shape = array.shape[-3:] if channels else array.shape[-2:]
    real = array.dtype.kind == "f" and array.size and 0 <= array.min() <= array.max() <= 1
    if 2 <= array.ndim <= 4 and (real or array.dtype == np.uint8):
        space = Box(0, 1, shape) if real else Box(0, 255, shape, np.uint8)
        if ObservationReader("", space).pictures:
            return space
    raise InputError(
        f"the observation, {array.dtype} of shape {array.shape}, is not a picture: "
        "pass uint8, or floats from 0 to 1, with the channels first or last"
    )


def _array(given: Any) -> Any:
    try:
        return np.asarray(given)
    except ValueError:  # rows of unlike lengths
        return np.asarray(None)


def _join(images: list[Any], vectors: list[Any]) -> list[Any]:
    if not (images and vectors):
        return images or vectors
    _check_alike(images, vectors)
    return list(map(join, images, vectors))


def _check_alike(*batches: Any) -> None:
    if len(set(map(len, batches))) > 1:
        raise InputError("the observation's parts are of unlike batches: pass as many of each")
