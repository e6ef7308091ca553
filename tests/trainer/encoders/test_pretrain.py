"""Pretraining and export."""

import itertools
import json
import signal
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from dtamer.runtime.encoders.encoder import INPUT, Encoder, open_session
from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.legacy.encoder import upgrade
from dtamer.runtime.storage.recording import read_origin
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.options import Options
from dtamer.trainer import first_encoder
from dtamer.trainer.data.collect import Footage, collect
from dtamer.trainer.encoders import autoencoder, paper, progress
from dtamer.trainer.encoders.autoencoder import Autoencoder
from dtamer.trainer.encoders.checkpoint import FORMAT_VERSION, Checkpoint, load_checkpoint
from dtamer.trainer.encoders.pretrain import go_on_from
from dtamer.trainer.export import encoder as export

CATCH = "dtamer/Catch-v0"
FORMATS = Path(__file__).parents[2] / "formats"
KEPT = FORMATS / "checkpoint-v1.pt"
BRIEFLY = "--minutes", 0.002
BY_OUTCOMES = """from dtamer.runtime.feedback.simulated import TRAINERS
from dtamer.runtime.tasks.catch import Catch
class make(Catch):
    teach_by = "outcomes"
    simulated_trainer = TRAINERS["dtamer/Catch-v0"]["novice"]
"""


@pytest.fixture
def narrow(monkeypatch):
    """The paper's autoencoder with 4 channels in place of 64, which a CPU can train."""
    monkeypatch.setattr(autoencoder, "CHANNELS", ((2, 4), (4, 4), (4, 4), (4, 1)))
    monkeypatch.setattr(paper, "CHECKS", 2)


@pytest.fixture
def batches(monkeypatch):
    """Make each of its batches take one second, and list them."""
    taken, loss = [], paper._loss

    def counted(model, stacks):
        if model.training:
            taken.append(len(stacks))
        return loss(model, stacks)

    monkeypatch.setattr(paper, "_loss", counted)
    monkeypatch.setattr(progress, "perf_counter", lambda: len(taken))
    return taken


@pytest.fixture
def ctrl_c(monkeypatch):
    """Comes when training asks for the third time whether it may go on."""
    asked, go_on = itertools.count(1), progress.TrainingBar.go_on

    def interrupted(self, done):
        if next(asked) == 3:
            signal.raise_signal(signal.SIGINT)
        return go_on(self, done)

    monkeypatch.setattr(progress.TrainingBar, "go_on", interrupted)


def test_the_paper_encoder_has_the_papers_size():
    model = Autoencoder().eval()
    assert sum(value.numel() for value in model.encoder.parameters()) == 76_035
    assert model(torch.zeros(1, 2, 160, 160)).shape == (1, 100)


@pytest.mark.slow
def test_training_beats_the_background_and_standardises(narrow, batches, tmp_path, monkeypatch):
    monkeypatch.setattr(paper, "STEP_SIZE", 0.02)
    with closing(open_task(CATCH, 0)) as task:
        footage = collect(task, 1000, 0)
    made = paper.pretrain_paper(footage, 60, 0, tmp_path / "a.pt", {}).info["made"]
    assert made["loss"] < made["background_loss"] * 0.65
    with torch.no_grad():
        sample = paper.stacks_at(footage, np.linspace(0, 949, 256).astype(int))
        features = load_checkpoint(tmp_path / "a.pt").model(sample)
    assert features.mean(0).abs().max() < 0.01
    assert features.std(0).max() < 1.01 and features.std(0).median() > 0.99


@pytest.mark.slow
def test_pretraining_goes_on_from_a_checkpoint(narrow, batches, dtamer, monkeypatch):
    monkeypatch.setattr(paper, "STEP_SIZE", 0.02)
    monkeypatch.setattr("dtamer.trainer.encoders.pretrain.perf_counter", lambda: np.inf)
    monkeypatch.setattr("dtamer.trainer.encoders.pretrain.FRAMES_A_MINUTE", 200)
    dtamer("pretrain", "--env", CATCH, "--crop", "0,160,8,152", "--arch", "paper", "--minutes", 2)
    before = Path("checkpoints/catch.pt").read_bytes()
    said = dtamer("pretrain", "--from", "checkpoints/catch.pt", "--minutes", 2)
    first, second = (load_checkpoint(Path(f"checkpoints/catch{n}.pt")) for n in ("", "-2"))
    assert "Going on has lowered it" in said
    assert Path("checkpoints/catch.pt").read_bytes() == before
    assert (second.info["task"], second.info["crop"]) == (CATCH, (0, 160, 8, 152))
    made = second.info["made"]
    assert made["loss"] < made["earlier_loss"] < 0.9 * made["background_loss"]
    assert second.samples == 8 * len(batches) > first.samples
    assert not torch.equal(first.examples, second.examples)


