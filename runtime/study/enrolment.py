"""Joining a study, being dealt its conditions, and leaving it."""

import itertools
import os
import shutil
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.files import atomic_folder, lock, partial_name, rename
from dtamer.runtime.study.changes import enrolled
from dtamer.runtime.study.participants import FILE, FOLDERS, Participant, now, read_participants
from dtamer.runtime.study.protocol import Protocol
from dtamer.runtime.study.reports import delete_reports_of

MAX_ID = 100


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


def deal(protocol: Protocol, new: Participant) -> Participant:
    """A newcomer gets the lowest free number, and so the conditions of one who has withdrawn."""
    check_room(protocol, results := new.folder.parent)
    folders = ((number, results / f"participant-{number:03}") for number in itertools.count(1))
    number, folder = next(each for each in folders if not os.path.lexists(each[1]))
    conditions = assign(protocol.conditions, protocol.design, protocol.seed, number)
    with atomic_folder(folder) as partial:
        (dealt := replace(new, folder=partial, number=number, conditions=conditions)).save()
    return replace(dealt, folder=folder)


def check_room(protocol: Protocol, results: Path) -> None:
    if len(list(results.glob(FOLDERS))) >= protocol.close_at:
        raise InputError(
            f"{protocol.path} is closed at {protocol.close_at} participants: "
            "raise close_at, or withdraw one who dropped out"
        )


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
    id = read_id(typed)
    if not (named := [each for each in read_participants(results) if each.id == id]):
        raise InputError(f"{results} has no participant {id}: give the ID in their {FILE}")
    with hold(results):
        withdraw(named[0])
    say(f"Deleted {named[0].folder}.")
    delete_reports_of(named[0], say)


def withdraw(participant: Participant) -> None:
    """Delete all that they left. It is hidden first, so that a crash leaves no half of them."""
    folder = participant.folder
    if folder.exists():
        rename(folder, hidden := partial_name(folder))
        shutil.rmtree(hidden)
