"""What a review's page is told of a run, as JSON."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

import numpy as np

from dtamer.runtime.activities.rebuild import last_agent
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.control.loop import SLACK
from dtamer.runtime.control.progress import Progress
from dtamer.runtime.display.status import shares
from dtamer.runtime.errors import InputError, quote
from dtamer.runtime.learners.interface import Array
from dtamer.runtime.storage.describe import signs
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.format import NUMBER
from dtamer.runtime.storage.runlog.reader import Press
from dtamer.runtime.storage.runlog.recorder import command_for
from dtamer.runtime.storage.runlog.tables import sensor_names

MAX_STEPS = 200_000
MAX_SENSORS = 32  # that are shown
EXACT = 12  # figures: all of a score's, but for the noise of adding it up


def tell(run: Run, tick: Callable[[int], object] = lambda steps: None) -> dict[str, Any]:
    if not 0 < run.end.steps <= MAX_STEPS:
        raise InputError(
            f"{run.path} has {run.end.steps:,} steps, and a review takes 1 to {MAX_STEPS:,}: "
            "use the tables of dtamer inspect --csv"
        )
    run.check_sums()
    replayed = run.settings.get("replayed_steps", run.end.steps * ("replay_of" in run.settings))
    described, steps, notes = run.settings["agent"], _steps(run, replayed), []
    if replayed:
        notes.append(
            f"This is a replay. Up to step {replayed}, the film, actions, scores and presses are "
            f"those of the first run, {run.settings['replay_of']}. Only what it thought and would "
            "do is this learner's: dtamer evaluate scores it."
        )
    if described is not None:
        _, first = next(run.steps())  # an earlier release's steps come before any others
        if not (run.actions.continuous or first.predicted):
            notes.append("An earlier release logged only the action chosen, and not the shares.")
        try:
            steps["now"] = _now(run, tick)
        except InputError as error:
            notes.append(f"What it would do now is left out, as {error}.")
    return {
        "name": run.path.resolve().name,
        "task": run.settings["task"],
        "learner": ", then ".join(run.learners()),
        "date": run.settings.get("date", ""),
        "began": list(filter(None, [run.settings.get("from"), *run.settings.get("demos", ())])),
        "notes": notes,
        "replayed": replayed,
        "signs": list(_signs(run)),
        **run.actions.describe(),
        "sensors": [f"state {x}" if x.isdecimal() else x for x in sensor_names(run)[:MAX_SENSORS]],
        "command": described and f"{command_for(run.settings)} replay {quote(run.path)}",
        "steps": steps,
        "games": [game._asdict() | {"score": _round(game.score, EXACT)} for game in run.games()],
        "lost": [[int(1000 * t) for t in spell] for spell in run.lost()],
        "presses": [press._asdict() | {"credit": _credit(press)} for press in run.presses()],
    }


def _steps(run: Run, replayed: int) -> dict[str, list[Any]]:
    """Columns. `ms` has each step's start, always later than the last, and then the end."""
    columns: dict[str, list[Any]] = defaultdict(list)
    last = -1
    for number, row in run.steps():
        explored = row.exploring and number > replayed  # a replay's learner chose nothing applied
        columns["ms"].append(last := max(int(1000 * (row.t + SLACK / 2)), last + 1))
        columns["applied"].append(_round(row.applied))
        columns["how"].append("g" if row.guided else "e" if explored else "")
        columns["score"].append(_round(row.score, EXACT))
        columns["state"].append(_round(row.inputs(run.features)[1][:MAX_SENSORS]))
        if run.settings["agent"]:
            columns["then"].append(_choice(run, row.chosen, np.frombuffer(row.predicted, NUMBER)))
    columns["ms"].append(last + round(1000 / run.rates()[-1][1]))
    return columns


def _now(run: Run, tick: Callable[[int], object]) -> list[Any]:
    """What the run's last agent would choose at each step, with learning off."""
    player, now = last_agent(run, Agent).player(), []
    if player.sees_pixels and not run.has_frames:
        raise InputError("its learner sees pixels")
    frames = run.frames() if player.sees_pixels else None
    starts = run.game_starts()
    for number, row in run.steps():
        if number - 1 in starts:
            player.new_episode()
        features, sensors = row.inputs(len(player.features))
        if frames:
            player.act(next(frames).observation(sensors), row.t)
        else:
            player.act_on_features(features, sensors, row.t)
        now.append(_choice(run, *player.choice[:2]))
        tick(1)
    return now


def _signs(run: Run) -> Iterator[dict[str, Any]]:
    """Each, with the step from which it was shown."""
    progress = Progress(paced=not run.settings["task_settings"].get("robot"))
    for sign, steps in groupby(enumerate(signs(run, progress)), lambda numbered: numbered[1]):
        yield sign._asdict() | {"step": next(steps)[0], "level": _round(sign.level)}


def _choice(run: Run, action: Any, values: Array) -> list[float]:
    """The point chosen; or each named action's share in hundredths, and then the one chosen.

    That need not have the largest share. With no values, it has it all.
    """
    if run.actions.continuous:
        return _round(action)
    found = shares(values) if len(values) else np.arange(len(run.actions.names)) == action
    return [*(100 * found).round().astype(int).tolist(), int(action)]


def _credit(press: Press) -> dict[str, Any] | None:
    """The first step credited, and the shares from there. None if that was not logged."""
    if press.credit is None:
        return None
    weights = np.trim_zeros(np.array(press.credit), "b")
    first = press.after_step - len(press.credit)
    return {"first": first, "shares": _round(weights / weights.sum())}


def _round(value: Any, figures: int = 4) -> Any:
    """Never past the units. JSON has no NaN."""
    if isinstance(value, np.ndarray):
        return [_round(each) for each in value.tolist()]
    if not math.isfinite(math.nan if value is None else value):
        return None
    return round(value) if abs(value) >= 10**figures else type(value)(f"{value:.{figures}g}")
