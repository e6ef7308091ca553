"""The places autoencoder, on drawn scenes whose truth is known."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image

from dtamer.cli.main import main
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.encoders.preprocess import preprocess
from dtamer.runtime.errors import InputError
from dtamer.trainer.data.collect import Footage, InColour
from dtamer.trainer.encoders.checkpoint import Checkpoint, load_checkpoint
from dtamer.trainer.encoders.places import pretrain
from dtamer.trainer.encoders.places.features import Features
from dtamer.trainer.encoders.places.picture import draw_places
from dtamer.trainer.encoders.places.settings import Settings
from dtamer.trainer.encoders.places.train import fit
from dtamer.trainer.encoders.places.view import input_size, view_moves
from dtamer.trainer.export.encoder import export

KEPT = Path(__file__).parents[2] / "formats" / "checkpoint-v2.pt"
QUICK = Settings(steps=15, colours=24)
COUNT, SIDE = 300, 48
FLOOR, RED, BLUE, WHITE = (110, 100, 90), (220, 30, 30), (30, 60, 220), (250, 250, 250)


def walk(seed, low=2, high=SIDE - 10):
    """A place that bounces between two bounds, at about a pixel a step."""
    rng, span = np.random.default_rng(seed), high - low
    travelled = rng.uniform(0, span, 2) + np.arange(COUNT)[:, None] * rng.uniform(0.6, 1.4, 2)
    return (low + np.abs(travelled % (2 * span) - span)).round().astype(int)


def scene(*things):
    """Each thing is its colour, its height and width, and its places. A place below 0 hides it."""
    frames = np.full((COUNT, SIDE, SIDE, 3), FLOOR, np.uint8)
    for colour, (height, width), places in things:
        for frame, (y, x) in zip(frames, places, strict=True):
            if y >= 0:
                frame[y : y + height, x : x + width] = colour
    return frames


def footage_of(frames):
    return Footage(frames, np.zeros(len(frames), np.int64), None)


def fitted(frames, **settings):
    return fit(footage_of(frames), replace(QUICK, **settings), 0)


@torch.no_grad()
def features_of(model, frames):
    frames = torch.from_numpy(frames)
    memory = model(frames, torch.zeros(len(frames), model.memory))[1].roll(1, 0)
    memory[0] = 0
    return model(frames, memory)[0].numpy()


def best_match(model, frames, truth, sort):
    """The strongest correlation of the truth with a single feature of this sort."""
    families = [each == sort for each, _, _ in model.features.describe()]
    columns = features_of(model, frames)[:, families].T
    return max((abs(np.corrcoef(column, truth)[0, 1]) for column in columns), default=0)


@pytest.fixture(scope="module")
def room():
    """A ball of two pixels, a block of two colours, a shadow, drifting exposure and noise."""
    ball, block, shadow = walk(0), walk(1), walk(2, 0, SIDE - 20)
    frames = scene((BLUE, (8, 8), block), (WHITE, (4, 4), block + 2), (RED, (1, 2), ball)) * 1.0
    for frame, (y, x) in zip(frames, shadow, strict=True):
        frame[y : y + 20, x : x + 20] *= 0.8
    frames *= 1 + 0.1 * np.sin(np.arange(COUNT) / 9)[:, None, None, None]
    frames += np.random.default_rng(0).normal(0, 3, frames.shape)
    frames = frames.clip(0, 255).astype(np.uint8)
    return frames, fitted(frames), ball, block


@pytest.mark.slow
def test_each_thing_is_one_slot_whatever_its_size_and_light_is_none(room):
    frames, (model, figures), ball, block = room
    assert model.locator.slots == 2 and not figures["view_moves"]
    for truth in (*ball.T, *block.T):
        assert best_match(model, frames, truth, "place") > 0.98
    assert best_match(model, frames, np.diff(ball[:, 1], prepend=ball[0, 1]), "motion") > 0.9
    assert best_match(model, frames, np.sign(ball - block - 3)[:, 0], "offset") > 0.9
    assert 0.5 < features_of(model, frames).std(0).max() < 1.5


def test_training_lowers_the_held_out_loss_and_reaches_the_encoder(room):
    _, (model, figures), _, _ = room
    assert figures["loss"] < 1.1 * figures["untrained_loss"] < 0
    assert model.locator.threshold.exp().min() < QUICK.threshold * 0.7  # for the ball


@pytest.mark.slow
def test_two_things_of_one_colour_are_told_apart_by_place():
    left, right = walk(0) * (1, 0) + (0, 3), walk(1) * (1, 0) + (0, 42)
    frames = scene((WHITE, (6, 2), left), (WHITE, (6, 2), right))
    model = fitted(frames).model
    assert min(best_match(model, frames, each[:, 0], "place") for each in (left, right)) > 0.99


STANDING = np.resize(np.repeat([5, 3, 1, 0], [40, 30, 24, 6]), COUNT)
PINS = [  # a column, which falls from its ends inwards and is set up again
    (WHITE, (3, 2), np.where(STANDING[:, None] > pin, (y, 38), -1))
    for pin, y in enumerate([20, 10, 30, 15, 25])
]


@pytest.mark.slow
def test_a_thing_that_passes_one_of_its_colour_that_stands_in_its_place_is_kept_whole():
    ball = walk(0, 2, SIDE - 3)
    frames = scene((WHITE, (3, 3), ball), *PINS)
    model = fitted(frames).model
    assert min(best_match(model, frames, truth, "place") for truth in ball.T) > 0.98


@pytest.mark.slow
def test_a_still_thing_whose_amount_changes_is_kept():
    frames = scene((RED, (4, 4), walk(0, 2, 28)), *PINS)
    assert best_match(fitted(frames).model, frames, STANDING, "size") > 0.95
    assert fitted(frames, static_saliency=0).model.locator.slots == 1


@pytest.mark.slow
def test_two_things_that_chase_one_another_are_two_slots():
    leader = walk(0, 6, 36)
    frames = scene((RED, (4, 4), leader), (BLUE, (4, 4), np.roll(leader, 4, 0)))
    assert fitted(frames).model.locator.slots == 2


@pytest.mark.slow
def test_a_score_that_never_changed_in_training_does_not_move_a_paddle():
    paddle = walk(0, 12) * (1, 0) + (0, 42)
    frames = scene((WHITE, (6, 2), paddle), (WHITE, (5, 3), np.full((COUNT, 2), (2, 20))))
    model, scored = fitted(frames).model, frames.copy()
    scored[:, 2:7, 14:18] = WHITE
    np.testing.assert_array_equal(features_of(model, scored), features_of(model, frames))


@pytest.mark.slow
def test_a_thing_that_mostly_sits_still_is_seen_there_and_its_absence_too():
    places, steps = walk(0), np.arange(COUNT)
    places[steps % 100 < 70], places[steps % 100 >= 90] = (5, 5), -1
    frames = scene((RED, (4, 4), places))
    model, there = fitted(frames).model, places[:, 0] >= 0
    assert model.locator.slots == 1 and best_match(model, frames, there, "presence") > 0.99
    moving = [sort in ("place", "motion") for sort, _, _ in model.features.describe()]
    assert np.abs(features_of(model, frames)[~there][:, moving]).max() < 0.3


@pytest.mark.slow
def test_a_faint_thing_that_the_actions_move_comes_first():
    body = walk(1) * (1, 0) + (0, 44)
    frames = scene((RED, (4, 4), walk(0)), ((60, 55, 50), (2, 1), body))
    actions = np.sign(np.diff(body[:, :1], axis=0, append=0)).astype(np.float32)

    def deviation(footage, slot):
        model = fit(footage, QUICK, 0).model
        own = [named == ("place", [slot], "y") for named in model.features.describe()]
        return np.abs(
            np.cov(features_of(model, frames)[:, own].sum(1), body[:, 0] / body[:, 0].std())[0, 1]
        )

    assert deviation(footage_of(frames), 1) < 0.5
    assert deviation(replace(footage_of(frames), actions=actions), 0) > 0.8


@pytest.mark.slow
def test_the_way_that_a_triangle_points_is_a_feature():
    frames, down = scene(), np.arange(COUNT) // 7 % 2 == 0
    triangle = np.abs(np.arange(9) - 4) <= np.arange(9)[:, None] / 2
    for frame, (y, x), flipped in zip(frames, walk(0), down, strict=True):
        frame[y : y + 9, x : x + 9][triangle[::-1] if flipped else triangle] = RED
    assert best_match(fitted(frames).model, frames, down, "skew") > 0.95


@pytest.mark.slow
def test_a_moving_view_gets_zones_and_noise_is_not_movement():
    rng, heading = np.random.default_rng(0), walk(0, 0, 150)[:, 0]
    wall = (FLOOR * rng.uniform(0.8, 1.2, (8, 40, 1))).repeat(6, 0).repeat(5, 1).astype(np.uint8)
    wall[20:26, 100:104] = RED
    frames = np.array([wall[:, x : x + SIDE] for x in heading])
    model, figures = fitted(frames)
    assert figures["view_moves"]
    assert best_match(model, frames, (frames[:, 22, 22:26] == RED).all(2).any(1), "zone") > 0.9
    assert not view_moves(rng.normal(60, 12, frames.shape).astype(np.uint8), QUICK)


@pytest.mark.slow
def test_an_encoder_made_from_grey_frames_follows_a_camera_that_gives_colour():
    frames = scene((BLUE, (5, 5), walk(0)), ((250, 250, 30), (5, 5), walk(1)))
    grey = (frames @ (77, 150, 29) // 256).astype(np.uint8)[..., None].repeat(3, 3)
    model = fitted(grey).model
    assert model.locator.slots == 2
    np.testing.assert_allclose(features_of(model, frames), features_of(model, grey), atol=1e-3)


@pytest.mark.parametrize(
    ("shape", "crop", "size"),
    [
        ((210, 160), (80, 176, 0, 160), (48, 80)),
        ((400, 600), None, (80, 120)),
        ((3, 5), None, (3, 5)),
        ((2, 8000), None, (1, 160)),
    ],
)
def test_a_fixed_view_is_thinned_evenly(shape, crop, size):
    footage = replace(footage_of(scene()), frame_shape=shape, crop=crop)
    assert input_size(footage, False, QUICK) == size


def test_frames_of_any_size_and_colour_are_stored_like_the_first():
    prepare = InColour()
    shapes = [prepare(np.zeros(shape, np.uint8)).shape for shape in [(6, 8), (20, 9, 3)]]
    assert shapes == [(6, 8, 3)] * 2


@pytest.mark.slow
@pytest.mark.parametrize("sort", ["one pixel", "noise"])
def test_frames_with_nothing_to_follow_get_a_warning_and_a_working_encoder(sort, tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(100, 12, 12, 3), dtype=np.uint8)
    frames = {"one pixel": noise[:, :1, :1], "noise": noise}[sort]
    checkpoint = pretrain.pretrain_places(
        footage_of(frames), 60, 0, tmp_path / "a.pt", {}, settings=QUICK
    )
    assert pretrain.assess(checkpoint)[1] == pretrain.LEARNED_NOTHING
    draw_places(checkpoint)
    export(load_checkpoint(tmp_path / "a.pt"), tmp_path / "a.onnx")
    assert np.isfinite(Encoder.open(tmp_path / "a.onnx").bind().encode(noise[0])).all()


def test_the_exported_file_gives_every_candidate_feature_as_torch_does(room, tmp_path):
    frames, (trained, _), _, _ = room
    frames = np.concatenate([frames[:20], scene()[:1], 255 - frames[:2]])
    count = 2 * 13 + 2  # of two slots, and between them
    features = Features(2, count, QUICK)
    features.chosen, features.scale = torch.arange(count), torch.ones(count)
    model = type(trained)(trained.locator, trained.decoder, features)
    info = {"task": None, "frame_shape": None, "crop": None, "made": {}}
    export(Checkpoint(model, info, torch.from_numpy(frames)), tmp_path / "a.onnx")
    stream = Encoder.open(tmp_path / "a.onnx").bind()
    found = [stream.encode(frame) for frame in frames]
    np.testing.assert_allclose(found, features_of(model, frames), atol=3e-3)


def test_an_export_that_differs_from_torch_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr("dtamer.trainer.export.places.EPSILON", 1.0)
    with pytest.raises(InputError, match="differ from torch's"):
        export(load_checkpoint(KEPT), tmp_path / "a.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_pretrain_takes_an_old_grey_recording_and_draws_what_it_follows(dtamer):
    frames = scene((WHITE, (5, 5), walk(0)))[:100]
    header = {"kind": "recording", "version": 1, "size": 160, "task": None, "crop": None}
    Path("old").mkdir()
    Path("old/recording.json").write_text(json.dumps(header | {"frame_shape": [SIDE, SIDE]}))
    np.save("old/00000-00000.npy", [preprocess(frame) for frame in frames])
    assert "Kinds of thing: 1." in dtamer("pretrain", "--frames", "old", "--minutes", 0.002)
    assert (np.array(Image.open("checkpoints/old.pt.png")) == (255, 70, 70)).all(2).any()
    assert "arch: places" in dtamer("inspect", "checkpoints/old.pt")
    dtamer("export")
    stream = Encoder.open("encoders/old.onnx").bind()
    places = np.array([stream.encode(frame) for frame in frames], float)
    assert max(np.corrcoef(column, walk(0)[:100, 0])[0, 1] for column in places.T) > 0.99


@pytest.mark.slow
def test_pretrain_warns_when_it_has_learned_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("noise.npy", np.random.default_rng(0).integers(256, size=(100, 16, 16, 3), dtype="u1"))
    result = CliRunner().invoke(main, ["pretrain", "--frames", "noise.npy", "--minutes", "0.001"])
    assert result.exit_code == 0 and "has learned nothing" in result.stderr
