"""Joining a study, and leaving it."""

import os
import shutil
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from dtamer.runtime.errors import InputError, require
from dtamer.runtime.storage.files import atomic_folder, partial_name, sync_folder
from dtamer.runtime.study.design import assign
from dtamer.runtime.study.participants import FILE, Participant, now, read_participants
from dtamer.runtime.study.protocol import Protocol

MAX_ID, MAX_PARTICIPANTS = 100, 999


@contextmanager
def hold(results: Path) -> Iterator[None]:
    """Keep others from the results, as a server must, which has them in its memory."""
    filelock = require("filelock", "study")
    try:
        held = filelock.FileLock(results.with_name(f".{results.name}.lock")).acquire(timeout=0.1)
    except filelock.Timeout:
        raise InputError(f"{results} is being served: stop that, or use its link") from None
    with held:
        yield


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


def enrolled(protocol: Protocol, results: Path) -> Sequence[Participant]:
    """All who have begun, provided that they began this very protocol."""
    everyone, fixed = read_participants(results), protocol.fixed()
    for each in everyone:
        changed = [key for key, value in fixed.items() if each.protocol.get(key) != value]
        if not changed and _question_order(each.protocol) != _question_order(fixed):
            changed = ["the order of the questions"]
        if changed:
            raise InputError(
                f"{protocol.path} has changed since {results} was begun ({', '.join(changed)}): "
                f"put back what is in {each.folder / FILE}, or move {results} away to start anew"
            )
    return everyone


def _question_order(fixed: dict[str, Any]) -> list[tuple[str, str]]:
    """It sways the answers, and a page that is still open sends them by their numbers."""
    questionnaires = fixed.get("questionnaires") or {}
    return [(name, key) for name, each in questionnaires.items() for key in each["questions"]]


def admit(protocol: Protocol, results: Path, id: str, **fields: Any) -> Participant:
    """A newcomer gets the lowest free number, and so the conditions of one who has withdrawn."""
    for number in range(1, MAX_PARTICIPANTS + 1):
        if not os.path.lexists(folder := results / f"participant-{number:03}"):
            conditions = assign(protocol.conditions, protocol.design, protocol.seed, number)
            new = Participant(folder, id, number, conditions, protocol.fixed(), now(), **fields)
            with atomic_folder(folder) as partial:
                replace(new, folder=partial).save()
            return new
    raise InputError(f"a study takes {MAX_PARTICIPANTS} participants: start another")


def withdraw(participant: Participant) -> None:
    """Delete all that they left. It is hidden first, so that a crash leaves no half of them."""
    folder = participant.folder
    if folder.exists():
        hidden = folder.rename(partial_name(folder))
        sync_folder(folder.parent)
        shutil.rmtree(hidden)
