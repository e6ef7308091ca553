"""Who has taken part in a study, and in which condition.

Each has a numbered folder. An ID is only ever text in a file, so it may be anything.
"""

import json
import unicodedata
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.files import atomic_folder, atomic_write
from dtamer.runtime.study.protocol import Protocol

FORMAT_VERSION = 2  # whose protocol has the task's options
FILE = "participant.json"
MAX_ID, MAX_PARTICIPANTS, MAX_BYTES = 100, 999, 10**6


@dataclass
class Participant:
    folder: Path
    id: str
    number: int  # from 1, in the order of arrival
    condition: str
    protocol: dict[str, Any]  # as it was fixed when they began
    practised: bool = False

    def save(self) -> None:
        fields = {"kind": "participant", "version": FORMAT_VERSION} | asdict(self)
        del fields["folder"]
        with atomic_write(self.folder / FILE) as file:
            file.write(json.dumps(fields, indent=2).encode())


def results_folder(study: Path, rehearsal: bool) -> Path:
    """A rehearsal has its own, so that it takes no person's place in the balance."""
    name = Path(study.name.removesuffix(".txt")).stem  # Notepad adds .txt
    return study.with_name(f"{name}-{'rehearsal' if rehearsal else 'results'}")


def enrol(protocol: Protocol, results: Path, typed: str) -> Participant:
    """The participant of this ID, who is given a folder and a condition if they are new."""
    id = unicodedata.normalize("NFC", typed.strip())
    if not (0 < len(id) <= MAX_ID and id.isprintable()):
        raise InputError(f"a participant's ID is 1 to {MAX_ID} printable letters: choose another")
    earlier = [_load(folder) for folder in sorted(results.glob("participant-[0-9][0-9][0-9]"))]
    for other in earlier:
        if changed := [k for k, v in protocol.fixed().items() if other.protocol.get(k) != v]:
            raise InputError(
                f"{protocol.path} has changed since {results} was begun ({', '.join(changed)}): "
                f"put back what is in {other.folder / FILE}, or move that folder away to start anew"
            )
        if other.id == id:
            return other
        if other.id.casefold() == id.casefold():
            raise InputError(f"there is a participant {other.id} already: type that, or another ID")
    # The lowest free number, so that whoever replaces a withdrawn participant gets their condition.
    free = set(range(1, MAX_PARTICIPANTS + 1)) - {other.number for other in earlier}
    if not free:
        raise InputError(f"a study takes {MAX_PARTICIPANTS} participants: start another")
    number = min(free)
    folder = results / f"participant-{number:03}"
    with atomic_folder(folder) as partial:
        Participant(partial, id, number, assign(protocol, number), protocol.fixed()).save()
    return _load(folder)


def assign(protocol: Protocol, number: int) -> str:
    """Permuted blocks: each condition comes once in every round, in an order that the seed sets."""
    names = sorted(protocol.conditions)
    block, place = divmod(number - 1, len(names))
    return names[np.random.default_rng([protocol.seed, block]).permutation(len(names))[place]]


def _load(folder: Path) -> Participant:
    path = folder / FILE
    try:
        with path.open("rb") as file:
            fields = json.loads(file.read(MAX_BYTES))
        if fields.pop("version") > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer dtamer: upgrade dtamer")
        kind, found = fields.pop("kind"), Participant(folder, **fields)
        if (kind, type(found.id), type(found.number)) != ("participant", str, int):
            raise ValueError("another kind of file")
        if found.condition not in found.protocol["conditions"]:
            raise ValueError("an unknown condition")
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is empty, cut short or damaged: use another copy") from error
    return found
