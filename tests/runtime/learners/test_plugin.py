import json
import sys
from pathlib import Path

import numpy as np
import pytest

from dtamer.runtime import Agent, Axes, InputError
from dtamer.runtime.learners.plugin import import_trusted

TRAIN = "train", "--env", "dtamer/Catch-v0", "--feedback", "simulated", "--headless"
TRAIN += "--minutes", "0.2", "--out", "run", "--learner"


def weights(run):
    return Agent.load(run).learner.state()["weights"]


@pytest.mark.slow
def test_the_manuals_learner_trains_replays_resumes_and_plays(my_learner, dtamer):
    my_learner()
    assert "dtamer --import my_learner evaluate run" in dtamer(*TRAIN, "my_learner:Simple")
    taught = weights("run")
    assert taught.any()
    dtamer("replay", "run", "--out", "again")
    assert np.array_equal(weights("again"), taught)
    dtamer("train", "--resume", "run", "--minutes", 0.2)
    assert not np.array_equal(weights("run"), taught)
    assert len(json.loads(dtamer("evaluate", "run", "--games", 1, "--json"))["scores"]) == 1


@pytest.mark.slow
def test_opening_a_run_imports_nothing_unless_asked(my_learner, dtamer, refused, short_games):
    my_learner()
    dtamer(*TRAIN, "my_learner:Simple")
    del sys.modules["my_learner"]
    assert "dtamer --import my_learner" in refused("evaluate", "run")
    assert "my_learner:Simple" in dtamer("inspect", "run")
    assert "my_learner" not in sys.modules
    assert "scores" in dtamer("--import", "my_learner", "evaluate", "run", "--games", 1, "--json")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("def __init__(self): pass", "Bad.__init__ raised TypeError"),
        ("restore = None", "give it the methods restore"),
        ("def state(self): pass", "return a dict of arrays"),
        ("def state(self): return {'model': object()}", "use numbers"),
        ("def act(self, *_): return 0", "return an index below 3, and 3 numbers"),
        ("def act(self, *_): return 3, [0, 0, 0]", "return an index below 3"),
        ("def feedback(self, *_): 1 / 0", "(division by zero): see line {} of my_learner.py"),
        ("def (", "cannot import my_learner: SyntaxError"),
    ],
)
def test_a_faulty_learner_gets_one_line(body, cause, my_learner, refused):
    my_learner(f"class Bad(Simple):\n    {body}\n")
    last_line = len(Path("my_learner.py").read_text().splitlines())
    assert cause.format(last_line) in refused(*TRAIN, "my_learner:Bad")


def test_a_mistyped_name_gets_one_line(my_learner, refused):
    my_learner()
    assert "no class 'Simpel'" in refused(*TRAIN, "my_learner:Simpel")
    assert "write my_module:Class" in refused(*TRAIN, "my_learner.py:Simple")
    assert "cannot import my_lerner" in refused(*TRAIN, "my_lerner:Simple")


def test_a_learner_serves_axes_only_if_it_says_that_it_can(my_learner, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    my_learner(
        "\nclass Steering(Simple):\n    continuous, version = True, 3\n"
        "    def act(self, state, t, learn, explore): return [0.5], [0.0]\n"
    )
    import_trusted("my_learner")
    axes = Axes({"turn": (0, 8)})
    with pytest.raises(InputError, match="my_learner:Simple takes only named actions"):
        Agent("vector", axes, learner="my_learner:Simple")
    agent = Agent("vector", axes, learner="my_learner:Steering")
    assert agent.act([1, 2]).tolist() == [6]
    assert agent.snapshot().header["learner_version"] == 3
