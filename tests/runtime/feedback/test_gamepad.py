import pytest

from dtamer.runtime import Axes, service
from dtamer.runtime.agent.actor import StillActor
from dtamer.runtime.control.events import Kind
from dtamer.runtime.feedback import gamepad
from dtamer.runtime.feedback.gamepad import DIRECTIONS, assign_directions


@pytest.mark.parametrize(
    ("actions", "expected"),
    [
        ("stop forward left right", {"up": 1, "left": 2, "right": 3, "down": 0}),
        ("noop bowl up down", {"up": 2, "down": 3, "left": 1, "right": 0}),
        ("a b c d e f", {"up": 1, "down": 2, "left": 3, "right": 4}),
    ],
)
def test_the_pad_guides_by_name_and_then_in_order(actions, expected):
    guides = assign_directions(actions.split())
    assert {DIRECTIONS[key][0]: action for key, action in guides.items()} == expected


@pytest.mark.slow
def test_buttons_go_by_place_and_playstation_pads_may_rumble(hands, monkeypatch):
    for hint in gamepad.HINTS:
        monkeypatch.delenv(hint, raising=False)
    [pad] = hands("gamepad")
    assert "FC30 Pro,a:b1,b:b0," in pad.call("mapping", "03000000c82d00000090000011010000")
    for model in (4, 5):
        assert pad.call("hint", f"SDL_JOYSTICK_HIDAPI_PS{model}_RUMBLE")


@pytest.mark.slow
def test_good_ends_a_tour(rig, hands):
    def script():
        pad.press("bad")
        yield rig.hears(Kind.IGNORED, -1)
        yield rig.turns(3)
        pad.press("good")
        yield lambda: False

    rig.agent = StillActor(rig.robot.spec.actions, "Carry it.")
    [pad] = hands("gamepad")
    with pytest.raises(AssertionError, match="the loop ended"):
        rig.run(script())
    assert rig.said == [(Kind.IGNORED, -1), (Kind.IGNORED, 1), (Kind.QUIT, 0)]


@pytest.mark.slow
def test_no_pad_gets_one_line(refused, tmp_path, monkeypatch):
    monkeypatch.setenv("SDL_GAMECONTROLLER_IGNORE_DEVICES_EXCEPT", "0x0001/0x0001")
    line = refused("train", "--env", "dtamer/Catch-v0", "--feedback", "gamepad", "--headless")
    assert "no gamepad: plug one in" in line
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_service_waits_for_its_pad(rig, hands, monkeypatch):
    def plug_in(seconds):
        assert not hasattr(rig.hands[1].remote, "buttons")  # whose release would be kept till now
        (pad := rig.hands[0]).pick_up()
        pad.come_back()
        pad.pick_up = lambda: None

    monkeypatch.setenv("PUPPET_late", "1")
    monkeypatch.setattr(service, "time", type("", (), {"sleep": plug_in}))
    rig.use(["idle", "left", "right"], robot=True)
    with service.as_service():
        pad, _ = hands("gamepad", "buttons.py")

    def script():
        yield rig.turns(5)
        assert "Waiting, as there is no gamepad" in rig.printed and not rig.robot.applied
        pad.press("release")
        yield lambda: rig.robot.moving

    rig.run(script())


@pytest.mark.slow
def test_six_axes_can_each_be_guided_both_ways(rig, hands):
    rig.use(Axes(dict.fromkeys(["pan", "lift", "elbow", "flex", "roll", "gripper"], (-1, 1))))
    [pad] = hands("gamepad")

    def script():
        for sign, trigger, other, key in [
            (1, "RIGHT", "LEFT", "UP"),
            (-1, "LEFT", "RIGHT", "DOWN"),
        ]:
            for stick, way in {"LEFTX": 1, "RIGHTY": -1, "LEFTY": -1, "RIGHTX": 1}.items():
                pad.push(stick, sign * way * 19660)
            pad.push(f"TRIGGER{trigger}", 32767)
            pad.push(f"TRIGGER{other}", -32768)
            pad.call("button", f"DPAD_{key}", 1)
            wanted = [sign * share for share in (0.5, 0.5, 0.5, 0.5, 1, 1)]
            yield lambda wanted=wanted: rig.steps and rig.steps[-1].applied.tolist() == wanted
            pad.call("button", f"DPAD_{key}", 0)

    rig.run(script())
