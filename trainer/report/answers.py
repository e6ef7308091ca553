"""A study's answers, question by question."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dtamer.runtime.errors import InputError
from dtamer.runtime.study import markdown
from dtamer.runtime.study.participants import FILE, Participant
from dtamer.runtime.study.questions import Question, Questionnaire, Value
from dtamer.trainer.report.records import Record, Role
from dtamer.trainer.report.results import natural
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

    def offers(self, value: object) -> bool:
        options = self.question.options
        return value is None or (value in options if options else type(value) is str)


def condition_at(order: int, conditions: Sequence[str]) -> str:
    """What is done once, at order 0, belongs to all of a participant's conditions in turn."""
    return conditions[order - 1] if order else ", then ".join(conditions)


def read_answers(records: Sequence[Record]) -> list[Asked]:
    """The questions in the order of the study's file, and their replies in that of the people."""
    found: dict[str, Asked] = {}
    taught = {record: record.condition for record in records if record.role == Role.TAUGHT}
    variants = {
        (record.participant, record.condition): f"{record.condition} ({', '.join(words)})"
        for record, words in distinctions(taught).items()
        if words
    }
    for who in sorted(records[0].people, key=lambda each: natural(each.id)):
        labels = [variants.get((who.id, name), name) for name in who.conditions]
        theirs = {}
        for title, fields in who.protocol["questionnaires"].items():
            for name, question in (questionnaire := Questionnaire(**fields)).questions.items():
                new = Asked(title, name, questionnaire.when, question)
                theirs[title, name] = found.setdefault(repr(new), new)
        for title, name, order, value in who.answers:
            if not (asked := theirs.get((title, name))) or not asked.offers(value):
                raise InputError(f"{who.folder / FILE} has damaged answers: use another copy")
            value = records[0].hide(str(value)) if value and asked.kind == "text" else value
            asked.replies.append(Reply(who, order, value, condition_at(order, labels)))
    return [asked for asked in found.values() if asked.replies]
