"""What a release stored takes the actions that it took then, and can be taught further."""

import json
import runpy
import shutil
import sqlite3
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from dtamer.cli.main import main
from dtamer.runtime import Agent
from dtamer.runtime.agent.exported import Exported
from dtamer.runtime.storage.runlog import Run
from dtamer.trainer.review import film

pytestmark = pytest.mark.slow

FORMATS = Path(__file__).parents[2] / "formats"
TAKEN = json.loads((FORMATS / "acting/actions.json").read_text())
SEQUENCES = runpy.run_path(str(FORMATS / "sequences.py"))
SIMULATED = "--feedback", "simulated", "--headless"
BRIEFLY = "--minutes", 0.02, *SIMULATED


def copy_of(name, folder="."):
    kept = FORMATS / "acting" / name
    return Path((shutil.copytree if kept.is_dir() else shutil.copy)(kept, Path(folder, name)))


def actions_of(agent, name):
    return SEQUENCES["actions_of"](agent, SEQUENCES["picture" if ".npz" in name else "vector"])


def agreement(one, other):
    return np.mean([a == b for a, b in zip(one, other, strict=True)])


def learned(agent):
    return {name: array.tobytes() for name, array in agent.learner.state().items()}


def taught_on(path, learner=None):
    agent = Agent.load(path)
    agent.teach_on(learner)
    return agent


@pytest.mark.parametrize("name", TAKEN)
def test_it_takes_the_same_actions_as_it_is_saved_again_and_exported(name, dtamer):
    path = copy_of(name)
    Agent.load(path).save("again.npz")
    dtamer("export", path, "--out", "policy.onnx")
    assert len(set(TAKEN[name])) > 1
    for agent in Agent.load(path), Agent.load("again.npz"), Exported.open("policy.onnx"):
        assert actions_of(agent, name) == TAKEN[name]


@pytest.mark.parametrize("name", [name for name in TAKEN if ".npz" not in name])
def test_a_run_is_inspected_reviewed_reported_and_replayed_and_stays_as_it_was(
    name, dtamer, monkeypatch
):
    play = film._played_again  # whose every picture takes 5 ms
    monkeypatch.setattr(film, "_played_again", lambda *given: islice(play(*given), 10))
    path = copy_of(name)
    before = {file.name: file.read_bytes() for file in path.iterdir()}
    found = json.loads(dtamer("inspect", path, "--json"))
    assert found["agent"]["learner"] == name.split("-")[1] and found["presses"] > 5
    assert "The film ends at step 10," in dtamer("review", path)
    dtamer("report", path)
    dtamer("replay", path, "--out", "again")
    assert learned(Agent.load("again")).keys() == learned(taught_on(path)).keys()
    assert actions_of(Agent.load("again"), name) == actions_of(taught_on(path), name)
    assert {name: (path / name).read_bytes() for name in before} == before


@pytest.mark.parametrize("encoder", ["general", "places", "grey"])
def test_dual_goes_on_as_the_part_that_was_acting_or_the_one_that_is_named(encoder, tmp_path):
    by_actions, by_outcomes = f"v2-dual-{encoder}.npz", f"v2-dual-outcomes-{encoder}.npz"
    for name, acting, other in (
        (by_actions, "judged", "episodic"),
        (by_outcomes, "episodic", "judged"),
    ):
        path = copy_of(name, tmp_path)
        shares = []
        for asked, learner in (None, acting), (other, other):
            agent = taught_on(path, asked)
            assert agent.settings["learner"] == learner
            shares.append(agreement(actions_of(agent, name), TAKEN[name]))
        assert shares[0] > max(shares[1], 0.9 if acting == "judged" else 0)
    alone = taught_on(copy_of(f"v2-judged-{encoder}.npz", tmp_path))
    assert learned(taught_on(tmp_path / by_actions)) == learned(alone)


@pytest.mark.parametrize("name", ["v2-judged-crashed", "v2-episodic-crashed"])
def test_a_learners_first_version_goes_on_with_all_that_its_file_holds(name, tmp_path):
    """Fitted afresh to what was carried over, it still does much as it did."""
    path = copy_of(name, tmp_path) / "agent.npz"
    with np.load(path) as archive:
        old, agent = dict(archive), taught_on(path)
    learner, state = agent.learner, agent.learner.state()
    assert learner.version == 2
    if "judged" in name:
        verdicts = old["learner.verdicts"]
        assert len(state["presses"]) == (verdicts["source"] == 0).sum() > 20
        learner.head.begin_at(np.random.default_rng(0).normal(0, 0.1, len(state["theta"])))
        for step in range(300):
            learner.verdicts.heard = learner._now
            learner._advance(float(old["learner.now"]) + step)
    else:
        assert len(state["entries"]) == len(old["learner.cells"]) > 20
    assert agreement(actions_of(agent, name), TAKEN[name]) > 0.6


@pytest.mark.parametrize("encoder", ["general", "places", "grey"])
def test_kernel_with_no_log_goes_on_from_its_cells(encoder, tmp_path):
    """Once learning is on, it is `episodic`, whose values rise and fall with the old ones."""
    path = copy_of(f"v2-kernel-{encoder}.npz", tmp_path)
    old, new, values = Agent.load(path), Agent.load(path), []
    new.feedback(0, 0)
    assert (old.settings["learner"], new.settings["learner"]) == ("kernel", "episodic")
    old.learning = new.learning = False
    for step in range(300):
        action = old.act(SEQUENCES["picture"](step), step)
        new.act(SEQUENCES["picture"](step), step)
        new.override(action)
        point = new.features.astype(np.float32) * new.learner.scale
        values.append([old.choice.values, new.learner.head.predict(point)[0]])
    assert np.corrcoef(np.swapaxes(values, 0, 1).reshape(2, -1))[0, 1] > 0.6


