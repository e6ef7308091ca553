"""Why Algorithm 1 stalls on Bowling: give it the true state, and a faultless trainer, in turn.

    python benchmarks/stall.py

The game is lane.py. The state is either 18 numbers, or drawn on a map of 10×10 cells, which is how
the paper's encoder lays out its features. A faultless trainer never skips a press, never takes the
wrong key, and is always equally late. A run has stalled if its last game scored under 10.
"""

import argparse
import itertools
import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from lane import ALL, DOWN, UP, Alley

from dtamer.runtime.feedback.simulated.bowling import AIMING, PIN_ROWS, RETURNING, ROLLING, Adaptive
from dtamer.runtime.learners.interface import Setup
from dtamer.runtime.learners.paper import Paper

RANKS = 0, 1, 1, 2, 2, 2, 3, 3, 3, 3  # of each pin, from the front
SETTINGS = {
    "Adam, ReLU": {"adam": True, "tanh": False, "step_size": 1e-3, "replay_presses": 2},
    "the defaults": {},
}
TRAINERS = {"adaptive": {}, "faultless": {"skip": 0, "wrong": 0, "spread": 0}}


def numbers(alley: Alley) -> np.ndarray:
    phase, curve = alley.phase, (alley.curve == UP) - (alley.curve == DOWN)
    phases = phase == AIMING, AIMING < phase < ROLLING, phase == ROLLING, phase == RETURNING
    places = (alley.row - 14) / 8, (alley.y - 14) / 8, (alley.x - 75) / 40
    return 2 * np.float32([*phases, *places, curve, *((pin in alley.pins) - 1 for pin in ALL)])


def on_a_map(alley: Alley) -> np.ndarray:
    """The bowler, the ball and each fallen pin are shared among their four nearest cells."""
    things = [(alley.row, 0.3 + 0.15 * min(alley.phase, 5), 10), (alley.y, alley.x / 16, 12)]
    things += [(PIN_ROWS[p], 7.5 + RANKS[p] / 2.1, -2) for p in ALL if p not in alley.pins]
    rows, columns, heights = np.transpose(things)
    down, across = (
        (1 - abs(np.arange(10)[:, None] - at)).clip(0) for at in (1 + rows / 4, columns)
    )
    return np.float32(down * heights @ across.T).ravel()


STATES = {"18 numbers": numbers, "a map": on_a_map}


def last_game(settings: str, state: str, habits: str, seed: int) -> int:
    alley, trainer, rng, see = (
        Alley(seed),
        Adaptive(seed),
        np.random.default_rng(seed),
        STATES[state],
    )
    vars(trainer).update(TRAINERS[habits])
    learner, last = Paper(Setup(len(see(alley)), 4, None, rng, settings=SETTINGS[settings])), 0
    for step in range(18_000):
        alley.step(learner.act(see(alley), step / 20, True, True).action)
        trainer.watch(alley.lane, now := (step + 1) / 20)
        for t, value in trainer.presses_until(now):
            learner.feedback(value, t)
        if alley.score is not None:
            last, alley = alley.score, Alley(rng.random())
    return last


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    with ProcessPoolExecutor(args.jobs) as pool:
        for case in itertools.product(SETTINGS, STATES, TRAINERS):
            scores = list(pool.map(partial(last_game, *case), range(args.seeds)))
            error = statistics.stdev(scores) / len(scores) ** 0.5
            figures = f"{statistics.fmean(scores):.0f} ± {error:.0f}"
            stalled = f"{sum(score < 10 for score in scores)} stalled"
            print(*case, figures, stalled, scores, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