@pytest.mark.slow
def test_going_on_never_keeps_a_worse_model(narrow, batches, tmp_path, monkeypatch):
    with closing(open_task(CATCH, 0)) as task:
        footage = collect(task, 200, 0)
    start = paper.pretrain_paper(footage, 4, 0, tmp_path / "a.pt", {})
    monkeypatch.setattr(paper, "STEP_SIZE", 100.0)
    paper.pretrain_paper(footage, 4, 0, tmp_path / "a.pt", {}, start=start)
    kept, stacks = load_checkpoint(tmp_path / "a.pt"), start.examples
    assert kept.samples == start.samples
    assert torch.allclose(kept.model(stacks), start.model(stacks), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("task", "level"), [("same", 10), ("another", 200)])
def test_the_background_is_fitted_again_only_for_another_scene(
    task, level, narrow, batches, tmp_path
):
    def footage(grey, task):
        frames = np.full((100, 160, 160), grey, np.uint8)
        frames[::3, :8, :8] = 255
        return Footage(frames, np.zeros(100, np.int64), task)

    start = paper.pretrain_paper(footage(10, "same"), 1, 0, tmp_path / "a.pt", {})
    later = paper.pretrain_paper(footage(200, task), 1, 0, tmp_path / "b.pt", {}, start=start)
    assert later.model.background.median() == level


@pytest.mark.slow
def test_the_first_releases_checkpoint_can_be_trained_further(batches, dtamer, monkeypatch):
    monkeypatch.setattr(paper, "BATCH", 2)
    monkeypatch.setattr(paper, "PROBES", 2)
    monkeypatch.setattr(paper, "CHECKS", 1)
    dtamer("pretrain", "--from", FORMATS / "checkpoint-v1-paper.pt", "--minutes", 0.001)
    assert load_checkpoint(Path("checkpoints/bowling.pt")).info["crop"] == (80, 176, 0, 160)


@pytest.mark.parametrize(
    ("task", "arch", "cause"),
    [
        (None, "paper", "give those, or more, as --frames"),
        ("theirs.py", "paper", "code which you have not named"),
        (CATCH, "places", "leave out --arch places"),
    ],
)
def test_a_checkpoint_that_cannot_go_on_says_why(task, arch, cause, tmp_path):
    Checkpoint(Autoencoder(), {"task": task}, torch.zeros(0)).save(tmp_path / "a.pt")
    with pytest.raises(InputError, match=cause):
        go_on_from(tmp_path / "a.pt", arch, None, False, Options())
    with pytest.raises(InputError, match="fitted in one go"):
        go_on_from(FORMATS / "checkpoint-v4.pt", arch, CATCH, False, Options())


@pytest.mark.slow
def test_all_but_blank_frames_give_finite_features(narrow, batches, tmp_path):
    blank = Footage(np.zeros((100, 160, 160), np.uint8), np.zeros(100, np.int64), None)
    blank.frames[-1, 0, 0] = 1
    model = paper.pretrain_paper(blank, 1, 0, tmp_path / "a.pt", {}).model
    assert model(torch.full((1, 2, 160, 160), 100)).isfinite().all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arch", "figure", "value"), [("places", "cut_short", True), ("paper", "samples", 3 * 8)]
)
def test_ctrl_c_keeps_a_checkpoint(arch, figure, value, narrow, ctrl_c, dtamer):
    np.save("frames.npy", np.eye(100, dtype=np.uint8)[:, :, None].repeat(16, 2) * 255)
    dtamer("pretrain", "--frames", "frames.npy", "--arch", arch, "--minutes", 100)
    assert load_checkpoint(Path("checkpoints/frames.pt")).info["made"][figure] == value


@pytest.mark.slow
def test_ctrl_c_before_a_first_lesson_leaves_no_half_made_encoder(ctrl_c, dtamer, monkeypatch):
    monkeypatch.setattr("dtamer.trainer.encoders.pretrain.FRAMES_A_MINUTE", 200)
    with closing(open_task(CATCH, 0)) as task, pytest.raises(KeyboardInterrupt):
        first_encoder.make_encoder(task, 0, print, None, True)
    assert not list(Path().glob("*/*"))


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["places", "paper"])
def test_the_three_commands_follow_from_one_another(arch, narrow, dtamer):
    assert "Next: dtamer export" in dtamer("pretrain", "--env", CATCH, *BRIEFLY, "--arch", arch)
    assert Image.open("checkpoints/catch.pt.png").width > 1000
    assert "Next: dtamer train" in dtamer("export")
    dtamer("train", "--feedback", "simulated", "--headless", "--minutes", 0.01, "--seed", 5)
    run = json.loads(dtamer("inspect", "runs/catch-1", "--json"))
    assert run["agent"]["encoder_sha256"] == Encoder.open("encoders/catch.onnx").sha256
    for path in "checkpoints/catch.pt", "encoders/catch.onnx":
        lines = dtamer("inspect", path).splitlines()
        assert len(lines) < 40 and max(map(len, lines)) < 400 and "teach_by: none" in lines


