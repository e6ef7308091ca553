"""A study's answers, question by question."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from dtamer.runtime.errors import InputError
from dtamer.runtime.study import markdown
from dtamer.runtime.study.participants import FILE, Participant
from dtamer.runtime.study.questions import Question, Value
from dtamer.trainer.report.results import in_order
from dtamer.trainer.report.studies import Study


class Reply(NamedTuple):
    participant: Participant
    order: int
    value: Value

    @property
    def condition(self) -> str:
        return self.participant.condition(self.order) or sequence(self.participant)


@dataclass(frozen=True)
class Asked:
    questionnaire: str
    name: str
    when: str
    question: Question
    replies: list[Reply] = field(default_factory=list, compare=False)

    @property
    def kind(self) -> str:
        return "scale" if self.question.scale else "choice" if self.question.choices else "text"

    @property
    def title(self) -> str:
        text = markdown.plain(self.question.text, inline=True)
        return f"{self.questionnaire} / {self.name}: {text}"

    @property
    def is_between(self) -> bool:
        return all(len(reply.participant.conditions) == 1 for reply in self.replies)


def sequence(participant: Participant) -> str:
    """What is done once belongs to all of a participant's conditions, in their order."""
    return ", then ".join(participant.conditions)


def read_answers(study: Study) -> list[Asked]:
    """The questions in the order of the study's file, and their replies in that of the IDs."""
    found: list[Asked] = []
    people = {participant.id: participant for participant in study.participants}
    for participant in map(people.__getitem__, in_order(people)):
        try:
            theirs = {}
            for asked in _questions(participant):
                found += [asked] * (asked not in found)
                theirs[asked.questionnaire, asked.name] = found[found.index(asked)]
            for questionnaire, name, order, value in participant.answers:
                asked = theirs[questionnaire, name]
                options = asked.question.options
                if not (value is None or (value in options if options else type(value) is str)):
                    raise ValueError("an answer that was not on offer")
                asked.replies.append(Reply(participant, order, value))
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            path = participant.folder / FILE
            raise InputError(f"{path} has damaged answers: use another copy") from error
    return [asked for asked in found if asked.replies]


def _questions(participant: Participant) -> Iterator[Asked]:
    for title, questionnaire in (participant.protocol.get("questionnaires") or {}).items():
        for name, fields in questionnaire["questions"].items():
            question = Question(**fields)
            if {type(text) for text in (question.text, *question.ends, *question.choices)} != {str}:
                raise TypeError("a question that is not text")
            yield Asked(title, name, questionnaire["when"], question)
