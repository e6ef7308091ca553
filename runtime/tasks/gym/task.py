"""A Gymnasium environment behind the Task interface."""

import math
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np

from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import MAX_SENSORS, USUAL_RATE, Crop, Frame, Observation
from dtamer.runtime.tasks.gym.actions import read_controls, to_space
from dtamer.runtime.tasks.gym.observations import ObservationReader
from dtamer.runtime.tasks.gym.pictures import read_rendering
from dtamer.runtime.tasks.gym.spaces import describe_space
from dtamer.runtime.tasks.gym.wrappers import describe_wrappers, layers, own, switch_off_statistics
from dtamer.runtime.tasks.interface import Outcome, Task, View, join
from dtamer.runtime.tasks.motion import SPEED, Point
from dtamer.runtime.tasks.options import Options
from dtamer.runtime.userscode import users_code

FILM_RATE = 30  # views a second, at most, of a repeated action
POSE_PART, POSE_INFO = "agent_pos", "pos_agent"  # as LeRobot's tasks have them, PushT among them
# For well-known tasks, which cannot say so themselves.
BOWLING = "Knock down all the pins. Line up, bowl, and steer the ball as it rolls."
KNOWN = {"Bowling": {"teach_by": "outcomes", "teach_goal": BOWLING}}
NO_PICTURE = 'give it picture observations, or rendering with render_mode="rgb_array"'
NO_STATE = f"give it observations of up to {MAX_SENSORS} numbers, in Box or Discrete spaces"


