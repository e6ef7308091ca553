"""A report is a copy of its participants' data, so a withdrawal must reach it too.

A hidden list in its folder has the files that we wrote, and whom they hold under a random mark. A
note in the results has the same mark, and says where it was written. So a report that was moved is
still known by its list, and one that cannot be found is still named.
"""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, TypeAdapter

from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.files import atomic_write, rename
from dtamer.runtime.study.participants import FILE, Participant, read_participant

FORMAT_VERSION = 2
LIST, DRAFT, NOTE = ".dtamer-report.json", "dtamer-report", ".report-"
SEARCHED = 5000  # folders, the nearest first, under each place where a report may have been put

People = dict[str, str | None]  # when each began, by MARK/PSEUDONYM and a number
Held = set[tuple[str, str | None]]  # each one's pseudonym, and when they began
_NOTE = TypeAdapter(tuple[Path, Held])


class Listing(BaseModel):
    """No file is deleted unless it still has a SHA-256 that is listed for it."""

    folder: Path = Field(exclude=True)
    kind: str = "report"
    version: int = FORMAT_VERSION
    files: dict[str, list[str]]  # by their paths within the folder
    people: People = {}  # an older report has the way to the results for a mark

    @classmethod
    def read(cls, folder: Path) -> Self:
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            if (fields := json.loads((folder / LIST).read_bytes()))["version"] <= FORMAT_VERSION:
                return cls(**fields, folder=folder)
        raise InputError(
            f"{folder / LIST} is damaged or from a newer dtamer, so the earlier report's files "
            "cannot be told from yours: delete them and it, or choose another --out"
        )

    def write(self, draft: Path) -> None:
        """By way of the draft, or the command would name it among the files it replaced."""
        with atomic_write(draft / LIST) as file:
            file.write(json.dumps(self.model_dump(), indent=2).encode())
        rename(draft / LIST, self.folder / LIST)

    def is_ours(self, name: str) -> bool:
        return self._holds(name) and digest(self.folder / name) in self.files.get(name, ())

    def remove(self, names: Sequence[str]) -> str:
        """Return a line about those that are kept, as they have been changed, if any are."""
        for name in filter(self.is_ours, names):
            (self.folder / name).unlink()
            with suppress(OSError):  # a folder goes only if that has emptied it
                for parent in Path(name).parents[:-1]:
                    (self.folder / parent).rmdir()
        kept = ", ".join(str(self.folder / name) for name in names if self._holds(name))
        return kept and (
            f"Kept {kept}, which may have been changed since a report wrote it: delete it "
            "yourself if it holds someone who has withdrawn."
        )

    def clear_drafts(self) -> None:
        """Those of reports that were killed."""
        for leftover in self.folder.glob(f".{DRAFT}.{'[0-9a-f]' * 8}.partial"):
            shutil.rmtree(leftover, ignore_errors=True)

    def _holds(self, name: str) -> bool:
        """Whether it is a plain file below the folder, reached through no link."""
        path = (top := self.folder.resolve()) / name
        return path.is_file() and path.resolve() == path and path.is_relative_to(top)


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def note(people: Sequence[Participant], earlier: Listing) -> People:
    """Note a report that takes `earlier`'s place. Return whom it holds, as its list has them."""
    listed, place = People(), earlier.folder.resolve()
    for results in {each.folder.parent for each in people}:
        own = [(each.pseudonym, each.began) for each in people if each.folder.parent == results]
        mark = secrets.token_hex(8)
        try:
            (results / f"{NOTE}{mark}").write_text(json.dumps([str(place), own]))
            for old, (there, _) in _notes(results).items():
                if there == place and _held(earlier, old):  # its mark stays, for its copies
                    (results / f"{NOTE}{old}").write_text(json.dumps([str(place), []]))
        except OSError:  # the results are read-only
            mark = _way(results, place)
        listed |= {f"{mark}/{name} {k}": began for k, (name, began) in enumerate(own)}
    return listed


def has_left(folder: Path, began: str | None) -> bool:
    """The next to arrive may have taken their folder's name."""
    return not (folder / FILE).exists() or read_participant(folder).began != began


def outdated(results: Path) -> Iterator[Path]:
    """The reports that hold someone who is no longer in the results."""
    for report, _, held in _reports(results):
        if any(has_left(results / name, began) for name, began in held):
            yield report.folder


def delete_reports_of(participant: Participant, say: Callable[[str], object]) -> None:
    results, who = participant.folder.parent, (participant.pseudonym, participant.began)
    lost = {mark: place for mark, (place, held) in _notes(results).items() if who in held}
    further = {results.resolve().parent.parent, *(place.parent for place in lost.values())}
    for report, mark, held in list(_reports(results, *further)):
        if who in held:
            what = f"the report in {report.folder}, which held someone who has withdrawn"
            try:
                kept = report.remove(sorted(report.files))
                report.clear_drafts()
                (report.folder / LIST).unlink()
            except OSError as error:
                say(f"Could not delete {what} ({error.strerror}): delete it yourself.")
            else:
                say(f"Deleted {what}.\n{kept}".strip())
            with suppress(OSError):
                if lost.pop(mark, None):
                    (results / f"{NOTE}{mark}").unlink()
                if not Path.cwd().is_relative_to(report.folder.resolve()):
                    report.folder.rmdir()
    for place in lost.values():
        say(
            f"A report that holds {who[0]} was written to {place}, and is no longer there: "
            "if you moved it, delete it yourself."
        )


def _reports(results: Path, *further: Path) -> Iterator[tuple[Listing, str, Held]]:
    """Each of these results that can be found, with its mark and whom it holds."""
    notes = _notes(results)
    places = [place for place, _ in notes.values()]
    places += [folder for top in (*further, results.parent, Path()) for folder in _search(top)]
    for folder in {os.path.realpath(each): each for each in places}.values():
        with suppress(OSError, ValueError):  # it may be gone, or anyone's
            report = Listing.read(folder)
            for mark in *notes, _way(results, folder):
                if held := _held(report, mark):
                    yield report, mark, held


def _search(top: Path) -> Iterator[Path]:
    folders = [top]
    for folder in folders:
        _, inner, files = next(os.walk(folder), ("", [], []))
        if LIST in files:
            yield folder
        if len(folders) < SEARCHED:
            folders.extend(folder / name for name in inner if not name.startswith("."))


def _notes(results: Path) -> dict[str, tuple[Path, Held]]:
    notes = {}
    for path in results.glob(f"{NOTE}*"):
        with suppress(OSError, ValueError):
            fields = json.loads(path.read_bytes())
            notes[path.name.removeprefix(NOTE)] = _NOTE.validate_python(fields)
    return notes


def _held(report: Listing, mark: str) -> Held:
    keys = ((*key.rpartition("/"), began) for key, began in report.people.items())
    return {(name.partition(" ")[0], began) for way, _, name, began in keys if way == mark}


def _way(results: Path, report: Path) -> str:
    with suppress(ValueError):  # it is on another of Windows's drives
        return Path(os.path.relpath(results.resolve(), report.resolve())).as_posix()
    return results.resolve().as_posix()
