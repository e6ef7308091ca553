"""Telling studies apart. A study is its folder of results, whatever its file is called."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from dtamer.runtime.study.participants import FILE


def home_of(run: Path) -> Path:
    """The folder of results that a study's run lies in, or that it has been taken out to."""
    folder = run.resolve().parent
    return folder.parent if (folder / FILE).is_file() else folder


def originals(
    minutes: Mapping[Path, float], twins: Iterable[tuple[Path, Path]]
) -> dict[Path, Path]:
    """Folders that share a run are copies of one study, for which the fullest stands."""
    copies = {home: {home} for home in minutes}
    for first, second in twins:
        joined = copies[first] | copies[second]
        copies |= dict.fromkeys(joined, joined)
    return {
        home: max((other for other in minutes if other in copies[home]), key=minutes.__getitem__)
        for home in minutes
    }


def distinct_names(names: Mapping[Path, str]) -> dict[Path, str]:
    """Studies of one name go by as much of the end of their paths as tells them apart."""
    found, depth = dict(names), 0
    while clashes := {name for name, count in Counter(found.values()).items() if count > 1}:
        depth += 1
        for home in (home for home in names if found[home] in clashes):
            found[home] = Path(*home.parts[-depth:]).as_posix()
    return found
