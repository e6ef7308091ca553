import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from dtamer.runtime import Agent, Axes, InputError, teach
from dtamer.runtime.learners import LEARNERS
from dtamer.runtime.learners.settings import defaults_of, ranges_of

TRAIN = (
    "train",
    "--env",
    "dtamer/Catch-v0",
    "--feedback",
    "simulated",
    "--headless",
    "--minutes",
    0.1,
)
TRAIN += "--out", "run"
OWN = """
GIVEN = []
class Open(Simple):
    def __init__(self, setup):
        super().__init__(setup)
        GIVEN.append(dict(setup.settings))
        setup.settings.clear()
class Declared(Open):
    defaults = {"step_size": 0.02, "steps": 40, "greedy": False, "mode": "near"}
"""


def flags(*settings):
    return [word for each in settings for word in ("--set", each)]


def logged(dtamer, run="run"):
    return json.loads(dtamer("inspect", run, "--json"))["agent"]


def weights(run):
    return Agent.load(run).learner.state()["theta"]


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_learner_stays_finite_at_both_ends_of_each_range(learner):
    kind, rng = LEARNERS[learner], np.random.default_rng(0)
    defaults, ranges = defaults_of(kind), ranges_of(kind)
    assert {key for key in defaults if type(defaults[key]) not in (bool, str)} == ranges.keys()
    for key, end in [(name, end) for name, ends in ranges.items() for end in ends]:
        value = [end] * len(defaults[key]) if isinstance(defaults[key], list) else end
        axes = kind.continuous and (
            key.startswith(("axis", "noise", "level")) or rng.random() < 0.3
        )
        actions = Axes({"x": (-1, 1), "y": (0, 2)}) if axes else ["a", "b", "c"]
        agent = Agent("vector", actions, learner=learner, rate=2, settings={key: value})
        with np.errstate(over="raise", divide="raise", invalid="raise"):
            for step in range(30 if learner == "episodic" else 12):
                action = agent.act(rng.normal(size=3), step / 2)
                if step % 3 == 2:
                    agent.feedback(rng.choice([-1, 1]), step / 2 + 0.2)
        assert np.isfinite(action).all() and np.isfinite(agent.choice.values).all(), (key, end)


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        (["hiden=8"], "no setting 'hiden': choose from .*hidden=32"),
        (["hidden=0"], "hidden of judged is 0: give a whole number from 1 to 256"),
        (["hidden=1e12"], "from 1 to 256"),
        (["hidden=1" + "0" * 400], "from 1 to 256"),
        (["hidden=2.5"], "a whole number"),
        (["hidden=true"], "a whole number"),
        (["step_size=-1"], "from 1e-08 to 1"),
        (["step_size=fast"], "give a number"),
        (["step_size=0,5"], "give a number"),
        (["step_size=nan"], "finite"),
        (["step_size=1e999"], "finite"),
        (["step_size"], "not KEY=VALUE"),
        (["step_size=0.1", "step-size=0.2"], "step_size two values"),
    ],
)
def test_a_bad_setting_gets_one_line_and_leaves_nothing(typed, said, refused):
    assert re.search(said, refused(*TRAIN, *flags(*typed)))
    assert not list(Path().iterdir())


def test_a_list_keeps_its_length():
    for value in [0.1, 0.2], 0.1, [0.1, 0.2, 0]:
        with pytest.raises(InputError, match="length_scales"):
            Agent("vector", ["a", "b"], learner="episodic", settings={"length_scales": value})


def test_a_run_keeps_its_settings_and_never_ignores_new_ones(dtamer, refused):
    typed = flags(" step-size = 1E-2", "hidden=10.0", "rank=16")
    assert "judged (hidden=10, step_size=0.01)" in dtamer(*TRAIN, *typed)
    own = {"hidden": 10, "step_size": 0.01}
    assert logged(dtamer)["changed_settings"] == own and logged(dtamer)["learner_settings"]["rank"]
    dtamer("replay", "run", "--out", "same")
    dtamer("replay", "run", "--out", "slow", *flags("step_size=0.001"))
    assert np.array_equal(weights("same"), weights("run"))
    assert not np.array_equal(weights("slow"), weights("run"))
    assert logged(dtamer, "slow")["changed_settings"] == own | {"step_size": 0.001}
    other = "replay", "run", "--learner", "paper", "--out", "other"
    assert "no setting 'hidden'" in refused(*other, *typed)
    assert "left out" in dtamer(*other, *flags("levels=5"))
    assert logged(dtamer, "other")["changed_settings"] == {"levels": 5}
    for how in ("--resume", "run"), ("--from", "run", "--out", "next"):
        again = "train", *how, "--feedback", "simulated", "--headless", "--minutes", 0.01
        assert "keeps its own --set" in refused(*again, *flags("hidden=32"))
        dtamer(*again, *typed)
        assert Agent.load(how[-1]).learner.head.layers[2].shape[-1] == 10


def test_a_users_learner_is_given_its_settings_each_time(my_learner, dtamer, short_games):
    my_learner(OWN)
    dtamer(*TRAIN, "--learner", "my_learner:Open", *flags("a-b=TRUE", "c=1e-3", "d=two words"))
    given = sys.modules["my_learner"].GIVEN
    for command in "train --resume run --minutes 0.01", "evaluate run --games 1", "replay run":
        given.clear()
        dtamer(*command.split())
        assert given and all(each == {"a_b": True, "c": 0.001, "d": "two words"} for each in given)


def test_a_users_defaults_catch_typos_and_are_kept(my_learner, dtamer, refused):
    my_learner(OWN)
    train = *TRAIN, "--learner", "my_learner:Declared"
    assert "steps=40" in refused(*train, *flags("step=3"))
    assert "true or false" in refused(*train, *flags("greedy=1"))
    assert "steps: 40" in dtamer("inspect", "my_learner:Declared")
    dtamer(*train, *flags("step_size=1"))
    module = sys.modules["my_learner"]
    module.Declared.defaults["steps"] = 7
    Agent.load("run")
    assert module.GIVEN[-1] == {"step_size": 1.0, "steps": 40, "greedy": False, "mode": "near"}
    module.Declared.version = 2  # which has its own defaults, but still the user's settings
    Agent.load("run")
    assert (module.GIVEN[-1]["step_size"], module.GIVEN[-1]["steps"]) == (1.0, 7)


def test_inspect_lists_a_learners_defaults_and_ranges(dtamer):
    found = json.loads(dtamer("inspect", "paper", "--json"))
    assert (found["defaults"]["levels"], found["ranges"]["levels"]) == (9, "2 to 101")


def test_python_passes_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    agent = teach("dtamer/Catch-v0", "simulated", 0.01, settings={"hidden": np.int64(8)})
    assert agent.learner_settings["hidden"] == 8
    for bad in {"api_key": "abcdef"}, {"hidden": object()}, "hidden=8", {"a-b": 1, "a_b": 2}:
        with pytest.raises(InputError, match="setting"):
            Agent("vector", ["a", "b"], settings=bad)
