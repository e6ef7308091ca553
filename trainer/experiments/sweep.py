"""A sweep: a folder with a run for each learner, setting, delay, simulated trainer and seed."""

import hashlib
import json
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from dtamer.runtime.activities.defaults import Say, choose_learner, new_agent, open_to_teach
from dtamer.runtime.activities.teach import Sitting, teach
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox
from dtamer.runtime.encoders.encoder import VECTOR, Encoder
from dtamer.runtime.errors import InputError, without_secrets
from dtamer.runtime.feedback.simulated import Simulated, styles_of, way_of
from dtamer.runtime.feedback.simulated.habits import split_name
from dtamer.runtime.learners import find_learner
from dtamer.runtime.learners.plugin import import_learner
from dtamer.runtime.learners.settings import check_settings, spell
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.format import LOG
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options
from dtamer.trainer.experiments.cluster import Job
from dtamer.trainer.experiments.scoring import play_taught, score
from dtamer.trainer.experiments.sources import checksum

MAX_RUNS = 10_000


@dataclass(frozen=True)
class Trial:
    """One simulated trainer teaches one agent, in virtual time."""

    task: str
    encoder: str
    encoder_data: bytes = field(repr=False)  # empty for a state vector
    learner: str
    settings: dict[str, Any] | None  # those that are not the learner's defaults
    delay: str | None
    trainer: str
    seed: int
    minutes: float
    options: dict[str, Any] | None  # as they were typed
    variant: str  # the learner's version and settings, which a release may change
    code: dict[str, str]  # checksums of the user's own files, by what they are for

    @property
    def name(self) -> str:
        """Such as paper_step_size=0.01_gamma_coach_bias=-0.5_seed0."""
        style, habits = split_name(self.trainer)
        named = [re.sub(r"[^\w.]+", "-", x)[-60:] for x in (self.learner, self.delay, style) if x]
        if own := spell(dict(sorted((self.settings or {}).items())), "_").replace('"', ""):
            named.insert(1, own if re.fullmatch(r"[a-z0-9_.=+-]{,80}", own) else self.variant)
        return "_".join([*named, *habits, f"seed{self.seed}"])

    def recipe(self) -> dict[str, Any]:
        recipe = without_secrets(asdict(self))
        del recipe["variant"], recipe["code"]
        return recipe | {"encoder": hashlib.sha256(recipe.pop("encoder_data")).hexdigest()}

    def __call__(self, out: Path) -> None:
        import_learner(self.learner)
        named = Encoder(self.encoder_data, self.encoder) if self.encoder_data else VECTOR
        options = Options.read(self.options or {})
        sitting = Sitting(self.minutes, [f"simulated:{self.trainer}"], headless=True)
        with open_to_teach(self.task, named, self.seed, options) as (task, encoder):
            choices = self.seed, self.learner, self.delay
            agent = new_agent(task, encoder, *choices, settings=self.settings)
            try:
                teach(out, task, agent, sitting, frames=False, recipe=self.recipe(), code=self.code)
            except InputError as error:  # which tells how to resume a run that will not be kept
                raise error.__cause__ or error from None
        with Run(out) as run:
            if (reason := run.sittings()[-1]["reason"]) != "finished":
                raise InputError(f"it ended early: {reason}")
        with suppress(InputError):  # here, where its task and learner have been named
            score(out, play=partial(play_taught, env=self.task))


def plan(
    task: Task,
    encoder: Encoder | str,
    learners: Sequence[str | None],
    delays: Sequence[str | None],
    trainers: Sequence[str],
    seeds: range,
    minutes: float,
    options: Options | None = None,
    settings: Sequence[tuple[str, Any]] = (),
) -> list[Trial]:
    """Every combination, once each has been found to be possible. No `trainers` means all.

    A learner that is None is the default. `settings` may have several values of a key. An
    interruption leaves the conditions level.
    """
    trainers = list(dict.fromkeys(map(_one_spelling, trainers or styles_of(task))))
    pairs = [
        (trainer, learner or choose_learner(None, way_of(task, trainer), task.spec.teach_by))
        for trainer, learner in product(trainers, learners)
    ]
    grids = _grids(settings, {learner for _, learner in pairs})
    count = sum(math.prod(map(len, grids[learner].values())) for _, learner in pairs)
    if (count := count * len(delays) * len(seeds)) > MAX_RUNS:
        raise InputError(f"that is {count:,} runs, and a sweep takes {MAX_RUNS:,}: split it")
    Sitting(minutes)
    typed, trials = (options or Options()).given() or None, []
    for (trainer, learner), delay in product(pairs, delays):
        Simulated(Inbox(VirtualClock()), task, 0, trainer)
        for values in product(*grids[learner].values()):
            given = dict(zip(grids[learner], values, strict=True))
            agent = new_agent(task, encoder, 0, learner, delay, None, given)
            data = agent.encoder.data if agent.encoder else b""
            variant = _variant(agent.describe_learner())
            taught = task.name, agent.encoder_name, data, learner, agent.changed or None, delay
            own = {"task": task.name, "oracle": split_name(trainer)[0]}
            own[f"learner v{agent.learner.version}"] = learner
            code = {f"{what} {name}": checksum(name) for what, name in own.items()}
            trials += [Trial(*taught, trainer, n, minutes, typed, variant, code) for n in seeds]
    return sorted(trials, key=lambda trial: trial.seed)


