"""What the report shows of a study's answers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd

from dtamer.runtime.study import markdown
from dtamer.runtime.study.questions import AFTER, BEFORE, EACH, Value
from dtamer.trainer.report import drawing
from dtamer.trainer.report.answers import Asked, Reply
from dtamer.trainer.report.drawing import Picture
from dtamer.trainer.report.figures import draw_ranking, numbered
from dtamer.trainer.report.ranking import Measurement, cautions, rank
from dtamer.trainer.report.results import in_order
from dtamer.trainer.report.tables import Table, ranking_tables

HEADINGS = "Question", "Condition"
EVERYONE = "All participants"
DOTS = (
    "A dot is an answer. Below the dots is their mean, with its 95% t interval, cut off past the "
    "ends of the scale."
)


def summarise(questions: Sequence[Asked]) -> tuple[list[Picture | Table], list[str]]:
    """The figures and tables, and what to beware of in them."""
    scales = [asked for asked in questions if asked.kind == "scale" and _measurements(asked)]
    rankings = rank((asked.title, _measurements(asked)) for asked in scales)
    blocks: list[Picture | Table] = []
    for index, (asked, ranking) in enumerate(zip(scales, rankings, strict=True)):
        low, high = asked.question.scale
        ends = f"{_meaning(asked, low)} to {_meaning(asked, high)}"
        draw = partial(draw_ranking, ranking, ends, (low, high))
        blocks.append(drawing.picture(numbered("scale", index), asked.title, DOTS, draw))
    counts = [row for asked in questions if asked.kind != "text" for row in _counts(asked)]
    texts = [
        (asked.title, condition, reply.participant.id, reply.value)
        for asked in questions
        for condition, replies in _by_condition(asked)
        for reply in replies
        if asked.kind == "text" and reply.value
    ]
    blocks += [
        *ranking_tables(rankings, "answers-", "Question", "Answers"),
        Table(
            "answers-counts",
            "How often each answer was given",
            "Shares are of those who answered. A question that was asked once is under all of a "
            "participant's conditions, in their order.",
            pd.DataFrame(counts, columns=[*HEADINGS, "Answer", "Count", "Share (%)"]),
            HEADINGS,
        ),
        Table(
            "answers-texts",
            "In their own words",
            "",
            pd.DataFrame(texts, columns=[*HEADINGS, "Participant", "Answer"]),
            HEADINGS,
        ),
    ]
    return blocks, list(cautions(rankings, "answers"))


def _by_condition(asked: Asked) -> Iterator[tuple[str, list[Reply]]]:
    for label in in_order({reply.label for reply in asked.replies}):
        yield label, [reply for reply in asked.replies if reply.label == label]


def _measurements(asked: Asked) -> list[Measurement]:
    """Conditions are compared only on what was asked after just one of them."""
    compared = asked.when == EACH or (asked.is_between and asked.when != BEFORE)
    return [
        Measurement(label, reply.participant.id, float(reply.value), reply.order)
        for label, replies in (_by_condition(asked) if compared else [(EVERYONE, asked.replies)])
        for reply in replies
        if reply.value is not None
    ]


def _counts(asked: Asked) -> Iterator[tuple[object, ...]]:
    """A last choice, such as which was better, may turn on the order, so it is shown by that."""
    groups, title = list(_by_condition(asked)), asked.title
    if not (
        asked.is_between or asked.when == EACH or (asked.when, asked.kind) == (AFTER, "choice")
    ):
        groups = [(EVERYONE, asked.replies)]
    elif asked.when != EACH and len(groups) > 1:
        groups.insert(0, (EVERYONE, asked.replies))
    for label, replies in groups:
        counts = Counter(reply.value for reply in replies)
        answered = len(replies) - counts[None]
        for option in asked.question.options:
            share = 100 * counts[option] / answered if answered else None
            yield title, label, _meaning(asked, option), counts[option], share
        if counts[None]:
            yield title, label, "No answer", counts[None], None


def _meaning(asked: Asked, option: Value) -> str:
    ends = dict(zip(asked.question.scale, asked.question.ends, strict=False))
    if isinstance(option, int) and option in ends:
        return f"{option} ({markdown.plain(ends[option])})"
    return markdown.plain(str(option))
