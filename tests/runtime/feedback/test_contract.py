"""What every source that a person can use must do."""

import select
import time

import numpy as np
import pytest

from dtamer.runtime import Axes
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Kind, Watcher

pytestmark = pytest.mark.slow

SOURCES = ["keyboard", "terminal", "gamepad", "web"]
OWN = "buttons.py"  # a user's, which cannot guide


@pytest.mark.parametrize("name", [*SOURCES, OWN])
def test_each_press_counts_once_is_acknowledged_and_can_be_undone(name, rig, hands):
    [hand] = hands(name)

    def script():
        yield lambda: len(rig.steps) > 20
        for button, value, word in [("good", 1, "Good"), ("bad", -1, "Bad"), ("good", 1, "Good")]:
            assert not hand.shows(word)
            pressed = rig.inbox.clock.now()
            shown = hand.shown_time() if name == "web" else pressed
            hand.press(button)
            yield rig.hears(Kind.PRESS, value)
            if name in ("terminal", "web", OWN):  # the others' processes know no virtual clock
                assert shown - 0.051 <= rig.events[-1].t <= pressed + 0.051  # a step
            yield lambda word=word: hand.shows(word)
        hand.press("undo")
        yield rig.hears(Kind.UNDO, 1)
        yield rig.turns(10)

    rig.run(script())
    assert rig.said == [("press", 1), ("press", -1), ("press", 1), ("undo", 1)]
    assert {event.source for event in rig.events} == {name}


@pytest.mark.parametrize("name", [*SOURCES, OWN])
def test_the_stop_holds_until_it_is_released(name, rig, hands):
    [hand] = hands(name)

    def script():
        yield lambda: rig.robot.moving
        for _ in range(2):  # a second stab must not release it
            hand.press("stop")
            yield rig.hears(Kind.STOP, 1)
            assert not rig.robot.moving
        yield lambda: hand.shows("Stopped")
        steps = len(rig.steps)
        for paused in (1, 0):  # nor must the end of a pause
            hand.press("pause")
            yield rig.hears(Kind.PAUSE, paused)
        yield rig.turns(10)
        assert len(rig.steps) == steps and not rig.robot.moving
        hand.press("release")
        yield lambda: rig.robot.moving

    rig.run(script())
    assert rig.said == [(Kind.STOP, 1), (Kind.STOP, 1), ("pause", 1), ("pause", 0), (Kind.STOP, 0)]


@pytest.mark.parametrize("name", SOURCES)
def test_it_pauses_guides_and_turns_exploring_off(name, rig, hands):
    [hand] = hands(name)

    def script():
        yield lambda: rig.robot.moving
        hand.press("pause")
        yield lambda: not rig.robot.moving
        hand.press("pause")
        yield lambda: rig.robot.moving
        for action in (1, 2):
            hand.hold(action)
            yield rig.hears(Kind.GUIDE, action)
            yield rig.turns(5)
            assert rig.robot.applied[-3:] == [action] * 3 and rig.steps[-1].guided
            hand.let_go(action)
            yield lambda: not rig.steps[-1].guided
        hand.press("explore")
        yield lambda: not rig.agent.explore

    rig.run(script())


@pytest.mark.parametrize("name", ["terminal", "web"])
def test_it_shows_its_best_and_says_so(name, rig, hands):
    [hand] = hands(name)

    def script():
        hand.press("best")
        yield lambda: not rig.agent.learning
        yield lambda: hand.shows("its best")
        hand.press("best")
        yield lambda: rig.agent.learning

    rig.run(script())


@pytest.mark.parametrize("name", [*SOURCES[1:], OWN])
def test_a_lost_remote_stops_the_robot_and_ends_its_guidance(name, rig, hands):
    [hand] = hands(name)

    def script():
        rig.inbox.put(Kind.GUIDE, "test", 1) if name == OWN else hand.hold(1)
        yield lambda: rig.steps and rig.steps[-1].guided
        hand.vanish()
        yield rig.hears(Kind.LOST, 1)
        if name == "web":
            hand.let_go(1)  # too late for the page to see
        yield rig.turns(10)
        assert not rig.robot.moving
        if name == "terminal":  # one that has hung up cannot come back
            rig.inbox.put(Kind.STOP, "test", 0)
        else:
            hand.come_back()
            yield rig.hears(Kind.LOST, 0)
            yield rig.turns(10)
            assert not rig.robot.moving
            hand.press("release")
        yield lambda: rig.robot.moving
        assert not rig.steps[-1].guided

    rig.run(script())


