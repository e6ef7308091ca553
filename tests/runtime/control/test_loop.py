import select
import signal
from dataclasses import replace

import numpy as np
import pytest

from dtamer.runtime import Agent
from dtamer.runtime.control.clock import RealClock, VirtualClock
from dtamer.runtime.control.ending import Ending
from dtamer.runtime.control.events import Inbox, Kind, Rules, Watcher
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.specs import DiscreteActions, Pace, TaskSpec
from dtamer.runtime.tasks.interface import Outcome


class Robot:
    """Scores 1 a step, in games of five steps."""

    spec = TaskSpec(DiscreteActions(["idle", "left", "right"]))

    def __init__(self):
        self.calls = []
        self.veto = lambda action: action

    def reset(self):
        self.calls.append("reset")

    def observe(self):
        return np.zeros((160, 160), np.uint8)

    def apply(self, action, film):
        self.calls.append("apply")
        return Outcome(self.veto(action), 1.0, self.calls.count("apply") % 5 == 0)

    def stop(self):
        self.calls.append("stop")


class Rig(Watcher):
    """Runs a loop in virtual time. At its nth poll, it calls `script[n]` if there is one."""

    def __init__(self):
        self.robot, self.inbox = Robot(), Inbox(VirtualClock())
        self.agent = Agent("catch", Robot.spec.actions, learner="paper")
        self.steps, self.events, self.polls = [], [], 0

    def run(self, script=(), **limits):
        self.script = dict(script)
        Loop(self.agent, self.robot, self.inbox, [self]).run(**limits)

    def send(self, kind, value=0.0, t=None):
        return lambda: self.inbox.put(kind, "test", value, t)

    def poll(self):
        self.script.get(self.polls, lambda: None)()
        self.polls += 1

    def on_step(self, step):
        self.steps.append(step)

    def on_event(self, event):
        self.events.append(event)

    @property
    def times(self):
        return pytest.approx([step.t for step in self.steps])


@pytest.fixture
def rig():
    return Rig()


def test_it_takes_twenty_steps_a_second(rig):
    rig.run(until=1.0)
    assert rig.times == [step / 20 for step in range(20)]


def test_each_game_has_its_own_score(rig):
    rig.run(games=2)
    assert [step.score for step in rig.steps] == [1, 2, 3, 4, 5] * 2
    assert [step.done for step in rig.steps] == [False, False, False, False, True] * 2


def test_a_press_keeps_its_own_time(rig, monkeypatch):
    heard = []
    monkeypatch.setattr(rig.agent, "feedback", lambda *press: heard.append(press))
    rig.run({10: rig.send(Kind.PRESS, -1.0, t=0.123)}, until=1.0)
    assert heard == [(-1.0, 0.123)]


def test_a_pause_stops_the_task_and_the_clock(rig):
    rig.run({2: rig.send(Kind.PAUSE), 50: rig.send(Kind.PAUSE)}, until=0.2)
    assert rig.times == [0, 0.05, 0.1, 0.15]
    assert [(event.t, event.value) for event in rig.events] == [(0.1, 1), (0.1, 0)]
    assert rig.robot.calls[:4] == ["reset", "apply", "apply", "stop"]


def test_quit_works_during_a_pause(rig):
    rig.run({2: rig.send(Kind.PAUSE), 9: rig.send(Kind.QUIT)})
    assert len(rig.steps) == 2


def test_the_stop_is_latched_until_released_whatever_the_pause_key_does(rig):
    script = {2: rig.send(Kind.STOP, 1), 5: rig.send(Kind.PAUSE), 8: rig.send(Kind.PAUSE)}
    script[20] = lambda: rig.robot.calls.append("still latched")
    rig.run(script | {21: rig.send(Kind.STOP, 0)}, until=0.2)
    held = rig.robot.calls[3 : rig.robot.calls.index("still latched")]
    assert set(held) == {"stop"}
    assert rig.times == [0, 0.05, 0.1, 0.15]


def test_a_lost_remote_latches_the_stop_and_its_return_releases_nothing(rig):
    script = {1: rig.send(Kind.GUIDE, 2), 2: rig.send(Kind.LOST, 1), 5: rig.send(Kind.LOST, 0)}
    script[20] = lambda: rig.robot.calls.append("still latched")
    rig.run(script | {21: rig.send(Kind.STOP, 0)}, until=0.15)
    assert set(rig.robot.calls[3 : rig.robot.calls.index("still latched")]) == {"stop"}
    heard = [(event.kind, event.value) for event in rig.events[1:]]
    assert heard == [(Kind.LOST, 1), (Kind.STOP, 1), (Kind.LOST, 0), (Kind.STOP, 0)]
    assert [step.guided for step in rig.steps] == [False, True, False]


def test_watchers_are_told_which_presses_the_agent_ignored(rig):
    rig.run({2: lambda: [rig.send(Kind.PRESS, 1.0, t=-9)() for _ in range(1003)]}, until=0.15)
    assert [event.kind for event in rig.events] == [Kind.PRESS] * 1000 + [Kind.IGNORED] * 3


def test_steps_missed_in_a_stall_are_dropped(rig):
    rig.run({2: lambda: rig.inbox.clock.nap(1.0, 1.0)}, until=1.15)
    assert rig.times == [0, 0.05, 1.0, 1.05, 1.1]


