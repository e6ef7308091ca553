"""An .npz of `observations` and `actions`, with a row for each step."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dtamer.runtime.errors import InputError
from dtamer.runtime.formats.npy import Rows, members
from dtamer.runtime.specs import Frame
from dtamer.runtime.storage.demonstrations.source import Sample, Source
from dtamer.runtime.tasks.gym.observations import MIN_GREY_SIDE
from dtamer.runtime.tasks.gym.pictures import MAX_STACK, read_rendering

PART = re.compile(r"observations(?:[./](.+))?")  # a Dict's parts are observations.KEY
ENDS = re.compile(r"dones?|terminals|timeouts|(terminat|truncat)(ed|ions)|episode_(ends|starts)")


def open_arrays(path: Path) -> Source | None:
    names = sorted(members(path)) if path.is_file() and zipfile.is_zipfile(path) else []
    parts = {found[1] or "": Rows(path, name) for name in names if (found := PART.fullmatch(name))}
    if not (parts and "actions" in names):
        return None
    count = len(actions := Rows(path, "actions"))
    for part in [actions, *parts.values()]:
        if part.dtype.hasobject:
            raise InputError(
                f"{path} holds Python objects, which dtamer does not load: save plain arrays with "
                "a row for each step, and a Dict's parts as observations.KEY"
            )
        if len(part) not in (count, count + 1):
            raise InputError(
                f"{path} has {len(part):,} observations and {count:,} actions: save one of each "
                "for each step"
            )
    firsts = np.zeros(count + 1, bool)
    for name in filter(ENDS.fullmatch, names):
        marks = np.ravel(list(Rows(path, name)))
        if name == "episode_ends" and len(marks) != count:  # by the next one's first row
            firsts[marks] = True
        else:
            firsts[np.flatnonzero(marks[:count]) + (name != "episode_starts")] = True

    def picture(part: Any) -> Frame:
        if part.ndim > 3 and len(part) > MAX_STACK:
            raise InputError(f"{path} has {len(part)} pictures in a row: save a row for each step")
        return read_rendering(part[-1] if part.ndim > 3 else part)

    def observations() -> Iterator[dict[str, Any]]:
        for row in zip(*parts.values(), strict=False):
            fields = sorted(row[0].dtype.names or ())
            yield {key: row[0][key] for key in fields} or dict(zip(parts, row, strict=True))

    cameras = {
        key: picture(part).shape[:2]
        for key, part in next(observations(), {}).items()
        if sum(side >= MIN_GREY_SIDE for side in part.shape) >= 2
    }

    def read(wanted: Sequence[str]) -> Iterator[Sample]:
        for action, episode, seen in zip(actions, firsts.cumsum(), observations(), strict=False):
            numbers = [np.ravel(part) for key, part in seen.items() if key not in cameras]
            pictures = [picture(seen[key]) for key in wanted]
            yield Sample(episode, action, pictures, np.hstack([[], *numbers]), seen.get("", seen))

    return Source(read, cameras, steps=count)
