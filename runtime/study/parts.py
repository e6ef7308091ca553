"""The parts that a participant goes through, at the desk or by a link. Their record says where."""

import shutil
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.folder import fresh_name
from dtamer.runtime.study.job import Job
from dtamer.runtime.study.participants import (
    PLAY,
    PRACTICE,
    TEACHING,
    WELCOME,
    Answer,
    Participant,
    minutes_left,
    now,
    nth,
)
from dtamer.runtime.study.protocol import Protocol
from dtamer.runtime.study.questions import AFTER, BEFORE, EACH, Value

CONSENT, TEXT, QUESTIONS = "consent", "text", "questions"
LIVE = PLAY, PRACTICE, TEACHING  # the kinds in which the task runs
SEEDS = 10_000  # of a study; a participant has ten
NEXT_ORDER = 10**11  # past the seeds of every study

PRACTICE_TEXT = "This is not recorded. Try things out."
TEACHING_TEXT = "This part is recorded. The computer starts it knowing nothing."


class Part(NamedTuple):
    """Nothing in it but a condition's own `text` tells one condition from another."""

    kind: str
    name: str  # which no other of the participant's has; for practice and teaching, the folder's
    title: str
    text: str = ""  # Markdown
    order: int = 0  # of the teaching that it belongs to
    questionnaire: str = ""


def parts_of(protocol: Protocol, participant: Participant) -> Iterator[Part]:
    if protocol.consent:
        yield Part(CONSENT, CONSENT, "Consent", protocol.consent)
    yield Part(TEXT, WELCOME, "Welcome", protocol.instructions)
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
        if part.kind not in LIVE or left_of(protocol, participant, part) > 0:
            return part
        finish(protocol, participant, part)
    return None


def left_of(protocol: Protocol, participant: Participant, part: Part) -> float:
    """The games still to be played, or the minutes to be taught."""
    if part.kind != PLAY:
        minutes = protocol.minutes if part.kind == TEACHING else protocol.practice_minutes
        return minutes_left(participant.folder / part.name, minutes)
    left = protocol.games
    for path in (path for path, order in participant.runs() if not order):
        with Run(path) as run:
            left -= len(run.games())
    return left


def job_of(protocol: Protocol, participant: Participant, part: Part) -> Job:
    folder, name = participant.folder, participant.condition(part.order)
    left = left_of(protocol, participant, part)
    seed = protocol.seed * SEEDS + 10 * participant.number
    labels = {
        "name": folder.parent.name.rpartition("-")[0],
        "participant": participant.id,
        "condition": name,
        "order": part.order,
    }
    if part.kind == PLAY:
        out, games = fresh_name(folder / PLAY), int(left)
        return Job(out, protocol.task, protocol.options, seed + 2 + games % 8, labels, games)
    condition, agent = protocol.conditions[name], protocol.agents[name]
    return Job(
        folder / part.name,
        protocol.task,
        condition.options.over(protocol.options),
        seed + (part.kind == PRACTICE) + NEXT_ORDER * (part.order - 1),
        labels | condition.rules._asdict(),
        minutes=left,
        encoder=agent.encoder,
        learner=agent.learner,
        delay=condition.delay or None,
    )


def introduce(part: Part, left: float) -> str:
    """What to say before a part in which the task runs."""
    if part.kind == PLAY:
        return f"Play {left} {'game' if left == 1 else 'games'} yourself, as well as you can."
    return "{}\n\nTime to go: {}:{:02}".format(part.text, *divmod(round(60 * left), 60))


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
    if part.kind == CONSENT:
        participant.consent = {"date": now(), "text": part.text}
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
            yield Part(QUESTIONS, f"questions {order} {name}", "Questions", each.text, order, name)
