"""A robot's simulated trainer judges each action by what came before it."""

import numpy as np
import pytest

from dtamer.runtime.feedback import open_sources

TRAIN = "train", "--env", "robot.py:make", "--observe", "state", "--headless", "--unattended"


@pytest.fixture
def simulated(bench, monkeypatch):
    monkeypatch.setattr("dtamer.runtime.activities.teach.open_sources", open_sources)
    return bench


def test_a_function_gets_the_observation_that_the_action_was_chosen_on(simulated, dtamer):
    robot, asked, taken = simulated.robot, [], []
    robot.sensors, robot.on_apply = lambda: [len(taken)], taken.append
    robot.simulated_trainer = lambda observation, action: asked.append((observation[0], action))
    dtamer(*TRAIN, "--feedback", "simulated", "--minutes", 0.01)
    assert asked == [*enumerate(taken)] != []


def test_an_arms_function_gets_the_pose_that_it_is_sent(simulated, dtamer):
    arm, asked = simulated.become("arm"), []
    arm.simulated_trainer = lambda observation, action: asked.append([observation, action])
    arm.camera = None
    arm.on_apply = lambda action: setattr(simulated, "now", simulated.now + 0.05)
    dtamer(*TRAIN, "--feedback", "simulated", "--minutes", 0.02)
    poses = [pose for _, pose in arm.sent]
    assert np.ptp(poses, axis=0).any()
    np.testing.assert_allclose(asked[1:], np.stack([poses[:-1], poses[1:]], 1), atol=1e-3)
