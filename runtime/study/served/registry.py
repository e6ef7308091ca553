"""A served study's sessions, from admission to withdrawal, within its capacity."""

import asyncio
import hashlib
import secrets
import shutil
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

from dtamer.runtime.storage.runlog.format import LOG
from dtamer.runtime.study import enrolment
from dtamer.runtime.study.changes import enrolled
from dtamer.runtime.study.participants import FILE, now
from dtamer.runtime.study.parts import CONSENT
from dtamer.runtime.study.protocol import Protocol
from dtamer.runtime.study.reports import delete_reports_of
from dtamer.runtime.study.served import limits
from dtamer.runtime.study.served.capacity import Capacity
from dtamer.runtime.study.served.process import IDLE
from dtamer.runtime.study.served.session import Session

EXPIRY_SECONDS = 1.0


class Registry:
    def __init__(self, protocol: Protocol, results: Path, say: Callable[[str], object]) -> None:
        self.protocol, self.results, self.say = protocol, results, say
        self.capacity: Capacity[Session] = Capacity(protocol.max_participants)
        self.withdrawn: set[str] = set()  # browsers; nothing of them is on disk
        self.closing = False
        everyone = enrolled(protocol, results)
        self.sessions = {each.id.casefold(): Session(protocol, each, say) for each in everyone}
        self._enrolling = asyncio.Lock()
        for leftover in results.glob(".participant-*.partial"):  # a crash cut a withdrawal short
            shutil.rmtree(leftover)
        begun = (
            session
            for session in self.sessions.values()
            if session.needs_slot and _has_begun(session)
        )
        for session in sorted(begun, key=_last_written, reverse=True):
            self.capacity.reserve(session)

    def find(self, id: str) -> Session | None:
        return self.sessions.get(id.casefold())

    @property
    def is_full(self) -> bool:
        return len(self.sessions) >= enrolment.MAX_PARTICIPANTS

    @property
    def is_crowded(self) -> bool:
        return len(self.capacity.waiting) >= limits.MAX_WAITING

    async def admit(self, id: str, browser: str) -> None:
        """One who has just agreed to take part. Until then nothing of them is kept."""
        async with self._enrolling:
            if self.find(id):
                return
            participant = await asyncio.to_thread(
                enrolment.admit,
                *(self.protocol, self.results, id),
                consent={"date": now(), "text": self.protocol.consent},
                done=[CONSENT],
                code=new_code(),
                browser=browser,
            )
            self.sessions[id.casefold()] = session = Session(self.protocol, participant, self.say)
            self.claim(session)
            session.say("has joined")

    def claim(self, session: Session) -> int:
        """0 if they may go on, and else their place in the queue. Who has begun goes first."""
        if not session.needs_slot:
            self.capacity.release(session)
            return 0
        return self.capacity.claim(session, first=_has_begun(session))

    def note(self, session: Session, moved: bool = False) -> None:
        session.seen_at = perf_counter()
        self.capacity.note(session, session.seen_at, session.seen_at * moved)

    async def withdraw(self, session: Session) -> None:
        participant = session.participant
        async with self._enrolling:
            if self.find(participant.id) is not session:
                return
            del self.sessions[participant.id.casefold()]
            self.withdrawn.add(participant.browser or "")
            self.capacity.release(session)
            try:
                await session.withdraw()
            finally:
                if participant.folder.exists():  # the disk has refused, so they are still in
                    self.withdrawn.discard(participant.browser or "")
                    session = Session(self.protocol, participant, self.say)
                    self.sessions[participant.id.casefold()] = session
            session.say("has been withdrawn, and their data deleted")
            await asyncio.to_thread(delete_reports_of, participant, self.say)

    async def expire(self) -> None:
        """Free the slots of those who have left, or who no longer need one."""
        async with asyncio.TaskGroup() as suspending:
            while await asyncio.sleep(EXPIRY_SECONDS, True):
                for session in self.sessions.values():
                    if session.stream and session.process:
                        self.capacity.note(
                            session, session.stream.heard_at, session.process.moved_at
                        )
                    if session in self.capacity and not session.needs_slot:
                        self.capacity.release(session)
                for session in self.capacity.overdue():
                    self.capacity.release(session)
                    suspending.create_task(session.suspend(IDLE))

    async def close(self) -> None:
        """Their pages keep trying, and go on when the server is back."""
        self.closing = True
        await asyncio.gather(*(session.suspend() for session in self.sessions.values()))
        async with self._enrolling:
            pass


def fingerprint(secret: str, id: str) -> str:
    """What a record keeps of the browser that it belongs to, from which that cannot be forged."""
    return hashlib.sha256(f"{secret} {id}".encode()).hexdigest()


def new_code() -> str:
    return secrets.token_hex(4).upper()


def _has_begun(session: Session) -> bool:
    return any(name != CONSENT for name in session.participant.done)


def _last_written(session: Session) -> float:
    """Reading a run touches its other files, but not these."""
    folder = session.participant.folder
    paths = folder / FILE, *folder.glob(f"*/{LOG}")
    return max(path.stat().st_mtime for path in paths)
