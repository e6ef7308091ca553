"""A run's frames, and what is done with them: another encoder, pretraining, `linear`."""

import json
import re
import shlex
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from dtamer.runtime import Agent, teach
from dtamer.runtime.encoders.preprocess import preprocess, sample
from dtamer.runtime.storage.runlog import Run, writer
from dtamer.runtime.storage.runlog.frames import Kept, Packer, unpack
from dtamer.trainer.data.frames import read_frames

FORMATS = Path(__file__).parents[2] / "formats"
OTHER = FORMATS / "encoder-v2.onnx"
CATCH = ["train", "--env", "dtamer/Catch-v0", "--feedback", "simulated", "--headless"]


def learned(path):
    (agent := Agent.load(path)).new_episode()
    return {name: array.tobytes() for name, array in agent.learner.state().items()}


@pytest.mark.parametrize("seed", range(20))
def test_an_encoder_finds_in_a_kept_frame_what_it_found_in_the_frame(seed):
    rng = np.random.default_rng(seed)
    height, width = map(int, rng.integers(20, 700, 2))
    crop = (3, height - 5, int(rng.integers(9)), width - 1) if seed % 2 else None
    frames = rng.integers(0, 256, (3, height, width, 3), np.uint8)
    frames = [*frames[:2], frames[2, ..., 0], frames[2, ..., ::-1]]  # grey, and as OpenCV has it
    packer = Packer()
    rows = [packer.row(step, Kept.of(frame, crop)) for step, frame in enumerate(frames, 1)]
    for frame, kept in zip(frames, unpack([row[:-1] for row in rows], crop), strict=True):
        assert np.array_equal(preprocess(kept.frame(), crop), preprocess(frame, crop))
        assert np.array_equal(sample(kept.frame(), (47, 90), crop), sample(frame, (47, 90), crop))
        assert kept.covers(crop) and kept.covers(None) == (not crop or max(height, width) <= 256)


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["judged", "linear"])
def test_teaching_is_carried_to_another_encoder_and_back_exactly(learner, dtamer, short_games):
    dtamer(*CATCH, "--learner", learner, "--minutes", 0.1, "--out", "run")
    dtamer("train", "--resume", "run", "--minutes", 0.1)
    dtamer("replay", "run", "--encoder", OTHER, "--out", "other")
    dtamer("replay", "other", "--encoder", "catch", "--out", "back")
    assert Agent.load("other").encoder.info["arch"] == "miniature"
    assert learned("back") == learned("run") != learned("other")
    dtamer("train", "--resume", "other", "--minutes", 0.01)


def test_sensors_go_with_the_frames(kept, dtamer):
    """Another processor wrote the run, and rounds in its own way."""
    run = kept("run-v2-judged")
    dtamer("replay", run, "--encoder", OTHER, "--out", "again")
    dtamer("replay", run, "--out", "logged")
    again, first = (Agent.load(path).learner.head.theta for path in ("again", "logged"))
    np.testing.assert_allclose(again, first, atol=1e-3)


@pytest.mark.slow
def test_a_better_encoder_is_made_from_the_run_by_following_the_remedy(dtamer, refused):
    dtamer(*CATCH, "--minutes", 0.25, "--out", "run")
    line = refused("replay", "run", "--encoder", "bowling")
    [pretrain] = re.findall(r"was made for ALE/Bowling-v5.* dtamer (pretrain .*), then", line)
    assert "Read 300 frames" in dtamer(*shlex.split(pretrain), "--minutes", 0.02)
    dtamer(*shlex.split(dtamer("export").rpartition(": dtamer ")[2]), "--out", "new")
    assert Agent.load("new").encoder.info["task"] == "dtamer/Catch-v0"


def test_a_run_with_no_frames_says_why(dtamer, refused, kept):
    dtamer(*CATCH, "--minutes", 0.01, "--out", "run", "--no-frames")
    dtamer("train", "--resume", "run", "--minutes", 0.01)
    with closing(sqlite3.connect("run/log.sqlite")) as log:
        assert log.execute("SELECT count(*) FROM frames").fetchone() == (0,)
    causes = {"run": "--no-frames", kept("run-v1-paper"): "the first release"}
    for run, cause in (causes | {kept("run-v2-kernel"): "a state vector"}).items():
        assert cause in refused("replay", run, "--encoder", OTHER)
        assert cause in refused("pretrain", "--frames", run)
    assert "learner linear needs frames" in refused("replay", "run", "--learner", "linear")


def inspected(dtamer, run="run"):
    return json.loads(dtamer("inspect", run, "--json"))


def stored_frames():
    with closing(sqlite3.connect("run/log.sqlite")) as log:
        return [pixels for (pixels,) in log.execute("SELECT pixels FROM frames")]


@pytest.mark.slow
@pytest.mark.parametrize("harm", ["a bit of its pixels", "a bit of its page", "its row"])
def test_a_damaged_frame_costs_no_press(harm, dtamer):
    dtamer(*CATCH, "--minutes", 0.1, "--out", "run")
    whole, log = inspected(dtamer), Path("run/log.sqlite")
    data = bytearray(log.read_bytes())
    at = data.rindex(stored_frames()[0])
    data[at - at % 4096 if "page" in harm else at + 5] ^= harm != "its row"
    log.write_bytes(data)
    with closing(sqlite3.connect(log)) as database, database:
        database.execute("DELETE FROM frames WHERE step = 1" if harm == "its row" else "")
    assert inspected(dtamer) == whole | {"frames_missing": 99} and whole["presses"]
    dtamer("review", "run")
    dtamer("replay", "run", "--out", "again")
    assert learned("again") == learned("run")
    dtamer("replay", "run", "--encoder", OTHER, "--out", "other")
    assert [inspected(dtamer, "other")[key] for key in ("steps", "frames_missing")] == [21, 0]
    assert len(read_frames(Path("run"), Path("scratch")).footage.frames) == 21
    dtamer("train", "--resume", "run", "--minutes", 0.01)
    dtamer("drop-frames", "run")
    assert inspected(dtamer)["steps"] == 132


