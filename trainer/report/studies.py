"""Telling studies apart. A study is its folder of results, whatever its file is called."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from dtamer.runtime.study.participants import FILE, Participant, read_participant

USUAL_NAME = "study"


@dataclass(frozen=True, eq=False)
class Study:
    name: str  # which no other in the report has
    participants: list[Participant]  # those that the report was given, with a run or not


def home_of(run: Path, study: str) -> Path:
    """The folder of results that a study's run lies in, or a name for those taken out with it."""
    folder = run.resolve().parent
    is_participants = (folder / FILE).is_file() or folder.name.startswith("participant-")
    return folder.parent if is_participants else folder / study


def gather(
    names: Mapping[Path, str], runs: Mapping[Path, Mapping[str, float]], people: Iterable[Path]
) -> dict[Path, Study]:
    """The study in each home, given what its runs call it, and their minutes by identity.

    A home whose runs are all in another is an earlier copy of that. `people` are participants'
    folders.
    """
    fullest = sorted(names, key=lambda home: (-len(runs[home]), -sum(runs[home].values())))
    original = {
        home: next(other for other in fullest if runs[home].keys() <= runs[other].keys())
        for home in names
    }
    members: dict[Path, dict[str, Participant]] = {home: {} for home in original.values()}
    found = [read_participant(folder) for folder in sorted(people) if folder.parent in names]
    for each in sorted(found, key=lambda each: len(each.done)):  # of copies, the furthest on
        members[original[each.folder.parent]][each.id] = each
    distinct = _distinct({home: names[home] for home in members})
    studies = {home: Study(distinct[home], list(members[home].values())) for home in members}
    return {home: studies[original[home]] for home in names}


def _distinct(names: Mapping[Path, str]) -> dict[Path, str]:
    """Studies of one name go by as much of the end of their paths as tells them apart."""
    found, depth = {}, 0
    for home, name in names.items():  # the usual one says nothing without its folder's
        found[home] = Path(home.parent.name, name).as_posix() if name == USUAL_NAME else name
    while clashes := {name for name, count in Counter(found.values()).items() if count > 1}:
        depth += 1
        for home in (home for home in names if found[home] in clashes):
            found[home] = Path(*home.parts[-depth:]).as_posix()
    return found
