"""Joining a study, being dealt its conditions, and leaving it."""

import itertools
import os
import shutil
import time
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.files import atomic_folder, lock, partial_name, rename
from dtamer.runtime.study.changes import enrolled
from dtamer.runtime.study.participants import (
    FILE,
    FOLDERS,
    PRACTICE,
    Participant,
    read_participant,
    read_participants,
)
from dtamer.runtime.study.parts import now
from dtamer.runtime.study.protocol import Protocol
from dtamer.runtime.study.reports import delete_reports_of
from dtamer.runtime.study.schema import MAX_PARTICIPANTS

MAX_ID = 100
DROPPED_SECONDS = 600.0  # with nothing written, at a desk


def hold(results: Path) -> ExitStack:
    """Keep others from the results, as a server must, which has them in its memory."""
    if (held := lock(results.with_name(f".{results.name}.lock"))) is None:
        raise InputError(f"{results} is being served: stop that, or use its link")
    return held


def find(protocol: Protocol, results: Path, typed: str) -> Participant | None:
    id = read_id(typed)
    for other in enrolled(protocol, results):
        if other.id == id:
            return other
        if other.id.casefold() == id.casefold():
            raise InputError(f"there is a participant {other.id} already: type that, or another ID")
    return None


def enrol(protocol: Protocol, results: Path, typed: str) -> Participant:
    """The participant of this ID, who is given a folder and conditions if they are new."""
    return find(protocol, results, typed) or deal(protocol, newcomer(protocol, results, typed))


def read_id(typed: str) -> str:
    id = unicodedata.normalize("NFC", typed.strip())
    if not (0 < len(id) <= MAX_ID and id.isprintable()):
        raise InputError(f"a participant's ID is 1 to {MAX_ID} printable letters: choose another")
    return id


def newcomer(protocol: Protocol, results: Path, typed: str) -> Participant:
    """One who has no number or conditions yet, and of whom nothing is on disk."""
    return Participant(results / "newcomer", read_id(typed), 0, [], protocol.record(), now())


def has_place(participant: Participant) -> bool:
    """Whether they count in the balance and towards `close_at`. One who dropped out does not."""
    return participant.has_taught() or time.time() - participant.last_written() < DROPPED_SECONDS


def deal(
    protocol: Protocol, new: Participant, counts: Callable[[Participant], bool] = has_place
) -> Participant:
    """A newcomer gets the lowest free number, and the first conditions that lack a participant."""
    taken = places_taken(protocol, results := new.folder.parent, counts)
    for place in itertools.count(1):
        conditions = assign(protocol.conditions, protocol.design, protocol.seed, place)
        if conditions not in taken:
            break
        taken.remove(conditions)
    numbered = (replace(new, number=number, conditions=conditions) for number in itertools.count(1))
    dealt = next(each for each in numbered if not os.path.lexists(results / each.pseudonym))
    with atomic_folder(folder := results / dealt.pseudonym) as partial:
        replace(dealt, folder=partial).save()
    return replace(dealt, folder=folder)


def places_taken(
    protocol: Protocol, results: Path, counts: Callable[[Participant], bool] = has_place
) -> list[list[str]]:
    """The conditions of each who counts, provided that there is room for one more."""
    everyone = read_participants(results)
    taken = [each.conditions for each in everyone if counts(each)]
    if len(taken) >= protocol.close_at or len(everyone) >= MAX_PARTICIPANTS:
        raise InputError(
            f"{protocol.path} is closed at {protocol.close_at} participants: "
            "raise close_at, or withdraw one who dropped out"
        )
    return taken


def assign(conditions: Iterable[str], design: str, seed: int, number: int) -> list[str]:
    """Permuted blocks: each sequence comes once in every round, in an order that the seed sets."""
    names = sorted(conditions)
    rows = williams(len(names)) if design == "within" else [[k] for k in range(len(names))]
    block, place = divmod(number - 1, len(rows))
    row = rows[np.random.default_rng([seed, block]).permutation(len(rows))[place]]
    return [names[k] for k in row]


def williams(count: int) -> list[list[int]]:
    """Williams's design: each comes equally often in each place, and just after each other one.

    That takes one Latin square if `count` is even, and its mirror image too if it is odd.
    """
    first = [(k + 1) // 2 if k % 2 else -(k // 2) for k in range(count)]  # 0, 1, −1, 2, −2
    rows = [[(k + shift) % count for k in first] for shift in range(count)]
    return rows + [row[::-1] for row in rows] * (count % 2)


def remove(results: Path, typed: str, say: Callable[[str], object]) -> None:
    """Withdraw the participant of this ID, from the reports too."""
    if not (named := _records(results, id := read_id(typed))):
        raise InputError(f"{results} has no participant {id}: give the ID in their {FILE}")
    with hold(results):
        for each in named:
            withdraw(each)
            say(f"Deleted {'their record and runs in ' * each.folder.exists()}{each.folder}.")
    for each in {(each.number, each.began): each for each in named}.values():
        delete_reports_of(each, say)


def withdraw(participant: Participant) -> None:
    """Delete all that they left, with any copy beside it, which a later report would read.

    Their own folder is hidden first, so that a crash leaves no half of them. One that the
    researcher has named or linked may hold other work, which stays.
    """
    for each in *_records(participant.folder.parent, participant.id), participant:
        if each.began != participant.began or not (folder := each.folder).exists():
            continue
        if folder.match(FOLDERS) and not folder.is_symlink():
            rename(folder, hidden := partial_name(folder))
            shutil.rmtree(hidden)
            continue
        for path in *(run.path for run in each.runs()), *folder.glob(f"{PRACTICE}*/"):
            shutil.rmtree(path)
        (folder / FILE).unlink(missing_ok=True)
        with suppress(OSError):
            folder.unlink() if folder.is_symlink() else folder.rmdir()


def _records(results: Path, id: str) -> list[Participant]:
    """Whatever their folders are called."""
    found = []
    for path in sorted(results.glob(f"[!.]*/{FILE}")):
        with suppress(InputError):  # another's damaged record keeps no one from leaving
            found.append(read_participant(path.parent))
    return [each for each in found if each.id == id]
