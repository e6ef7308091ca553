"""The study's TOML file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from dtamer.runtime.activities.defaults import choose_learner, new_agent, open_to_teach
from dtamer.runtime.control.events import Rules
from dtamer.runtime.encoders.encoder import VECTOR, Encoder, packaged_encoders
from dtamer.runtime.errors import InputError
from dtamer.runtime.learners.plugin import import_learner
from dtamer.runtime.storage.runlog.format import MAX_MINUTES
from dtamer.runtime.study import toml
from dtamer.runtime.study.design import BETWEEN, WITHIN
from dtamer.runtime.study.questions import Questionnaire, read_questionnaire
from dtamer.runtime.tasks import DEFAULT_TASK
from dtamer.runtime.tasks.options import Options, check_env_args

FORMAT_VERSION = 2
MAX_CONDITIONS, MAX_GAMES, MAX_AT_ONCE = 100, 100, 200

INSTRUCTIONS = (
    "You are going to teach a computer to play a game. It knows nothing about the game, and "
    "cannot see the score: it learns only from you.\n\n"
    "Watch it play, and press good when you like what it just did, and bad when you do not. "
    "Press as soon and as often as you have an opinion."
)
DEBRIEF = "That was the last part."

# Each key's default, whose type is the key's.
KEYS: dict[str, Any] = {
    "version": FORMAT_VERSION,
    "task": DEFAULT_TASK,
    "encoder": "",
    "consent": "",
    "instructions": INSTRUCTIONS,
    "debrief": DEBRIEF,
    "games": 2,
    "practice_minutes": 10.0,
    "minutes": 15.0,
    "seed": 0,
    "design": BETWEEN,
    "conditions": {"default": {}},
    "questionnaires": {},
    "id_parameter": "",
    "completion_code": "",
    "redirect": "",
    "max_participants": 8,
}
# What the flags of the same names set, each with the types that it may have.
OPTION_KEYS: dict[str, tuple[type, ...]] = {
    "observe": (str,),
    "actions": (list, str),
    "idle": (str, int, float, list),
    "rate": (float, int),
    "repeat": (int,),
    "between_games": (float, int),
    "env_args": (dict,),
    "crop": (list,),
}
PACE_KEYS = "rate", "repeat", "between_games"  # those of them that a condition may have
CONDITION_KEYS = dict.fromkeys(["teach_by", "learner", "delay", "instructions"], "")
CONDITION_KEYS |= Rules()._asdict()
OWN_PARAMETERS = "page", "part", "invitation"
RANGES = {
    "games": (0, MAX_GAMES),
    "practice_minutes": (0, MAX_MINUTES),
    "minutes": (0.001, MAX_MINUTES),
    "seed": (0, 10**6),
    "max_participants": (1, MAX_AT_ONCE),
}
MISPLACED = dict.fromkeys(CONDITION_KEYS, "move it under a [conditions.NAME]")
MISPLACED |= dict.fromkeys(KEYS | OPTION_KEYS, "move it above the first [heading]")


class Condition(NamedTuple):
    learner: str | None
    delay: str | None
    instructions: str
    pace: Options  # what it changes of the study's
    rules: Rules
    encoder: Encoder | None = None  # if the study's name for one gives its learner another

    def fixed(self) -> dict[str, Any]:
        """Defaults are left out, as version 1 has only the first two."""
        usual = Rules()._asdict()
        rules = {key: rule for key, rule in self.rules._asdict().items() if rule != usual[key]}
        own = {"encoder": self.encoder.sha256} if self.encoder else {}
        return {"learner": self.learner, "delay": self.delay} | self.pace.given() | rules | own


@dataclass(frozen=True)
class Protocol:
    path: Path
    task: str
    encoder: Encoder | str
    options: Options
    consent: str
    instructions: str
    debrief: str
    games: int
    practice_minutes: float
    minutes: float
    seed: int
    design: str
    conditions: dict[str, Condition]
    questionnaires: dict[str, Questionnaire]
    id_parameter: str
    completion_code: str
    redirect: str
    max_participants: int
    encoding: str  # that the file was taken to be in

    def fixed(self) -> dict[str, Any]:
        """What must be the same for every participant, as JSON. What version 1 lacks is None."""
        keys = "task", "games", "practice_minutes", "minutes", "seed"
        questionnaires = {
            name: {"when": when, "questions": {key: q._asdict() for key, q in questions.items()}}
            for name, (when, _, questions) in self.questionnaires.items()
        }
        return {key: getattr(self, key) for key in keys} | {
            "encoder": self.encoder.sha256 if isinstance(self.encoder, Encoder) else self.encoder,
            "conditions": {name: each.fixed() for name, each in self.conditions.items()},
            "options": self.options.given() or None,
            "design": WITHIN if self.design == WITHIN else None,
            "questionnaires": questionnaires or None,
        }


def read_protocol(path: Path, results: Path | None = None, served: bool = False) -> Protocol:
    """Try every condition too, so that no mistake waits for the participant who draws it."""
    if not path.is_file():
        raise InputError(f"there is no study file {path}: give a TOML file, as in docs/studies.md")
    try:
        return _read(path, results, served)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _read(path: Path, results: Path | None, served: bool) -> Protocol:
    text, encoding = toml.decode(path)
    table = toml.parse(text)
    if type(version := table.get("version")) is int and version > FORMAT_VERSION:
        raise InputError("it was written for a newer dtamer: upgrade dtamer")
    values = toml.fill(table, KEYS | dict.fromkeys(OPTION_KEYS), "", MISPLACED)
    values.pop("version")
    options = _options({key: values.pop(key) for key in OPTION_KEYS}, "")
    _check(values)
    conditions = {name: _condition(name, table) for name, table in values["conditions"].items()}
    values["questionnaires"] = {
        name: read_questionnaire(name, table, MISPLACED)
        for name, table in values["questionnaires"].items()
    }
    if (named := values["encoder"]) not in ("", VECTOR, *packaged_encoders()):
        named = path.parent / named
    with open_to_teach(values["task"], named or None, 0, options) as (task, encoder):
        if served and task.spec.robot:
            raise InputError(
                f"{task.name} is a robot, which no one may steer from afar: leave out --serve"
            )
        if values["games"] and task.spec.robot:
            raise InputError(f"{task.name} is a robot, which has no games to play: write games = 0")
    for name, condition in conditions.items():
        paced = task
        if condition.pace.given():
            with open_to_teach(task.name, encoder, 0, condition.pace.over(options)) as (paced, _):
                pass
        import_learner(condition.learner or "")
        agent = new_agent(paced, encoder, 0, condition.learner, condition.delay)
        conditions[name] = condition._replace(learner=agent.settings["learner"])
    values.update(task=task.name, encoder=encoder, options=options, conditions=conditions)
    return Protocol(path, **values, encoding=encoding)


def _check(values: dict[str, Any]) -> None:
    for key, (low, high) in RANGES.items():
        if not low <= values[key] <= high:
            raise InputError(f"{key} is {values[key]}: write {low} to {high}")
    if values["design"] not in (BETWEEN, WITHIN):
        raise InputError(f'design is {values["design"]!r:.40}: write "{BETWEEN}" or "{WITHIN}"')
    if not 1 <= len(values["conditions"]) <= MAX_CONDITIONS:
        raise InputError(f"a study has 1 to {MAX_CONDITIONS} conditions: write [conditions.NAME]")
    name = values["id_parameter"]
    if name and not (name.isascii() and name.replace("-", "_").isidentifier()):
        raise InputError(f'id_parameter is {name!r:.40}: write one word, such as "PROLIFIC_PID"')
    if name in OWN_PARAMETERS:
        raise InputError(f"id_parameter is {name!r}, which dtamer's links use: choose another")
    if values["redirect"] and not _is_web_address(values["redirect"]):
        raise InputError(
            f"redirect is {values['redirect']!r:.40}: write an address that begins with https://"
        )


def _is_web_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname) and text.split() == [text]


def _options(values: dict[str, Any], where: str) -> Options:
    table = {key: value for key, value in values.items() if value is not None}
    for key, value in table.items():
        if type(value) not in OPTION_KEYS[key]:
            form = toml.FORMS[OPTION_KEYS[key][0]]
            raise InputError(f"{key}{where} is {value!r:.40}: write {form}")
        if key in ("actions", "idle"):
            table[key] = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    table["env_args"] = check_env_args(table.get("env_args", {}))
    return Options(**table)


def _condition(name: str, table: object) -> Condition:
    if not isinstance(table, dict):
        raise InputError(f"{name!r} is directly under [conditions]: write [conditions.NAME]")
    where = f" in condition {name!r}"
    values = toml.fill(table, CONDITION_KEYS | dict.fromkeys(PACE_KEYS), where, MISPLACED)
    learner, way = values["learner"] or None, values["teach_by"] or None
    return Condition(
        choose_learner(learner, way) if way else learner,
        values["delay"] or None,
        values["instructions"],
        _options({key: values[key] for key in PACE_KEYS}, where),
        Rules(*(values[key] for key in Rules._fields)),
    )
