"""An exported policy: one ONNX file from an observation to an action. docs/deploy.md has more."""

import copy
import io
import json
import os
from pathlib import Path
from typing import Any, Self

import numpy as np

from dtamer.runtime.agent.actor import Actor
from dtamer.runtime.agent.checks import check_points, split_observation
from dtamer.runtime.encoders.encoder import MAX_BYTES as MAX_ENCODER_BYTES
from dtamer.runtime.encoders.encoder import MEMORY, METADATA_KEY, NEXT_MEMORY, NOVEL, open_session
from dtamer.runtime.errors import InputError
from dtamer.runtime.formats.kinds import FileKind, reading, refuse_newer
from dtamer.runtime.learners.interface import Array, Choice
from dtamer.runtime.specs import ContinuousActions, Observation, Vector, check_frame, read_actions

FORMAT_VERSION = 2
OBSERVATION, SENSORS, ACTION = "observation", "sensors", "action"
MAX_BYTES = MAX_ENCODER_BYTES + 8 * 10**6  # and the largest head, `linear`'s
REMEDY = "make one with dtamer export RUN"


class Exported(Actor):
    """Acts as the agent did with learning off. `info` is the file's metadata."""

    def __init__(self, data: bytes, name: str) -> None:
        self.name = name
        with reading(io.BytesIO(data), name, FileKind.POLICY, REMEDY):
            self._session = open_session(data)
            self.info = json.loads(self._session.get_modelmeta().custom_metadata_map[METADATA_KEY])
            if self.info.get("kind") != "policy":
                raise InputError(
                    f"{name} is an encoder, which has no actions: teach with it by "
                    "dtamer train --encoder, and give that run"
                )
            refuse_newer(self.info["version"], FORMAT_VERSION, name)
            self._read_info()

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        if Path(path).stat().st_size > MAX_BYTES:
            raise InputError(
                f"{path} is larger than a policy can be ({MAX_BYTES // 10**6} MB): {REMEDY}"
            )
        return cls(Path(path).read_bytes(), os.fspath(path))

    @property
    def lost(self) -> bool:
        index = self.info.get("novelty_at")
        return index is not None and bool(self.memory[index] > NOVEL)

    def inputs(self, observation: Observation) -> dict[str, Array]:
        """What the file is fed for an observation as `Agent.act` takes it."""
        count, has_picture = self.info["sensors"], self.info["observe"] != "state"
        image, sensors = split_observation(observation, has_picture, count)
        if not has_picture:
            return {OBSERVATION: sensors, MEMORY: self.memory}
        frame, shape = check_frame(image), self.info["frame_shape"]
        if shape and list(frame.shape[:2]) != shape:
            raise InputError(
                f"the frame has shape {frame.shape}, but {self.name} takes {shape[0]}×{shape[1]}: "
                "give it the task or the camera that it was taught"
            )
        inputs: dict[str, Array] = {OBSERVATION: np.atleast_3d(frame), MEMORY: self.memory}
        return inputs | {SENSORS: sensors} if count else inputs

    def act(self, frame: Observation, t: float | None = None) -> Any:
        """None is no action, which a robot that has no idle one gets while it is lost."""
        self._fed = {name: array.copy() for name, array in self.inputs(frame).items()}
        output, self.memory = self._session.run([ACTION, NEXT_MEMORY], self._fed)
        self._rewards = self.memory[-len(self.actions) :]
        if self.lost and (not output.size if output.ndim else output == len(self.actions)):
            return None
        try:
            action = self.spec.check(output[()])
        except InputError as error:
            raise InputError(f"{self.name} gives an impossible action: {REMEDY}") from error
        values = action if self.spec.continuous else np.arange(len(self.actions)) == action
        self.choice = Choice(action, np.asarray(values, float))
        return action

    def rewards(self, points: Any = None) -> Vector:
        """As `Agent.rewards`. The file values one point a run, at the end of its memory."""
        if "rewards_at" not in self.info:
            raise InputError(f"{self.name} is of a release that gave no rewards: {REMEDY}")
        if not self._fed:
            raise InputError("rewards are for the last observation: call act first")
        rows = check_points(points, self.spec if isinstance(self.spec, ContinuousActions) else None)
        if rows is None:
            return self._rewards.copy()
        memories = (np.append(self._fed[MEMORY][: -len(row)], row) for row in rows)
        runs = (self._session.run([NEXT_MEMORY], self._fed | {MEMORY: each}) for each in memories)
        return np.array([memory[-1] for [memory] in runs], np.float32)

    def player(self) -> Self:
        """A copy at the start of a game."""
        player = copy.copy(self)
        player.new_episode()
        return player

    def new_episode(self) -> None:
        self.memory = np.zeros_like(self.memory)

    def _read_info(self) -> None:
        """Raise ValueError unless it describes the graph, which a trial step shows."""
        info = self.info
        try:
            super().__init__(read_actions(info), info["rate"])
            [shape] = [each.shape for each in self._session.get_inputs() if each.name == MEMORY]
            self.memory = np.zeros(shape, np.float32)
            sensors = np.zeros(info["sensors"], np.float32)
            frame = np.zeros(info["frame_shape"] or (1, 1), np.uint8)
            trials: dict[str, Observation] = {"state": sensors, "image": frame}
            trials["both"] = {"image": frame, "sensors": sensors}
            self.act(trials[info["observe"]], 0.0)
            self.new_episode()
            self._fed = {}
            if self.lost:
                raise ValueError("it is lost before it has seen anything")
        except InputError as error:
            raise ValueError("impossible metadata") from error
