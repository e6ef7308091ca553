"""A study's answers, question by question, and their tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.runlog.codebook import Column
from dtamer.runtime.study.markdown import plain
from dtamer.runtime.study.participants import FILE
from dtamer.runtime.study.questions import AFTER, BEFORE, EACH, Question, Questionnaire, Value
from dtamer.trainer.report.ranking import Measurement, Ranking, rank
from dtamer.trainer.report.records import Record, Role
from dtamer.trainer.report.results import distinctions, in_order
from dtamer.trainer.report.tables import Tables, ranking_tables

EVERYONE = "All participants"
WHEN = {BEFORE: "before all teaching", EACH: "after each teaching", AFTER: "at the end"}


class Reply(NamedTuple):
    participant: str
    condition: str
    order: int
    value: Value
    label: str  # its condition, with what set their learner apart from other people's


@dataclass
class Asked:
    questionnaire: str
    name: str
    when: str
    question: Question
    is_between: bool
    preface: str = field(repr=False)  # its questionnaire's text
    replies: list[Reply] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return "scale" if self.question.scale else "choice" if self.question.choices else "text"

    @property
    def title(self) -> str:
        return f"{self.questionnaire} / {self.name}: {plain(self.question.text)}"

    def by_condition(self) -> dict[str, list[Reply]]:
        labels = in_order({reply.label for reply in self.replies})
        return {label: [x for x in self.replies if x.label == label] for label in labels}

    def meaning(self, option: Value) -> str:
        ends = dict[Value, str](zip(self.question.scale, self.question.ends, strict=False))
        return f"{option} ({plain(ends[option])})" if option in ends else plain(str(option))

    def entry(self) -> Column:
        """In the codebook."""
        text, scale, choices = self.question.text, self.question.scale, self.question.choices
        values = f"one of: {' | '.join(choices)}" if choices else "free text"
        values = f"from {' to '.join(map(self.meaning, scale))}" if scale else values
        meaning = f"Asked {WHEN[self.when]}: {plain(text)}"
        meaning += f" (Under the text: {self.preface})" * bool(self.preface)
        empty = "It was skipped" if self.question.optional else "Never empty"
        kind = "integer" if scale else "text"
        return Column("answer", kind, meaning, "", values, empty, self.questionnaire, self.name)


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
    for pseudonym in in_order(people := dict(records[0].people)):
        who, theirs = people[pseudonym], {}
        labels = [variants.get((pseudonym, name), name) for name in who.conditions]
        for title, fields in who.protocol["questionnaires"].items():
            for name, question in (questionnaire := Questionnaire(**fields)).questions.items():
                when, preface = questionnaire.when, " ".join(questionnaire.text.split())
                new = Asked(title, name, when, question, len(labels) == 1, preface)
                theirs[title, name] = found.setdefault(repr(new), new)
        for title, name, order, value in who.answers:
            if not (asked := theirs.get((title, name))) or not asked.question.offers(value):
                raise InputError(f"{who.folder / FILE} has damaged answers: use another copy")
            value = records[0].hide(value, who.id) if value and asked.kind == "text" else value
            condition, label = (condition_at(order, each) for each in (who.conditions, labels))
            asked.replies.append(Reply(pseudonym, condition, order, value, label))
    return [asked for asked in found.values() if asked.replies]


def rank_scales(questions: Sequence[Asked]) -> list[tuple[Asked, Ranking]]:
    scales = [asked for asked in questions if asked.kind == "scale" and _measurements(asked)]
    return list(zip(scales, rank((x.title, _measurements(x)) for x in scales), strict=True))


def answer_tables(questions: Sequence[Asked], rankings: Sequence[Ranking]) -> Tables:
    counts = [row for asked in questions if asked.kind != "text" for row in _counts(asked)]
    texts = [
        (asked.title, label, reply.participant, reply.value)
        for asked in questions
        for label, replies in asked.by_condition().items()
        for reply in replies
        if asked.kind == "text" and reply.value
    ]
    where = "Question", "Condition"
    return ranking_tables(rankings, "answers-", "Question", "Answers") | {
        "answers-counts": pd.DataFrame(counts, columns=[*where, "Answer", "Count", "Share (%)"]),
        "answers-texts": pd.DataFrame(texts, columns=[*where, "Participant", "Answer"]),
    }


def _measurements(asked: Asked) -> list[Measurement]:
    """Conditions are compared only on what was asked after just one of them."""
    compared = asked.when == EACH or (asked.is_between and asked.when != BEFORE)
    groups = asked.by_condition() if compared else {EVERYONE: asked.replies}
    return [
        Measurement(label, reply.participant, float(reply.value), reply.order)
        for label, replies in groups.items()
        for reply in replies
        if reply.value is not None
    ]


def _counts(asked: Asked) -> Iterator[tuple[object, ...]]:
    """A last choice, such as which was better, may turn on the order, so it is shown by that."""
    split = asked.is_between or asked.when == EACH or (asked.when, asked.kind) == (AFTER, "choice")
    groups = list(asked.by_condition().items()) if split else []
    if asked.when != EACH and len(groups) != 1:
        groups.insert(0, (EVERYONE, asked.replies))
    for label, replies in groups:
        counts = Counter(reply.value for reply in replies)
        answered = len(replies) - counts[None]
        for option in asked.question.options:
            share = 100 * counts[option] / answered if answered else None
            yield asked.title, label, asked.meaning(option), counts[option], share
        if counts[None]:
            yield asked.title, label, "No answer", counts[None], None
