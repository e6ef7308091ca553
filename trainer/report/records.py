"""Finding runs, and reading from each what a report needs. No agent is loaded."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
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
from dtamer.runtime.storage.runlog.tables import more_columns
from dtamer.runtime.study.participants import FILE, Participant, results_folder
from dtamer.trainer.report import studies

MAX_RUNS = 10_000
# For a run that names no delay. A learner that is not here learns the person's.
DEFAULT_DELAYS: dict[object, str] = {
    ("episodic", 1): learners.EPISODIC_DELAY,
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
    people: Sequence[Participant] = ()  # all in that study, with pseudonyms as their IDs
    condition: str = ""  # the study's name for it
    order: int = 1  # of that condition among the participant's, or 0 for games by hand
    participant: str = ""
    trainer: str = ""  # the simulated one's name
    simulated: bool = False
    days: tuple[str, ...] = ()  # on which it was run, in UTC
    version: int = 1  # of its last learner
    settings: dict[str, Any] = field(default_factory=dict)  # of that learner
    began_from: str = ""  # the name of the agent, taught before, that it began with
    unpressed: bool = False  # it has an agent, and no press
    cut: int = 0  # games by hand that the step limit cut, and that are not among the finished
    columns: tuple[str, ...] = ()  # of its table of steps, past the usual ones
    identity: str = ""  # the same for its copies
    is_replay: bool = False
    hide: Callable[[str], str] = str  # takes the participants' IDs out of a text

    @property
    def name(self) -> str:
        return self.hide(str(self.path))


def read_records(paths: Sequence[Path]) -> tuple[list[Record], list[str]]:
    """The runs in or under these paths, and a note on each that was left out."""
    found: dict[Path, Path] = {}
    people: set[Path] = set()
    sums: dict[str, str] = {}
    for folder in (folder for path in paths for folder in _find(path, people)):
        found.setdefault(folder.resolve(), folder)
        if len(found) > MAX_RUNS:
            raise InputError(f"a report takes {MAX_RUNS:,} runs: give it fewer")
    runs, notes = studies.gather([_read(path, sums) for path in found.values()], people), []
    longest = {run.identity: run for run in sorted(runs[::-1], key=lambda run: run.minutes)}
    for run in runs:
        if run.is_replay:
            notes.append(f"{run.name} is left out: it is a replay, with another run's scores.")
        elif (twin := longest[run.identity]) is not run:
            fork = ", which was taught for longer" * (twin.minutes > run.minutes)
            notes.append(f"{run.name} is left out: it is a copy of {twin.name}{fork}.")
    if not (records := [run for run in runs if longest[run.identity] is run and not run.is_replay]):
        raise InputError("a replay's scores are another run's: score it with dtamer evaluate")
    return records, notes


def people_in(records: Iterable[Record]) -> list[Participant]:
    return [each for people in {r.study: r.people for r in records}.values() for each in people]


def _find(path: Path, people: set[Path]) -> list[Path]:
    """Each run. The folders of the participants met on the way are added to `people`."""
    top, runs = path, []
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
            runs.append(Path(folder))
    if not runs:
        raise InputError(f"{path} holds no runs: give a run, a sweep, or a study that has begun")
    return runs


def _read(path: Path, sums: dict[str, str]) -> Record:
    with Run(path) as run, run.reading():
        run.check_sums()
        if run.seconds / 60 > MAX_MINUTES + 1:
            raise InputError(f"{path} is longer than a run can be: leave it out")
        record, baseline = _as_played(run), run.settings.get("baseline")
        if baseline:
            steps = next((float(x["steps"]) for x in run.sittings() if "steps" in x), math.nan)
            return replace(record, role=Role.BASELINE, steps=steps, method=str(baseline["label"]))
        if not (agent := run.settings["agent"]):
            cut = [game.t / 60 for game in run.games() if game.cut]
            finished = record.games[~np.isin(record.games[:, 0], cut)]
            return replace(record, games=finished, cut=len(cut))
        method, version = " then ".join(run.learners()), agent["learner_version"]
        usual = DEFAULT_DELAYS.get((method, version)) or DEFAULT_DELAYS.get(method)
        return replace(
            record,
            role=Role.TAUGHT,
            method=method,
            version=version,
            settings=dict(agent["learner_settings"]),
            delay=_delay(agent["delay"] or usual),
            encoder=_encoder(run, sums),
            encoder_name=agent["encoder"],
            began_from=str(run.settings.get("from", "")),
            unpressed=not len(record.presses),
        )


def _as_played(run: Run) -> Record:
    """What every run has, with an agent or not."""
    settings, sittings = run.settings, run.sittings()
    agent, study = settings["agent"], settings.get("study") or {}
    games = [(game.t / 60, game.score) for game in run.games() if math.isfinite(game.score)]
    presses = [(press.t / 60, press.value) for press in run.presses() if not press.undone]
    sources = [str(name) for sitting in sittings for name in sitting.get("feedback", ())]
    trainers = sorted({name for name in sources if name.partition(":")[0] == "simulated"})
    trainer = " and ".join(name.partition(":")[2] or "novice" for name in trainers)
    stand_in = f"{trainer}, seed {agent['seed']}" if agent and trainer else OUTSIDE_A_STUDY
    return Record(
        run.path,
        _task(settings),
        Role.PLAYED,
        run.seconds / 60,
        np.reshape(games, (-1, 2)),
        np.reshape(presses, (-1, 2)),
        run.end.steps,
        setup=_setup(run),
        study=str(study.get("name", "")),
        condition=str(study.get("condition", "")),
        order=int(study.get("order", bool(agent))),
        participant=str(study.get("participant", stand_in)),
        trainer=trainer,
        simulated=bool(trainer),
        days=tuple(str(each["date"])[:10] for each in (settings, *sittings) if "date" in each),
        columns=tuple(more_columns(run)),
        identity=run.identity,
        is_replay="replay_of" in settings,
    )


def _encoder(run: Run, sums: dict[str, str]) -> str:
    """The start of its checksum, once any password that an earlier release kept is taken out."""
    if (logged := run.settings["agent"]["encoder_sha256"]) not in sums:
        sums[logged] = encoder.sha256[:6] if (encoder := run.encoder()) else ""
    return sums[logged]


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
