"""The default autoencoder's places, on drawn scenes whose truth is known."""

import json
from dataclasses import replace
from itertools import product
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
from dtamer.trainer.encoders.default import pretrain
from dtamer.trainer.encoders.default.model import Model
from dtamer.trainer.encoders.default.picture import draw_attention
from dtamer.trainer.encoders.default.places.features import Features, candidate_names
from dtamer.trainer.encoders.default.settings import Settings
from dtamer.trainer.encoders.default.train import fit
from dtamer.trainer.encoders.default.view import input_size, survey
from dtamer.trainer.export.encoder import _to_onnx, export

KEPT = Path(__file__).parents[2] / "formats" / "checkpoint-v4.pt"
QUICK = Settings(colours=24)
COUNT, SIDE = 300, 48
FLOOR, RED, BLUE, WHITE = (110, 100, 90), (220, 30, 30), (30, 60, 220), (250, 250, 250)


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    """None of these frames needs the backbone."""
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)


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
    memory, rows = torch.zeros(1, model.memory), []
    for frame in torch.from_numpy(frames):
        features, memory = model(frame[None], memory)
        rows.append(features[0].numpy())
    return np.array(rows)


def names(model):
    return model.describe()["follows"]


def best_match(model, frames, truth, sort):
    """The strongest correlation of the truth with a single feature of this sort."""
    families = [each == sort for each, _, _ in names(model)]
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
    assert model.slots == 2 and not figures["view_moves"] and not model.scene
    for truth in (*ball.T, *block.T):
        assert best_match(model, frames, truth, "place") > 0.98
    assert best_match(model, frames, np.diff(ball[:, 1], prepend=ball[0, 1]), "motion") > 0.9
    assert best_match(model, frames, np.sign(ball - block - 3)[:, 0], "offset") > 0.9
    assert features_of(model, frames).std(0).max() == pytest.approx(
        Settings().offset_scale, abs=0.05
    )


@pytest.mark.slow
def test_places_are_the_same_in_dimmer_and_warmer_light(room):
    frames, (model, figures), ball, block = room
    assert min(figures["gains"]) > 1
    dusk = (frames * (0.7, 0.6, 0.45)).astype(np.uint8)
    for truth in (*ball.T, *block.T):
        assert best_match(model, dusk, truth, "place") > 0.98


@pytest.mark.slow
def test_a_fixed_camera_is_lost_in_another_room_or_the_dark_and_a_game_never(room):
    frames, (model, _), _, _ = room

    def novelty(frames):
        frames = torch.from_numpy(frames.astype(np.uint8))
        return model(frames, torch.zeros(len(frames), model.memory))[1][:, 3 * model.slots]

    assert novelty(frames).max() < 1 and novelty(frames * (0.7, 0.6, 0.45)).max() < 1
    other = np.where(np.arange(SIDE)[:, None, None] < 20, (200, 210, 230), frames)
    assert novelty(other).min() > 1 and novelty(frames * 0.05).min() > 1
    assert novelty(np.full_like(frames, (140, 60, 50))).min() > 1  # a finger
    assert not fitted(scene((RED, (4, 4), walk(0)))).model.novelty


@pytest.mark.slow
def test_nothing_is_followed_in_frames_that_do_not_follow_one_another():
    footage = Footage(scene((RED, (4, 4), walk(0))), np.arange(COUNT), None)
    assert fit(footage, QUICK, 0).figures["gains"] == [0]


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
    assert fitted(frames, static_saliency=0).model.slots == 1


