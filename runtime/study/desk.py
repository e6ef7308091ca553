"""Taking one participant through the parts, at the researcher's own desk."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from dtamer.runtime.activities.teach import Sitting
from dtamer.runtime.agent.actor import IdleActor
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback import open_sources
from dtamer.runtime.feedback.window import ask_in_window
from dtamer.runtime.study import markdown
from dtamer.runtime.study.enrolment import withdraw
from dtamer.runtime.study.participants import Participant
from dtamer.runtime.study.parts import (
    CONSENT,
    LIVE,
    QUESTIONS,
    Part,
    finish,
    introduce,
    job_of,
    next_part,
)
from dtamer.runtime.study.protocol import Protocol
from dtamer.runtime.study.questions import MAX_ANSWER, Question, Value
from dtamer.runtime.tasks import open_task

PLAY_KEYS = "The keys are shown beside the game."
KEYS = "Press Up for good and Down for bad. Backspace takes back a press, and Space pauses."
GUIDING = " To show it what to do, hold the key that is beside an action."
AGREEMENT = Question(text="Do you agree to take part?", choices=["I agree", "I do not agree"])


def is_rehearsal(feedback: Sequence[str]) -> bool:
    return Sitting(1, feedback).simulated


def check_feedback(protocol: Protocol, feedback: Sequence[str], headless: bool) -> None:
    """Refuse now what would be refused only after the games played by hand."""
    if headless and not Sitting(1, feedback, headless).virtual:
        raise InputError(
            "a participant needs the window: drop --headless, or use --feedback simulated"
        )
    with closing(open_task(protocol.task, 0, protocol.options)) as task:
        idle, inbox = IdleActor(task.spec.actions), Inbox(VirtualClock())
        with open_sources(feedback, inbox, task, idle, seed=0, until=0, headless=headless):
            pass


def unreadable(protocol: Protocol) -> str:
    """The letters of what a participant is shown that the window's font lacks."""
    from dtamer.runtime.display.window.page import missing_letters

    texts = [protocol.consent, protocol.instructions, protocol.debrief]
    texts += [condition.instructions for condition in protocol.conditions.values()]
    for questionnaire in protocol.questionnaires.values():
        texts.append(questionnaire.text)
        for question in questionnaire.questions.values():
            texts += [question.text, *question.ends, *question.choices]
    return missing_letters("".join(texts))


class Left(Exception):
    """The participant does not want to go on now."""


@dataclass(frozen=True)
class Visit:
    """`announce(title, text)` shows a page, and says whether the participant wants to go on."""

    protocol: Protocol
    participant: Participant
    feedback: Sequence[str]
    headless: bool
    announce: Callable[[str, str], bool]

    def conduct(self) -> bool:
        """Return whether the last part was finished."""
        try:
            while part := next_part(self.protocol, self.participant):
                if part.kind in LIVE:
                    self._run(part)
                else:
                    finish(self.protocol, self.participant, part, self._present(part))
        except Left:
            return False
        finally:
            if self.protocol.consent and not self.participant.done:
                withdraw(self.participant)  # nothing is kept of one who has not agreed
        self.announce("Thank you", markdown.plain(self.protocol.debrief))
        return True

    def finished(self) -> bool:
        return self.participant.is_complete() or not next_part(self.protocol, self.participant)

    def _run(self, part: Part) -> None:
        job = job_of(self.protocol, self.participant, part)
        keys = PLAY_KEYS if job.games else KEYS + GUIDING * job.labels["guidance"]
        self._show(part.title, f"{introduce(part, job.games or job.minutes)}\n\n{keys}")
        job.perform(Sitting(1, self.feedback, self.headless))
        if next_part(self.protocol, self.participant) == part:
            raise Left

    def _present(self, part: Part) -> dict[str, Value]:
        if part.kind != QUESTIONS:
            self._show(part.title, markdown.plain(part.text))
            asks = part.kind == CONSENT and not is_rehearsal(self.feedback)
            if asks and self._ask(part.title, AGREEMENT) != AGREEMENT.choices[0]:
                raise Left
            return {}
        self._show(part.title, markdown.plain(part.text) or "Please answer some questions.")
        questions = self.protocol.questionnaires[part.questionnaire].questions
        if is_rehearsal(self.feedback):
            rng = np.random.default_rng([self.participant.number, len(self.participant.done)])
            return {name: _made_up(question, rng) for name, question in questions.items()}
        return {
            name: self._ask(f"Question {number} of {len(questions)}", question)
            for number, (name, question) in enumerate(questions.items(), 1)
        }

    def _show(self, title: str, text: str) -> None:
        if not self.announce(title, text):
            raise Left

    def _ask(self, title: str, question: Question) -> Value:
        options = [markdown.plain(each, inline=True) for each in question.choices]
        options = options or [str(point) for point in question.options]
        for end, meaning in zip((0, -1), question.ends, strict=False):
            options[end] += f"   {markdown.plain(meaning, inline=True)}"
        text = markdown.plain(question.text, inline=True)
        given = ask_in_window(title, text, options, question.optional, MAX_ANSWER)
        if given is None:
            raise Left
        return question.read(given)


def _made_up(question: Question, rng: np.random.Generator) -> Value:
    options = question.options
    return question.read(str(rng.integers(len(options))) if options else "A rehearsal's answer")
