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
from dtamer.runtime.tasks.gym.positions import INFO, find_pose
from dtamer.runtime.tasks.gym.spaces import describe_space
from dtamer.runtime.tasks.gym.wrappers import describe_wrappers, layers, own, switch_off_statistics
from dtamer.runtime.tasks.interface import Outcome, Task, View, join
from dtamer.runtime.tasks.motion import SPEED, Point
from dtamer.runtime.tasks.options import Options
from dtamer.runtime.userscode import users_code

FILM_RATE = 30  # views a second, at most, of a repeated action
# For well-known tasks, which cannot say so themselves.
BOWLING = "Knock down all the pins. Line up, bowl, and steer the ball as it rolls."
KNOWN = {"Bowling": {"teach_by": "outcomes", "teach_goal": BOWLING}}
NO_PICTURE = 'give it picture observations, or rendering with render_mode="rgb_array"'
NO_STATE = f"give it observations of up to {MAX_SENSORS} numbers, in Box or Discrete spaces"


class NoPicture(InputError):
    """What `render` returned is not one."""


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
        self._rendering: Frame | None = None  # of the present state, once it has been asked for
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
                state = list(reader.names()) if reader.has_vector else []
                found = find_pose(self.controls.axes, state, env.observation_space)
                seconds = 1 / (self._said("teach_rate", None) or USUAL_RATE)  # at every --rate
                self._lasting_notes += [
                    self._limit(self._said("teach_speed", SPEED), seconds, *found)
                ]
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
        image = None
        if kind != "state" and not self._rendered:
            image = self._reader.picture(self._observation)
        elif kind != "state" and (image := self._render()) is None:
            raise InputError(
                f"render in {self.name} returned nothing: return the frame"
                + ", or teach it by dtamer train --observe state" * ("state" in self.offers)
            )
        return join(image, self._reader.vector(self._observation) if kind != "image" else None)

    def pose(self) -> Point:
        assert self.motion is not None
        if self.motion.sensed:
            return self.motion.read(self._reader.vector(self._observation))
        told = np.ravel(self._info.get(INFO, ()))
        return told.astype(float) if len(told) == len(self.motion.bounds) else self.motion.read(())

    def show(self) -> View:
        try:
            if (rendering := self._render()) is not None:
                return rendering
        except NoPicture:  # the agent, if it needs one, has said so
            self._renders = self._rendered and self.spec.observation.image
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

    def _render(self) -> Frame | None:
        if self._rendering is None and self._renders:
            rendering = None
            with users_code(self.name), suppress(NotImplementedError):
                rendering = self.env.render()
            try:
                self._rendering = None if rendering is None else read_rendering(rendering)
            except InputError as error:
                raise NoPicture(f"in the rendering of {self.name}, {error}") from error
        return self._rendering


def _score(reward: Any, name: str) -> float:
    """A task that is only ever taught by a person need not give one."""
    if reward is None:
        return 0.0
    if np.size(reward) != 1 or not math.isfinite(score := float(np.ravel(reward)[0])):
        raise InputError(f"step in {name} gave the reward {reward!r:.40}: give one finite number")
    return score
