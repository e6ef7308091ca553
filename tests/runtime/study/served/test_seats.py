"""Who has a seat and who waits, in virtual time."""

import asyncio
from unittest.mock import Mock

from dtamer.runtime.study.enrolment import enrol
from dtamer.runtime.study.protocol import read_protocol
from dtamer.runtime.study.served import limits, registry, session


def test_who_has_begun_goes_first_and_the_absent_and_idle_give_way(tmp_path, monkeypatch):
    (path := tmp_path / "study.toml").write_text('task = "dtamer/Catch-v0"\nmax_participants = 1')
    protocol, results, now = read_protocol(path), tmp_path / "results", [0.0]
    people = [enrol(protocol, results, id) for id in ("ann", "bob", "cat")]
    for module in (registry, session):
        monkeypatch.setattr(module, "perf_counter", lambda: now[0])
    monkeypatch.setattr(registry, "EXPIRY_SECONDS", 0)
    study = registry.Registry(protocol, results, people, print)
    ann, bob, cat = study.sessions.values()
    cat.participant.done = ["welcome"]

    async def after(seconds, *present):
        now[0] += seconds
        for each in present:
            each.note()
        for _ in range(4):
            await asyncio.sleep(0)
        return study.line

    async def story():
        await study.open()
        assert [study.claim(each) for each in (ann, bob, cat)] == [0, 1, 1]
        assert await after(limits.ABSENT_SECONDS - 1) == [ann, cat, bob]
        assert await after(limits.IDLE_SECONDS, ann, bob, cat) == [cat, bob]  # waiting is not idle
        assert await after(limits.ABSENT_SECONDS + 1, bob) == [bob]
        assert [study.claim(each) for each in (ann, bob)] == [1, 0]

        # His last teaching is done, and its process has not ended yet.
        bob.participant.finished, bob.process = "now", Mock(moved_at=now[0])
        bob.stream = stream = Mock(heard_at=now[0])
        assert await after(0) == [ann] and not stream.end.called
        await study.close()

    asyncio.run(story())
