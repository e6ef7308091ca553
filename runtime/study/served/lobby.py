"""All who are in a served study: letting them in, seating them, and letting them go."""

import asyncio
import hashlib
import secrets
import shutil
from collections.abc import Callable
from pathlib import Path
from time import monotonic

from dtamer.runtime.storage.runlog.format import LOG
from dtamer.runtime.study import enrolment
from dtamer.runtime.study.participants import FILE, now
from dtamer.runtime.study.parts import CONSENT
from dtamer.runtime.study.protocol import Protocol
from dtamer.runtime.study.reports import delete_reports_of
from dtamer.runtime.study.served import limits
from dtamer.runtime.study.served.guest import Guest
from dtamer.runtime.study.served.seats import Seats
from dtamer.runtime.study.served.stream import IDLE

TEND_SECONDS = 1.0


class Lobby:
    def __init__(self, protocol: Protocol, results: Path, say: Callable[[str], object]) -> None:
        self.protocol, self.results, self.say = protocol, results, say
        self.seats: Seats[Guest] = Seats(protocol.max_participants)
        self.withdrawn: set[str] = set()  # browsers; nothing of them is on disk
        self.closing = False
        everyone = enrolment.enrolled(protocol, results)
        self.guests = {each.id.casefold(): Guest(protocol, each, say) for each in everyone}
        self._door = asyncio.Lock()
        for leftover in results.glob(".participant-*.partial"):  # a crash cut a withdrawal short
            shutil.rmtree(leftover)
        begun = (guest for guest in self.guests.values() if guest.needs_seat and _has_begun(guest))
        for guest in sorted(begun, key=_last_written, reverse=True):
            self.seats.reserve(guest)

    def find(self, id: str) -> Guest | None:
        return self.guests.get(id.casefold())

    @property
    def is_full(self) -> bool:
        return len(self.guests) >= enrolment.MAX_PARTICIPANTS

    @property
    def is_crowded(self) -> bool:
        return len(self.seats.waiting) >= limits.MAX_WAITING

    async def admit(self, id: str, browser: str) -> None:
        """One who has just agreed to take part. Until then nothing of them is kept."""
        async with self._door:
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
            self.guests[id.casefold()] = guest = Guest(self.protocol, participant, self.say)
            self.claim(guest)
            guest.say("has joined")

    def claim(self, guest: Guest) -> int:
        """0 if they may go on, and else their place in the queue. Who has begun goes first."""
        if not guest.needs_seat:
            self.seats.release(guest)
            return 0
        return self.seats.claim(guest, first=_has_begun(guest))

    def note(self, guest: Guest, moved: bool = False) -> None:
        guest.seen_at = monotonic()
        self.seats.note(guest, guest.seen_at, guest.seen_at * moved)

    async def withdraw(self, guest: Guest) -> None:
        participant = guest.participant
        async with self._door:
            if self.find(participant.id) is not guest:
                return
            del self.guests[participant.id.casefold()]
            self.withdrawn.add(participant.browser or "")
            self.seats.release(guest)
            try:
                await guest.withdraw()
            finally:
                if participant.folder.exists():  # the disk has refused, so they are still in
                    self.withdrawn.discard(participant.browser or "")
                    guest = Guest(self.protocol, participant, self.say)
                    self.guests[participant.id.casefold()] = guest
            guest.say("has been withdrawn, and their data deleted")
            await asyncio.to_thread(delete_reports_of, participant, self.say)

    async def tend(self) -> None:
        """Free the seats of those who have left, or who no longer need one."""
        async with asyncio.TaskGroup() as resting:
            while await asyncio.sleep(TEND_SECONDS, True):
                for guest in self.guests.values():
                    if guest.stream and guest.process:
                        self.seats.note(guest, guest.stream.heard_at, guest.process.moved_at)
                    if guest in self.seats and not guest.needs_seat:
                        self.seats.release(guest)
                for guest in self.seats.overdue():
                    self.seats.release(guest)
                    resting.create_task(guest.rest(IDLE))

    async def close(self) -> None:
        """Their pages keep trying, and go on when the server is back."""
        self.closing = True
        await asyncio.gather(*(guest.rest() for guest in self.guests.values()))
        async with self._door:
            pass


def fingerprint(secret: str, id: str) -> str:
    """What a record keeps of the browser that it belongs to, from which that cannot be forged."""
    return hashlib.sha256(f"{secret} {id}".encode()).hexdigest()


def new_code() -> str:
    return secrets.token_hex(4).upper()


def _has_begun(guest: Guest) -> bool:
    return any(name != CONSENT for name in guest.participant.done)


def _last_written(guest: Guest) -> float:
    """Reading a run touches its other files, but not these."""
    folder = guest.participant.folder
    paths = folder / FILE, *folder.glob(f"*/{LOG}")
    return max(path.stat().st_mtime for path in paths)
