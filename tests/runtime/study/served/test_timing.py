"""A participant's loop, in virtual time."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue

import pytest

from dtamer.runtime.activities import teach
from dtamer.runtime.child import Packet
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.study.enrolment import enrol
from dtamer.runtime.study.job import Job
from dtamer.runtime.study.parts import job_of, parts_of
from dtamer.runtime.study.protocol import read_protocol
from dtamer.runtime.study.served.worker import PageSource
from dtamer.runtime.tasks.options import Options

HERE, GONE = ({"present": present, "closed": False} for present in (True, False))


@pytest.fixture
def sit(tmp_path, monkeypatch):
    """Teach for 3 s at 2 steps a second. The script runs on by one `yield` at each poll."""
    monkeypatch.setattr(teach, "RealClock", VirtualClock)
    (path := tmp_path / "study.toml").write_text(
        'task = "dtamer/Catch-v0"\nminutes = 0.05\n[conditions.a]\nrate = 2\nguidance = true'
    )
    protocol = read_protocol(path)
    person = enrol(protocol, tmp_path / "results", "P1")
    job = job_of(protocol, person, [*parts_of(protocol, person)][-1])

    def run(script):
        heard = SimpleQueue()

        def source(inbox, status):
            page = PageSource(job, heard, lambda *_: None, inbox, status)
            steps, usual = script(inbox.clock), page.poll

            def poll():
                for message in next(steps, [None]) or ():
                    heard.put(message and Packet(message))
                usual()

            page.poll = poll
            return page

        job.perform(teach.Sitting(1, ["web"], True, source=source))
        return Run(Path(job.out))

    return run


def said(n, say="good", **fields):
    return {"fields": {"say": say, "n": float(n), **fields}, "made": float("inf"), "page": ""}


@pytest.mark.slow
def test_a_press_is_timed_by_the_picture_that_was_on_show(sit):
    def script(clock):
        yield [HERE]
        while clock.now() < 2:
            yield
        yield [
            said(1, seen=0.6, age=200.0),
            said(2, seen=0.6, age=1000.0),  # the link had stalled
            said(3, seen=99.0, age=0.0),
            said(1, seen=0.6, age=200.0),
        ]

    with sit(script) as run:
        times = [number for press in run.presses() for number in (press.t, press.latency)]
        assert times == pytest.approx([0.8, 1.2, 1.6, 0.4, 2, 0], abs=1e-5)


@pytest.mark.slow
def test_the_clock_waits_for_the_page_and_the_end_for_its_last_press(sit):
    readings = []

    def script(clock):
        for news in ([], [HERE], [GONE], [HERE, said(1, 2.0)]):
            yield news
            yield from [None] * 2
            readings.append(clock.now())
        yield from [None] * 20
        yield [said(2, seen=2.6, age=100.0), {"present": True, "closed": True}]
        yield

    with sit(script) as run:
        assert readings == [0, 1.5, 1.5, 3] and run.sittings()[-1]["reason"] == "finished"
        assert [press.t for press in run.presses()] == [pytest.approx(2.7)]
        assert [row.guided for _, row in run.steps()] == [0, 0, 0, 1, 1, 1]


def test_games_by_hand_are_counted_on_from_those_played_before(tmp_path, short_games):
    job = Job(tmp_path / "play", "dtamer/Catch-v0", Options(), 0, {}, games=1)
    job.perform(teach.Sitting(1, ["simulated"], True))
    job = replace(job, games=2)
    heard, shown = SimpleQueue(), []
    heard.put(None)
    source = partial(PageSource, job, heard, lambda news, _: shown.append(news["state"]["doing"]))
    job.perform(teach.Sitting(1, ["web"], True, source=source))
    assert shown == ["Game 2 of 2"]
