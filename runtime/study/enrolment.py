"""Joining a study, being dealt its conditions, and leaving it."""

import os
import shutil
import unicodedata
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.files import atomic_folder, lock, partial_name, sync_folder
from dtamer.runtime.study.changes import enrolled
from dtamer.runtime.study.participants import Participant, now
from dtamer.runtime.study.protocol import Protocol

MAX_ID, MAX_PARTICIPANTS = 100, 999


def hold(results: Path) -> ExitStack:
    """Keep others from the results, as a server must, which has them in its memory."""
    if (held := lock(results.with_name(f".{results.name}.lock"))) is None:
        raise InputError(f"{results} is being served: stop that, or use its link")
    return held


def enrol(protocol: Protocol, results: Path, typed: str) -> Participant:
    """The participant of this ID, who is given a folder and conditions if they are new."""
    id, earlier = read_id(typed), enrolled(protocol, results)
    for other in earlier:
        if other.id == id:
            return other
        if other.id.casefold() == id.casefold():
            raise InputError(f"there is a participant {other.id} already: type that, or another ID")
    return admit(protocol, results, id)


def read_id(typed: str) -> str:
    id = unicodedata.normalize("NFC", typed.strip())
    if not (0 < len(id) <= MAX_ID and id.isprintable()):
        raise InputError(f"a participant's ID is 1 to {MAX_ID} printable letters: choose another")
    return id


def admit(protocol: Protocol, results: Path, id: str, **fields: Any) -> Participant:
    """A newcomer gets the lowest free number, and so the conditions of one who has withdrawn."""
    for number in range(1, MAX_PARTICIPANTS + 1):
        if not os.path.lexists(folder := results / f"participant-{number:03}"):
            conditions = assign(protocol.conditions, protocol.design, protocol.seed, number)
            new = Participant(folder, id, number, conditions, protocol.record(), now(), **fields)
            with atomic_folder(folder) as partial:
                replace(new, folder=partial).save()
            return new
    raise InputError(f"a study takes {MAX_PARTICIPANTS} participants: start another")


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


def withdraw(participant: Participant) -> None:
    """Delete all that they left. It is hidden first, so that a crash leaves no half of them."""
    folder = participant.folder
    if folder.exists():
        hidden = folder.rename(partial_name(folder))
        sync_folder(folder.parent)
        shutil.rmtree(hidden)
