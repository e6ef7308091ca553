"""A report is a copy of its participants' data, so a withdrawal must reach it too."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.listing import LIST, Listing, tell_of_kept
from dtamer.runtime.study.participants import FILE, Participant, read_participant

NEARBY = LIST, f"[!.]*/{LIST}", f"[!.]*/[!.]*/{LIST}"


def listed(people: Iterable[Participant], report: Path) -> dict[str, str | None]:
    """As a report's list has them. The paths are relative, so a project can be moved."""
    return {_way(each.folder.resolve(), report.resolve()): each.began for each in people}


def has_left(folder: Path, began: str | None) -> bool:
    """The next to arrive may have taken their folder's name."""
    return not (folder / FILE).exists() or read_participant(folder).began != began


def delete_reports_of(participant: Participant, say: Callable[[str], object]) -> None:
    folder = participant.folder.resolve()
    for report, held in _nearby(folder.parent):
        if folder in held and held[folder] == participant.began:
            _delete(report, say)


def delete_stale_reports(results: Path, out: Path | None, say: Callable[[str], object]) -> None:
    """Those that hold someone whose folder is gone, but for `out`, which is about to be replaced.

    If all of a report's people are gone, it is of other results, which were moved to start anew.
    """
    for report, held in _nearby(results.resolve()):
        replaced = out is not None and out.resolve() == report.folder.resolve()
        if not replaced and {has_left(*each) for each in held.items()} == {True, False}:
            _delete(report, say)


def _delete(report: Listing, say: Callable[[str], object]) -> None:
    what = f"the report in {report.folder}, which held someone who has withdrawn"
    try:
        kept = report.delete()
    except OSError as error:
        say(f"Could not delete {what} ({error.strerror}): delete it yourself.")
        return
    say(f"Deleted {what}.")
    if kept:
        say(tell_of_kept(kept))


def _nearby(results: Path) -> Iterator[tuple[Listing, dict[Path, str | None]]]:
    """Each report under the current folder or the study's, and whom it holds of these results."""
    found: dict[Path, Path] = {}
    for path in (p for top in (Path(), results.parent) for n in NEARBY for p in top.glob(n)):
        found.setdefault(path.parent.resolve(), path.parent)
    for real, folder in found.items():
        with suppress(InputError, OSError, ValueError):  # it may be anyone's
            report = Listing.read(folder)
            people = {(real / way).resolve(): began for way, began in report.people.items()}
            yield report, {path: began for path, began in people.items() if path.parent == results}


def _way(folder: Path, start: Path) -> str:
    try:
        return Path(os.path.relpath(folder, start)).as_posix()
    except ValueError:  # it is on another of Windows's drives
        return folder.as_posix()
