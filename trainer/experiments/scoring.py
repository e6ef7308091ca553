"""A run's scores with learning off. They take a while to play, so they are kept in its folder."""

import json
import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import fmean

from dtamer.runtime.activities.evaluate import evaluate
from dtamer.runtime.activities.games import check_game
from dtamer.runtime.activities.rebuild import first_agent, last_agent, retrace
from dtamer.runtime.activities.taught import open_taught
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.tasks.options import Options

SCORES = "scores.json"
GAMES, STEPS = 10, 12_000  # no game is begun after so many steps

Play = Callable[[Run, float], list[float]]


def score(path: Path, minute: float = math.inf, play: Play | None = None) -> float:
    """The mean score of the run's agent as it was at that minute, or at the end."""
    with Run(path) as run:
        key, kept = f"{run.identity}, step {run.end.steps}, minute {minute}", {}
        with suppress(OSError, ValueError, LookupError, TypeError):
            kept = dict(json.loads((path / SCORES).read_bytes()))
            return fmean(kept[key])
        kept[key] = (play or play_taught)(run, minute)
    with suppress(OSError):  # a run may be read-only, or have been withdrawn meanwhile
        (path / SCORES).unlink(missing_ok=True)  # in a stranger's run it could be a link
        (path / SCORES).write_text(json.dumps(kept))
    return fmean(kept[key])


def play_taught(run: Run, minute: float, env: str | None = None) -> list[float]:
    """The first games of `dtamer evaluate`. `env` is the run's task, as this user has typed it."""
    check_game(run, agent := last_agent(run, Agent), env)
    with open_taught(agent, env, 0, Options()) as task:
        if minute < math.inf:
            if agent.retired or len(run.learners()) > 1:
                raise InputError("its learner is retired, and cannot be taken back in time")
            if (agent := first_agent(run)).sees_pixels:
                run.need_frames("going back in time")
            deque(retrace(run, agent, until=60 * minute), 0)
        return evaluate(agent, task, GAMES, steps=STEPS)
