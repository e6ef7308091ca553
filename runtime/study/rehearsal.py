"""A simulated participant, who needs no browser."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dtamer.runtime.activities.defaults import Say
from dtamer.runtime.activities.teach import Sitting
from dtamer.runtime.study.enrolment import enrol
from dtamer.runtime.study.participants import Participant
from dtamer.runtime.study.parts import SAVED, agreed, finish, next_part, perform
from dtamer.runtime.study.protocol import Protocol
from dtamer.runtime.study.questions import Question, Value
from dtamer.runtime.study.schema import MAX_PARTICIPANTS


def rehearse_all(
    protocol: Protocol, results: Path, typed: str | None, sitting: Sitting, say: Say
) -> None:
    """The one whose ID was `typed`, or else one for each condition."""
    protocol = protocol.model_copy(update={"close_at": MAX_PARTICIPANTS})
    everyone = [f"rehearsal {number + 1}" for number in range(len(protocol.conditions))]
    for id in everyone if typed is None else [typed]:
        participant = enrol(protocol, results, id)
        say(f"Participant {participant.id} (simulated), in {participant.folder}:")
        if participant.is_complete():
            say("  has finished already.")
            continue
        for title in rehearse(protocol, participant, sitting):
            say(f"  {title}")
        if not participant.finished:
            say(SAVED)
            return


def rehearse(protocol: Protocol, participant: Participant, sitting: Sitting) -> Iterator[str]:
    """Yield each page's title before its part. It ends early if someone quits the task."""
    if protocol.consent and not participant.consent:
        yield "Consent"
        participant.consent = agreed(protocol, participant).consent
    while part := next_part(protocol, participant):
        yield part.title
        if part.is_live:
            if not perform(protocol, participant, part, sitting):
                return
        else:
            rng = np.random.default_rng([participant.number, len(participant.done)])
            answers = {name: _made_up(each, rng) for name, each in part.questions.items()}
            finish(protocol, participant, part, answers)
    yield "Thank you"


def _made_up(question: Question, rng: np.random.Generator) -> Value:
    options = question.options
    return question.read(str(rng.integers(len(options))) if options else "A rehearsal's answer")
