"""From demonstrations in their own terms to a task's observations and actions, or why not."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np

from dtamer.runtime.activities.defaults import Say
from dtamer.runtime.errors import InputError, quote
from dtamer.runtime.specs import Action, Frame, Vector, check_vector
from dtamer.runtime.storage.demonstrations.source import Sample, Source
from dtamer.runtime.tasks.gym.observations import ObservationReader
from dtamer.runtime.tasks.gym.pictures import side_by_side
from dtamer.runtime.tasks.interface import Task

NUMBERED = re.compile(r"((action|axis|motor|joint) ?)?-?\d+")
SYNONYMS = {"angle": "steer", "steering": "steer", "turn": "steer"}
SYNONYMS |= {"gas": "throttle", "speed": "throttle"}
ONE_EACH = "give this task's demonstrations, with a row for each step"
BEYOND = 0.05  # of an axis's range, past a bound, which is more than a rounding error


class Example(NamedTuple):
    """A step of a demonstration, as the agent would have observed and taken it."""

    episode: object
    image: Frame | None
    sensors: Vector
    action: Action


class Match:
    """One source and one task. `size` is that of the task's picture, if the agent is to see it."""

    def __init__(self, path: Path, task: Task, size: tuple[int, ...] | None, say: Say) -> None:
        self._path, self._task, self._size, self._say = path, task, size, say
        spaces = task.settings.get("spaces")
        self._reader = spaces and ObservationReader(task.name, spaces)
        self._outside: Counter[str] = Counter()  # steps beyond each axis's bounds

    def examples(self, source: Source) -> Iterator[Example]:
        task, last, count, axes = self._task, None, 0, self._axes(source.actions)
        names = task.spec.observation.sensors
        order = _by_name(names, source.sensors) if len(names) <= len(source.sensors) else None
        for sample, seconds in self._decisions(source):
            if task.spec.actions.continuous:
                point = self._point(sample.action, axes)
                start = last[1] if last and last[0] == sample.episode else point
                action: Action = task.towards(point, start, seconds)
                last = sample.episode, point
            else:
                action = self._index(sample.action)
            image = self.picture(self._pictures(sample)) if self._size else None
            yield Example(sample.episode, image, self._sensors(sample, order), action)
            count += 1
        for axis, outside in self._outside.most_common(1):
            low, high = task.controls.axes[axis]
            beyond = f"{axis} outside {low:g} to {high:g} on {outside:,} of {count:,} steps"
            if outside > count / 2:
                self.refuse(beyond, "keeps within that", "give actions in the task's own units")
            self._say(f"{self._path} has {beyond}, where it is taken to be at the bound.")

    def picture(self, pictures: Sequence[Frame]) -> Frame:
        assert self._size is not None
        if not pictures:
            other = "--observe state" if "state" in self._task.offers else "its pictures"
            self.refuse("no pictures", "is taught by its picture", f"give {other}")
        if (image := side_by_side(pictures)).shape[:2] != self._size:
            has, wanted = (f"{rows}×{columns}" for rows, columns in (image.shape[:2], self._size))
            self.refuse(f"pictures of {has}", f"gives {wanted}", "set the two to one size")
        return image

    def sensors(self, numbers: Any) -> Vector:
        if not (count := len(self._task.spec.observation.sensors)):
            return np.zeros(0, np.float32)
        if len(numbers) != count:
            other = "; --observe image takes only pictures" * ("image" in self._task.offers)
            has = f"a state of {len(numbers)} numbers" if len(numbers) else "no state vector"
            self.refuse(has, f"has {count} numbers", f"give this task's demonstrations{other}")
        return check_vector(numbers, f"a state in {self._path}")

    def refuse(self, has: str, does: str, remedy: str) -> NoReturn:
        raise InputError(f"{self._path} has {has}, but {self._task.name} {does}: {remedy}")

    def _decisions(self, source: Source) -> Iterator[tuple[Sample, float | None]]:
        """The steps at which the agent would decide, and for a robot the seconds since the last.

        A game's step is one of the source's, however fast it is shown.
        """
        pace, robot = self._task.spec.pace, self._task.spec.robot
        rate, stride = source.rate or pace.rate * pace.repeat, float(pace.repeat)
        if not math.isclose(rate, pace.rate * pace.repeat, rel_tol=0.1):
            how = "each is taken as one step of the game"
            if robot:
                stride = max(rate / pace.rate, 1)
                how = "the rest are left out" if stride > 1 else f"--rate {rate:g} would match it"
            self._say(
                f"{self._path} has {rate:g} steps a second, and the agent decides at the rate "
                f"of {pace.rate:g}: {how}."
            )
        cameras = source.cameras_for(self._size) if self._size else []
        if cameras and len(source.cameras) > 1:
            other = f" To choose, give --demos {quote(self._path / 'NAME')}, or NAME,NAME."
            self._say(
                f"Of the cameras of {self._path} ({', '.join(source.cameras)}), the agent is shown "
                f"{' beside '.join(cameras)}.{other * self._path.is_dir()}"
            )
        episode, index, kept = object(), 0, -1
        for sample in source.read(cameras):
            if sample.episode != episode:
                episode, index, kept = sample.episode, 0, -1
            if sample.action is not None and index // stride > kept // stride:
                yield sample, (index - kept) / rate if robot else None
                kept = index
            index += 1

    def _pictures(self, sample: Sample) -> Sequence[Frame]:
        """What was saved as the task gave it is read as the task's is, be it a stack or a Dict."""
        own = sample.own is not None and self._task.options.picture == "observation"
        with suppress(InputError):
            if self._reader and own:
                return [self._reader.picture(sample.own)]
        return sample.pictures

    def _sensors(self, sample: Sample, order: list[int] | None) -> Vector:
        """A Dict's parts go by their keys, and a Discrete's value becomes a number for each."""
        reader, state = self._reader, sample.state
        if reader and sample.own is not None and self._task.spec.observation.sensors:
            parts = reader.flat
            keyed = isinstance(sample.own, Mapping) and all(part.path for part in parts)
            coded = len(state) != sum(part.length for part in parts) and parts[0].path in ((), (0,))
            if keyed or (coded and (any(part.choices for part in parts) or not len(state))):
                try:
                    state = reader.vector(sample.own)
                except InputError as error:
                    cause = str(error).rpartition(": ")[0]
                    raise InputError(f"in {self._path}, {cause}: save all as it gives") from error
        return self.sensors(state if order is None else state[order])

    def _axes(self, shown: Sequence[str]) -> list[int] | None:
        """The column of each of the agent's axes, if both sides name theirs."""
        actions = self._task.spec.actions
        if not actions.continuous and len(shown) > 1:
            self.other_actions(f"the axes {', '.join(shown)}")
        unnamed = (all(NUMBERED.fullmatch(_plain(n)) for n in of) for of in (shown, actions.names))
        if not actions.continuous or any(unnamed):
            return None
        return _by_name(actions.names, shown) or self.other_actions(
            f"the axes {', '.join(shown)}", "name the same ones alike, with --actions NEW=OLD"
        )

    def _point(self, action: Any, columns: list[int] | None) -> Any:
        """On all the task's axes. Those that the agent does not move are where they are held."""
        controls, given = self._task.controls, np.ravel(action)
        given = check_vector(given, f"an action in {self._path}")
        if columns is None and len(given) != len(controls.axes):
            self.other_actions(f"actions of {len(given)} numbers", ONE_EACH)
        point = controls.code(given[columns or controls.codes])
        for code, (axis, (low, high)) in enumerate(controls.axes.items()):
            spare = BEYOND * (high - low)
            if code in controls.codes and not low - spare <= point[code] <= high + spare:
                self._outside[axis] += 1
        return point

    def _index(self, action: Any) -> int:
        """It may be a name, a game's code or a robot's number."""
        task, given = self._task, np.ravel(action).tolist()
        listed = list(getattr(getattr(task, "robot", None), "actions", ()))
        for index, code in enumerate(task.controls.codes):
            number = [listed.index(code)] if listed else None
            if given in (np.ravel(code).tolist(), [task.spec.actions.names[index]], number):
                return index
        if len(given) != np.size(code):
            self.other_actions(f"actions of {len(given)} numbers", ONE_EACH)
        self.other_actions(f"the action {action!s:.60}", "give --actions that include it")

    def other_actions(self, has: str, remedy: str = "give this task's demonstrations") -> NoReturn:
        actions, codes = self._task.spec.actions, self._task.controls.codes
        listed = [f"{name} ({code})" for name, code in zip(actions.names, codes, strict=True)]
        if actions.continuous or self._task.spec.robot:
            listed = actions.names
        kind = ("axes" if listed[1:] else "axis") if actions.continuous else "named actions"
        self.refuse(has, f"has {len(listed)} {kind}, {', '.join(listed)}", remedy)


def _by_name(wanted: Sequence[str], given: Sequence[str]) -> list[int] | None:
    """Where each is among the given, if all are."""
    for spell in (str, _plain):
        places = {spell(name): place for place, name in enumerate(given)}
        if len(found := {places.get(spell(name)) for name in wanted} - {None}) == len(wanted):
            return [places[spell(name)] for name in wanted] if found else None
    return None


def _plain(name: str) -> str:
    """LeRobot's shoulder_pan.pos is a robot's "shoulder pan"."""
    plain = name.lower().removesuffix(".pos").removeprefix("main_").replace("_", " ")
    return SYNONYMS.get(plain, plain)
