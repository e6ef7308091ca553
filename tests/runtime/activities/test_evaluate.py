import json
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from dtamer.cli.main import main
from dtamer.runtime import Agent
from dtamer.runtime.activities.evaluate import evaluate
from dtamer.runtime.agent.core import Agent as Core
from dtamer.runtime.tasks import open_task

CATCH = "dtamer/Catch-v0"


@pytest.fixture
def agent_file(tmp_path):
    Agent("catch", ["stay", "left", "right"], learner="paper").save(tmp_path / "agent.npz")
    return "agent.npz"


@pytest.mark.slow
def test_a_run_is_scored_on_its_own_task_and_left_unchanged(dtamer):
    dtamer(*f"train --env {CATCH} --feedback simulated --headless --minutes 0.1 --out run".split())
    before = Path("run/agent.npz").read_bytes()
    result = json.loads(dtamer("evaluate", "run", "--games", 2, "--json"))
    assert (result["task"], len(result["scores"])) == (CATCH, 2)
    assert result["mean"] == sum(result["scores"]) / 2
    assert Path("run/agent.npz").read_bytes() == before


@pytest.mark.slow
def test_evaluating_neither_teaches_nor_disturbs_the_agent(monkeypatch):
    agent = Agent("catch", ["stay", "left", "right"], learner="paper")
    agent.act(open_task(CATCH, 0).env.reset()[0], 500.0)
    before, learning, act = agent.snapshot(), [], Core.act

    def spy(self, *args):
        learning.append(self.learning)
        return act(self, *args)

    monkeypatch.setattr(Core, "act", spy)
    assert len(evaluate(agent, open_task(CATCH, 0), games=1)) == 1
    assert learning[-1200:] == [False] * 1200 and agent.snapshot().header == before.header
    np.testing.assert_equal(agent.snapshot().arrays, before.arrays)


@pytest.mark.slow
def test_actions_are_matched_by_name(dtamer, refused, short_games):
    dtamer(*f"train --env {CATCH} --feedback simulated --headless --minutes 0.01 --out run".split())
    assert "stay, left, right, but" in refused("evaluate", "run", "--env", "MountainCar-v0")
    Agent("catch", ["left", "right", "stay"]).save("turned.npz")
    assert "has stay, left, right" in refused("evaluate", "turned.npz")
    Agent("catch", ["wait", "west", "east"]).save("own.npz")
    said = CliRunner().invoke(main, ["evaluate", "own.npz", "--games", "1"]).output
    assert "wait, west, east are taken as stay, left, right" in said and "Mean:" in said


@pytest.mark.slow
def test_the_video_is_the_first_game_at_its_true_speed(dtamer, agent_file):
    said = dtamer("evaluate", agent_file, "--games", 1, "--video", "films/game.gif")
    assert "Mean:" in said
    with Image.open("films/game.gif") as film:
        assert (film.size, film.n_frames, film.info["duration"]) == ((160, 160), 1200, 50)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (["--env", "CartPole-v1"], "left, right, but CartPole-v1 has left, right"),
        (["--video", "game.mp4"], "ends in .gif"),
        (["--games", "0"], "--games"),
    ],
)
def test_bad_options_get_one_line(refused, agent_file, options, remedy):
    assert remedy in refused("evaluate", agent_file, *options)


def test_a_video_without_pillow_names_the_extra(refused, agent_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    assert "'.[video]'" in refused("evaluate", agent_file, "--video", "game.gif")


REPORTS = """
import gymnasium

class Reports(gymnasium.Wrapper):
    game = -1

    def reset(self, **given):
        self.game += 1
        return self.env.reset(**given)

    def step(self, action):
        *rest, ended, cut_short, _ = self.env.step(action)
        return *rest, ended, cut_short, eval(self.info)

def make(info):
    Reports.info = info[1:]
    return Reports(gymnasium.make("CartPole-v1"))
"""


@pytest.mark.parametrize(
    "info, rate",
    [
        ("{'is_success': float(self.game == 1 or not ended)}", 0.25),
        ("{'success': True} if self.game and ended else {}", 0.75),
        ("{'success': False}", 0),
        ("{}", None),
    ],
)
def test_the_success_rate_is_of_what_the_task_says_last_in_each_game(info, rate, dtamer):
    Path("reports.py").write_text(REPORTS)
    Agent("vector", ["left", "right"]).save("agent.npz")
    command = ["evaluate", "agent.npz", "--games=4", "--env=reports.py", f"--env-arg=info=={info}"]
    assert json.loads(dtamer(*command, "--json")).get("success_rate") == rate
    said = dtamer(*command)
    assert "Success" not in said if rate is None else f"Success rate: {rate:.0%}" in said
