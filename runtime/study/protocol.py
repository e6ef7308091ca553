"""A study's file, with the task, and each condition's learner and encoder, that it comes to."""

from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from dtamer.runtime.activities.defaults import new_agent, open_to_teach
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.encoders.encoder import VECTOR, Encoder, packaged_encoders
from dtamer.runtime.errors import InputError, without_secrets
from dtamer.runtime.learners.plugin import import_learner
from dtamer.runtime.storage.legacy.study import ONCE_PACKAGED, SUCCESSORS
from dtamer.runtime.study import schema, toml
from dtamer.runtime.study.attachments import attachments
from dtamer.runtime.study.participants import Participant, read_participants
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options


class AgentSetup(NamedTuple):
    """What a condition's new agents are made of."""

    learner: str
    encoder: Encoder | str
    teach_by: str | None  # which follows from the learner
    record: dict[str, Any]  # the learner, its version and settings, and the encoder's checksum

    def has_encoder(self, recorded: str) -> bool:
        """An earlier release recorded the checksum of one that still had its password in it."""
        if isinstance(self.encoder, Encoder):
            return recorded in (self.encoder.sha256, self.encoder.sha256_as_read)
        return recorded == self.encoder


class Protocol(schema.StudyFile, frozen=True, arbitrary_types_allowed=True):
    path: Path
    warning: str  # about the file's encoding, if that was guessed
    files: dict[str, Path]  # that its texts name
    reading: int | None  # as in `Options`, and as it was when the study was begun
    agents: dict[str, AgentSetup]  # by condition

    @property
    def options(self) -> Options:
        return replace(super().options, reading=self.reading)

    def record(self) -> dict[str, Any]:
        """What must be the same for every participant, as each one's record keeps it."""
        keys = {"task", "games", "practice_minutes", "minutes", "seed", "design"}
        conditions = {
            name: condition.model_dump(exclude={"teach_by", "instructions"})
            | {"delay": condition.delay or None, "settings": condition.settings or None}
            | self.agents[name].record
            for name, condition in self.conditions.items()
        }
        return self.model_dump(include=keys) | {
            "options": without_secrets(self.options.given()),
            "conditions": conditions,
            "questionnaires": {
                name: each.model_dump(exclude={"text"})
                for name, each in self.questionnaires.items()
            },
        }


def read_protocol(path: Path, results: Path | None = None, served: bool = False) -> Protocol:
    """Try every condition too, so that no mistake waits for the participant who draws it.

    A study that has begun, in `results`, keeps the encoders that its runs hold.
    """
    if not path.is_file():
        raise InputError(f"there is no study file {path}: give a TOML file, as in docs/studies.md")
    everyone = read_participants(results) if results else []
    try:
        text, warning = toml.decode(path)
        file = schema.validate(toml.parse(text))
        reading = everyone[0].protocol["options"].get("reading") if everyone else None
        more: dict[str, Any] = {"path": path, "warning": warning, "files": attachments(file, path)}
        new = Protocol(**dict(file), **more, reading=reading, agents={})
        new = new.model_copy(update={"task": _check_task(new, served)})
        return new.model_copy(update={"agents": _set_up_agents(new, everyone)})
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def may_mean(named: str, encoder: str) -> bool:
    """Whether a file's `encoder` key, which is empty for the default, once gave this checksum."""
    return not named or ONCE_PACKAGED.get(named) == encoder


def _check_task(file: Protocol, served: bool) -> str:
    """Return its full name."""
    with closing(open_task(file.task, 0, file.options)) as task:
        if served and task.spec.robot:
            raise InputError(
                f"{task.name} is a robot, which no one may steer from afar: leave out --serve"
            )
        if file.games and task.spec.robot:
            raise InputError(f"{task.name} is a robot, which has no games to play: write games = 0")
        for condition in file.conditions.values():  # now, as an encoder may take minutes to make
            if condition.learner not in SUCCESSORS:
                _new_agent(task, VECTOR, condition.learner, condition)
        return task.name


def _new_agent(task: Task, encoder: Encoder | str, learner: str, own: schema.Condition) -> Agent:
    import_learner(learner)
    choices = learner or None, own.delay or None, own.teach_by or None, own.settings
    return new_agent(task, encoder, 0, *choices)


def _set_up_agents(file: Protocol, everyone: list[Participant]) -> dict[str, AgentSetup]:
    # A record of another task is no guide. It is refused later, with the keys that have changed.
    task = file.task, without_secrets(file.options.given())
    everyone = [
        each for each in everyone if (each.protocol["task"], each.protocol["options"]) == task
    ]

    @cache
    def usual_encoder() -> Encoder | str:
        named: str | Path = file.encoder
        if named not in ("", VECTOR, *packaged_encoders()):
            named = "" if everyone and named in ONCE_PACKAGED else file.path.parent / named
        with open_to_teach(file.task, named or None, 0, file.options) as (_, encoder):
            return encoder

    agents = {}
    for name, condition in file.conditions.items():
        begun = [had for each in everyone if (had := each.protocol["conditions"].get(name))]
        learner = condition.learner
        if learner in SUCCESSORS and any(each["learner"] == learner for each in begun):
            learner = SUCCESSORS[learner]  # which changes.py makes the researcher accept
        kept = _recorded_encoder(file.encoder, [each["encoder"] for each in begun], everyone)
        options = condition.options.over(file.options)
        with open_to_teach(file.task, kept or usual_encoder(), 0, options) as (paced, encoder):
            agent = _new_agent(paced, encoder, learner, condition)
        learner, checksum = agent.settings["learner"], agent.encoder and agent.encoder.sha256
        record = {"learner": learner, **agent.describe_learner(), "encoder": checksum or VECTOR}
        record.pop("changed_settings", None)  # which the condition has
        agents[name] = AgentSetup(learner, encoder, agent.teach_by, record)
    return agents


def _recorded_encoder(
    named: str, checksums: list[str], everyone: list[Participant]
) -> Encoder | str | None:
    """The first of these that the file may mean, and that a run still holds."""
    for wanted in dict.fromkeys(each for each in checksums if may_mean(named, each)):
        if wanted == VECTOR:
            return VECTOR
        for _, run in (teaching for each in everyone for teaching in each.teachings()):
            if run.settings["agent"]["encoder_sha256"] == wanted:
                return run.encoder()
    return None