def test_kernel_saved_while_it_solved_for_its_weights_finishes_that(tmp_path):
    """A zoom set them to zero, and it took a hundred steps to find them again."""
    with np.load(FORMATS / "acting/v2-kernel-places.npz") as archive:
        arrays = dict(archive)
    arrays |= {"learner.weights": 0 * arrays["learner.weights"], "learner.unsettled": np.array(100)}
    np.savez(tmp_path / "agent.npz", **arrays)
    name = "v2-kernel-places.npz"
    taken = actions_of(Agent.load(tmp_path / "agent.npz"), name)
    assert agreement(taken, TAKEN[name]) > 0.9


@pytest.mark.parametrize(
    ("name", "flags", "learner"),
    [
        ("v2-kernel-crashed", [], "episodic"),
        ("v2-kernel-crashed", ["--teach-by", "actions"], "judged"),
        ("v2-kernel-from", [], "episodic"),
        ("v2-dual-crashed", [], "judged"),
        ("v2-dual-crashed", ["--teach-by", "outcomes"], "episodic"),
        ("v2-dual-from", [], "judged"),
        ("v2-judged-crashed", [], "judged"),
        ("v2-judged-from", [], "judged"),
        ("v2-episodic-crashed", [], "episodic"),
        ("v2-episodic-crashed", ["--teach-by", "actions"], "judged"),
        ("v2-dual-from", ["--learner", "episodic"], "episodic"),
    ],
)
def test_a_retired_learners_run_is_resumed_with_all_its_presses(name, flags, learner, dtamer):
    path, retired = copy_of(name), name.split("-")[1]
    saved, earlier = (
        (path / "agent.npz").read_bytes(),
        json.loads(dtamer("inspect", path, "--json")),
    )
    said = dtamer("train", "--resume", path, *flags, *BRIEFLY)
    was = f"an earlier {retired}" if retired == learner else retired
    assert f"Its learner, {was}, is retired. It goes on with {learner}." in said
    assert "retired" not in dtamer("train", "--resume", path, *BRIEFLY)
    assert (path / "retired-agent.npz").read_bytes() == saved
    with Run(path) as run:
        run.verify()
        assert (run.learners(), run.version) == ([retired, learner], 3)
        assert run.end.steps == earlier["steps"] + 24
    # A replay gives a fresh agent every press, from before the last save and after it.
    dtamer("replay", path, "--out", "again")
    assert actions_of(Agent.load("again"), name) == actions_of(Agent.load(path), name)
    with Run("again") as run:
        assert run.learners() == [learner]


def test_a_crash_just_after_the_move_to_todays_learner_loses_nothing(dtamer):
    path = copy_of(name := "v2-kernel-crashed")
    dtamer("train", "--resume", path, "--teach-by", "actions", *BRIEFLY)
    moved = learned(Agent.load(path))
    shutil.copy(path / "retired-agent.npz", path / "agent.npz")  # the new one was never saved
    assert actions_of(Agent.load(path), name) == TAKEN[name]
    assert learned(taught_on(path)) == moved


def test_a_new_run_begins_from_a_retired_agent(dtamer, refused):
    path = copy_of("v2-kernel-from")
    assert "It goes on with episodic" in dtamer("train", "--from", path, *BRIEFLY, "--out", "a")
    assert Agent.load("a/first-agent.npz").learner.head.size > 10
    file = path / "agent.npz"
    assert "goes on with episodic, not judged" in refused(
        "train", "--from", file, "--teach-by", "actions"
    )
    assert "keeps its own --learner" in refused("train", "--from", "a", "--teach-by", "actions")
    assert "keeps its own --learner" in refused("train", "--resume", "a", "--teach-by", "actions")


@pytest.mark.parametrize("name", ["v2-kernel-crashed", "v2-dual-crashed"])
def test_what_was_changed_after_the_last_save_holds_when_teaching_goes_on(name, tmp_path):
    path = copy_of(name, tmp_path)
    with closing(sqlite3.connect(path / "log.sqlite")) as log, log:
        rows = [("rate", 5.0), ("explore", 0.0)]
        log.executemany(
            "INSERT INTO events VALUES (NULL, 1400, 139.9, ?, 'keyboard', ?, NULL)", rows
        )
    assert ((agent := taught_on(path)).rate, agent.explore) == (5, False)


@pytest.mark.parametrize(
    ("name", "warns"), [("v2-kernel-crashed", True), ("v2-kernel-from", False)]
)
def test_the_commands_say_when_an_agent_lacks_its_last_presses(name, warns, tmp_path):
    path = str(copy_of(name, tmp_path))
    for command in ["evaluate", path, "--games", "1"], ["export", path, "--out", f"{path}.onnx"]:
        result = CliRunner().invoke(main, command)
        assert result.exit_code == 0 and ("dtamer replay" in result.stderr) == warns


def test_a_loaded_agent_outlives_its_run(tmp_path):
    agent = Agent.load(path := copy_of("v2-kernel-from", tmp_path))
    shutil.rmtree(path)
    agent.learning = False
    agent.act([0, 0])
    agent.teach_on()
    assert len(agent.rewards()) == 3
    assert agent.settings["learner"] == "episodic" and agent.learner.head.size > 10
