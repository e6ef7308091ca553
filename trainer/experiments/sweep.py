"""A sweep: a folder with a run for each learner, delay, simulated trainer and seed."""

import hashlib
import json
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from dtamer.runtime.activities.defaults import new_agent, open_to_teach
from dtamer.runtime.activities.teach import Sitting, teach
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox
from dtamer.runtime.encoders.encoder import VECTOR, Encoder
from dtamer.runtime.errors import InputError, without_secrets
from dtamer.runtime.feedback.simulated import Simulated, styles_of, way_of
from dtamer.runtime.learners.plugin import import_learner
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.format import LOG
from dtamer.runtime.tasks.factory import is_factory, split
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options
from dtamer.trainer.experiments.cluster import Job
from dtamer.trainer.experiments.scoring import play_taught, score

MAX_RUNS = 10_000


@dataclass(frozen=True)
class Trial:
    """One simulated trainer teaches one agent, in virtual time."""

    task: str
    encoder: str
    encoder_data: bytes = field(repr=False)  # empty for a state vector
    learner: str
    delay: str | None
    trainer: str
    seed: int
    minutes: float
    options: dict[str, Any] | None  # as they were typed
    variant: str  # the learner's version and settings, which a release may change
    code: dict[str, str] = field(default_factory=dict)  # checksums of the user's own files

    @property
    def name(self) -> str:
        parts = self.learner, self.delay, self.trainer, f"seed{self.seed}"
        return "_".join(re.sub(r"[^\w.]+", "-", part) for part in parts if part)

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
            agent = new_agent(task, encoder, self.seed, self.learner, self.delay)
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
    teach_by: str | None = None,
) -> list[Trial]:
    """Every combination, once each has been found to be possible. No `trainers` means all.

    A learner that is None is the default.
    """
    trainers = trainers or list(styles_of(task))
    if (count := len(learners) * len(delays) * len(trainers) * len(seeds)) > MAX_RUNS:
        raise InputError(f"that is {count:,} runs, and a sweep takes {MAX_RUNS:,}: split it")
    Sitting(minutes)
    for trainer in trainers:
        Simulated(Inbox(VirtualClock()), task, 0, trainer)
    typed, trials = (options or Options()).given() or None, []
    for learner, delay in product(learners, delays):
        way = teach_by or (None if learner else way_of(task))
        agent = new_agent(task, encoder, 0, learner, delay, way)
        data, variant = agent.encoder.data if agent.encoder else b"", agent.describe_learner()
        taught = task.name, agent.encoder_name, data, agent.settings["learner"], delay
        code = _code(task.name, agent.settings["learner"])
        trials += [
            Trial(*taught, trainer, seed, minutes, typed, _variant(variant), code)
            for seed, trainer in product(seeds, trainers)
        ]
    # In this order, an interruption leaves the conditions level.
    return sorted(trials, key=lambda trial: (trial.seed, trainers.index(trial.trainer)))


def unfinished(jobs: Mapping[Path, Job]) -> dict[Path, Job]:
    """The jobs that have no run yet. A run from other settings is never taken for finished."""
    for path in filter(Path.exists, jobs):
        with Run(path) as run:
            logged = run.settings.get("recipe") or {}
        if other := [key for key, value in jobs[path].recipe().items() if logged.get(key) != value]:
            raise InputError(
                f"{path} was made with other settings ({', '.join(other)}): "
                "choose another --out, or delete it"
            )
    return {path: job for path, job in jobs.items() if not path.exists()}


def remarks(out: Path, planned: Mapping[Path, Trial]) -> Iterator[str]:
    """On the runs in a sweep's folder that this command would not have made.

    Those from before an edit are refused, as a report could not tell them from new ones.
    """
    changed = []
    for path in filter(Path.exists, planned):
        with Run(path) as run:
            variant, code = _variant(run.described_agent()), run.settings.get("code", {})
        if variant != planned[path].variant:
            changed.append(path)
        elif edited := [k for k, new in planned[path].code.items() if code.get(k, new) != new]:
            raise InputError(
                f"{path} was made before its {edited[0]}'s file was edited: "
                "choose another --out, or delete the runs from before that"
            )
    if changed:
        yield (
            f"{len(changed)} of the finished runs, such as {changed[0].name}, had another version "
            "or other settings of their learner. A report keeps them apart from new ones: to make "
            "them all with today's, choose another --out."
        )
    if others := sorted({log.parent for log in out.glob(f"[!.]*/{LOG}")} - planned.keys()):
        yield (
            f"The folder also holds {len(others)} other runs, such as {others[0].name}. A report "
            "shows them too, and keeps other learners, settings and encoders apart."
        )


def _variant(agent: Mapping[str, Any]) -> str:
    return json.dumps([agent["learner_version"], agent["learner_settings"]], sort_keys=True)


def _code(task: str, learner: str) -> dict[str, str]:
    found = {}
    for what, name in ("task", task), ("learner", learner):
        module = sys.modules.get(name.rpartition(":")[0])
        if file := split(name)[0] if is_factory(name) else getattr(module, "__file__", None):
            with suppress(OSError):  # a module may be in an archive
                found[what] = hashlib.sha256(Path(file).read_bytes()).hexdigest()
    return found
