"""The keys of a study's file. A key's `description` says what to write in place of a mistake."""

import difflib
from dataclasses import asdict
from typing import Annotated, Any, Literal

from annotated_types import Predicate
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import ErrorDetails

from dtamer.runtime.control.events import Rules
from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.runlog.format import MAX_MINUTES
from dtamer.runtime.study.questions import MAX_NAME, Name, Question, Questionnaire
from dtamer.runtime.tasks import DEFAULT_TASK
from dtamer.runtime.tasks.options import Options

FORMAT_VERSION = 2
MAX_CONDITIONS, MAX_GAMES, MAX_AT_ONCE, MAX_PARTICIPANTS = 100, 100, 200, 999
OWN_PARAMETERS = "page", "part", "invitation"

DEBRIEF = "That was the last part."


def _between(low: float, high: float, default: float) -> Any:
    return Field(default, ge=low, le=high, description=f"{low} to {high}")


class Paced(BaseModel, strict=True, frozen=True, extra="forbid"):
    """What the study and each condition may both set. None leaves the choice to the task."""

    rate: float | None = None
    repeat: int | None = None
    between_games: float | None = None

    @property
    def options(self) -> Options:
        return Options(rate=self.rate, repeat=self.repeat, between_games=self.between_games)


class Condition(Paced, frozen=True):
    teach_by: str = ""
    learner: str = ""
    delay: str = ""
    settings: dict[str, Any] = Field(default={}, description="a table, as in { step_size = 0.01 }")
    instructions: str = ""
    guidance: bool = False
    show_score: bool = True
    show_predictions: bool = True

    @property
    def rules(self) -> Rules:
        return Rules(self.guidance, self.show_score, self.show_predictions)


class StudyFile(Paced, frozen=True):
    version: int = FORMAT_VERSION
    task: str = DEFAULT_TASK
    encoder: str = ""
    observe: str | None = None
    actions: list[Any] | str | None = None
    idle: str | int | float | list[Any] | None = None
    relative: bool | None = None
    crop: list[Any] | None = None
    env_args: dict[str, Any] = {}
    keep_frames: bool = False  # of a camera
    consent: str = ""
    instructions: str = ""
    debrief: str = DEBRIEF
    games: int = _between(0, MAX_GAMES, default=2)
    practice_minutes: float = _between(0, MAX_MINUTES, default=10.0)
    minutes: float = _between(0.001, MAX_MINUTES, default=15.0)
    seed: int = _between(0, 10**6, default=0)
    design: Literal["between", "within"] = Field("between", description='"between" or "within"')
    conditions: dict[str, Condition] = Field(
        {"default": Condition()},
        min_length=1,
        max_length=MAX_CONDITIONS,
        description=f"1 to {MAX_CONDITIONS} conditions, each under its own [conditions.NAME]",
    )
    questionnaires: dict[Name, Questionnaire] = Field(
        {}, description="each under its own [questionnaires.NAME]"
    )
    id_parameter: Annotated[str, Predicate(lambda name: name not in OWN_PARAMETERS)] = Field(
        "",
        pattern=r"^([A-Za-z_-][A-Za-z0-9_-]*)?$",
        description=f'one word, such as "PROLIFIC_PID", and none of {", ".join(OWN_PARAMETERS)}',
    )
    completion_code: str = ""
    redirect: str = Field(
        "",
        pattern=r"(?i)^(https?://[^\s/?#:]\S*)?$",
        description="an address that begins with https://",
    )
    max_participants: int = _between(1, MAX_AT_ONCE, default=8)
    close_at: int = _between(1, MAX_PARTICIPANTS, default=MAX_PARTICIPANTS)

    @property
    def parameter(self) -> str:
        """The one that holds the ID in a link."""
        return self.id_parameter or "participant"

    @property
    def options(self) -> Options:
        """What the flags of the same names would set."""
        return Options.from_values(**self.model_dump(include={*asdict(Options())}))


# The keys that hold named tables, and what each of those tables is.
TABLES: dict[str, type[BaseModel]] = {
    "conditions": Condition,
    "questionnaires": Questionnaire,
    "questions": Question,
}
# What to write, for each of pydantic's errors of type.
FORMS = {
    "string_type": "text in quotes",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list in brackets",
    "dict_type": "a table under a heading, such as [env_args]",
}


def validate(table: dict[str, Any]) -> StudyFile:
    if type(version := table.get("version")) is int and version > FORMAT_VERSION:
        raise InputError("it was written for a newer dtamer: upgrade dtamer")
    try:
        file = StudyFile.model_validate(table)
    except ValidationError as error:
        # A misspelt key is a missing one too.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise InputError(_explain(first, table)) from None
    for name, question in (
        q for each in file.questionnaires.values() for q in each.questions.items()
    ):
        if not question.options and {"scale", "choices"} & question.model_fields_set:
            raise InputError(f"question {name!r} has nothing to pick: fill its scale or choices in")
    return file


def _explain(error: ErrorDetails, table: dict[str, Any]) -> str:
    """One line, with the place, the cause and the remedy."""
    model: type[BaseModel] = StudyFile
    path, where = [str(step) for step in error["loc"]], ""
    while len(path) > 1 and path[0] in TABLES:
        key, name, *path = path
        where = f" in {key[:-1]} {name!r:.80}{where.replace(' in questionnaire', ' of', 1)}"
        if path == ["[key]"]:
            return f"{name!r:.40} under {key} is no name: use 1 to {MAX_NAME} letters"
        if not isinstance(table := table[key][name], dict):
            form = model.model_fields[key].description
            return f"there is {table!r:.40}{where}, not a table: write {form}"
        model = TABLES[key]
    if not path:  # a rule about several keys
        return f"{where.strip()}, {error['ctx']['error']}"
    if (field := model.model_fields.get(key := path[0])) is None:
        return f"there is no key {key!r}{where}: {_for_unknown(key, table[key], model)}"
    if key not in table:
        return f"there is no {key}{where}: write {field.description}"
    form = field.description or FORMS.get(error["type"])
    if field.annotation in (int, float):  # whose description is only their range
        form = FORMS.get(error["type"], form)
    return f"{key}{where} is {table[key]!r:.40}: write {form}"


def _for_unknown(key: str, value: object, model: type[BaseModel]) -> str:
    if key in StudyFile.model_fields:
        return "move it above the first [heading]"
    if key in Condition.model_fields:
        return "move it under a [conditions.NAME]"
    if isinstance(value, dict) and key[:1].isdigit():
        return 'put a name with a dot in quotes, as in [conditions."rate0.5"]'
    near = difflib.get_close_matches(key.lower(), model.model_fields, n=1)
    return f"did you mean {near[0]}?" if near else f"choose from {', '.join(model.model_fields)}"