@pytest.mark.slow
def test_the_layout_tells_which_of_them_stand():
    """Each of five pins falls by itself, so neither their number nor their centre tells."""
    standing = np.random.default_rng(1).random((COUNT // 30, 5)).repeat(30, 0) > 0.2
    standing[:150] = ~np.eye(5, dtype=bool).repeat(30, 0)
    pins = [
        (WHITE, (3, 2), np.where(standing[:, [pin]], (8 + 7 * pin, 38), -1)) for pin in range(5)
    ]
    model = fitted(scene((RED, (3, 3), walk(0, 2, SIDE - 3)), *pins), lasting=0.8).model
    every = np.array(list(product([False, True], repeat=5)))
    frames = scene()[: len(every)]
    for frame, own in zip(frames, every, strict=True):
        for pin in np.flatnonzero(own):
            frame[8 + 7 * pin : 11 + 7 * pin, 38:40] = WHITE
    layout = features_of(model, frames)[:, [family == "layout" for family, _, _ in names(model)]]
    inputs = np.column_stack([layout, np.ones(len(layout))])
    np.testing.assert_allclose(inputs @ np.linalg.lstsq(inputs, every)[0], every, atol=0.05)


@pytest.mark.slow
def test_of_two_like_things_on_the_same_ground_it_keeps_to_one():
    turns = np.arange(COUNT)[:, None] / 12 + (0, np.pi / 2)
    first, second = ((22 + side * 16 * np.sin(turns)).round().astype(int) for side in (1, -1))
    frames = scene((RED, (4, 4), first), (RED, (4, 4), second))
    model = fitted(frames, split_above=99).model
    assert best_match(model, frames, first[:, 1], "place") > 0.99
    assert model.memory > fitted(scene((RED, (4, 4), first))).model.memory == 3


@pytest.mark.slow
def test_two_things_that_chase_one_another_are_two_slots():
    leader = walk(0, 6, 36)
    frames = scene((RED, (4, 4), leader), (BLUE, (4, 4), np.roll(leader, 4, 0)))
    assert fitted(frames).model.slots == 2


@pytest.mark.slow
def test_a_score_that_never_changed_in_training_does_not_move_a_paddle():
    paddle = walk(0, 12) * (1, 0) + (0, 42)
    frames = scene((WHITE, (6, 2), paddle), (WHITE, (5, 3), np.full((COUNT, 2), (2, 20))))
    model, scored = fitted(frames).model, frames.copy()
    scored[:, 2:7, 14:18] = WHITE
    np.testing.assert_allclose(features_of(model, scored), features_of(model, frames), atol=1e-5)


@pytest.mark.slow
def test_nor_does_one_that_changed_once():
    """The settings stand for long footage, in which that was rare."""
    paddle, late = walk(0, 14) * (1, 0) + (0, 42), np.arange(COUNT)[:, None] >= COUNT - 20
    frames = scene((WHITE, (6, 2), paddle), (WHITE, (6, 3), np.where(late, (1, 32), -1)))
    scored = scene((WHITE, (6, 2), paddle), (WHITE, (6, 3), np.full((COUNT, 2), (1, 32))))

    def match(**settings):
        model = fitted(frames, split_above=99, rivalry=0.5, visited=0.3, **settings).model
        return best_match(model, scored, paddle[:, 0], "place")

    assert match() > 0.99 and not match(lively=99) > 0.9


@pytest.mark.slow
def test_a_thing_that_mostly_sits_still_is_seen_there_and_its_absence_too():
    places, steps = walk(0), np.arange(COUNT)
    places[steps % 100 < 70], places[steps % 100 >= 90] = (5, 5), -1
    frames = scene((RED, (4, 4), places))
    model, there = fitted(frames).model, places[:, 0] >= 0
    assert model.slots == 1 and best_match(model, frames, there, "presence") > 0.99
    moving = [sort in ("place", "motion") for sort, _, _ in names(model)]
    assert np.abs(features_of(model, frames)[~there][:, moving]).max() < 0.3


@pytest.mark.slow
def test_a_faint_thing_that_the_actions_move_comes_first():
    body = walk(1) * (1, 0) + (0, 44)
    frames = scene((RED, (4, 4), walk(0)), ((60, 55, 50), (2, 1), body))
    actions = np.sign(np.diff(body[:, :1], axis=0, append=0)).astype(np.float32)

    def deviation(footage, slot):
        model = fit(footage, QUICK, 0).model
        own = [named == ("place", [slot], "y") for named in names(model)]
        return np.abs(
            np.cov(features_of(model, frames)[:, own].sum(1), body[:, 0] / body[:, 0].std())[0, 1]
        )

    moved = deviation(replace(footage_of(frames), actions=actions), 0)
    assert moved > 0.8 and deviation(footage_of(frames), 1) < 0.6 * moved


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
    assert not survey(footage_of(rng.normal(60, 12, frames.shape).astype(np.uint8)), QUICK).moves


@pytest.mark.slow
def test_an_encoder_made_from_grey_frames_follows_a_camera_that_gives_colour():
    frames = scene((BLUE, (5, 5), walk(0)), ((250, 250, 30), (5, 5), walk(1)))
    grey = (frames @ (77, 150, 29) // 256).astype(np.uint8)[..., None].repeat(3, 3)
    model = fitted(grey).model
    assert model.slots == 2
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
    assert input_size(footage, False, False, QUICK) == size


def test_frames_of_any_size_and_colour_are_stored_like_the_first():
    prepare = InColour()
    shapes = [prepare(np.zeros(shape, np.uint8)).shape for shape in [(6, 8), (20, 9, 3)]]
    assert shapes == [(6, 8, 3)] * 2


@pytest.mark.slow
@pytest.mark.parametrize("sort", ["one pixel", "noise"])
def test_frames_with_nothing_to_follow_get_a_warning_and_a_working_encoder(sort, tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(100, 12, 12, 3), dtype=np.uint8)
    frames = {"one pixel": noise[:, :1, :1], "noise": noise}[sort]
    checkpoint = pretrain.pretrain_default(
        footage_of(frames), 60, 0, tmp_path / "a.pt", {}, settings=QUICK
    )
    assert pretrain.assess(checkpoint)[1] == pretrain.LEARNED_NOTHING
    draw_attention(checkpoint)
    export(load_checkpoint(tmp_path / "a.pt"), tmp_path / "a.onnx")
    assert np.isfinite(Encoder.open(tmp_path / "a.onnx").bind().encode(noise[0])).all()


@pytest.mark.slow
def test_the_exported_file_gives_every_candidate_feature_as_torch_does(room, tmp_path):
    frames, (trained, _), _, _ = room
    frames = np.concatenate([frames[:20], scene()[:1], 255 - frames[:2]])
    count = len(candidate_names(2, QUICK))
    every = {"chosen": torch.arange(count), "mean": torch.zeros(count), "scale": torch.ones(count)}
    features = Features(QUICK, **trained.features.state_dict() | every)
    model = Model(trained.size, False, QUICK, **dict(trained.named_children(), features=features))
    info = {"task": None, "frame_shape": None, "crop": None, "made": {}}
    export(Checkpoint(model, info, torch.from_numpy(frames)), tmp_path / "a.onnx")
    stream = Encoder.open(tmp_path / "a.onnx").bind()
    found = [stream.encode(frame) for frame in frames]
    np.testing.assert_allclose(found, features_of(model, frames), atol=3e-3)


@pytest.mark.slow
def test_an_export_that_differs_from_torch_is_not_written(tmp_path, monkeypatch):
    other = _to_onnx(checkpoint := load_checkpoint(KEPT))
    checkpoint.model.features.mean += 0.01
    monkeypatch.setattr("dtamer.trainer.export.encoder._to_onnx", lambda _: other)
    with pytest.raises(InputError, match="differ from torch's"):
        export(checkpoint, tmp_path / "a.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_pretrain_takes_an_old_grey_recording_and_draws_what_it_follows(dtamer):
    frames = scene((WHITE, (5, 5), walk(0)))[:100]
    header = {"kind": "recording", "version": 1, "size": 160, "task": None, "crop": None}
    Path("old").mkdir()
    Path("old/recording.json").write_text(json.dumps(header | {"frame_shape": [SIDE, SIDE]}))
    np.save("old/00000-00000.npy", [preprocess(frame) for frame in frames])
    assert "Kinds of thing: 1. It follows 1 " in dtamer(
        "pretrain", "--frames", "old", "--minutes", 0.002
    )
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
