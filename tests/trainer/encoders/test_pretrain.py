"""Pretraining and export."""

import json
import signal
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from dtamer.runtime.encoders.encoder import Encoder, packaged_encoders
from dtamer.runtime.errors import InputError
from dtamer.runtime.tasks import open_task
from dtamer.trainer.data.collect import Footage, collect
from dtamer.trainer.encoders import pretrain
from dtamer.trainer.encoders.autoencoder import Autoencoder
from dtamer.trainer.encoders.checkpoint import load_checkpoint
from dtamer.trainer.encoders.layout import Layout
from dtamer.trainer.export import encoder as export

CATCH = "dtamer/Catch-v0"
KEPT = Path(__file__).parents[2] / "formats" / "checkpoint-v1.pt"


@pytest.fixture(scope="module")
def footage():
    with closing(open_task(CATCH, 0)) as task:
        return collect(task, 1000, 0)


@pytest.fixture
def batches(monkeypatch):
    """Make each batch take one second, and list them."""
    taken, loss = [], pretrain._loss

    def counted(model, stacks):
        if model.training:
            taken.append(len(stacks))
        return loss(model, stacks)

    monkeypatch.setattr(pretrain, "_loss", counted)
    monkeypatch.setattr(pretrain, "monotonic", lambda: len(taken))
    return taken


def dot(x, gain=1.0):
    """A still stack with a square at column x."""
    stacks = torch.full((1, 2, 160, 160), 100.0)
    stacks[..., 76:84, x : x + 8] = 160
    return stacks * gain


def test_the_paper_encoder_has_the_papers_size():
    model = Autoencoder("paper").eval()
    assert sum(value.numel() for value in model.encoder.parameters()) == 76_035
    assert model(dot(0)).shape == (1, 100)


def test_training_beats_the_background_and_standardises(footage, batches, tmp_path, monkeypatch):
    monkeypatch.setattr(pretrain, "CHECKS", 2)
    checkpoint = pretrain.pretrain(footage, "compact", 60, 0, tmp_path / "a.pt", {})
    made = checkpoint.info["made"]
    assert made["loss"] < made["background_loss"] * 0.65
    features = load_checkpoint(tmp_path / "a.pt").model(pretrain.stacks_at(footage, np.arange(950)))
    assert features.mean(0).abs().max() < 0.01
    assert (features.std(0) - 1).abs().max() < 0.01


def test_ctrl_c_keeps_a_checkpoint(footage, batches, tmp_path, monkeypatch):
    def clock():
        if len(batches) == 2:
            signal.raise_signal(signal.SIGINT)
        return len(batches)

    monkeypatch.setattr(pretrain, "monotonic", clock)
    pretrain.pretrain(footage, "compact", 1000, 0, tmp_path / "a.pt", {})
    assert load_checkpoint(tmp_path / "a.pt").info["made"]["samples"] == 3 * pretrain.BATCH


def test_all_but_blank_frames_give_finite_features(batches, tmp_path):
    blank = Footage(np.zeros((100, 160, 160), np.uint8), np.zeros(100, np.int64), None)
    blank.frames[-1, 0, 0] = 1
    model = pretrain.pretrain(blank, "compact", 1, 0, tmp_path / "a.pt", {}).model
    assert model(dot(0)).isfinite().all()


def test_layout_distance_grows_past_a_things_width_and_hardly_with_exposure():
    torch.manual_seed(0)
    layout = Layout()
    layout.fit([dot(x) for x in range(152)])

    def distance(stacks):
        return (layout(layout.shrink(stacks)) - layout(layout.shrink(dot(40)))).norm()

    distances = [distance(dot(40 + move)) for move in (2, 8, 16, 32)]
    assert distances == sorted(distances) and distances[2] > 1.3 * distances[1]
    assert distance(dot(40, gain=1.3)) < distances[0]


@pytest.mark.parametrize("arch", ["places", "compact"])
def test_the_three_commands_follow_from_one_another(dtamer, arch):
    assert "Next: dtamer export" in dtamer(
        "pretrain", "--env", CATCH, "--minutes", 0.002, "--arch", arch
    )
    assert Image.open("checkpoints/catch.pt.png").width > 1000
    assert "Next: dtamer train" in dtamer("export")
    dtamer("train", "--feedback", "simulated", "--headless", "--minutes", 0.01)
    run = json.loads(dtamer("inspect", "runs/catch-1", "--json"))
    assert run["agent"]["encoder_sha256"] == Encoder.open("encoders/catch.onnx").sha256


def test_the_kept_checkpoint_exports_what_it_did_when_it_was_written(tmp_path):
    checkpoint = load_checkpoint(KEPT)
    export.export(checkpoint, tmp_path / "a.onnx")
    features = Encoder.open(tmp_path / "a.onnx").encode(checkpoint.examples[:1].numpy())
    expected = json.loads(KEPT.with_suffix(".json").read_text())
    np.testing.assert_allclose(features[0], expected, atol=1e-4)


def test_an_export_that_differs_from_torch_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_to_onnx", lambda _: Encoder.open("catch-grey").data)
    with pytest.raises(InputError, match="differ from torch's"):
        export.export(load_checkpoint(KEPT), tmp_path / "a.onnx")
    assert not list(tmp_path.iterdir())


def test_export_refuses_a_bad_checkpoint_in_one_line(refused):
    assert "run dtamer pretrain first" in refused("export")
    torch.save({"kind": "checkpoint", "version": 3}, "newer.pt")
    torch.save({"code": Path("a pickled object")}, "pickled.pt")
    Path("empty.pt").touch()
    Path("short.pt").write_bytes(KEPT.read_bytes()[:5000])
    causes = {"newer": "newer dtamer", "pickled": "not a", "empty": "empty", "short": "cut short"}
    for name, cause in causes.items():
        line = refused("export", f"{name}.pt")
        assert f"{name}.pt" in line and cause in line


@pytest.mark.parametrize("name", sorted(set(packaged_encoders()) - {"general"}))
def test_a_packaged_encoder_is_small_and_says_how_it_was_made(name):
    encoder = Encoder.open(name)
    made = encoder.info["made"]
    assert len(encoder.data) < 10**6
    assert made["command"].startswith("dtamer pretrain")
    if encoder.grey:
        assert made["loss"] < made["background_loss"] / 6
    else:
        assert made["loss"] < made["untrained_loss"] < 0
    with closing(open_task(encoder.info["task"], 0)) as task:
        assert encoder.crop == task.spec.observation.crop
