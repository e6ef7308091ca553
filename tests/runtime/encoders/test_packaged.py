"""The packaged encoders, and what their names give."""

import pytest

from dtamer.runtime import Agent, teach
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.storage.runlog import Run

CATCH, ACTIONS = "dtamer/Catch-v0", ["stay", "left", "right"]
TRAIN = "train", "--env", CATCH, "--feedback", "simulated", "--headless", "--minutes", 0.01
RELEASED = {
    "bowling": "39190541e9eae9995e2d104d34b63e653172dd13610f7afd0f40f9c8ba45dbfd",
    "catch": "aea76a69f4fa93cf176cdbc24f2b3dc72f74ac9ace455711427bd1eceaf56a59",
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "learner"),
    [([], "episodic"), (["--teach-by", "actions"], "judged"), (["--learner", "paper"], "paper")],
)
def test_a_simulated_trainer_may_say_how_it_teaches(flags, learner, dtamer):
    dtamer("train", "--env", "MountainCar-v0", *TRAIN[3:], *flags, "--out", "run")
    assert taught_with("run")[0] == learner
