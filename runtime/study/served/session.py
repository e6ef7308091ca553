"""One participant's session in a served study: their record, their process and their open page."""

import asyncio
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from statistics import median_high
from time import perf_counter

from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.web.stream import Stream
from dtamer.runtime.study import parts
from dtamer.runtime.study.enrolment import withdraw
from dtamer.runtime.study.participants import Participant
from dtamer.runtime.study.parts import Part
from dtamer.runtime.study.protocol import Protocol
from dtamer.runtime.study.questions import Value
from dtamer.runtime.study.served import limits
from dtamer.runtime.study.served.process import Process

RETRY_SECONDS = 0.5  # after a crash; a killed server's process may still be saving the run
# Why a page is to stop connecting: to load the next, or to tell its participant.
NEXT, ELSEWHERE, IDLE, FAILED = "next", "elsewhere", "idle", "failed"


class Session:
    """The disk is touched on other threads, so that nobody's pictures wait for it."""

    def __init__(
        self, protocol: Protocol, participant: Participant, say: Callable[[str], object]
    ) -> None:
        self.protocol, self.participant = protocol, participant
        self.seen_at = self.moved_at = -math.inf  # when a page last called, and they last went on
        self.started = ""  # the part whose introduction they have passed
        self.invitation = ""  # with which another browser may take over
        self.doubted = False  # whether someone else may have come to their browser
        self.error = ""  # the last, for the researcher: it may name the condition
        self.process: Process | None = None
        self.stream: Stream | None = None
        self._tally: dict[str, float] = {}
        self._say, self._lock = say, asyncio.Lock()  # which is for their folder
        self._supervisor: asyncio.Task[None] | None = None
        self._crashes, self._over = 0, False
        try:
            self._over = participant.is_complete()
        except InputError as error:
            self.note_error(error)

    @property
    def ahead(self) -> list[Part]:
        return [] if self._over else parts.parts_ahead(self.protocol, self.participant)

    @property
    def part(self) -> Part | None:
        return next(iter(self.ahead), None)

    @property
    def dealt(self) -> bool:
        """Whether they have had a seat, and so have conditions and a folder."""
        return bool(self.participant.number)

    @property
    def has_begun(self) -> bool:
        return parts.WELCOME in self.participant.done

    @property
    def needs_seat(self) -> bool:
        """Until their last teaching ends."""
        return not self.dealt or any(part.is_live for part in self.ahead)

    @property
    def silence(self) -> float:
        """The seconds since their page was heard."""
        heard_at = self.stream.heard_at if self.stream else self.seen_at
        return perf_counter() - max(self.seen_at, heard_at)

    @property
    def present(self) -> bool:
        return self.silence < limits.PRESENT_SECONDS

    @property
    def overdue(self) -> bool:
        """Whether they have been away, or idle, for too long to keep their seat or place."""
        idle = perf_counter() - max(self.moved_at, (self.process or self).moved_at)
        return self.silence > limits.ABSENT_SECONDS or idle > limits.IDLE_SECONDS

    @property
    def code(self) -> str:
        """With neither a code nor a redirect in the file, each has a code of their own."""
        own = "" if self.protocol.redirect else self.participant.code
        return self.protocol.completion_code or own or ""

    async def tally(self) -> dict[str, float]:
        """The presses of their teachings, and of a practice while it lasts, in a few numbers."""
        async with self._lock:
            if self.process or not self._tally:
                with suppress(InputError):
                    self._tally = await asyncio.to_thread(_tally, self.participant)
            return self._tally

    def note(self, moved: bool = False) -> None:
        self.seen_at = perf_counter()
        self.moved_at = self.seen_at if moved else self.moved_at

    def say(self, news: str) -> None:
        """By number: a terminal's log would keep an ID after a withdrawal."""
        self._say(f"Participant {self.participant.number} {news}.")

    def note_error(self, error: object) -> None:
        self.error = " ".join(str(error).split())
        self.say(f"met an error ({self.error})")

    async def catch_up(self) -> None:
        """With what their runs hold, unless one is being written."""
        async with self._lock:
            if self.process is None and self.ahead:
                await asyncio.to_thread(parts.next_part, self.protocol, self.participant)

    async def go_on(self, part: Part, answers: Mapping[str, Value]) -> None:
        """From the page of this part: to the task, or else to the next part."""
        self.note(moved=True)
        if part.is_live:
            self.started = part.name
            return
        async with self._lock:
            if self.part == part and self.dealt:  # else it was sent twice
                await asyncio.to_thread(
                    parts.finish, self.protocol, self.participant, part, answers
                )
                self._tell_if_finished()

    async def move(self, browser: str | None) -> None:
        """Let that browser, in which they have just agreed, go on in place of the last. Or none."""
        async with self._lock:
            moved = parts.agreed(self.protocol, self.participant) if browser else self.participant
            moved = replace(moved, browser=browser)
            if moved.folder.exists():
                await asyncio.to_thread(moved.save)
            self.participant, self.invitation, self.doubted = moved, "", False
            self._disconnect(ELSEWHERE)

    def watch(self, stream: Stream, part: Part) -> None:
        """Join a page to this part's process, which is started if need be."""
        self._disconnect(ELSEWHERE)
        if self.process is None:
            self.process = Process(parts.job_of(self.protocol, self.participant, part))
            self._supervisor = asyncio.create_task(self._supervise(self.process, part))
        self.stream, self.started = stream, part.name
        stream.join(self.process)

    async def suspend(self, ending: str = "") -> None:
        """Save their run, and end their process."""
        self._disconnect(ending)
        self.started = ""
        if (process := self.process) and self._supervisor:
            process.child.stop()
            _, running = await asyncio.wait([self._supervisor], timeout=limits.SAVE_SECONDS)
            if running:
                process.child.kill()
                await asyncio.wait(running)

    async def withdraw(self) -> None:
        self._over = True
        if self.process:
            self.process.child.kill()
        await self.suspend(NEXT)
        async with self._lock:
            await asyncio.to_thread(withdraw, self.participant)

    async def _supervise(self, process: Process, part: Part) -> None:
        error: object = None
        try:
            error = await process.follow()
            async with self._lock:
                if not self._over:
                    await asyncio.to_thread(parts.next_part, self.protocol, self.participant)
        except Exception as raised:  # whatever it is, it is this participant's alone
            error = error or raised
        ending = "" if self.part == part else NEXT
        if error and not self._over:
            self.note_error(error)
            steady = process.moved_at - process.began_at > limits.STEADY_SECONDS
            self._crashes = 1 if steady else self._crashes + 1
            await asyncio.sleep(RETRY_SECONDS)
            if self._crashes >= limits.MAX_CRASHES and not ending:
                self._crashes, ending = 0, FAILED
        elif ending:
            self._crashes = 0
            self._tell_if_finished()
        async with self._lock:
            self.process, self._tally = None, {}
        self.moved_at = max(self.moved_at, process.moved_at)
        self._disconnect(ending)

    def _disconnect(self, ending: str) -> None:
        if self.stream:
            self.seen_at = max(self.seen_at, self.stream.heard_at)
            self.stream.end(ending)
            self.stream = None

    def _tell_if_finished(self) -> None:
        if self.participant.finished and not self._over:
            self.say("has finished")


def _tally(participant: Participant) -> dict[str, float]:
    presses = [press for _, run in participant.teachings() for press in run.presses()]
    praised = [press.value > 0 for press in presses if not press.undone]
    tally: dict[str, float] = {"good": sum(praised), "bad": praised.count(False)}
    if latencies := [press.latency for press in presses if press.latency is not None]:
        tally |= {"median": median_high(latencies), "worst": max(latencies)}
    return tally
