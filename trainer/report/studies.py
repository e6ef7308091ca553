"""Telling studies apart, and hiding who took part. A study is its folder of results.

A participant goes by the name of their folder there, in which their record is the only key.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from dtamer.runtime.study.participants import FILE, read_participant

if TYPE_CHECKING:
    from dtamer.trainer.report.records import Record

USUAL_NAME, HIDDEN = "study", "[ID]"
IN_A_WORD = "[0-9a-zß-öø-ԯ]"  # of the scripts that part their words
K = TypeVar("K")


def gather(runs: Sequence["Record"], folders: set[Path]) -> None:
    """Give the runs their studies and pseudonyms. `folders` may hold more participants."""
    homes = _homes([run for run in runs if run.study and not run.is_replay])
    original = {_home(run): home for run, home in homes.items()}
    folders = folders | {run.path.resolve().parent for run in homes}
    found = [read_participant(f) for f in folders if f.parent in original and (f / FILE).is_file()]
    found.sort(key=lambda each: (len(each.done), each.folder))  # of copies, the last counts
    ids = {each.id for each in found} | {run.participant for run in runs if run.study}
    places = _distinct({run.path.resolve(): run.name for run in runs})
    for run in runs:
        run.hide, run.name = partial(hide, ids), hide(ids, places[run.path.resolve()])
    names = _distinct({home: run.study for run, home in homes.items()})
    for home, name in _numbered({home: hide(ids, name) for home, name in names.items()}).items():
        members = [each for each in found if original[each.folder.parent] == home]
        own = [run for run in homes if homes[run] == home]
        # If a moved folder's number was given to another, that one has the plain name.
        plain = {each.id: each.pseudonym for each in members if each.folder.name == each.pseudonym}
        unknown = {run.participant: "participant-unknown" for run in own}
        alias = _numbered(plain | unknown | {each.id: each.pseudonym for each in members})
        people = [(alias[each.id], each) for each in members]
        for run in own:
            run.study, run.people, run.participant = name, people, alias[run.participant]


def hide(ids: Collection[str], text: str, author: str = "") -> str:
    """Another's ID that is as short as A or 25 is more likely a word or a number, and stays."""
    folded = text.lower()
    named = (id for id in ids if id.lower() in folded)
    telling = [id for id in named if id == author or not re.fullmatch(r"[A-Za-z]|\d\d?", id)]
    either = "|".join(map(re.escape, sorted(telling, key=len, reverse=True))) or "(?!)"
    whole = rf"(?i)(?<!{IN_A_WORD})(?!(?<=participant-)\d{{3}}\b)(?:{either})(?!{IN_A_WORD})"
    return re.sub(whole, HIDDEN, text)  # but for the number in a pseudonym


def without_folders(text: str) -> str:
    """Of each absolute path in it, only the file's name stays."""
    folder = r"[^\s/\\,()](?:(?!: )[^/\\,()])*[/\\]"
    return re.sub(rf"(?<![])\w/.\\-])(?:[A-Za-z]:)?[/\\](?:{folder})+", "", text)


def _homes(runs: Sequence["Record"]) -> dict["Record", Path]:
    """A folder of results whose runs are all in another is an earlier copy, and gives way to it."""
    held: dict[Path, dict[str, float]] = defaultdict(dict)
    for run in runs:
        held[_home(run)][run.identity] = run.minutes
    fullest = sorted(held, key=lambda home: (-len(held[home]), -sum(held[home].values())))
    original = {a: next(b for b in fullest if held[a].keys() <= held[b].keys()) for a in held}
    return {run: original[_home(run)] for run in runs}


def _home(run: "Record") -> Path:
    """The folder of results that a study's run lies in, or a name for those taken out with it."""
    folder = run.path.resolve().parent
    is_participants = (folder / FILE).is_file() or folder.name.startswith("participant-")
    return folder.parent if is_participants else folder / run.study


def _distinct(names: Mapping[Path, str]) -> dict[Path, str]:
    """Studies or runs of one name go by as much of the end of their paths as tells them apart."""
    found, depth = {}, 0
    for home, name in names.items():  # the usual one says nothing without its folder's
        found[home] = Path(home.parent.name, name).as_posix() if name == USUAL_NAME else name
    while clashes := {name for name, uses in Counter(found.values()).items() if uses > 1}:
        depth += 1
        for home in (home for home in names if found[home] in clashes):
            found[home] = Path(*home.parts[-depth:]).as_posix()
    return found


def _numbered(names: Mapping[K, str]) -> dict[K, str]:
    """The second of one name has (2) after it."""
    suffixes = {name: chain([""], map(" ({})".format, count(2))) for name in names.values()}
    return {key: name + next(suffixes[name]) for key, name in names.items()}
