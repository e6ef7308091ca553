"""A study's results: who has taken part, in which conditions, and what they left.

Each has a numbered folder. An ID is only ever text in a file, so it may be anything.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, SkipValidation, TypeAdapter

from dtamer.runtime.errors import InputError, without_secrets
from dtamer.runtime.storage.files import atomic_write
from dtamer.runtime.storage.legacy.study import upgrade
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.format import LOG
from dtamer.runtime.study.job import minutes_left, numbered_runs
from dtamer.runtime.study.questions import Questionnaire, Value

FORMAT_VERSION = 3
FOLDERS, FILE = "participant-[0-9][0-9][0-9]", "participant.json"
MAX_BYTES = 10**8
PLAY, PRACTICE, TEACHING = "play", ".practice", "teaching"


class Answer(NamedTuple):
    questionnaire: str
    question: str
    order: int  # of the teaching that it followed, or 0 if it was asked once
    value: SkipValidation[Value]  # which a report checks against its question


class Recorded(NamedTuple):
    """One of a participant's runs."""

    path: Path
    order: int  # 0 for games by hand; from 1 for teaching


class _Agent(BaseModel):
    learner: str
    learner_version: int | None
    learner_settings: dict[str, Any] | None
    encoder: str


class _Protocol(BaseModel):
    """Those keys of a record's `protocol` that are read, and not just compared."""

    task: str
    minutes: float
    options: dict[str, Any]
    conditions: dict[str, _Agent]
    questionnaires: dict[str, Questionnaire]


@dataclass
class Participant:
    folder: Path
    id: str
    number: int  # from 1, in the order of getting a seat; 0 until then
    conditions: list[str]  # in the order of teaching; just one, between subjects
    protocol: dict[str, Any]  # as it was when they began
    began: str | None = None  # dates are ISO, in UTC; the oldest records have none
    finished: str | None = None
    consent: dict[str, str] | None = None  # its `date`, and the `text` that they agreed to
    done: list[str] = field(default_factory=list)  # the parts behind them
    answers: list[Answer] = field(default_factory=list)
    code: str | None = None  # of completion
    browser: str | None = None  # the hash of its secret
    link: dict[str, str] = field(default_factory=dict)  # what Prolific put in it, beside the ID
    version: int = FORMAT_VERSION  # of their file, when it was read

    @property
    def pseudonym(self) -> str:
        """The name that the study gave their folder."""
        return f"participant-{self.number:03}"

    def condition(self, order: int) -> str:
        """Of that teaching. What is done once, order 0, is in none if they have several."""
        return self.conditions[max(order - 1, 0)] if order or len(self.conditions) == 1 else ""

    def runs(self) -> list[Recorded]:
        """Those begun so far, in the order in which they were made. Practice is not among them."""
        found = [Recorded(path, 0) for path in numbered_runs(self.folder / PLAY)]
        for order in range(1, len(self.conditions) + 1):
            found.append(Recorded(self.folder / nth(TEACHING, order), order))
        return [run for run in found if run.path.is_dir()]

    def teachings(self) -> Iterator[tuple[str, Run]]:
        """The condition and the open run of each teaching or practice that can be read."""
        for order, condition in enumerate(self.conditions, 1):
            for path in (self.folder / nth(kind, order) for kind in (TEACHING, PRACTICE)):
                with suppress(InputError), Run(path) as run:
                    yield condition, run

    def last_written(self) -> float:
        """Reading a run touches its other files, but not these."""
        return max(p.stat().st_mtime for p in [self.folder / FILE, *self.folder.glob(f"*/{LOG}")])

    def is_complete(self) -> bool:
        """Whether they went through to the end. A record with no dates says so only by its run."""
        if self.finished or self.began:
            return bool(self.finished)
        return not minutes_left(self.folder / TEACHING, self.protocol["minutes"])

    def has_taught(self) -> bool:
        return nth(TEACHING, len(self.conditions)) in self.done or self.is_complete()

    def save(self) -> None:
        fields = {"kind": "participant"} | vars(self) | {"version": FORMAT_VERSION}
        fields["answers"] = [answer._asdict() for answer in self.answers]
        del fields["folder"]
        with atomic_write(self.folder / FILE) as file:
            file.write(json.dumps(fields, indent=2).encode())


_RECORD = TypeAdapter(Participant)


def results_folder(study: Path, rehearsal: bool) -> Path:
    """A rehearsal has its own, so that it takes no person's place in the balance."""
    name = Path(study.name.removesuffix(".txt")).stem  # Notepad adds .txt
    return study.with_name(f"{name}-{'rehearsal' if rehearsal else 'results'}")


def read_participants(results: Path) -> list[Participant]:
    """By their numbers. This writes nothing, and works while the study goes on."""
    return list(map(read_participant, sorted(results.glob(FOLDERS))))


def read_participant(folder: Path) -> Participant:
    path = folder / FILE
    try:
        with path.open("rb") as file:
            fields = json.loads(file.read(MAX_BYTES))
        if fields["version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer dtamer: upgrade dtamer")
        if fields["kind"] != "participant":
            raise ValueError("another kind of file")
        found = _RECORD.validate_python(upgrade(fields, folder) | {"folder": folder})
        _Protocol.model_validate(found.protocol)
        found.protocol["options"] = without_secrets(found.protocol["options"])  # an old one's
        if not (found.conditions and set(found.conditions) <= found.protocol["conditions"].keys()):
            raise ValueError("an unknown condition")
        if any(answer.order not in range(len(found.conditions) + 1) for answer in found.answers):
            raise ValueError("an answer about no teaching")
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{path} is missing: put it back, or delete {folder}") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is empty, cut short or damaged: use another copy") from error
    return found


def nth(name: str, order: int) -> str:
    """The first has the plain name, as it had when there was only one."""
    return f"{name}-{order}" if order > 1 else name
