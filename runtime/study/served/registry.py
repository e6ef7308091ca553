"""A served study's sessions, from admission to withdrawal, with their seats and their queue."""

import asyncio
import hashlib
import secrets
from itertools import count
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from dtamer.runtime.activities.defaults import Say
from dtamer.runtime.study import enrolment
from dtamer.runtime.study.participants import Participant
from dtamer.runtime.study.parts import agreed
from dtamer.runtime.study.protocol import Protocol
from dtamer.runtime.study.reports import delete_reports_of
from dtamer.runtime.study.schema import MAX_PARTICIPANTS
from dtamer.runtime.study.served import limits
from dtamer.runtime.study.served.session import IDLE, Session

EXPIRY_SECONDS = 1.0


class Caller(NamedTuple):
    """An ID says who is meant. Only the secret of the browser that consented makes one them."""

    id: str  # empty if the link lacks one
    browser: str  # what a record keeps of its secret; empty if it has no cookie yet
    session: Session | None  # if this browser is theirs


class Registry:
    def __init__(
        self, protocol: Protocol, results: Path, people: list[Participant], say: Say
    ) -> None:
        self.protocol, self.results, self.say = protocol, results, say
        self.line: list[Session] = []  # the first `max_participants` have seats, and the rest wait
        self.sessions = {each.id.casefold(): Session(protocol, each, say) for each in people}
        self.withdrawn: dict[str, bool] = {}  # by browser, whether they chose it; not on disk
        self.ended = {each.id for each in people if each.finished}  # who have had their last page
        self.closing = False
        self._enrolling = asyncio.Lock()
        begun = [each for each in self.sessions.values() if each.needs_seat and each.has_begun]
        begun.sort(key=lambda each: each.participant.last_written())
        for session in begun[-protocol.max_participants :]:
            self.claim(session)  # which is kept for them only a short while
            session.seen_at -= limits.ABSENT_SECONDS - limits.RESERVED_SECONDS

    def find(self, id: str) -> Session | None:
        return self.sessions.get(id.casefold())

    def caller(self, id: str, secret: str) -> Caller:
        id = known.participant.id if (known := self.find(id)) else id
        browser = secret and _fingerprint(secret, id)
        theirs = known and secrets.compare_digest(browser, str(known.participant.browser))
        return Caller(id, browser, known if theirs else None)

    def guest_id(self, secret: str) -> str:
        """For a link with no ID. Once a guest has seen their last page, it is the next person's."""
        ids = (f"guest-{_fingerprint(secret, str(number or '')):.10}" for number in count())
        return next(id for id in ids if id not in self.ended)

    def has_place(self, participant: Participant) -> bool:
        """One who gives up their seat before they have taught leaves their place to the next."""
        if (session := self.find(participant.id)) is None:  # they are at another desk
            return enrolment.has_place(participant)
        return session in self.line or not session.needs_seat

    @property
    def is_full(self) -> bool:
        places = [self.has_place(x.participant) for x in self.sessions.values() if x.dealt]
        return sum(places) >= self.protocol.close_at or len(places) >= MAX_PARTICIPANTS

    async def admit(self, id: str, browser: str, link: dict[str, str]) -> None:
        """One who has just agreed to take part. Nothing of them is kept until they have a seat."""
        new = agreed(self.protocol, enrolment.newcomer(self.protocol, self.results, id))
        new.browser, new.link = browser, link
        session = Session(self.protocol, new, self.say)
        await self.seat(self.sessions.setdefault(id.casefold(), session))

    async def seat(self, session: Session) -> None:
        """Deal a newcomer their conditions, if it is their turn. The last closes the study."""
        if session.dealt or self.claim(session):
            return
        async with self._enrolling:
            if self.find(session.participant.id) is session and not (session.dealt or self.is_full):
                new = self.protocol, session.participant, self.has_place
                session.participant = await asyncio.to_thread(enrolment.deal, *new)
                session.say("has joined")
            if self.is_full:
                for late in [each for each in self.sessions.values() if not each.dealt]:
                    self._forget(late)

    def claim(self, session: Session) -> int:
        """0 if they may go on, and else their place in the queue. Who has begun goes first."""
        self.line = [each for each in self.line if each.needs_seat]
        joins = session.needs_seat and session not in self.line
        if joins:
            place = self.protocol.max_participants if session.has_begun else len(self.line)
            self.line.insert(place, session)
        session.note(moved=joins)
        return self.place(session)

    def place(self, session: Session) -> int:
        waiting = self.line[self.protocol.max_participants :]
        return waiting.index(session) + 1 if session in waiting else 0

    async def withdraw(self, session: Session, chosen: bool) -> None:
        participant = session.participant
        async with self._enrolling:
            if self.find(participant.id) is not session:
                return
            self._forget(session)
            self.withdrawn[participant.browser or ""] = chosen
            try:
                await session.withdraw()
            finally:
                if participant.folder.exists():  # the disk has refused, so they are still in
                    del self.withdrawn[participant.browser or ""]
                    session = Session(self.protocol, participant, self.say)
                    self.sessions[participant.id.casefold()] = session
            if session.dealt:
                session.say("has been withdrawn, and their data deleted")
                await asyncio.to_thread(delete_reports_of, participant, self.say)

    async def _expire(self) -> None:
        """Free the seats and places of those who have left, or who no longer need one."""
        async with asyncio.TaskGroup() as suspending:
            while await asyncio.sleep(EXPIRY_SECONDS, True):
                for session in self.line[self.protocol.max_participants :]:
                    session.moved_at = perf_counter()  # waiting is not idling
                for session in [each for each in self.line if each.overdue or not each.needs_seat]:
                    self.line.remove(session)
                    session.doubted |= session.needs_seat  # their page may have been left open
                    if session.process and session.needs_seat:  # else it is just ending
                        suspending.create_task(session.suspend(IDLE))
                    elif not (session.dealt or self._enrolling.locked()):
                        self._forget(session)

    async def open(self) -> None:
        self._expiring = asyncio.create_task(self._expire())

    async def close(self) -> None:
        """Their pages keep trying, and go on when the server is back."""
        self.closing = True
        self._expiring.cancel()
        await asyncio.gather(*(session.suspend() for session in self.sessions.values()))
        async with self._enrolling:
            pass

    def _forget(self, session: Session) -> None:
        del self.sessions[session.participant.id.casefold()]
        self.line = [each for each in self.line if each is not session]


def _fingerprint(secret: str, id: str) -> str:
    return hashlib.sha256(f"{secret} {id}".encode()).hexdigest()