class GymTask(Task):
    """The agent's picture is the observation's if that has one, and the rendering if not.

    The person's is the other way about.
    """

    def __init__(
        self,
        env: gymnasium.Env,
        name: str,
        seed: int,
        options: Options,
        settings: dict[str, Any],
        named: dict[str, int] | None = None,
        crop: Crop | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self.env, self.name, self.options = env, name, options
        self.remedies = {"image": NO_PICTURE, "state": NO_STATE}
        self._seed: int | None = seed
        self._rendering: Any = None  # of the present state, once it has been asked for
        self._lasting_notes = list(notes)
        self.successes: list[bool | None] = []
        with users_code(name), ExitStack() as on_error:
            on_error.callback(env.close)
            self._renders = env.render_mode == "rgb_array"
            self.controls = read_controls(name, env, options, self._lasting_notes, named)
            spaces: dict[str, Any] = {"observation": describe_space(env.observation_space)}
            spaces["action"] = self._action_space = describe_space(env.action_space)
            if not options.literal:
                spaces |= describe_wrappers(env)
                self._lasting_notes += switch_off_statistics(name, env)
            self._reader = reader = ObservationReader(name, spaces)
            has = {"image": self._renders or reader.pictures, "state": reader.has_vector}
            self.offers = tuple(part for part in has if has[part])
            self.has_vector = reader.has_vector and all(
                p.is_grid or not p.layout for p in reader.flat
            )
            if not self.offers:
                raise InputError(
                    f"{name} has observations of the space {env.observation_space!s:.60}: "
                    f"{NO_STATE}, or {NO_PICTURE.removeprefix('give it ')}"
                )
            self._declare(self._said, crop, robot=False)
            self.settings = settings | {"action_codes": self.controls.codes, "spaces": spaces}
            if self.controls.others is not None:
                self.settings["held_axes"] = self.controls.others.tolist()
            if any(self.controls.relative):
                speed = self._said("teach_speed", SPEED)
                seconds = 1 / (self._said("teach_rate", None) or USUAL_RATE)  # at every --rate
                self._lasting_notes.append(self._limit(speed, seconds, *self._find_pose()))
            self.select(options.observe or self.offers[0], options.picture)
            self.on_close = on_error.pop_all()

    def select(self, observe: str, picture: str | None = None) -> None:
        super().select(observe)
        reader, image = self._reader, observe != "state"
        wanted = picture == "rendering" and self._renders
        self._rendered = all(wanted and not part.plain for part in reader.pictures)
        picture = ("rendering" if self._rendered else "observation") if image else None
        self.options = replace(self.options, picture=picture)
        self.settings["picture"] = picture
        self.notes = [*self._lasting_notes]
        if picture == "observation":
            self.notes += reader.picture_notes()
        for part in reader.left_out if observe != "image" else ():
            self.notes.append(f"Its {part.name} is left out, being a {part.kind}.")

    def reseed(self, seed: int) -> None:
        self._seed = seed

    def reset(self) -> None:
        with users_code(self.name):
            self._observation, self._info = self.env.reset(seed=self._seed)
        if self.motion:
            self.motion.command = None
        self._seed = self._rendering = None
        self.successes.append(None)

    def observe(self) -> Observation:
        return self.observe_as(self.spec.observation.kind)

    def observe_as(self, kind: str) -> Observation:
        """What an agent with that `ObservationSpec.kind` would be given now."""
        image = self._picture() if kind != "state" else None
        return join(image, self._reader.vector(self._observation) if kind != "image" else None)

    def pose(self) -> Point:
        assert self.motion is not None
        if self.motion.sensed:
            return self.motion.read(self._reader.vector(self._observation))
        told = np.ravel(self._info.get(POSE_INFO, ()))
        return told.astype(float) if len(told) == len(self.motion.bounds) else self.motion.read(())

    def show(self) -> View:
        if (rendering := self._render()) is not None:
            with suppress(InputError):  # the agent, if it needs that picture, has said so
                return read_rendering(rendering)
        read = self._reader.picture if self._reader.pictures else self._reader.vector
        return read(self._observation)

    def apply(self, action: Any, film: bool = False) -> Outcome:
        pace, total, views = self.spec.pace, 0.0, []
        every = math.ceil(pace.repeat * pace.rate / FILM_RATE)
        action = self.spec.actions.rest if action is None else action  # as a game cannot wait
        for left in reversed(range(pace.repeat)):
            code = self.controls.code(action)
            if self.motion:
                code = self.motion.advance(code, self.pose(), self.motion.seconds)
            with users_code(self.name):
                self._observation, reward, ended, cut_short, info = self.env.step(self._typed(code))
                self._info = info if isinstance(info, dict) else {}
                if (said := self._info.get("is_success", self._info.get("success"))) is not None:
                    self.successes[-1] = bool(np.all(said))
                total, done = total + _score(reward, self.name), bool(ended or cut_short)
            self._rendering = None
            if film and (done or left % every == 0):
                views.append(self.show().copy())  # a task may draw the next in the same array
            if done:
                break
        return Outcome(action, total, done, views=views, timed_out=done and not ended)

    def close(self) -> None:
        with users_code(self.name):
            self.on_close.close()

    def _said(self, name: str, default: Any) -> Any:
        known = KNOWN.get(self.env.spec.name if self.env.spec else "", {})
        return own(layers(self.env), name, known.get(name, default))

    def _typed(self, code: Any) -> Any:
        return to_space(code, self._action_space)

    def _choose_sensors(self, wanted: bool) -> tuple[str, ...]:
        return self._reader.names() if wanted else ()

    def _find_pose(self) -> tuple[list[str], str]:
        """The state's names, with an axis's for each number that reads it; and that in words."""
        axes, space = self.controls.axes, self.env.observation_space
        names, state = list(axes), list(self._reader.names()) if self._reader.has_vector else []
        part = [name for name in state if name.partition(" ")[0] == POSE_PART]
        if set(axes) & set(state):
            return state, "the observation's parts of the same names"
        if len(part) == len(axes):
            return [names[part.index(n)] if n in part else n for n in state], f"its {POSE_PART}"
        if isinstance(space, gymnasium.spaces.Box) and state and space.low.size >= len(axes):
            first = np.c_[space.low.flat[: len(axes)], space.high.flat[: len(axes)]]
            if np.allclose(first, list(axes.values())):
                return names, "the observation's first numbers, which have the same bounds"
        return [], f'info["{POSE_INFO}"] or, with none, taken to be in the middle as a game begins'

    def _picture(self) -> Frame:
        if not self._rendered:
            return self._reader.picture(self._observation)
        if (rendering := self._render()) is None:
            raise InputError(
                f"render in {self.name} returned nothing: return the frame"
                + ", or teach it by dtamer train --observe state" * ("state" in self.offers)
            )
        try:
            return read_rendering(rendering)
        except InputError as error:
            raise InputError(f"in the rendering of {self.name}, {error}") from error

    def _render(self) -> Any:
        if self._rendering is None and self._renders:
            with users_code(self.name), suppress(NotImplementedError):
                self._rendering = self.env.render()
        return self._rendering


def _score(reward: Any, name: str) -> float:
    """A task that is only ever taught by a person need not give one."""
    if reward is None:
        return 0.0
    if np.size(reward) != 1 or not math.isfinite(score := float(np.ravel(reward)[0])):
        raise InputError(f"step in {name} gave the reward {reward!r:.40}: give one finite number")
    return score
