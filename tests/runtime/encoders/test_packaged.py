"""The packaged encoders, and what their names give."""

import pytest

from dtamer.runtime import Agent, teach
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.storage.runlog import Run

CATCH, ACTIONS = "dtamer/Catch-v0", ["stay", "left", "right"]
TRAIN = "train", "--env", CATCH, "--feedback", "simulated", "--headless", "--minutes", 0.01
RELEASED = {
    "bowling": "7e9cb583f5f3e9c781f96d6f52ab93a66bc8fb92542c48bcfc07d8df8dc0ec4b",
    "catch": "dc7745f975e1f17d1aaac3c67d22279d4ab152ed4d316123d0684a481952a5df",
}


def taught_with(path):
    with Run(path) as run:
        return run.settings["agent"]["learner"], run.settings["agent"]["encoder_sha256"]


@pytest.mark.parametrize("name", RELEASED)
def test_a_name_gives_the_released_file_to_any_learner(name, dtamer):
    for learner in None, "judged", "paper":
        assert Agent(name, ACTIONS, learner=learner).encoder.sha256 == RELEASED[name]
    assert RELEASED[name] in dtamer("inspect", name)


@pytest.mark.slow
def test_one_question_chooses_the_learner(dtamer, refused):
    dtamer(*TRAIN, "--teach-by", "outcomes", "--out", "run")
    assert taught_with("run") == ("episodic", RELEASED["catch"])
    assert "--teach-by" in refused("train", "--resume", "run", "--teach-by", "actions")
    assert "teach by actions" in refused("train", "--env", "Pendulum-v1", "--teach-by", "outcomes")
    assert "leave out one" in refused(*TRAIN, "--teach-by", "actions", "--learner", "paper")
    assert teach(CATCH, "simulated", 0.01, teach_by="outcomes").settings["learner"] == "episodic"


def test_a_file_is_itself_whatever_its_name(tmp_path):
    (tmp_path / "bowling").write_bytes(Encoder.open("catch").data)
    Agent(tmp_path / "bowling", ACTIONS).save(tmp_path / "agent.npz")
    agent = Agent.load(tmp_path / "agent.npz")
    assert (agent.encoder.name, agent.encoder.sha256) == ("bowling", RELEASED["catch"])


@pytest.mark.slow
def test_a_run_goes_on_with_its_own_encoder(dtamer, refused):
    dtamer(*TRAIN, "--out", "run")
    dtamer("train", "--resume", "run", "--encoder", "catch", "--minutes", 0.01)
    assert "its own --encoder" in refused("train", "--resume", "run", "--encoder", "general")
    dtamer("replay", "run", "--learner", "paper", "--out", "again")
    assert taught_with("again") == ("paper", RELEASED["catch"])
