"""The observations on which kept agents are asked for their actions. Never change them."""

import numpy as np

RATE, STEPS, SIDE = 10, 400, 32
STILL = range(150, 290)  # long enough for a learner to find that it is stuck
NEW_GAMES = 0, 60, 330


def picture(step):
    """Two squares that circle at different speeds."""
    frame = np.full((SIDE, SIDE, 3), 90, np.uint8)
    for colour, turn in (((255, 230, 90), step / 7), ((10, 20, 90), -step / 11)):
        y, x = round(13 + 12 * np.sin(turn)), round(13 + 12 * np.cos(turn))
        frame[y : y + 5, x : x + 5] = colour
    return frame


def vector(step):
    """Within MountainCar's range."""
    return [-0.5 + 0.4 * np.sin(step / 9), 0.03 * np.cos(step / 9)]


def actions_of(agent, observe):
    """One digit a step, with learning off. `agent` may be an exported policy."""
    agent.learning, taken = False, ""
    for step in range(STEPS):
        if step in NEW_GAMES:
            agent.new_episode()
        moment = STILL[0] if step in STILL else step
        taken += str(agent.act(observe(moment), 1000 + step / RATE))
    return taken
