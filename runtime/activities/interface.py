"""An agent in Gymnasium's terms: an environment's own observations in, and its own actions out."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import gymnasium
import numpy as np

from dtamer.runtime.activities.taught import describe_taught
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.agent.exported import Exported
from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import ContinuousActions, Observation, as_array, check_vector
from dtamer.runtime.tasks.controls import Controls
from dtamer.runtime.tasks.gym.actions import ACTIONS, to_space
from dtamer.runtime.tasks.gym.observations import ObservationReader, Part
from dtamer.runtime.tasks.gym.pictures import read_rendering
from dtamer.runtime.tasks.gym.spaces import describe_space
from dtamer.runtime.tasks.interface import join
from dtamer.runtime.tasks.motion import Motion

RENDERED = "pixels"  # where gymnasium.wrappers.AddRenderObservation puts the rendering

Taught = Agent | Exported
Batch = tuple[list[Any], bool]  # a value for each environment, and whether there was a batch


class Interface:
    """How an agent meets its environment. One that a program made knows no `spaces`."""

    def __init__(self, agent: Taught) -> None:
        about = describe_taught(agent) | describe_interface(agent)
        self.task, self.observe = about["task"], about["observe"]
        self.spaces: dict[str, Any] = about.get("spaces") or {}
        self.repeat: int = about["options"].get("repeat", 1)
        self.rendered = self.observe != "state" and about["options"].get("picture") == "rendering"
        self.normalised = self.observe != "image" and self.spaces.get("normalised", False)
        held = about["held"] and np.array(about["held"], float if self.spaces else np.float32)
        self.controls = Controls(agent.spec, about["codes"], held)
        self._relative, self._hides_state = about.get("relative"), False
        if self.observe == "image" and (motion := self.motion()) and motion.sensed:
            self.observe, self._hides_state = "both", True  # which is read for the pose alone
        self._reader: Any = self.spaces and ObservationReader(self.task, self.spaces)

    def motion(self) -> Motion | None:
        """A new one, if the agent's actions are speeds and the environment's are positions."""
        try:
            return Motion(**self._relative) if self._relative else None
        except (TypeError, ValueError, IndexError) as error:
            raise InputError("the agent's positions are damaged: use another copy") from error

    def split(self, seen: Any) -> tuple[Observation, Any]:
        """What the agent is given of an observation that has been read, and its state vector."""
        if not isinstance(seen, Mapping):
            if self._hides_state:
                raise InputError('the agent moves from the present pose: pass its "sensors" too')
            return seen, seen
        state = check_vector(seen["sensors"], "the state vector")
        return seen["image"] if self._hides_state else seen, state

    def check(self, env: gymnasium.Env) -> None:
        """Refuse an environment that does not take the agent's actions, or draws it no picture."""
        if self.rendered and env.render_mode != "rgb_array":
            raise InputError(f'the agent sees a rendering: make {env} with render_mode="rgb_array"')
        spec, space = self.controls.spec, env.action_space
        axes = isinstance(spec, ContinuousActions) and [spec.low, spec.high]
        with suppress(ValueError):  # another shape
            codes: Any = map(self.controls.code, axes or range(len(spec.names)))
            if self._relative:
                codes = np.transpose(self._relative["bounds"])
            if all(to_space(code, describe_space(space)) in space for code in codes):
                return
        raise InputError(
            f"the agent was taught {', '.join(spec.names):.80}, which are not actions of "
            f"{space!s:.60}: give it the task that it was taught, and put other wrappers outside"
        )

    def action(self, chosen: Any, motion: Motion | None, state: Any) -> Any:
        if chosen is None:  # from a robot's policy that is lost
            return None
        code = self.controls.code(chosen)
        if motion:
            code = motion.advance(code, motion.read(state), motion.seconds).astype(code.dtype)
        return to_space(code, self.spaces["action"]) if self.spaces else code

    def read(self, observation: Any, episode_start: Any = None) -> Batch:
        """As `act` takes them."""
        if self.spaces:
            batches = self._read_taught(observation)
        else:
            batches = _read_plain(observation, self.observe != "state", episode_start)
        (first, _), (last, batched) = batches[0], batches[-1]
        if len(first) != len(last):
            raise InputError("the observation's parts are of unlike batches: pass as many of each")
        return first if len(batches) == 1 else list(map(join, first, last)), batched

    def read_one(self, observation: Any, env: gymnasium.Env) -> Observation:
        """From an environment that is at hand, and can be asked for its rendering."""
        if self.rendered:
            parts = observation if isinstance(observation, Mapping) else {"state": observation}
            observation = {**parts, RENDERED: env.render()} if self.spaces else env.render()
        return self.read(observation)[0][0]

    def _read_taught(self, observation: Any) -> list[Batch]:
        """The pictures, the vectors or both, as the task gave them to the agent."""
        reader, observe, space, batches = self._reader, self.observe, self.spaces["observation"], []
        if self.rendered:
            rendering, shape = observation, tuple(space.get("shape", [None]))
            given = as_array(observation).shape
            if isinstance(observation, Mapping) and RENDERED in observation:
                rendering = observation[RENDERED]
                observation = observation if "keys" in space else observation.get("state")
            elif observe == "both" or len(given) < 3 or given[-len(shape) :] == shape:
                raise InputError(
                    f"the agent was taught on the rendering of {self.task}: wrap the environment "
                    "in gymnasium.wrappers.AddRenderObservation"
                    f"(env, render_only={observe == 'image'})"
                )
            batches.append(_pictures(rendering, 1))
        elif observe != "state":
            batches.append(_unbatch(reader.picture, reader.pictures, observation))
        if observe != "image":
            batches.append(_unbatch(reader.vector, reader.flat, observation))
        return batches


