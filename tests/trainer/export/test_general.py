"""The packaged general encoder, on scenes drawn here."""

import subprocess
import sys

import numpy as np
import pytest

from dtamer.runtime import Agent
from dtamer.runtime.agent.exported import Exported
from dtamer.runtime.encoders.encoder import INPUT, MEMORY, Encoder, open_session
from dtamer.runtime.formats.checksum import MARK, SIZE

SHAPE = np.array([120, 160])
ROWS, COLUMNS = np.indices(SHAPE)
GROUNDS = {
    "plain": np.full((*SHAPE, 3), 128),
    "brown": np.full((*SHAPE, 3), (130, 90, 50)),
    "ramp": np.dstack([90 + COLUMNS / 2] * 3),
    "horizon": np.where(ROWS[..., None] < 50, (110, 150, 200), (90, 120, 80)),
    "tiles": np.random.default_rng(0).integers(110, 145, (15, 20, 3)).repeat(8, 0).repeat(8, 1),
}
COLOURS = {
    "red": (230, 20, 30),
    "orange": (255, 150, 10),
    "yellow": (240, 230, 30),
    "green": (20, 220, 40),
    "cyan": (20, 240, 240),
    "blue": (20, 40, 230),
    "purple": (220, 30, 220),
    "dark": (10, 10, 10),
    "light": (250, 250, 250),
}


@pytest.fixture(scope="module")
def general():
    return Encoder.open("general")


def draw(ground, *things, seed=0):
    """Each thing is a colour's name, its y and x from the middle, and its half side in pixels."""
    frame = GROUNDS[ground].astype(float)
    for colour, place, half in things:
        y, x = ((np.array(place) + 0.5) * SHAPE).round().astype(int)
        frame[y - half : y + half, x - half : x + half] = COLOURS[colour]
    return np.random.default_rng(seed).normal(frame, 3).clip(0, 255).astype(np.uint8)


def place_of(general, stream, colour):
    return stream.previous[3 * general.info["colours"].index(colour) :][:3]


def feature(general, features, sort, colours, axis):
    kinds = [general.info["colours"].index(colour) for colour in colours]
    return features[general.info["follows"].index([sort, kinds, axis])]


@pytest.mark.slow
@pytest.mark.parametrize("ground", GROUNDS)
@pytest.mark.parametrize("colour", COLOURS)
def test_it_follows_a_small_thing(general, ground, colour):
    stream = general.bind()
    for step, place in enumerate(np.linspace((-0.4, 0.35), (0.3, -0.4), 12)):
        features = stream.encode(draw(ground, (colour, place, 3), seed=step))
        presence, *found = place_of(general, stream, colour)
        assert presence > 0.9 and np.abs(found - place).max() < 0.02
        down, right = (feature(general, features, "motion", [colour], axis) for axis in "yx")
        assert down > 0.2 > -0.2 > right if step else down == right == 0


@pytest.mark.slow
def test_of_two_of_a_colour_it_follows_the_one_that_moves(general):
    stream = general.bind()
    for x in np.linspace(-0.3, 0.3, 20):
        stream.encode(draw("plain", ("green", (-0.4, 0.3), 6), ("green", (0.2, x), 3)))
    for _ in range(20):
        stream.encode(draw("plain", ("green", (-0.4, 0.3), 6), ("green", (0.2, 0.3), 3)))
        assert place_of(general, stream, "green") == pytest.approx([1, 0.2, 0.3], abs=0.02)


def test_an_offset_says_which_side_and_absent_kinds_say_nothing(general):
    frame = draw("plain", ("red", (0.2, 0.1), 3), ("blue", (-0.1, 0.14), 3))
    features = general.bind().encode(frame)
    down, right = (feature(general, features, "offset", ["red", "blue"], axis) for axis in "yx")
    assert down > 0.6 and right < -0.2
    seen = {general.info["colours"].index(colour) for colour in ("red", "blue")}
    absent = [not seen.issuperset(kinds) for _, kinds, _ in general.info["follows"]]
    assert not features[absent].any()


def test_any_frames_give_bounded_features_alone_as_in_a_batch(general):
    def advance(frames, memory):
        return session.run(None, {INPUT: frames, MEMORY: memory})

    session = open_session(general.data)
    frames = np.random.default_rng(0).integers(0, 256, (4, *general.info["size"], 3), np.uint8)
    frames[0], frames[1], frames[2] = 0, 255, general.prepare(draw("ramp", ("red", (0, 0), 50)))
    memory = advance(frames[::-1], np.zeros((4, general.info["memory"]), np.float32))[1]
    features, after = advance(frames, memory)
    assert np.abs(features).max() < 4 and not features[:2].any()
    places = after[:, : 3 * general.info["kinds"]].reshape(-1, 3)
    assert (places >= (0, -0.5, -0.5)).all() and (places <= (1, 0.5, 0.5)).all()
    for frame, before, found in zip(frames, memory, features, strict=True):
        assert advance(frame[None], before[None])[0][0] == pytest.approx(found, abs=1e-4)


@pytest.mark.slow
def test_an_agent_learns_on_it_and_is_exported(dtamer):
    def scenes(seed, count):
        for y, x, *decoy in np.random.default_rng(seed).uniform(-0.4, 0.4, (count, 4)):
            yield draw("tiles", ("blue", decoy, 5), ("red", (y, x), 3)), int(x > 0)

    agent = Agent("general", ["left", "right"], 0, delay="uniform:0.2,0.8", rate=1, idle=None)
    for t, (frame, wanted) in enumerate(scenes(0, 200)):
        agent.feedback(1 if agent.act(frame, t) == wanted else -1, t + 0.9)
    agent.save("agent.npz")
    dtamer("export", "agent.npz", "--out", "policy.onnx")
    policy = Exported.open("policy.onnx")
    assert np.mean([policy.act(frame, 0) == wanted for frame, wanted in scenes(1, 50)]) > 0.8


@pytest.mark.slow
def test_the_packaged_file_is_what_its_command_writes(general, tmp_path):
    module = general.info["made"]["command"].split()[2]
    subprocess.run([sys.executable, "-m", module, tmp_path / "made.onnx"], check=True)
    made = Encoder.open(tmp_path / "made.onnx")
    assert made.info == general.info and general.info["task"] is None
    assert general.data[-SIZE:].startswith(MARK)
    ours, theirs = made.bind(), general.bind()
    for step, place in enumerate(np.linspace((-0.4, 0.35), (0.3, -0.4), 20)):
        things = [(colour, place * (n / 9), 2 + n) for n, colour in enumerate(COLOURS)]
        frame = draw("tiles", *things, seed=step)
        np.testing.assert_allclose(ours.encode(frame), theirs.encode(frame), atol=2e-3)
