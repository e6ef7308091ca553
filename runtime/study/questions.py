"""Questionnaires: how a study's file gives them, and what counts as an answer."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from dtamer.runtime.errors import InputError
from dtamer.runtime.study.toml import fill

BEFORE, EACH, AFTER = "before", "each", "after"  # the games by hand; each teaching; the last
MAX_QUESTIONS, MAX_OPTIONS, MAX_ANSWER, MAX_NAME = 100, 21, 2000, 60

QUESTIONNAIRE_KEYS = {"when": AFTER, "text": "", "questions": {}}
QUESTION_KEYS = {"text": "", "scale": [], "ends": [], "choices": [], "optional": False}

Value = int | str | None  # a point of a scale; a choice or free text; or left out


class Question(NamedTuple):
    """With no `scale` or `choices`, it takes free text."""

    text: str
    scale: list[int]  # the lowest point and the highest
    ends: list[str]  # what those two mean
    choices: list[str]
    optional: bool

    @property
    def options(self) -> list[int] | list[str]:
        return list(range(self.scale[0], self.scale[1] + 1)) if self.scale else self.choices

    def read(self, given: str) -> Value:
        """`given` is the index of an option, or free text. Raise ValueError if it is no answer."""
        given = given.replace("\r\n", "\n").strip()
        if not given and self.optional:
            return None
        if not self.options and 0 < len(given) <= MAX_ANSWER:
            return given
        if given not in map(str, range(len(self.options))):
            raise ValueError("not an answer")
        return self.options[int(given)]


class Questionnaire(NamedTuple):
    when: str
    text: str
    questions: dict[str, Question]


def read_questionnaire(name: str, table: object, elsewhere: Mapping[str, str]) -> Questionnaire:
    where = f" in questionnaire {name!r}"
    values = fill(table, QUESTIONNAIRE_KEYS, where, elsewhere)
    if values["when"] not in (BEFORE, EACH, AFTER):
        raise InputError(
            f'when{where} is {values["when"]!r:.40}: write "{BEFORE}", "{EACH}" or "{AFTER}"'
        )
    if not 1 <= len(values["questions"]) <= MAX_QUESTIONS:
        raise InputError(
            f"questionnaire {name!r} needs 1 to {MAX_QUESTIONS} questions: "
            f"write each under [questionnaires.{name}.questions.NAME]"
        )
    for each in (name, *values["questions"]):
        if not (0 < len(each) <= MAX_NAME and each.isprintable()):
            raise InputError(f"{each!r:.40}{where} is no name: use 1 to {MAX_NAME} letters")
    questions = {
        key: _question(given, f" in question {key!r} of {name!r}", elsewhere)
        for key, given in values["questions"].items()
    }
    return Questionnaire(values["when"], values["text"], questions)


def _question(table: Any, where: str, elsewhere: Mapping[str, str]) -> Question:
    question = Question(**fill(table, QUESTION_KEYS, where, elsewhere))
    text, scale, ends, choices, _ = question
    if not text.strip():
        raise InputError(f'there is no text{where}: write text = "What you ask"')
    if "scale" in table and "choices" in table:
        raise InputError(f"there are both a scale and choices{where}: keep one")
    if "scale" in table and not (
        list(map(type, scale)) == [int, int] and 0 < scale[1] - scale[0] < MAX_OPTIONS
    ):
        raise InputError(
            f"scale{where} is {scale!r:.40}: write its lowest and highest of up to "
            f"{MAX_OPTIONS} whole numbers, as in [1, 7]"
        )
    if ends and not (scale and list(map(type, ends)) == [str, str]):
        raise InputError(f'ends{where} needs a scale and two texts, as in ["Easy", "Hard"]')
    if "choices" in table and not (
        all(type(choice) is str and choice.strip() for choice in choices)
        and 2 <= len(set(choices)) == len(choices) <= MAX_OPTIONS
    ):
        raise InputError(
            f"choices{where} is {choices!r:.40}: write 2 to {MAX_OPTIONS} different texts in quotes"
        )
    return question
