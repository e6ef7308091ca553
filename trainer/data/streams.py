"""Telling apart the cameras whose pictures share a folder."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import pairwise
from pathlib import PurePath
from statistics import fmean

LEAST = 3  # files in a stream
MOST_NUMBERED = 4  # cameras that differ only by a number
COMPARED, APART = 16, 1.3  # pairs of files; and how much more two cameras differ than two frames


def find_streams(names: list[str], change: Callable[[str, str], float]) -> dict[str, list[str]]:
    """Group names that are in natural order by a glob, if the groups are cameras; or else {}.

    Cameras take turns. So may one camera's labels, as in `7_left.jpg`, or its fractions of a
    second. Unless named cameras share their numbers, the `change` between two files decides.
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
    large = [group for group in streams.values() if len(group) >= LEAST]
    if len({tuple(tuple(parts[name][1::2]) for name in group) for group in large}) < len(large):
        return streams
    across = [pair for pair in pairwise(names) if globs[pair[0]] != globs[pair[1]]]
    within = [pair for group in streams.values() for pair in pairwise(group)]
    apart, alone = (
        fmean(change(*pair) for pair in pairs[:: len(pairs) // COMPARED or 1])
        for pairs in (across, within)
    )
    return streams if apart > APART * alone else {}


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
