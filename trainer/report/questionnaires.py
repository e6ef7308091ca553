"""What the report shows of a study's answers."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import partial

from dtamer.runtime.study import markdown
from dtamer.runtime.study.questions import AFTER, BEFORE, EACH, Value
from dtamer.trainer.report import lettering
from dtamer.trainer.report.answers import Asked, Reply
from dtamer.trainer.report.canvas import Canvas, Picture
from dtamer.trainer.report.figures import draw_ranking, numbered
from dtamer.trainer.report.ranking import Sample, rank
from dtamer.trainer.report.results import in_order
from dtamer.trainer.report.standings import cautions
from dtamer.trainer.report.table import Row, Table, tidy
from dtamer.trainer.report.tables import ranking_tables

EVERYONE = "All participants"
DOTS = (
    "A dot is an answer. Below the dots is their mean, with its 95% t interval, cut off past the "
    "ends of the scale."
)


def summarise(questions: Sequence[Asked]) -> tuple[list[Picture | Table], list[str]]:
    """The figures and tables, and what to beware of in them."""
    scales = [
        asked
        for asked in questions
        if asked.kind == "scale" and any(reply.value is not None for reply in asked.replies)
    ]
    rankings = rank([(asked.title, _samples(asked)) for asked in scales])
    words = [sample.label for ranking in rankings for sample in ranking.samples]
    canvas = Canvas(lettering.families([*words, *map(_ends, scales)]))
    blocks: list[Picture | Table] = []
    for index, (asked, ranking) in enumerate(zip(scales, rankings, strict=True)):
        low, high = asked.question.scale
        draw = partial(draw_ranking, ranking, _ends(asked), (low, high))
        blocks.append(canvas.picture(numbered("scale", index), asked.title, DOTS, draw))
    tables = [
        *ranking_tables(rankings, "answers-", "Question", "Answers"),
        Table(
            "answers-counts",
            "How often each answer was given",
            "Shares are of those who answered. A question that was asked once is under all of a "
            "participant's conditions, in their order.",
            ("Question", "Condition", "Answer", "Count", "Share (%)"),
            tidy(row for asked in questions if asked.kind != "text" for row in _counts(asked)),
            headings=("Question", "Condition"),
        ),
        Table(
            "answers-texts",
            "In their own words",
            "",
            ("Question", "Condition", "Participant", "Answer"),
            [
                (asked.title, condition, reply.participant.id, reply.value)
                for asked in questions
                for condition, replies in _by_condition(asked)
                for reply in replies
                if asked.kind == "text" and reply.value
            ],
            headings=("Question", "Condition"),
        ),
    ]
    blocks += [table for table in tables if table.rows]
    return blocks, list(cautions(rankings, "answers"))


def _by_condition(asked: Asked) -> Iterator[tuple[str, list[Reply]]]:
    for condition in in_order({reply.condition for reply in asked.replies}):
        yield condition, [reply for reply in asked.replies if reply.condition == condition]


def _samples(asked: Asked) -> list[Sample]:
    """Conditions are compared only on what was asked after just one of them."""
    compared = asked.when == EACH or (asked.is_between and asked.when != BEFORE)
    samples = []
    for label, replies in _by_condition(asked) if compared else [(EVERYONE, asked.replies)]:
        given = [reply for reply in replies if reply.value is not None]
        values: dict[Hashable, float] = {r.participant.id: float(r.value or 0) for r in given}
        samples.append(Sample(label, values, {r.participant.id: r.order for r in given}))
    return samples


def _counts(asked: Asked) -> Iterator[Row]:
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
        return f"{option} ({markdown.plain(ends[option], inline=True)})"
    return markdown.plain(str(option), inline=True)


def _ends(asked: Asked) -> str:
    return " to ".join(_meaning(asked, end) for end in asked.question.scale)
