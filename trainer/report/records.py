"""Finding runs, and reading from each what a report needs. No agent is loaded."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any

import numpy as np

from dtamer.runtime.errors import InputError
from dtamer.runtime.learners import episodic
from dtamer.runtime.learners.credit import Floats, parse_delay
from dtamer.runtime.storage.legacy import kernel, learners
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.format import LOG, MAX_MINUTES
from dtamer.runtime.study.participants import FILE, Participant, results_folder
from dtamer.trainer.report import studies
from dtamer.trainer.report.studies import Study

MAX_RUNS = 10_000
# For a run that names no delay. A learner that is not here learns the person's.
DEFAULT_DELAYS = {
    "episodic": episodic.DELAY,
    "kernel": kernel.DELAY,
    "paper": "uniform",
    "linear": "uniform",
}
OUTSIDE_A_STUDY = "Outside a study"


class Role(Enum):
    TAUGHT = auto()
    PLAYED = auto()
    BASELINE = auto()


@dataclass(frozen=True, eq=False)
class Record:
    path: Path
    task: str
    role: Role
    minutes: float
    games: Floats  # a row (minute, score) for each finished game
    presses: Floats  # a row (minute, value) for each that was not undone
    steps: float  # taken in the task; NaN if a baseline was killed before it logged them
    method: str = ""  # the learner, or those that it had in turn, or the baseline's label
    delay: str = ""
    encoder: str = ""  # the start of its hash, as a file may be copied under any name
    encoder_name: str = ""
    setup: tuple[str, ...] = ()  # what it observed, its actions and its pace, each in words
    study: str = ""  # a name that no other in the report has
    source: Study | None = None
    condition: str = ""  # the study's name for it
    order: int = 1  # of that condition among the participant's, or 0 for games by hand
    participant: str = ""
    trainer: str = ""  # the simulated one's name
    simulated: bool = False
    days: tuple[str, ...] = ()  # on which it was run, in UTC
    version: int = 1  # of its last learner
    settings: dict[str, Any] = field(default_factory=dict)  # of that learner


def read_records(paths: Sequence[Path]) -> tuple[list[Record], list[str]]:
    """The runs in or under these paths, and a note on each that was left out."""
    found: dict[Path, Path] = {}
    people: set[Path] = set()
    for path in paths:
        for folder in _find(path, people):
            found.setdefault(folder.resolve(), folder)
            if len(found) > MAX_RUNS:
                raise InputError(f"a report takes {MAX_RUNS:,} runs: give it fewer")
    records: dict[str, Record] = {}
    identities: dict[Record, str] = {}
    notes = []
    for folder in found.values():
        with Run(folder) as run:
            if "replay_of" in run.settings:
                notes.append(f"{folder} is left out: it is a replay, with another run's scores.")
                continue
            run.check_sums()
            try:
                record = _read(run)
            except InputError:
                raise
            except (LookupError, TypeError, ValueError) as error:
                raise InputError(f"{folder} has damaged settings: leave it out") from error
        identities[record] = run.identity
        if (twin := records.get(run.identity)) is not None:
            record, copy = (record, twin) if record.minutes > twin.minutes else (twin, record)
            fork = ", which was taught for longer" * (record.minutes != copy.minutes)
            notes.append(f"{copy.path} is left out: it is a copy of {record.path}{fork}.")
        records[run.identity] = record
    if not records:
        raise InputError("a replay's scores are another run's: score it with dtamer evaluate")
    return _with_studies(records.values(), identities, people), notes


def people_in(records: Iterable[Record]) -> list[Participant]:
    sources = dict.fromkeys(record.source for record in records)
    return [each for study in sources if study for each in study.participants]


def _with_studies(
    records: Iterable[Record], identities: dict[Record, str], people: set[Path]
) -> list[Record]:
    """`identities` has the copies that were left out too."""
    homes = {each: studies.home_of(each.path, each.study) for each in identities if each.study}
    runs: dict[Path, dict[str, float]] = defaultdict(dict)
    for record, home in homes.items():
        runs[home][identities[record]] = record.minutes
    owners = {record.path.resolve().parent for record in homes}
    people = people | {folder for folder in owners if (folder / FILE).is_file()}
    found = studies.gather({home: record.study for record, home in homes.items()}, runs, people)
    sources = {record: found[home] for record, home in homes.items()}
    return [replace(r, source=sources[r], study=sources[r].name) if r.study else r for r in records]


def _find(path: Path, people: set[Path]) -> Iterator[Path]:
    """Each run. The folders of the participants met on the way are added to `people`."""
    top, empty = path, True
    if not path.exists():
        raise InputError(f"{path} does not exist: give runs, studies or sweeps")
    if path.is_file():
        real = results_folder(path, rehearsal=False)
        top = real if any(real.glob("[!.]*/")) else results_folder(path, rehearsal=True)
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        if FILE in names:
            people.add(Path(folder).resolve())
        if LOG in names:
            empty = False
            yield Path(folder)
    if empty:
        raise InputError(f"{path} holds no runs: give a run, a sweep, or a study that has begun")


def _read(run: Run) -> Record:
    settings, minutes, sittings = run.settings, run.seconds / 60, run.sittings()
    if minutes > MAX_MINUTES + 1:
        raise InputError(f"{run.path} is longer than a run can be: leave it out")
    games = [(game.t / 60, game.score) for game in run.games() if math.isfinite(game.score)]
    presses = [(press.t / 60, press.value) for press in run.presses() if not press.undone]
    record = Record(
        run.path,
        _task(settings),
        Role.PLAYED,
        minutes,
        np.reshape(games, (-1, 2)),
        np.reshape(presses, (-1, 2)),
        run.end.steps,
        setup=_setup(run),
        days=tuple(str(each["date"])[:10] for each in (settings, *sittings) if "date" in each),
    )
    if "baseline" in settings:
        steps = next((float(each["steps"]) for each in sittings if "steps" in each), math.nan)
        label = str(settings["baseline"]["label"])
        return replace(record, role=Role.BASELINE, steps=steps, method=label)
    if agent := settings["agent"]:
        method = " then ".join(run.learners())
        usual = DEFAULT_DELAYS.get(method)
        if (method, agent["learner_version"]) == ("episodic", 1):
            usual = learners.EPISODIC_DELAY
        record = replace(
            record,
            role=Role.TAUGHT,
            method=method,
            version=agent["learner_version"],
            settings=dict(agent["learner_settings"]),
            delay=_delay(agent["delay"] or usual),
            encoder=(agent["encoder_sha256"] or "")[:6],
            encoder_name=agent["encoder"],
        )
    sources = [str(name) for sitting in sittings for name in sitting.get("feedback", ())]
    trainers = sorted({name for name in sources if name.partition(":")[0] == "simulated"})
    trainer = " and ".join(name.partition(":")[2] or "novice" for name in trainers)
    study = settings.get("study") or dict.fromkeys(("name", "condition", "participant"), "")
    stand_in = f"{trainer}, seed {agent['seed']}" if agent and trainer else OUTSIDE_A_STUDY
    return replace(
        record,
        study=str(study["name"]),
        condition=str(study["condition"]),
        order=int(study.get("order", bool(agent))),
        participant=str(study["participant"]) or stand_in,
        trainer=trainer,
        simulated=bool(trainer),
    )


def _task(settings: dict[str, Any]) -> str:
    """Other arguments make another task, whose scores are not to be set beside the usual one's."""
    arguments = settings["options"].get("env_args", {})
    listed = ", ".join(f"{key}={value}" for key, value in sorted(arguments.items()))
    return f"{settings['task']} ({listed})" if listed else settings["task"]


def _setup(run: Run) -> tuple[str, ...]:
    settings, idle = run.settings, run.actions.idle
    return (
        f"observing {settings.get('observe', 'image')}",
        f"actions {'/'.join(run.actions.names)}",
        f"idle {'none' if idle is None else run.actions.label(idle)}",
        f"{run.rates()[0][1]:g} a second",
        f"repeat {settings.get('repeat', 1)}",
        f"{settings.get('between_games', 0):g} s between games",
    )


def _delay(text: str | None) -> str:
    """One spelling for each delay, the paper's."""
    if text is None:
        return ""
    family, _, numbers = parse_delay(text).name.partition(":")
    a, b = map(float, numbers.split(","))
    return f"Uniform[{a:g}, {b:g}]" if family == "uniform" else f"Gamma({a:g}, {b:g})"
