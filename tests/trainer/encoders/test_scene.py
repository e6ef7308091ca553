"""The default autoencoder's scene and novelty, on a camera that pans across photographs."""

import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from skimage import data

from dtamer.cli.main import main
from dtamer.runtime import Agent
from dtamer.runtime.agent.exported import Exported
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.encoders.fit import fits
from dtamer.trainer.data.collect import Footage
from dtamer.trainer.encoders.checkpoint import load_checkpoint
from dtamer.trainer.encoders.default import backbone, pretrain
from dtamer.trainer.encoders.default.picture import draw_attention
from dtamer.trainer.encoders.default.settings import Settings
from dtamer.trainer.encoders.default.view import survey
from dtamer.trainer.export.encoder import export

pytestmark = pytest.mark.slow
HEIGHT, WIDTH = 60, 80
GREEN = 20, 230, 40


def pan(photograph, count, seed, ball=False):
    """Frames, and where in the photograph each is from 0 to 1. A small ball may roam the view."""
    rng, picture = np.random.default_rng(seed), photograph()[::2, ::2]
    picture = np.dstack([picture] * 3) if picture.ndim == 2 else picture
    phase = rng.uniform(0, 6, (4, 1)) + np.arange(count) * [[0.07], [0.031], [0.11], [0.053]]
    across, down, *roams = (1 + np.sin(phase)) / 2
    tops, lefts = (40 + 30 * down).astype(int), (across * (picture.shape[1] - WIDTH)).astype(int)
    frames = np.array(
        [picture[y : y + HEIGHT, x : x + WIDTH] for y, x in zip(tops, lefts, strict=True)]
    )
    places = (np.transpose(roams) * (HEIGHT - 4, WIDTH - 4)).astype(int)
    for frame, (y, x) in zip(frames, places * ball, strict=True):
        frame[y : y + 4 * ball, x : x + 4] = GREEN
    return rng.normal(frames, 2).clip(0, 255).astype(np.uint8), across, places


def at_dusk(frames):
    """Dimmer and warmer, from a camera that has been knocked."""
    return (frames[:, (np.arange(HEIGHT) - 2).clip(0)] * (0.7, 0.6, 0.45)).astype(np.uint8)


def footage_of(frames):
    return Footage(frames, np.zeros(len(frames), np.int64), None, (HEIGHT, WIDTH))


def encode(encoder, frames):
    """Each frame's features, and whether it was lost."""
    stream = encoder.bind()
    return map(
        np.array, zip(*((stream.encode(frame), stream.lost) for frame in frames), strict=True)
    )


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    path = tmp_path_factory.mktemp("scene") / "a.pt"
    frames = pan(data.chelsea, 500, 0, ball=True)[0]
    pretrain.pretrain_default(footage_of(frames), 600, 0, path, {}, settings=Settings(steps=300))
    export(checkpoint := load_checkpoint(path), path.with_suffix(".onnx"))
    return checkpoint, Encoder.open(path.with_suffix(".onnx"))


def test_the_scene_tells_where_the_camera_looks_in_any_light(made):
    _, encoder = made
    scene = [family == "scene" for family, _, _ in encoder.info["follows"]]
    (taught, where, _), (later, truth, _) = (pan(data.chelsea, 150, seed, True) for seed in (1, 2))
    known, _ = encode(encoder, taught)
    for frames in later, at_dusk(later):
        found, _ = encode(encoder, frames)
        gaps = (found[:, None, scene] - known[:, scene]).astype(float)
        assert np.abs(where[np.square(gaps).sum(2).argmin(1)] - truth).mean() < 0.05


def test_a_small_vivid_thing_has_a_place_beside_the_scene_but_no_motion(made):
    _, encoder = made
    frames, _, places = pan(data.chelsea, 100, 1, ball=True)
    for light in frames, at_dusk(frames):
        features, _ = encode(encoder, light)
        across = features[:, [(a, c) == ("place", "x") for a, _, c in encoder.info["follows"]]]
        assert max(np.corrcoef(column, places[:, 1])[0, 1] for column in across.T) > 0.95
    assert "motion" not in [family for family, _, _ in encoder.info["follows"]]


