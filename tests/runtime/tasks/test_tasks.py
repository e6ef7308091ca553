import json
import re
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from dtamer.runtime import InputError
from dtamer.runtime.specs import check_frame
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.catch import BALLS

USERS_MODULE = """
import gymnasium, numpy as np

class Lamp(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, (8, 8, 1), np.uint8)
    action_space = gymnasium.spaces.Discrete(2, start=5)

    def reset(self, seed=None, options=None):
        return np.zeros((8, 8, 1), np.uint8), {}

    def step(self, action):
        return np.full((8, 8, 1), action, np.uint8), 0, False, False, {}

class Blind(Lamp):
    observation_space = gymnasium.spaces.Text(3)

gymnasium.register("Lamp-v0", Lamp)
gymnasium.register("Blind-v0", Blind)
"""


@pytest.fixture
def users_module(tmp_path, monkeypatch):
    (tmp_path / "my_tasks.py").write_text(USERS_MODULE)
    monkeypatch.syspath_prepend(tmp_path)


def play(task, policy):
    """The score and the steps of one game."""
    task.reset()
    outcomes = [task.apply(policy())]
    while not outcomes[-1].done:
        outcomes.append(task.apply(policy()))
    return sum(outcome.reward for outcome in outcomes), len(outcomes)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "actions"),
    [
        ("ALE/Bowling-v5", ["noop", "bowl", "up", "down"]),
        ("ALE/Freeway-v5", ["noop", "up", "down"]),
        ("MountainCar-v0", ["coast", "left", "right"]),
        ("dtamer/Catch-v0", ["stay", "left", "right"]),
    ],
)
def test_a_task_keeps_the_contract_and_repeats_under_a_seed(name, actions):
    films = []
    for _ in range(2):
        task = open_task(name, seed=3)
        assert (task.name, task.spec.actions.names) == (name, actions)
        assert json.loads(json.dumps(task.settings)) == task.settings
        task.reset()
        films.append([])
        for action in np.repeat(range(len(actions)), 6).tolist():
            assert task.apply(action).applied == action
            films[-1].append(task.observe())
        check_frame(films[-1][0])
        task.close()
    assert np.array_equal(*films)
    assert not np.array_equal(films[0][0], films[0][-1])


@pytest.mark.slow
@pytest.mark.parametrize("alias", ["ALE/Bowling", "BowlingNoFrameskip-v4"])
def test_every_id_of_bowling_is_the_same_game(alias):
    task = open_task(alias, 0)
    assert (task.name, task.spec.observation.crop) == ("ALE/Bowling-v5", (80, 176, 0, 160))
    ale = task.env.unwrapped.ale
    assert ale.getFloat("repeat_action_probability") == 0
    task.reset()
    before = ale.getFrameNumber()
    task.apply(0)
    assert ale.getFrameNumber() == before + 4


@pytest.mark.slow
def test_atari_starts_vary_and_a_game_ends_if_the_agent_stands_still():
    task, starts = open_task("ALE/Bowling-v5", 0), set()
    for _ in range(5):
        task.reset()
        starts.add(task.env.unwrapped.ale.getEpisodeFrameNumber())
    assert len(starts) > 2
    assert 4400 < play(task, lambda: 0)[1] <= 4500


def test_mountaincars_actions_do_what_their_names_say():
    speeds = {}
    for action in range(3):
        task = open_task("MountainCar-v0", 0)
        task.reset()
        task.apply(action)
        speeds[task.spec.actions.names[action]] = task.env.unwrapped.state[1]
    assert speeds["left"] < speeds["coast"] < speeds["right"]


def test_every_ball_of_catch_can_be_caught_but_not_by_standing_still():
    task = open_task("dtamer/Catch-v0", 0)
    game = task.env.unwrapped
    chase = {0: 0, -1: 1, 1: 2}
    assert play(task, lambda: chase[np.sign(game.ball_x - game.basket_x)]) == (BALLS, 1200)
    assert play(task, lambda: 0)[0] < 7


def test_a_users_task_opens_through_its_module(users_module):
    task = open_task("my_tasks:Lamp", 0)
    assert (task.name, task.spec.actions.names) == ("my_tasks:Lamp-v0", ["action 5", "action 6"])
    assert play(task, lambda: 1)[1] == 4500
    assert np.array_equal(task.observe(), np.full((8, 8), 6))


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("bowling", "did you mean ALE/Bowling-v5"),
        ("ALE/Bowlng-v5", "did you mean ALE/Bowling-v5"),
        ("MountainCar-v9", "did you mean MountainCar-v0"),
        ("gym_pusht/PushT-v0", "module:id, as in gym_pusht:gym_pusht/PushT-v0"),
        ("", "give a Gymnasium id"),
        ("my_tasks:Blind-v0", "space Text.*rgb_array"),
        ("no_such_module:Lamp-v0", "PYTHONPATH"),
        ("./tasks.py:Lamp-v0", "my_module:MyTask-v0"),
    ],
)
def test_a_task_that_cannot_be_taught_names_the_remedy(users_module, name, remedy):
    with pytest.raises(InputError, match=remedy):
        open_task(name, 0)


@pytest.mark.parametrize("name", ["ALE/Bowling-v5", "Bowling-v4"])
def test_atari_without_its_extra_names_the_extra(monkeypatch, name):
    monkeypatch.setitem(sys.modules, "ale_py", None)
    monkeypatch.setattr(gymnasium, "registry", {})
    with pytest.raises(InputError, match=r"pip install '\.\[atari\]'"):
        open_task(name, 0)


@pytest.mark.slow
def test_the_manuals_task_can_be_taught(dtamer, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    page = (Path(__file__).parents[3] / "docs/tasks.md").read_text("utf-8")
    Path("corridor.py").write_text(re.search("```python\n(.*?)```", page, re.DOTALL)[1])
    said = dtamer("train", "--env", "corridor.py", "--env-arg", "length=5", "--minutes", 0.002)
    assert (
        "state vector (1 number).\nActions: left, wait, right; idle: wait; decisions a second: 2."
        in said
    )