def place(trials: Sequence[Trial], out: Path, say: Say) -> dict[Path, Trial]:
    """Each by its run's folder, which is a new one if the learner has changed since the last.

    Runs from before an edit are refused, as a report could not tell them from new ones.
    """
    variants, planned = {}, dict[Path, Trial]()
    code = {what: summed for trial in trials for what, summed in trial.code.items()}
    for path in sorted(log.parent for log in out.glob(f"[!.]*/{LOG}")):
        with Run(path) as run:
            variants[path] = run.settings["agent"] and _variant(run.settings["agent"])
            for what, then in run.settings.get("code", {}).items():
                if code.get(what, then) != then:
                    raise InputError(
                        f"{path} was made before its {what.split()[0]}'s file was edited, or one "
                        "that it imports: choose another --out, or delete the runs from before that"
                    )
    for trial in trials:
        if variants.get(path := out / trial.name, trial.variant) != trial.variant:
            unfinished({path: trial})  # which refuses it if more than that has changed
            path = out / f"{trial.name}_{trial.variant}"
        if planned.setdefault(path, trial) != trial:
            raise InputError(f"two runs would be called {path}: rename a learner or an oracle")
    if others := [path for path in variants if path not in planned]:
        say(
            f"The folder also holds {len(others)} other runs, such as {others[0].name}. A report "
            "shows them too, and keeps other learners, versions, settings and encoders apart."
        )
    return planned


def unfinished(jobs: Mapping[Path, Job]) -> dict[Path, Job]:
    """The jobs that have no run yet. A run from other settings is never taken for finished."""
    for path in filter(Path.exists, jobs):
        with Run(path) as run:
            logged = run.settings.get("recipe") or {}
            if run.version < 3 and run.settings["agent"] and (encoder := run.encoder()):
                logged["encoder"] = encoder.sha256  # with any password taken out
        if other := [key for key, value in jobs[path].recipe().items() if logged.get(key) != value]:
            raise InputError(
                f"{path} was made with other settings ({', '.join(other)}): "
                "choose another --out, or delete it"
            )
    return {path: job for path, job in jobs.items() if not path.exists()}


def _grids(settings: Sequence[tuple[str, Any]], learners: set[str]) -> dict[str, dict[str, Any]]:
    """For each learner, the values to try of each key. LEARNER.KEY is for that learner alone."""
    grids: dict[str, dict[str, Any]] = {learner: {} for learner in sorted(learners)}
    for name, value in settings:
        only, _, key = name.rpartition(".")
        if only not in ("", *learners):
            raise InputError(f"--set {name} is for no learner here: name {' or '.join(grids)}")
        for learner in [only] if only else grids:
            try:
                check_settings(learner, find_learner(learner), {key: value})
            except InputError as error:
                hint = f"; --set LEARNER.{key}=VALUE is for one learner alone"
                raise InputError(f"{error}{hint * (len(grids) > 1 and not only)}") from error
            grids[learner].setdefault(key, []).append(value)
    return grids


def _one_spelling(trainer: str) -> str:
    style, habits = split_name(trainer.removeprefix("simulated:"))
    return ",".join([style or "novice", *sorted({"".join(each.split()) for each in habits})])


def _variant(agent: Mapping[str, Any]) -> str:
    settings = json.dumps(agent["learner_settings"], sort_keys=True).encode()
    return f"v{agent['learner_version']}-{hashlib.sha256(settings).hexdigest()[:6]}"
