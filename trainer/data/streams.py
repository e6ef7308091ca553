"""The order of a folder's files, and telling apart the cameras whose pictures share it."""

import re
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path, PurePath
from statistics import fmean

import numpy as np
from natsort import natsorted, ns

from dtamer.runtime.encoders.preprocess import sample
from dtamer.trainer.data.arrays import Unreadable
from dtamer.trainer.data.images import read_image

LEAST = 3  # files in a stream
MOST_NUMBERED = 4  # cameras that differ only by a number
COMPARED, APART = 16, 1.3  # pairs of files; and how much more two cameras differ than two frames


def in_order(names: list[str]) -> list[str]:
    """Natural order, frame2 before frame10. In a name from time.time(), .5 comes after .25."""

    def padded(name: str) -> str:
        return re.sub(r"(?<=\d{9}\.)\d+", lambda digits: digits[0].ljust(9, "0"), name)

    return natsorted(sorted(names), padded, alg=ns.IGNORECASE)


def find_streams(folder: Path, names: list[str]) -> dict[str, list[str]]:
    """Group names that are in natural order by a glob, if the groups are cameras; or else {}.

    Cameras take turns. So may one camera's labels, as in `7_left.jpg`, or its fractions of a
    second. Unless named cameras share their numbers, the change between two files decides.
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
        fmean(_change(folder, *pair) for pair in pairs[:: len(pairs) // COMPARED or 1])
        for pairs in (across, within)
    )
    return streams if apart > APART * alone else {}


def _change(folder: Path, *names: str) -> float:
    """The mean difference of two images, in grey levels. It is 0 if either is no image."""
    try:
        one, other = (sample(next(read_image(folder / name)), (48, 48)) for name in names)
    except (Unreadable, PermissionError):
        return 0.0
    return float(np.abs(one - other.astype(int)).mean())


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