def test_watchers_hear_what_came_of_undo_and_explore(rig):
    kinds = [Kind.PRESS, Kind.UNDO, Kind.UNDO, Kind.EXPLORE]
    rig.run({poll: rig.send(kind, 1.0) for poll, kind in enumerate(kinds, 5)}, until=1.0)
    assert [event.value for event in rig.events] == [1, 1, 0, 0]
    assert not rig.agent.explore


def test_guidance_lasts_while_held_and_a_veto_beats_it(rig, monkeypatch):
    credited = []
    monkeypatch.setattr(rig.agent, "override", lambda *applied: credited.append(applied))
    rig.run({1: rig.send(Kind.GUIDE, 2), 3: rig.send(Kind.GUIDE, -1)}, until=0.25)
    assert [step.guided for step in rig.steps] == [False, True, True, False, False]
    assert credited == [(2, True), (2, True)]

    rig.steps.clear()
    rig.robot.veto = lambda action: 0
    rig.run({rig.polls: rig.send(Kind.GUIDE, 2)}, until=0.3)
    assert [(step.applied, step.guided) for step in rig.steps] == [(0, False)]


def test_the_task_stops_after_an_exception(rig):
    with pytest.raises(ZeroDivisionError):
        rig.run({3: lambda: 1 / 0})
    assert rig.robot.calls[-1] == "stop"


def test_the_real_clock_stands_still_while_paused(monkeypatch):
    wall = [100.0]
    monkeypatch.setattr("time.perf_counter", lambda: wall[0])
    clock, readings = RealClock(start=7.0), []
    for paused in (False, True, False):
        clock.set_paused(paused)
        wall[0] += 2
        readings.append(clock.now())
    assert readings == [9, 9, 11]


@pytest.mark.parametrize("restless, naps", [(False, 1), (True, 5)])
@pytest.mark.parametrize("file", [None, 7])
def test_in_real_time_it_wakes_between_steps_only_for_a_reason(
    rig, monkeypatch, restless, naps, file
):
    wall, waits = [0.0], []

    def wait(files, seconds):
        waits.append(list(files))
        wall[0] += seconds + 1e-6

    monkeypatch.setattr("time.perf_counter", lambda: wall[0])
    monkeypatch.setattr("time.sleep", lambda seconds: wait([], seconds))
    monkeypatch.setattr("select.select", lambda files, _, __, seconds: wait(files, seconds))
    rig.inbox, rig.restless, rig.wakes_on = Inbox(RealClock()), restless, file
    rig.run(until=0.5)
    assert len(rig.steps) == 10
    assert waits == [[file] if file else []] * (1 + 10 * naps)


def test_a_signal_wakes_the_loop(rig):
    with Ending(rig.inbox) as ending:
        assert not select.select([ending.wakes_on], [], [], 0)[0]
        signal.raise_signal(signal.SIGINT)
        assert select.select([ending.wakes_on], [], [], 0)[0]


def paced(rig, **pace):
    rig.robot.spec = replace(rig.robot.spec, pace=Pace(**pace))


@pytest.mark.parametrize("rate", [0.2, 3, 100])
def test_it_decides_at_the_tasks_rate_and_ends_on_time(rig, rate):
    paced(rig, rate=rate)
    rig.run(until=3.5 / rate)
    assert rig.times == [step / rate for step in range(4)]
    assert rig.inbox.clock.now() == pytest.approx(3.5 / rate)


def test_the_clock_runs_between_games_so_that_a_late_press_lands(rig):
    paced(rig, rate=1, between_games=2.5)
    rig.run({5: rig.send(Kind.PRESS, 1.0, t=5.5)}, until=9)
    assert rig.times == [0, 1, 2, 3, 4, 7.5, 8.5]
    assert rig.agent.learner.state()["presses"]["stop"].tolist() == [5]


def test_the_pace_steps_up_and_down_within_its_range(rig):
    paced(rig, rate=0.4)
    script = {poll: rig.send(Kind.RATE, way) for poll, way in enumerate([1, -1, -1, -1, 1], 1)}
    rig.run(script, until=25)
    assert [event.value for event in rig.events] == [0.5, 0.3, 0.2, 0.2, 0.3]
    assert np.diff([step.t for step in rig.steps])[:5] == pytest.approx([2.5, 2, 1 / 0.3, 5, 5])


def test_in_a_study_the_pace_is_fixed(rig):
    rig.inbox = Inbox(VirtualClock(), Rules())
    rig.run({1: rig.send(Kind.RATE, 1)}, until=0.2)
    assert not rig.events and len(rig.steps) == 4


def test_a_tap_between_slow_decisions_guides_the_next(rig):
    paced(rig, rate=1)
    rig.run({1: lambda: [rig.send(Kind.GUIDE, key)() for key in (2, -1)]}, until=3)
    assert [step.guided for step in rig.steps] == [False, True, False]
    assert rig.steps[1].applied == 2


def test_the_person_sees_each_outcome_at_once_and_each_game_before_its_first_move(rig):
    paced(rig, rate=1, between_games=1)
    seen, apply, rig.shows = [], rig.robot.apply, True
    rig.on_view = lambda view, t, opening: seen.append((rig.inbox.clock.now(), *view))
    rig.robot.show = lambda: ["start"]
    rig.robot.apply = lambda *asked: apply(*asked)._replace(views=[["early"], ["late"]])
    rig.run(until=6.1)
    assert seen[:3] == [(0, "start"), (0, "early"), (0.5, "late")]
    assert seen[9:13] == [(4, "early"), (4.5, "late"), (5.25, "start"), (6, "early")]
