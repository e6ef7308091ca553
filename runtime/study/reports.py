"""A report is a copy of its participants' data, so a withdrawal must reach it too."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.listing import LIST, Listing, tell_of_kept
from dtamer.runtime.study.participants import FILE, Participant, read_participant

NEARBY = LIST, f"[!.]*/{LIST}", f"[!.]*/[!.]*/{LIST}"
PLACES = ".reports"  # in the results: the folders in which reports of them were written


def folder_name(participant: Participant) -> str:
    """The one that the study gave them, which is also their pseudonym."""
    return f"participant-{participant.number:03}"


def listed(people: Iterable[Participant], report: Path) -> dict[str, str | None]:
    """As a report's list has them."""
    return {f"{_ways(x.folder.parent, report)[0]}/{folder_name(x)}": x.began for x in people}


def note_place(people: Iterable[Participant], report: Path) -> None:
    for results in {each.folder.parent for each in people}:
        if report.resolve() not in _places(results):
            with suppress(OSError), (results / PLACES).open("ab") as file:  # it may be read-only
                file.write(os.fsencode(report.resolve()) + b"\n")


def has_left(folder: Path, began: str | None) -> bool:
    """The next to arrive may have taken their folder's name."""
    return not (folder / FILE).exists() or read_participant(folder).began != began


def delete_reports_of(participant: Participant, say: Callable[[str], object]) -> None:
    for report, held in _reports(participant.folder.parent):
        if (participant.folder, participant.began) in held:
            what = f"the report in {report.folder}, which held someone who has withdrawn"
            try:
                kept = report.delete()
            except OSError as error:
                say(f"Could not delete {what} ({error.strerror}): delete it yourself.")
            else:
                say(f"Deleted {what}." + f"\n{tell_of_kept(kept)}" * bool(kept))


def outdated(results: Path) -> list[Path]:
    """The reports that hold someone whose folder was moved or deleted by hand."""
    return [report.folder for report, held in _reports(results) if any(has_left(*x) for x in held)]


def _reports(results: Path) -> Iterator[tuple[Listing, list[tuple[Path, str | None]]]]:
    """Each that was noted, or is near the study or the current folder, and whom it holds."""
    near = [p.parent for top in (results.parent, Path()) for n in NEARBY for p in top.glob(n)]
    for folder in {os.path.realpath(each): each for each in [*_places(results), *near]}.values():
        with suppress(InputError, OSError, ValueError):  # it may be gone, or anyone's
            report, ways = Listing.read(folder), _ways(results, folder)
            people = [(*way.rpartition("/"), began) for way, began in report.people.items()]
            yield report, [(results / name, began) for way, _, name, began in people if way in ways]


def _places(results: Path) -> list[Path]:
    with suppress(OSError):
        lines = (results / PLACES).read_bytes().replace(b"\0", b"").splitlines()
        return [Path(os.fsdecode(line)) for line in lines]
    return []


def _ways(results: Path, report: Path) -> tuple[str, str]:
    """From the report to the results, so that a project can be moved.

    It is hashed, as a folder may be named after someone, and plain, as older reports have it.
    """
    way = results.resolve()
    with suppress(ValueError):  # it is on another of Windows's drives
        way = Path(os.path.relpath(way, report.resolve()))
    return hashlib.sha256(os.fsencode(way.as_posix())).hexdigest()[:16], way.as_posix()
