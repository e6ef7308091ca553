"""Whether an encoder is seen to fit, on drawn games and rooms and on the packaged ones' tasks."""

import zipfile
from contextlib import closing
from functools import cache, partial
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch

from dtamer.runtime.encoders.appearance import describe_appearance
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.encoders.fit import fits
from dtamer.runtime.encoders.preprocess import preprocess
from dtamer.runtime.tasks import open_task
from dtamer.trainer.data.collect import Footage, random_play
from dtamer.trainer.encoders.autoencoder import Autoencoder
from dtamer.trainer.encoders.checkpoint import Checkpoint
from dtamer.trainer.encoders.default.pretrain import pretrain_default
from dtamer.trainer.encoders.default.settings import Settings
from dtamer.trainer.export.encoder import export

UNRECORDED = Path(__file__).parents[2] / "formats" / "encoders-v2-places.zip"
SIDE, SEEDS = 48, range(1, 5)
NIGHT, RED, GREEN = (20, 20, 60), (250, 60, 60), (60, 220, 90)
BLACK, WHITE = (0, 0, 0), (255, 255, 255)


def game(seed, count=60, ground=NIGHT, ball=RED, paddle=GREEN):
    """A ball of four pixels falls towards a paddle that wanders."""
    rng, frames, left = np.random.default_rng(seed), np.full((count, SIDE, SIDE, 3), ground), 18
    for step, frame in enumerate(frames):
        if not (y := step * 2 % 40):
            x = rng.integers(SIDE - 2)
        left = np.clip(left + rng.choice([-3, 3]), 0, SIDE - 12)
        frame[y : y + 2, x : x + 2], frame[44:47, left : left + 12] = ball, paddle
    return frames.astype(np.uint8)


pong = partial(game, ground=BLACK, ball=WHITE, paddle=WHITE)


def maze(seed):
    """Another game in pong's colours."""
    frames = pong(seed)
    frames[:, 8:40:8, 4:44] = WHITE
    return frames


def room(seed, count=60, wall=(170, 150, 120), floor=(90, 70, 60), exposure=1.0, noise=3):
    """A camera that pans along a patterned wall, with a red thing on the floor."""
    rng = np.random.default_rng(seed)
    pattern = np.random.default_rng(0).uniform(0.8, 1.2, (8, 40, 1)).repeat(6, 0).repeat(5, 1)
    around = pattern * np.where(np.arange(SIDE)[:, None, None] < 20, wall, floor)
    around[28:34, 100:106] = RED
    headings = np.abs((rng.integers(300) + 3 * np.arange(count)) % 300 - 150)
    frames = np.array([around[:, x : x + SIDE] for x in headings])
    return rng.normal(frames * exposure, noise).clip(0, 255).astype(np.uint8)


