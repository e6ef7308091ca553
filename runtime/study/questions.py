"""Questionnaires: how a study's file gives them, and what counts as an answer."""

from typing import Annotated, Literal, Self

from annotated_types import Predicate
from pydantic import BaseModel, Field, model_validator

BEFORE, EACH, AFTER = "before", "each", "after"  # the games by hand; each teaching; the last
MAX_QUESTIONS, MAX_OPTIONS, MAX_ANSWER, MAX_NAME = 100, 21, 2000, 60

Value = int | str | None  # a point of a scale; a choice or free text; or left out
Text = Annotated[str, Field(pattern=r"\S")]
Name = Annotated[str, Predicate(lambda name: 0 < len(name) <= MAX_NAME and name.isprintable())]


def _is_scale(ends: list[int]) -> bool:
    return not ends or (len(ends) == 2 and 0 < ends[1] - ends[0] < MAX_OPTIONS)


def _are_choices(texts: list[str]) -> bool:
    return not texts or 2 <= len(set(texts)) == len(texts) <= MAX_OPTIONS


class Question(BaseModel, strict=True, frozen=True, extra="forbid"):
    """With no `scale` or `choices`, it takes free text."""

    text: Text = Field(description='text = "What you ask"')
    scale: Annotated[list[int], Predicate(_is_scale)] = Field(
        default=[],
        description=f"its lowest and highest of up to {MAX_OPTIONS} whole numbers, as in [1, 7]",
    )
    ends: Annotated[list[str], Predicate(lambda ends: len(ends) in (0, 2))] = Field(
        default=[], description='two texts, as in ["Easy", "Hard"]'
    )
    choices: Annotated[list[Text], Predicate(_are_choices)] = Field(
        default=[], description=f"2 to {MAX_OPTIONS} different texts in quotes"
    )
    optional: bool = False

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if self.scale and self.choices:
            raise ValueError("there are both a scale and choices: keep one")
        if self.ends and not self.scale:
            raise ValueError("ends needs a scale: write one, as in scale = [1, 7]")
        return self

    @property
    def options(self) -> list[int] | list[str]:
        return list(range(self.scale[0], self.scale[1] + 1)) if self.scale else self.choices

    def offers(self, value: object) -> bool:
        return value is None or (value in self.options if self.options else type(value) is str)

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


class Questionnaire(BaseModel, strict=True, frozen=True, extra="forbid"):
    when: Literal["before", "each", "after"] = Field(
        default="after", description='"before", "each" or "after"'
    )
    text: str = ""
    questions: dict[Name, Question] = Field(
        min_length=1,
        max_length=MAX_QUESTIONS,
        description='each under a name, as in questions.age = { text = "How old are you?" }, '
        f"and 1 to {MAX_QUESTIONS} questions in all",
    )
