"""Finding runs, and reading from each what a report needs. No agent is loaded."""

import math
import os
from collections.abc import Callable, Sequence
from enum import IntEnum
from pathlib import Path

import numpy as np

from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.simulated.habits import split_name
from dtamer.runtime.learners import episodic
from dtamer.runtime.learners.credit import parse_delay
from dtamer.runtime.storage.legacy import kernel, learners
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.codebook import Column
from dtamer.runtime.storage.runlog.format import LOG, MAX_MINUTES
from dtamer.runtime.storage.runlog.tables import feature_columns
from dtamer.runtime.study.participants import FILE, Participant, results_folder
from dtamer.trainer.report.studies import gather, without_folders

MAX_RUNS = 10_000
# For a run that names no delay. Any other learner learns it, or has it among its settings.
DEFAULT_DELAYS: dict[object, str] = {
    ("episodic", 1): learners.EPISODIC_DELAY,
    "episodic": episodic.DELAY,
    "kernel": kernel.DELAY,
    "paper": "uniform",
    "linear": "uniform",
}
OUTSIDE_A_STUDY = "Outside a study"

Encoders = dict[str | None, tuple[str, list[Column]]]


class Role(IntEnum):
    TAUGHT, PLAYED, BASELINE = range(3)


class Record:
    """One run. `games` and `presses` have a row of the minute and the score or value for each."""

    people: Sequence[tuple[str, Participant]] = ()  # all in its study, by pseudonym, and copies
    hide: Callable[..., str] = str  # takes the participants' IDs out of a text

    def __init__(self, run: Run, name: str, encoders: Encoders) -> None:
        """`encoders` keeps the checksum and features of each, by the checksum as logged."""
        settings, agent, sittings = run.settings, run.settings["agent"] or {}, run.sittings()
        study, baseline = settings.get("study") or {}, settings.get("baseline")
        self.path, self.minutes, self.task = run.path, run.seconds / 60, _task(run)
        self.identity, self.is_replay = run.identity, "replay_of" in settings
        self.role = Role.BASELINE if baseline else Role.TAUGHT if agent else Role.PLAYED
        self.days = [str(each["date"])[:10] for each in (settings, *sittings) if "date" in each]
        self.name, self.setup = name, _setup(run)

        games = [game for game in run.games() if math.isfinite(game.score)]
        finished = [game for game in games if not (game.cut and self.role == Role.PLAYED)]
        self.games = np.reshape([(game.t / 60, game.score) for game in finished], (-1, 2))
        self.cut = len(games) - len(finished)  # games by hand that the step limit ended
        presses = [(press.t / 60, press.value) for press in run.presses() if not press.undone]
        self.presses, self.unpressed = np.reshape(presses, (-1, 2)), bool(agent and not presses)
        logged = (float(each["steps"]) for each in sittings if "steps" in each)
        self.steps = next(logged, math.nan) if baseline else run.end.steps

        self.method = str(baseline["label"]) if baseline else " then ".join(run.learners())
        self.version = agent.get("learner_version", 1)
        self.settings = dict(agent.get("learner_settings") or (baseline or {}).get("options", {}))
        self.changed = set(agent.get("changed_settings", ()))  # those that were not the defaults
        usual = DEFAULT_DELAYS.get((self.method, self.version)) or DEFAULT_DELAYS.get(self.method)
        self.delay = _delay(agent.get("delay") or usual)
        # That checksum differs from the logged one if an earlier release kept a password in it.
        if (checksum := agent.get("encoder_sha256")) not in encoders:
            encoder = run.encoder() if checksum else None
            encoders[checksum] = (
                encoder.sha256[:6] if encoder else "",
                feature_columns(run, encoder),
            )
        (self.encoder, self.features), self.encoder_name = encoders[checksum], agent.get("encoder")
        shown = [f"demonstrations {name}" for name in settings.get("demos", ())]
        self.began_from = " and ".join(filter(None, [str(settings.get("from", "")), *shown]))

        sources = {without_folders(str(x)) for each in sittings for x in each.get("feedback", ())}
        trainers = [split_name(x[10:]) for x in sorted(sources) if x.split(":")[0] == "simulated"]
        self.trainer = " and ".join(dict.fromkeys(name or "novice" for name, _ in trainers))
        self.habits = sorted({habit for _, habits in trainers for habit in habits})
        self.simulated = bool(trainers)
        stand_in = f"{self.trainer}, seed {agent['seed']}" if agent and trainers else None
        self.participant = str(study.get("participant", stand_in or OUTSIDE_A_STUDY))
        self.study, self.condition = str(study.get("name", "")), str(study.get("condition", ""))
        self.order = int(study.get("order", bool(agent)))


def read_records(paths: Sequence[Path]) -> tuple[list[Record], list[str]]:
    """The runs in or under these paths, and a note on each that was left out."""
    found: dict[Path, tuple[Path, str]] = {}
    runs, notes, people, encoders = [], [], set[Path](), Encoders()
    for folder, name in (each for path in paths for each in _find(path, people)):
        found.setdefault(folder.resolve(), (folder, name))
        if len(found) > MAX_RUNS:
            raise InputError(f"a report takes {MAX_RUNS:,} runs: give it fewer")
    for folder, name in found.values():
        with Run(folder) as log, log.reading():
            log.check_sums()
            if log.seconds / 60 > MAX_MINUTES + 1:
                raise InputError(f"{folder} is longer than a run can be: leave it out")
            runs.append(Record(log, name, encoders))
    gather(runs, people)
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


def _find(path: Path, people: set[Path]) -> list[tuple[Path, str]]:
    """Each run, with a name that does not tell what lies above `path` or the current folder.

    The folders of the participants met on the way are added to `people`.
    """
    top, runs = path, []
    if not path.exists():
        raise InputError(f"{path} does not exist: give runs, studies or sweeps")
    if path.is_file():
        real = results_folder(path, rehearsal=False)
        top = real if any(real.glob("[!.]*/")) else results_folder(path, rehearsal=True)
    for folder, inner, names in os.walk(top):
        own = "demonstrations" if LOG in names else None  # which are part of that run
        inner[:] = sorted(name for name in inner if not name.startswith(".") and name != own)
        if FILE in names:
            people.add(Path(folder).resolve())
        if LOG in names:
            runs.append(Path(folder))
    if not runs:
        raise InputError(f"{path} holds no runs: give a run, a sweep, or a study that has begun")
    named = Path(top.resolve().name) if top.is_absolute() or ".." in top.parts else top
    return [(run, (named / run.relative_to(top)).as_posix()) for run in runs]


def _task(run: Run) -> str:
    """Other arguments make another task, whose scores are not to be set beside the usual one's."""
    name, arguments = run.settings["task"], run.settings["options"].get("env_args", {})
    listed = ", ".join(f"{key}={value}" for key, value in sorted(arguments.items()))
    return f"{name} ({listed})" if listed else name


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
