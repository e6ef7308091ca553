"""A study's answers, question by question."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dtamer.runtime.errors import InputError
from dtamer.runtime.study import markdown
from dtamer.runtime.study.participants import FILE, Participant
from dtamer.runtime.study.questions import Question, Value
from dtamer.trainer.report.records import Record, Role
from dtamer.trainer.report.results import in_order
from dtamer.trainer.report.studies import Study
from dtamer.trainer.report.variants import distinctions


class Reply(NamedTuple):
    participant: Participant
    order: int
    value: Value
    label: str  # its condition, with what set their learner apart from other people's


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
        text = markdown.plain(self.question.text)
        return f"{self.questionnaire} / {self.name}: {text}"

    @property
    def is_between(self) -> bool:
        return all(len(reply.participant.conditions) == 1 for reply in self.replies)


def condition_at(order: int, conditions: Sequence[str]) -> str:
    """What is done once, at order 0, belongs to all of a participant's conditions in turn."""
    return conditions[order - 1] if order else ", then ".join(conditions)


def read_answers(study: Study, records: Sequence[Record]) -> list[Asked]:
    """The questions in the order of the study's file, and their replies in that of the IDs."""
    found: list[Asked] = []
    people = {participant.id: participant for participant in study.participants}
    taught = {record: record.condition for record in records if record.role == Role.TAUGHT}
    variants = {
        (record.participant, record.condition): f"{record.condition} ({', '.join(words)})"
        for record, words in distinctions(taught).items()
        if words
    }
    for participant in map(people.__getitem__, in_order(people)):
        labels = [variants.get((participant.id, name), name) for name in participant.conditions]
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
                asked.replies.append(Reply(participant, order, value, condition_at(order, labels)))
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