def grey_room(seed, count=60):
    return (room(seed, count) @ (77, 150, 29) // 256).astype(np.uint8)[..., None].repeat(3, 3)


def inverted(scene):
    return lambda seed: 255 - scene(seed)


def swapped(scene):
    return lambda seed: scene(seed)[..., ::-1]


def at_rest(scene):
    return lambda seed: scene(seed)[:1]


@pytest.fixture(scope="module")
def encoder_of(tmp_path_factory):
    """Pretrained on seed 0 of a scene. Those with no record were made by an earlier release."""

    @cache
    def make(scene):
        path, frames = tmp_path_factory.mktemp("made") / "a.pt", scene(0, 600)
        footage = Footage(frames, np.zeros(len(frames), np.int64), None, (SIDE, SIDE))
        checkpoint = pretrain_default(footage, 600, 0, path, {}, settings=Settings(steps=100))
        export(checkpoint, path.with_suffix(".onnx"))
        return path.with_suffix(".onnx")

    def load(scene, recorded=True):
        if recorded:
            return Encoder.open(make(scene))
        name = f"{'pong' if scene is pong else scene.__name__}.onnx"
        return Encoder(zipfile.Path(UNRECORDED, name).read_bytes(), name)

    return load


def verdicts(encoder, scene):
    return {fits(encoder, list(scene(seed))) for seed in SEEDS}


ALIKE = {
    "other seeds": (game, game),
    "in black and white": (pong, pong),
    "a moving view": (room, room),
    "a noisier camera": (room, partial(room, noise=7)),
    "less light": (room, partial(room, exposure=0.8)),
    "more light": (room, partial(room, exposure=1.2)),
    "a robot at rest": (room, at_rest(room)),
    "colour, after a grey recording": (grey_room, room),
}
BLINDING = {
    "inverted": (game, inverted(game)),
    "inverted black and white": (pong, inverted(pong)),
    "swapped channels": (game, swapped(game)),
    "a background like the ball": (game, partial(game, ground=(200, 70, 70))),
    "a ball like the background": (game, partial(game, ball=(90, 90, 255))),
    "another size": (game, lambda seed: game(seed).repeat(2, 1)),
}
UNLIKE = {
    "a new background": (game, partial(game, ground=(70, 40, 20))),
    "a recoloured ball": (game, partial(game, ball=(250, 220, 40))),
    "a recoloured ball, in black and white": (pong, partial(pong, ball=RED)),
    "another game": (game, pong),
    "another game in the same colours": (pong, maze),
    "an inverted room": (room, inverted(room)),
    "a camera that gives BGR": (room, at_rest(swapped(room))),
    "another room": (room, at_rest(partial(room, wall=(130, 150, 170), floor=(70, 80, 70)))),
    "its colours in another room": (
        room,
        at_rest(partial(room, wall=(90, 70, 60), floor=(170, 150, 120))),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize(("made_on", "shown"), ALIKE.values(), ids=ALIKE)
def test_the_same_scene_fits(made_on, shown, recorded, encoder_of):
    assert verdicts(encoder_of(made_on, recorded), shown) == {True}


@pytest.mark.slow
@pytest.mark.parametrize("case", BLINDING | UNLIKE)
def test_another_scene_does_not(case, encoder_of):
    made_on, shown = (BLINDING | UNLIKE)[case]
    assert verdicts(encoder_of(made_on), shown) == {False}


@pytest.mark.parametrize(("made_on", "shown"), BLINDING.values(), ids=BLINDING)
def test_an_encoder_with_no_record_is_seen_to_be_blind(made_on, shown, encoder_of):
    assert verdicts(encoder_of(made_on, recorded=False), shown) == {False}


@pytest.mark.parametrize("damage", [{"colours": [10**6]}, {"least": [0, 1]}, {"drift": None}])
def test_a_damaged_record_fits_nothing(damage, encoder_of):
    encoder = encoder_of(game)
    encoder.info["appearance"] |= damage
    assert not fits(encoder, list(game(1)))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bowling", "catch"])
def test_a_packaged_encoder_fits_its_task_but_not_in_other_colours(name):
    encoder = Encoder.open(name)
    with closing(open_task(encoder.info["task"], 0)) as task:
        for seed in range(8):
            task.reseed(seed)
            frames = np.array([step[0] for step in islice(random_play(task, seed), 61)])
            assert fits(encoder, list(frames))
            assert not fits(encoder, list(255 - frames))
            assert not fits(encoder, list(frames[..., ::-1]))


@pytest.mark.slow
def test_an_encoder_of_grey_stacks_is_judged_by_its_record_or_else_its_range(tmp_path):
    """The paper's, standardised but not trained."""
    prepared = np.array([preprocess(frame) for frame in pong(0, 200)])
    stacks = torch.from_numpy(prepared[:32].reshape(16, 2, 160, 160))
    torch.manual_seed(0)
    model = Autoencoder().eval()
    model.encoder[-4].bias.data += 0.5  # which keeps the last ReLU alive
    model.standardise([stacks])
    info = {"task": None, "frame_shape": None, "crop": None}
    export(Checkpoint(model, info, stacks[:2]), tmp_path / "a.onnx")
    encoder = Encoder.open(tmp_path / "a.onnx")
    assert fits(encoder, list(pong(0, 16)))
    assert not fits(encoder, list(255 - pong(0, 16)))
    encoder.info["appearance"] = describe_appearance(prepared)
    assert verdicts(encoder, pong) == {True}
    assert verdicts(encoder, inverted(pong)) == verdicts(encoder, maze) == {False}