@pytest.mark.browser
def test_all_work_at_once_and_any_releases_the_stop_of_another(rig, hands):
    everyone = hands(*SOURCES)

    def script():
        yield lambda: rig.robot.moving
        for hand, other in zip(everyone, everyone[1:] + everyone[:1], strict=True):
            hand.press("good")
            yield rig.hears(Kind.PRESS, 1)
            hand.press("stop")
            yield lambda: all(each.shows("Stopped") for each in everyone)
            assert not rig.robot.moving
            other.press("release")
            yield lambda: rig.robot.moving
            yield lambda: not everyone[-1].shows("Stopped")

    rig.run(script())
    assert [event.source for event in rig.events if event.kind == Kind.PRESS] == SOURCES


class SleepingClock(VirtualClock):
    """Each nap lasts as long as a real one would."""

    def nap(self, until, longest, files=()):
        if not select.select(files, [], [], 0)[0]:
            super().nap(min(until, self.now() + longest), longest)


@pytest.mark.parametrize("name", [*SOURCES, OWN])
def test_it_does_not_let_the_loop_sleep_through_a_press(name, rig, hands):
    rig.inbox.clock = clock = SleepingClock()
    [hand] = hands(name)
    heard, meter = [], Watcher()
    meter.on_event = lambda event: event.kind == Kind.PRESS and heard.append(clock.now())
    rig.sources = [*rig.sources, meter]

    def script():
        yield lambda: rig.steps and rig.steps[-1].t + 0.049 < clock.now()  # a whole wait is ahead
        pressed = clock.now()
        hand.press("good")
        time.sleep(0.3)  # for it to arrive, while the clock stands
        yield lambda: heard
        assert heard[0] - pressed <= 0.0101

    rig.run(script())


@pytest.mark.parametrize("name", ["keyboard", "terminal", "web"])
@pytest.mark.parametrize(
    ("actions", "guides"),
    [
        (Axes({"lift": (-2, 2), "grip": (0, 1)}), {1: [-2, 0], 4: [0, 1], 0: [0, 0]}),
        ([f"action {k}" for k in range(32)], {9: 9, 10: 10, 31: 31}),
    ],
    ids=["axes", "32 actions"],
)
def test_every_guide_is_in_reach_and_the_pace_can_be_changed(name, actions, guides, rig, hands):
    rig.use(actions)
    [hand] = hands(name)

    def script():
        yield lambda: rig.robot.moving
        for guide, action in guides.items():
            hand.hold(guide)
            yield lambda: rig.steps[-1].guided
            assert np.array_equal(rig.robot.applied[-1], action)
            hand.let_go(guide)
            yield lambda: not rig.steps[-1].guided
        for button, rate in [("slower", 15), ("faster", 20)]:
            hand.press(button)
            yield rig.hears(Kind.RATE, rate)
            yield lambda rate=rate: hand.shows(f"{rate} a second")

    rig.run(script())


def test_a_pads_sticks_guide_axes_in_proportion(rig, hands):
    rig.use(Axes({"forward": (-1, 3), "turn": (-2, 2)}))
    [hand] = hands("gamepad")

    def script():
        hand.push("LEFTX", 3000)  # within the dead zone
        yield rig.turns(5)
        assert not rig.events
        hand.push("LEFTY", -32768)
        hand.push("LEFTX", -19660)
        yield lambda: np.array_equal(rig.robot.applied[-1], [3, -1])
        assert rig.steps[-1].guided
        for stick in ("LEFTX", "LEFTY"):
            hand.push(stick, 0)
        yield lambda: not rig.steps[-1].guided

    rig.run(script())
