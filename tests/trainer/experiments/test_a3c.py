import itertools
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.options import Options
from dtamer.trainer.experiments import a3c, baseline, scoring
from dtamer.trainer.experiments.taskenv import TaskEnv

SIGNS = '''
import os
import gymnasium, numpy as np
from gymnasium import spaces

class make(gymnasium.Env):
    """Each of four signs says left or right. The reward for obeying them comes only at the end."""

    metadata = {"render_modes": ["rgb_array"]}
    observation_space, steps = spaces.Box(-1, 1, (1,)), 0

    def __init__(self, render_mode=None, axes=False, dies_at=None):
        self.render_mode, self.axes, self.dies_at = render_mode, axes, dies_at
        self.action_space = spaces.Box(-1, 1, (1,)) if axes else spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.signs, self.obeyed = self.np_random.choice([-1, 1], (5, 1)).astype("f"), []
        return self.signs[0], {}

    def step(self, action):
        self.steps += 1
        if self.steps == self.dies_at:
            os._exit(3)
        self.obeyed.append(bool((action > 0) == (self.signs[len(self.obeyed)] > 0)))
        done = len(self.obeyed) == 4
        return self.signs[len(self.obeyed)], done * (sum(self.obeyed) - 2), done, False, {}

    def render(self):
        frame = np.zeros((160, 160, 3), np.uint8)
        frame[:, :80] = 255 * (self.signs[len(self.obeyed)] > 0)
        return frame
'''
PERFECT = 2  # chance scores 0


@pytest.fixture
def signs(tmp_path, monkeypatch):
    """Two workers, and a clock that ticks once for each update."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(baseline.ALGORITHMS, "a3c", (a3c.A3C, 2, a3c.SETTINGS))
    ticks, add = [0], baseline._Log.add

    def count(log, steps=0, **report):
        ticks[0] += bool(steps)
        return add(log, steps, **report)

    monkeypatch.setattr(baseline._Log, "add", count)
    monkeypatch.setattr(baseline, "perf_counter", lambda: ticks[0])
    Path("signs.py").write_text(SIGNS)
    before = set(psutil.Process().children())
    yield "--env", "signs.py", "--out", "run"
    assert set(psutil.Process().children()) <= before


def workers(count, settings, observe="state", **arguments):
    """In this process, so that the order of their updates is the test's."""
    torch.manual_seed(0)
    options = Options(observe, env_args=arguments)
    envs = [TaskEnv(open_task("signs.py", seed, options)) for seed in range(count)]
    network = a3c.Network(envs[0])
    first = parameters_to_vector(network.parameters()).detach()
    shared = torch.cat([first, 0 * first, torch.tensor([settings["learning_rate"]])])
    vector_to_parameters(shared, network.parameters())
    return network, shared, [a3c.work(env, shared, settings) for env in envs]


@pytest.mark.slow
def test_the_command_learns_and_is_scored(signs, dtamer):
    assert "Training A3C on" in dtamer("baseline", "a3c", *signs, "--minutes", 5)
    with Run("run") as run:
        scores = [game.score for game in run.games()]
        assert (len(scores), run.sittings()[0]["steps"]) == (299, 1200)
    assert np.mean(scores[-50:]) > 1.5
    assert scoring.score(Path("run"), play=pytest.fail) == PERFECT


@pytest.mark.slow
def test_a_workers_death_ends_the_run_and_keeps_its_games(signs, refused):
    said = refused("baseline", "a3c", *signs, "--env-arg", "dies_at=30")
    assert "worker died (status 3)" in said
    with Run("run") as run:
        assert len(run.games()) >= 7 and run.sittings()[0]["reason"] == "error"


@pytest.mark.parametrize(("observe", "axes"), [("image", False), ("both", True)])
def test_it_learns_from_a_picture_and_on_axes(observe, axes, signs):
    *_, [worker] = workers(1, a3c.SETTINGS | {"learning_rate": 2e-3}, observe, axes=axes)
    scores = [report["games"][0][-1] for report in itertools.islice(worker, 150)]
    assert np.mean(scores[-30:]) > 1


def test_one_worker_goes_on_alone_and_the_others_gain_by_it(signs):
    _, shared, (quick, slow) = workers(2, a3c.SETTINGS | a3c.WITHOUT_PICTURE)
    next(slow)
    for _ in range(200):
        next(quick)
    assert np.mean([next(slow)["games"][0][-1] for _ in range(10)]) > 1.5
    squares = shared[:-1].chunk(2)[1]
    squares.fill_(1e12)  # which, if it is shared, holds every worker still
    before = shared.clone()
    next(slow), next(quick)
    assert torch.allclose(shared[: len(squares)], before[: len(squares)], atol=1e-6)
