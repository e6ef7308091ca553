"""The parts that a participant goes through, at the desk or by a link. Their record says where."""

import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from dtamer.runtime.activities.teach import Sitting
from dtamer.runtime.errors import NotBegun
from dtamer.runtime.study.job import Job
from dtamer.runtime.study.participants import PLAY, PRACTICE, TEACHING, Answer, Participant, nth
from dtamer.runtime.study.protocol import Protocol
from dtamer.runtime.study.questions import AFTER, BEFORE, EACH, Question, Value

WELCOME, TEXT, QUESTIONS = "welcome", "text", "questions"
SEEDS = 10_000  # of a study; a participant has ten
NEXT_ORDER = 10**11  # past the seeds of every study

INSTRUCTIONS = (
    "You are going to teach a computer. It knows nothing about its task, and cannot see any "
    "score: it learns only from you.\n\n"
)
# By the way of teaching. Where conditions differ in that, everyone is told the same.
HOW = {
    "actions": "Watch it, and press good when you like what it just did, and bad when you do not. "
    "Press as soon and as often as you have an opinion.",
    "outcomes": "Watch it, and wait to see how each try turns out. Then press good if you like the "
    "outcome, and bad if you do not.",
    None: "Watch it, and press good when you like what you see, and bad when you do not.",
}
PRACTICE_TEXT = "This is not recorded. Try things out."
TEACHING_TEXT = "This part is recorded."
SAVED = "Stopped, with all saved. To go on, run the same command again."
FRESH, RESUMED = "The computer starts it knowing nothing.", "It goes on from where you were."


class Part(NamedTuple):
    """Nothing in it but a condition's own `text` tells one condition from another."""

    kind: str
    name: str  # which no other of the participant's has; for practice and teaching, the folder's
    title: str
    text: str = ""  # Markdown
    order: int = 0  # of the teaching that it belongs to
    questionnaire: str = ""
    questions: Mapping[str, Question] = {}

    @property
    def is_live(self) -> bool:
        """Whether the task runs in it."""
        return self.kind in (PLAY, PRACTICE, TEACHING)


def parts_of(protocol: Protocol, participant: Participant) -> Iterator[Part]:
    way, *others = {agent.teach_by for agent in protocol.agents.values()}
    usual = INSTRUCTIONS + HOW[None if others else way]
    yield Part(TEXT, WELCOME, "Welcome", protocol.instructions or usual)
    yield from _questionnaires(protocol, BEFORE, 0)
    if protocol.games:
        yield Part(PLAY, PLAY, "Play by hand")
    count = len(participant.conditions)
    for order, name in enumerate(participant.conditions, 1):
        of = f" ({order} of {count})" * (count > 1)
        if text := protocol.conditions[name].instructions:
            yield Part(TEXT, nth("instructions", order), f"Instructions{of}", text, order)
        if protocol.practice_minutes:
            title = f"Practise teaching{of}"
            yield Part(PRACTICE, nth(PRACTICE, order), title, PRACTICE_TEXT, order)
        yield Part(TEACHING, nth(TEACHING, order), f"Teach{of}", TEACHING_TEXT, order)
        yield from _questionnaires(protocol, EACH, order)
    yield from _questionnaires(protocol, AFTER, 0)


def parts_ahead(protocol: Protocol, participant: Participant) -> list[Part]:
    if participant.finished:
        return []
    return [part for part in parts_of(protocol, participant) if part.name not in participant.done]


def next_part(protocol: Protocol, participant: Participant) -> Part | None:
    """The record is first brought up to date with the runs."""
    for part in parts_ahead(protocol, participant):
        if not part.is_live or job_of(protocol, participant, part).left():
            return part
        finish(protocol, participant, part)
    return None


def job_of(protocol: Protocol, participant: Participant, part: Part) -> Job:
    out, name = participant.folder / part.name, participant.condition(part.order)
    seed = protocol.seed * SEEDS + 10 * participant.number
    study = participant.folder.parent.name.rpartition("-")[0]
    labels = {"name": study, "participant": participant.id, "condition": name, "order": part.order}
    if part.kind == PLAY:
        return Job(out, protocol.task, protocol.options, seed + 2, labels, games=protocol.games)
    condition, agent = protocol.conditions[name], protocol.agents[name]
    return Job(
        out,
        protocol.task,
        condition.options.over(protocol.options),
        seed + (part.kind == PRACTICE) + NEXT_ORDER * (part.order - 1),
        labels | condition.rules._asdict(),
        minutes=protocol.minutes if part.kind == TEACHING else protocol.practice_minutes,
        keep_frames=protocol.keep_frames,
        encoder=agent.encoder,
        learner=agent.learner,
        delay=condition.delay or None,
        settings=condition.settings,
    )


def introduce(protocol: Protocol, participant: Participant, part: Part) -> str:
    """What to say before a part in which the task runs."""
    left = (job := job_of(protocol, participant, part)).left()
    if part.kind == PLAY:
        games = f"{left}{' more' * (left < job.games)} game{'s' * (left > 1)}"
        return f"Play {games} yourself, as well as you can."
    start = RESUMED if job.out.exists() else FRESH
    return "{} {}\n\nTime to go: {}:{:02}".format(part.text, start, *divmod(round(60 * left), 60))


def perform(protocol: Protocol, participant: Participant, part: Part, sitting: Sitting) -> bool:
    """Run the task in this process. Return whether the part is now done."""
    with suppress(NotBegun):
        job_of(protocol, participant, part).perform(sitting)
    return next_part(protocol, participant) != part


def agreed(protocol: Protocol, participant: Participant) -> Participant:
    """Their record once they have agreed to take part, for the first time or again."""
    consent = participant.consent and participant.consent | {"renewed": now()}
    if protocol.consent and not consent:
        consent = {"date": now(), "text": protocol.consent}
    code = participant.code or secrets.token_hex(4).upper()
    return replace(participant, consent=consent, code=code)


def finish(
    protocol: Protocol,
    participant: Participant,
    part: Part,
    answers: Mapping[str, Value] | None = None,
) -> None:
    """Put the part behind them. If that cannot be saved, they are as they were."""
    before = vars(participant).copy()
    given = [Answer(part.questionnaire, key, part.order, v) for key, v in (answers or {}).items()]
    participant.answers = [*participant.answers, *given]
    participant.done = [*participant.done, part.name]
    if not parts_ahead(protocol, participant):
        participant.finished = now()
    try:
        participant.save()
    except OSError:
        vars(participant).update(before)
        raise
    # Practice is on disk only until it ends, so that it too can be resumed.
    for practice in participant.folder.glob(f"{PRACTICE}*"):
        if practice.name in participant.done:
            shutil.rmtree(practice, ignore_errors=True)


def _questionnaires(protocol: Protocol, when: str, order: int) -> Iterator[Part]:
    for name, each in protocol.questionnaires.items():
        if each.when == when:
            own = f"questions {order} {name}"
            yield Part(QUESTIONS, own, "Questions", each.text, order, name, each.questions)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
