"""A run's frames, and what is done with them: another encoder, pretraining, `linear`."""

import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from dtamer.runtime import Agent
from dtamer.runtime.encoders.preprocess import preprocess, sample
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.frames import Kept, Packer, checked, unpack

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
    for frame, kept in zip(frames, unpack(checked(rows, 4), crop), strict=True):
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


@pytest.mark.parametrize(
    "harm",
    ["UPDATE frames SET pixels = zeroblob(9)", "UPDATE frames SET fresh = 1", "DELETE FROM frames"],
)
def test_a_damaged_frame_is_named(harm, dtamer, refused):
    dtamer(*CATCH, "--minutes", 0.01, "--out", "run")
    with closing(sqlite3.connect("run/log.sqlite")) as log, log:
        log.execute(f"{harm} WHERE step = 12")
    for command in (["inspect"], ["replay"], ["review"], ["train", "--resume"]):
        assert "the frame of step 12" in refused(*command, "run")
    assert sorted(path.name for path in Path().iterdir()) == ["run"]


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
