"""An .npz of `observations` and `actions`, with a row for each step."""

import itertools
import math
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.demonstrations.source import Sample, Source
from dtamer.runtime.tasks.gym.observations import MIN_GREY_SIDE
from dtamer.runtime.tasks.gym.pictures import read_rendering

PART = re.compile(r"observations(?:[./](.+))?")  # a Dict's parts are observations.KEY
ENDS = re.compile(r"dones?|terminals|timeouts|(terminat|truncat)(ed|ions)|episode_ends")
STARTS = "episode_starts"


def has_actions(path: Path) -> bool:
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return False
    with zipfile.ZipFile(path) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist()]
    return "actions" in names and any(map(PART.fullmatch, names))


def open_arrays(path: Path) -> Source:
    with zipfile.ZipFile(path) as archive:
        names = sorted(name.removesuffix(".npy") for name in archive.namelist())
    parts = {found[1] or "": name for name in names if (found := PART.fullmatch(name))}
    marks = [name for name in names if name == STARTS or ENDS.fullmatch(name)]
    count = next(_rows(path, "actions"))
    for name in parts.values():
        if (rows := next(_rows(path, name))) not in (count, count + 1):
            raise InputError(
                f"{path} has {rows:,} {name} and {count:,} actions: save one of each for each step"
            )
    firsts = np.zeros(count + 1, bool)
    for name in marks:
        given = np.ravel(list(_rows(path, name))[1:])
        if name == "episode_ends" and len(given) != count:  # each is the next one's first row
            firsts[given] = True
        else:
            firsts[np.flatnonzero(given) + (name != STARTS)] = True

    def observations() -> Iterator[dict[str, Any]]:
        columns = [itertools.islice(_rows(path, name), 1, None) for name in parts.values()]
        for row in zip(*columns, strict=False):
            fields = sorted(row[0].dtype.names or ())
            yield {key: row[0][key] for key in fields} or dict(zip(parts, row, strict=True))

    first = next(observations(), {})
    cameras = {key: read_rendering(part).shape[:2] for key, part in first.items() if _lit(part)}

    def read(wanted: Sequence[str]) -> Iterator[Sample]:
        actions = itertools.islice(_rows(path, "actions"), 1, None)
        for action, episode, seen in zip(actions, firsts.cumsum(), observations(), strict=False):
            numbers = [np.ravel(part) for key, part in seen.items() if key not in cameras]
            pictures = [read_rendering(seen[key]) for key in wanted]
            yield Sample(episode, action, pictures, np.hstack([[], *numbers]), seen.get("", seen))

    return Source(read, cameras)


def _lit(part: Any) -> bool:
    """Whether it is large enough to be a picture."""
    return part.ndim >= 2 and sorted(part.shape)[-2] >= MIN_GREY_SIDE


def _rows(path: Path, name: str) -> Iterator[Any]:
    """How many rows an array has, and then each. numpy would unpack all of it into memory."""
    with zipfile.ZipFile(path) as archive, archive.open(f"{name}.npy") as file:
        npy = np.lib.format
        short = npy.read_magic(file) == (1, 0)
        header = npy.read_array_header_1_0 if short else npy.read_array_header_2_0
        (count, *shape), by_column, dtype = header(file)
        if dtype.hasobject:
            raise InputError(
                f"{name} in {path} holds Python objects, which dtamer does not load: save plain "
                "arrays with a row for each step, and a Dict's parts as observations.KEY"
            )
        yield count
        if by_column:
            yield from np.frombuffer(file.read(), dtype).reshape((count, *shape), order="F")
        for _ in range(0 if by_column else count):
            yield np.ndarray(shape, dtype, file.read(math.prod(shape) * dtype.itemsize))