def test_teaching_goes_on_when_damage_leaves_no_place_for_new_frames(dtamer):
    dtamer(*CATCH, "--minutes", 0.02, "--out", "run")
    with closing(sqlite3.connect(log := Path("run/log.sqlite"))) as database:
        [(page,)] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'frames'")
    data = bytearray(log.read_bytes())
    data[4096 * (page - 1)] ^= 64
    log.write_bytes(data)
    before = inspected(dtamer)["presses"]
    assert "frames are damaged" in dtamer("train", "--resume", "run", "--minutes", 0.2)
    assert inspected(dtamer)["steps"] == 264 and inspected(dtamer)["presses"] > before


@pytest.mark.parametrize("learner", ["judged", "linear"])
def test_with_no_frames_the_agent_keeps_no_view(learner, dtamer):
    dtamer(*CATCH, "--learner", learner, "--minutes", 0.01, "--out", "run", "--no-frames")
    saved = np.load("run/agent.npz")
    assert "previous" not in saved and not np.size(saved.get("learner.frames", ()))


def test_frames_stop_before_the_disk_fills_and_teaching_goes_on(dtamer, monkeypatch):
    room = iter([writer.SPARE_BYTES])
    with monkeypatch.context() as full:
        full.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=next(room, 10**6)))
        said = dtamer(*CATCH, "--minutes", 0.3, "--out", "run")
    assert said.count("keeps no more frames") == 1 and "camera" not in said
    missing = inspected(dtamer)["frames_missing"]
    assert 0 < missing < inspected(dtamer)["steps"] == 360
    dtamer("train", "--resume", "run", "--minutes", 0.01)
    assert inspected(dtamer)["frames_missing"] == missing


class Webcam:
    actions = "stay", "go"

    def camera(self):
        return np.random.default_rng(0).integers(256, size=(24, 32, 3), dtype=np.uint8), time.time()

    def apply(self, action):
        pass

    def stop(self):
        pass


@pytest.mark.parametrize("frames", [True, False])
def test_teaching_says_that_it_keeps_a_cameras_frames(frames, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    teach(Webcam(), minutes=0.002, encoder="general", out="run", frames=frames, unattended=True)
    assert capsys.readouterr().out.count("dtamer drop-frames run") == frames


@pytest.mark.parametrize("learner", ["judged", "linear"])
def test_dropped_frames_are_gone_from_the_disk_and_all_else_stays(learner, dtamer, refused):
    dtamer(*CATCH, "--learner", learner, "--minutes", 0.05, "--out", "run")
    before, frames = inspected(dtamer), stored_frames()
    weights = learned("run") | ({"frames": b""} if learner == "linear" else {})
    with closing(sqlite3.connect("run/log.sqlite")) as reader:  # which keeps a -wal file there
        reader.execute("SELECT * FROM run").fetchall()
        assert "run now has no frames" in dtamer("drop-frames", ".")
        left = b"".join(path.read_bytes() for path in Path("run").iterdir())
    assert not any(frame[:40] in left for frame in frames)
    assert "previous" not in np.load("run/agent.npz") and learned("run") == weights
    assert before.pop("frames") and inspected(dtamer) == before
    assert "dropped" in refused("pretrain", "--frames", "run")
    dtamer("drop-frames", "run")
    dtamer("train", "--resume", "run", "--minutes", 0.02)
    assert "frames" not in inspected(dtamer)
    assert "does not exist" in refused("drop-frames", "absent")


@pytest.mark.parametrize("name", ["run-v1-paper", "run-v2-judged", "play-v1"])
def test_an_earlier_releases_run_is_the_same_run_without_its_frames(name, kept, dtamer):
    before = inspected(dtamer, kept(name))
    dtamer("drop-frames", name)
    before.pop("frames", None)
    assert inspected(dtamer, name) == before


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["judged", "episodic", "paper"])
def test_a_taught_agent_goes_on_in_a_new_run_that_can_be_replayed(learner, dtamer, refused):
    dtamer(*CATCH, "--learner", learner, "--minutes", 0.2, "--out", "first")
    shutil.copyfile("first/agent.npz", "taught.npz")
    more = ["--feedback", "simulated", "--headless", "--minutes", 0.1]
    dtamer("train", "--from", "taught.npz", *more, "--out", "second")
    assert learned("second/first-agent.npz") == learned("first") != learned("second")
    with Run("second") as run:
        assert run.end.steps == 120 and run.seconds == pytest.approx(6)
    dtamer("replay", "second", "--out", "again")
    assert learned("again") == learned("second")
    assert "taught before is left out" in dtamer("replay", "second", "--seed", 0, "--out", "new")
    assert learned("new") != learned("second")
    dtamer("train", "--resume", "second", "--minutes", 0.01)
    assert "keeps its own --learner" in refused("train", "--from", "first", "--learner", "linear")
    assert "cannot learn" in refused("train", "--from", FORMATS / "policy-v2.onnx")
