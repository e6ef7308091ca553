import json
import sys
from pathlib import Path

import pytest
from PIL import Image

from dtamer.runtime import Agent
from dtamer.runtime.activities.evaluate import evaluate
from dtamer.runtime.tasks import open_task

CATCH = "dtamer/Catch-v0"


@pytest.fixture
def agent_file(tmp_path):
    Agent("catch", ["stay", "left", "right"], learner="paper").save(tmp_path / "agent.npz")
    return "agent.npz"


def test_a_run_is_scored_on_its_own_task_and_left_unchanged(dtamer):
    dtamer(*f"train --env {CATCH} --feedback simulated --headless --minutes 0.1 --out run".split())
    before = Path("run/agent.npz").read_bytes()
    result = json.loads(dtamer("evaluate", "run", "--games", 2, "--json"))
    assert (result["task"], len(result["scores"])) == (CATCH, 2)
    assert result["mean"] == sum(result["scores"]) / 2
    assert Path("run/agent.npz").read_bytes() == before


def test_evaluating_neither_teaches_nor_disturbs_the_agent():
    agent = Agent("catch", ["stay", "left", "right"], learner="paper")
    agent.act(open_task(CATCH, 0).env.reset()[0], 500.0)
    before = agent.snapshot().header
    assert len(evaluate(agent, open_task(CATCH, 0), games=1)) == 1
    assert agent.snapshot().header == before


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
