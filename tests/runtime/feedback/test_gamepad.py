import pytest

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


def test_no_pad_gets_one_line(refused, tmp_path, monkeypatch):
    monkeypatch.setenv("SDL_GAMECONTROLLER_IGNORE_DEVICES_EXCEPT", "0x0001/0x0001")
    line = refused("train", "--env", "dtamer/Catch-v0", "--feedback", "gamepad", "--headless")
    assert "no gamepad: plug one in" in line
    assert not list(tmp_path.iterdir())
