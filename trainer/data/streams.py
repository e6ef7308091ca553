"""Telling apart the cameras whose pictures share a folder."""

import re
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import PurePath

LEAST = 3  # files in a stream
MOST_NUMBERED = 4  # cameras that differ only by a number


def find_streams(names: list[str]) -> dict[str, list[str]]:
    """Group names that are in natural order by a glob, if the groups take turns; or else {}.

    Names such as `7_left.jpg` may also be one camera's, with labels. Those come in runs.
    """
    stems = Counter(PurePath(name).stem for name in names)
    parts = {name: re.split(r"(\d+)", PurePath(name).stem) for name in names}
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name in names:
        alike[tuple(parts[name][::2])].append(name)
    globs: dict[str, str] = {}
    for group in alike.values():
        cameras = _camera_numbers([parts[name] for name in group])
        for name in group:
            path = PurePath(name)
            words = [w if i % 2 == 0 or i in cameras else "*" for i, w in enumerate(parts[name])]
            globs[name] = "".join(words) + (path.suffix if stems[path.stem] > 1 else ".*")
    sizes = Counter(globs.values())
    if not _take_turns([globs[name] for name in names if sizes[globs[name]] >= LEAST]):
        return {}
    streams = defaultdict(list)
    for name in names:
        streams[globs[name]].append(name)
    return streams


def _camera_numbers(names: list[list[str]]) -> set[int]:
    """Which of the later numbers in these split names go round a few values."""
    columns = {index: [name[index] for name in names] for index in range(3, len(names[0]), 2)}
    return {
        index
        for index, values in columns.items()
        if len(set(values)) <= MOST_NUMBERED and _take_turns(values)
    }


def _take_turns(values: list[str]) -> bool:
    return len(values) >= 2 * LEAST and sum(a != b for a, b in pairwise(values)) > len(values) / 2