def describe_interface(agent: Taught) -> dict[str, Any]:
    """What a program with no dtamer needs to meet the task as `predict` does.

    An agent that does not say what the task calls each action is known by its names.
    """
    if isinstance(agent, Exported):
        return agent.info
    spec, settings = agent.spec, agent.origin.get("task_settings", {})
    named = ACTIONS.get(re.sub(r"-v\d+$", "", str(describe_taught(agent)["task"])), {})
    codes = list(named.values() if list(named) == spec.names else range(len(spec.names)))
    held = (settings.get("held_axes") or [0.0] * len(codes)) if spec.continuous else None
    described = {"codes": settings.get("action_codes", codes), "held": held}
    if spaces := settings.get("spaces"):
        reader = ObservationReader("", spaces)
        described["pictures"] = [
            {"path": part.path, "shape": part.shape, "layout": part.layout, "range": part.range}
            for part in reader.pictures
        ]
        read = agent.sensor_count or (settings.get("relative") and reader.has_vector)
        numbers = reader.flat if read else []
        described["numbers"] = [{"path": part.path, "choices": part.choices} for part in numbers]
    return described | {"spaces": spaces}


def _read_plain(observation: Any, image: bool, episode_start: Any) -> list[Batch]:
    """As `act` takes them, or a batch of those. A picture may also be of floats, or transposed."""
    parts, batches = observation, []
    if not isinstance(observation, Mapping):
        parts = {"image" if image else "sensors": observation}
    if not parts or parts.keys() - {"image", "sensors"}:
        raise InputError(
            f"the observation has the keys {[*parts]!r:.60}, and the agent does not know its "
            "environment's spaces: pass what act takes, or teach it with dtamer train"
        )
    if "image" in parts:
        pixels = as_array(parts["image"])
        real = pixels.dtype.kind == "f" and ((pixels >= 0) & (pixels <= 1)).all()
        if not (pixels.ndim >= 2 and pixels.size and (real or pixels.dtype == np.uint8)):
            raise InputError(
                f"the observation, {pixels.dtype} of shape {pixels.shape}, is not a picture: "
                "pass uint8, or floats from 0 to 1, with the channels first or last"
            )
        batches.append(_pictures(pixels, np.size(episode_start)))
    if "sensors" in parts:
        numbers = as_array(parts["sensors"])
        if numbers.dtype.kind in "iu" and numbers.shape == np.shape(episode_start):
            numbers = numbers[..., None]  # from a Discrete space
        batches.append((list(numbers), True) if numbers.ndim == 2 else ([numbers], False))
    return batches


def _unbatch(read: Callable[..., Any], parts: list[Part], observation: Any) -> Batch:
    counts = {part.batch_size(part.of(observation)) for part in parts}
    count = counts.pop() if len(counts) == 1 else 0
    return [read(observation, game) for game in range(count) or [None]], bool(count)


def _pictures(given: Any, games: int) -> Batch:
    """Which no space declares. 3×H×W is one in colour, unless there are three `games`."""
    pixels = as_array(given)
    batched = pixels.ndim > 3 or (pixels.ndim == 3 and pixels.shape[2] > 4)
    batched &= not (pixels.ndim == 3 and len(pixels) == 3 != games)
    return list(map(read_rendering, pixels if batched else [pixels])), batched