@pytest.mark.slow
@pytest.mark.parametrize("source", ["task", "recording", "run", "first lesson"])
def test_an_encoder_records_its_tasks_way_of_teaching(source, dtamer, monkeypatch):
    Path("game.py").write_text(BY_OUTCOMES)
    game = "--env", "game.py:make"
    if source == "first lesson":
        monkeypatch.setattr(first_encoder, "SECONDS", 0.1)
        with closing(open_task(game[1], 0)) as task:
            first_encoder.make_encoder(task, 0, print, None, True)
    else:
        if source == "recording":
            dtamer("record", *game, "--minutes", 0.1, "--out", "game")
        elif source == "run":
            lesson = "--encoder", "general", "--feedback", "simulated", "--headless"
            dtamer("train", *game, *lesson, "--minutes", 0.1, "--out", "game")
        dtamer("pretrain", *(game if source == "task" else ("--frames", "game")), *BRIEFLY)
        dtamer("export")
    assert Encoder.open("encoders/game.onnx").info["teach_by"] == "outcomes"


@pytest.mark.parametrize(("task", "way"), [("ALE/Bowling-v5", "outcomes"), (CATCH, None)])
def test_what_was_stored_before_tasks_had_a_way_gets_its_tasks(task, way, tmp_path):
    header = json.loads((FORMATS / "recording-v1/recording.json").read_text())
    (tmp_path / "recording.json").write_text(json.dumps(header | {"task": task}))
    assert read_origin(tmp_path).teach_by == way
    checkpoint = load_checkpoint(FORMATS / "checkpoint-v2.pt")
    checkpoint.info["task"] = task
    export.export(checkpoint, tmp_path / "a.onnx")
    assert upgrade(Encoder.open(tmp_path / "a.onnx")).info["teach_by"] == way


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "arch", "parameters"),
    [
        ("v1", "compact", 15_868),
        ("v1-paper", "paper", 76_035),
        ("v2", "places", 8),
        ("v3", "places", 8),
        ("v4", "places", 10_674),
        ("v4-camera", "places", 10_620),
    ],
)
def test_a_kept_checkpoint_exports_what_it_did_when_it_was_written(name, arch, parameters, dtamer):
    """Its .json has the features of the first stack, or of the second frame."""
    path = FORMATS / f"checkpoint-{name}.pt"
    found = json.loads(dtamer("inspect", path, "--json"))
    assert found["version"] == int(name[1])
    assert (found["arch"], found["parameters"]) == (arch, parameters)
    dtamer("export", path, "--out", "a.onnx")
    encoder, examples = Encoder.open("a.onnx"), load_checkpoint(path).examples.numpy()
    expected = json.loads(path.with_suffix(".json").read_text())
    if encoder.grey:
        [features] = open_session(encoder.data).run(None, {INPUT: examples[:1]})
        np.testing.assert_allclose(features[0], expected, atol=1e-4)
    else:
        stream = encoder.bind()
        np.testing.assert_allclose([*map(stream.encode, examples[:2])][1], expected, atol=3e-3)


@pytest.mark.slow
def test_an_export_that_differs_from_torch_is_not_written(tmp_path, monkeypatch):
    other = export._to_onnx(checkpoint := load_checkpoint(KEPT))
    checkpoint.model.mean += 0.01
    monkeypatch.setattr(export, "_to_onnx", lambda _: other)
    with pytest.raises(InputError, match="differ from torch's"):
        export.export(checkpoint, tmp_path / "a.onnx")
    assert not list(tmp_path.iterdir())


def test_export_refuses_a_bad_checkpoint_in_one_line(refused):
    assert "run dtamer pretrain first" in refused("export")
    torch.save({"kind": "checkpoint", "version": FORMAT_VERSION + 1}, "newer.pt")
    torch.save({"code": Path("a pickled object")}, "pickled.pt")
    Path("empty.pt").touch()
    Path("short.pt").write_bytes(KEPT.read_bytes()[:5000])
    causes = {"newer": "newer dtamer", "pickled": "not a", "empty": "empty", "short": "cut short"}
    for name, cause in causes.items():
        line = refused("export", f"{name}.pt")
        assert f"{name}.pt" in line and cause in line


@pytest.mark.parametrize("name", ["bowling", "catch"])
def test_a_packaged_encoder_is_small_and_says_how_it_was_made(name):
    encoder = Encoder.open(name)
    made = encoder.info["made"]
    assert len(encoder.data) < 10**6
    assert made["command"].startswith("dtamer pretrain")
    assert max(made["gains"]) > 2 and not made["cut_short"]
    with closing(open_task(encoder.info["task"], 0)) as task:
        assert encoder.crop == task.spec.observation.crop