def test_it_is_at_home_in_any_light_and_soon_lost_anywhere_else(made):
    _, encoder = made
    own = pan(data.chelsea, 100, 1, ball=True)[0]
    _, lost = encode(encoder, [*own, *at_dusk(own)])
    assert not lost.any() and fits(encoder, [at_dusk(own)[0]])
    covered = np.random.default_rng(0).normal(4, 2, own[:10].shape).clip(0).astype(np.uint8)
    others = [pan(photograph, 10, 0)[0] for photograph in (data.astronaut, data.coffee, data.brick)]
    for elsewhere in *others, covered:
        _, lost = encode(encoder, [*own[:10], *elsewhere, *own[:10]])
        assert not lost[:10].any() and lost[15:20].all() and not lost[-1]
        assert not fits(encoder, [elsewhere[0]])


def test_the_file_is_small_and_says_how_good_it_is_and_what_it_attends_to(made):
    checkpoint, encoder = made
    assert len(encoder.data) < 5e6
    summary, warning = pretrain.assess(checkpoint)
    assert "from a camera" in summary and "scene is good" in summary and warning is None
    assert draw_attention(checkpoint).width > 1000
    stream = encoder.bind()
    stream.encode(pan(data.chelsea, 1, 1)[0][0])
    attention = stream.attention()
    assert attention.shape == (3, 4) and 0 < attention.min() < attention.max()
    assert attention.max() == pytest.approx(1, abs=1e-3)


def test_an_agent_learns_on_it_and_its_policy_knows_when_it_is_lost(made, dtamer):
    agent = Agent(made[1], ["left", "right"], 0, delay="uniform:0.2,0.8", rate=1, idle=None)
    for t, (frame, where, _) in enumerate(zip(*pan(data.chelsea, 200, 1), strict=True)):
        agent.feedback(1 if agent.act(frame, t) == (where > 0.5) else -1, t + 0.9)
    agent.save("agent.npz")
    dtamer("export", "agent.npz", "--out", "policy.onnx")
    policy, (frames, where, _) = Exported.open("policy.onnx"), pan(data.chelsea, 100, 2)
    assert np.mean([policy.act(frame, 0) for frame in at_dusk(frames)] == (where > 0.5)) > 0.85
    assert not policy.lost
    for frame in pan(data.astronaut, 6, 0)[0]:
        policy.act(frame, 0)
    assert policy.lost


def test_only_a_photograph_in_which_much_changes_needs_the_backbone():
    rng, frames = np.random.default_rng(0), pan(data.chelsea, 100, 0)[0]
    still = rng.normal(frames[[0] * 100], 3).clip(0, 255).astype(np.uint8)
    grey, shaded = frames[..., [1, 1, 1]], frames[:, :, ::8].repeat(8, 2)

    def needs(frames):
        return survey(footage_of(frames), Settings()).busy

    assert all(map(needs, (frames, grey, grey // 8, frames // 8, rng.permutation(frames))))
    assert not any(map(needs, (still, frames & 192, shaded)))


def test_ctrl_c_ends_a_download(monkeypatch, tmp_path):
    def download(*args, **options):
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.chdir(tmp_path)
    np.save("frames.npy", pan(data.chelsea, 100, 0)[0])
    result = CliRunner().invoke(main, ["pretrain", "--frames", "frames.npy"])
    assert result.exit_code and "download" not in result.output


@pytest.fixture
def weights(dtamer):
    """A folder with the backbone in it, beside frames that need it."""
    np.save("frames.npy", pan(data.chelsea, 100, 0)[0])
    Path("weights").mkdir()
    path = hf_hub_download(backbone.REPOSITORY, backbone.FILE, revision=backbone.REVISION)
    return Path(shutil.copyfile(path, Path("weights", backbone.FILE)))


def test_with_no_network_one_line_says_what_to_fetch_and_a_folder_serves(
    weights, dtamer, refused, monkeypatch
):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "empty")
    line = refused("pretrain", "--frames", "frames.npy")
    assert all(words in line for words in (backbone.REPOSITORY, backbone.FILE, "--backbone"))
    assert not list(Path().glob("checkpoints/*"))
    assert "scene" in dtamer("pretrain", "--frames", "frames.npy", "--backbone", "weights")


def test_a_bad_backbone_is_refused_in_one_line(weights, refused):
    command = "pretrain", "--frames", "frames.npy", "--backbone"
    assert "does not exist" in refused(*command, "nowhere")
    assert "no backbone" in refused(*command, "weights", "--arch", "paper")
    whole = {name: value.clone() for name, value in load_file(weights).items()}
    broken = whole | {"conv_stem.weight": whole["conv_stem.weight"] * torch.nan}
    for tensors in {"other": torch.zeros(3)}, broken:
        save_file(tensors, weights)
        assert "of another network" in refused(*command, "weights")
    weights.write_bytes(weights.read_bytes()[:5000])
    assert "is damaged" in refused(*command, "weights")
