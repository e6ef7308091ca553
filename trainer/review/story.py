"""What a review's page is told of a run, as JSON."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from dtamer.runtime.activities.replay import first_agent, retrace
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.control.events import Kind
from dtamer.runtime.display.shares import shares
from dtamer.runtime.errors import InputError
from dtamer.runtime.learners import find_learner
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.format import StepRow

MAX_STEPS = 200_000
MAX_SENSORS = 12  # that are shown
REACH = 700  # steps before a press, among which its credit is sought
LEAST_CREDIT = 0.02  # of the most credited step's


def tell(run: Run, tick: Callable[[], object] = lambda: None) -> dict[str, Any]:
    if not 0 < run.end.steps <= MAX_STEPS:
        raise InputError(
            f"{run.path} has {run.end.steps:,} steps, and a review takes 1 to {MAX_STEPS:,}: "
            "use the tables of dtamer inspect --csv"
        )
    run.check_sums()
    described, notes = run.settings["agent"], []
    steps, credits = _steps(run), None
    if not run.has_frames:
        notes.append(f"There is no film, as {run.why_no_frames()}.")
    if described is not None:
        blind = getattr(find_learner(described["learner"]), "sees_pixels", False)
        if blind and described["encoder_sha256"] and not run.has_frames:
            notes.append("Nor can its learner, which sees pixels, say what it thought.")
        else:
            steps["then"], steps["now"], credits = _thoughts(run, steps["ms"], tick)
    presses = run.presses()
    return {
        "name": run.path.resolve().name,
        "task": run.settings["task"],
        "learner": described and described["learner"],
        "date": run.settings.get("date", ""),
        "notes": notes,
        **run.actions.describe(),
        "sensors": run.sensors[:MAX_SENSORS] if described else [],
        "steps": steps,
        "games": [{"t": game.t, "score": _round(game.score)} for game in run.games()],
        "presses": [
            press._asdict() | {"credit": credit}
            for press, credit in zip(presses, credits or [None] * len(presses), strict=True)
        ],
    }


def _steps(run: Run) -> dict[str, list[Any]]:
    """Columns. `ms` has each step's start, always later than the last, and then the end."""
    columns: dict[str, list[Any]] = defaultdict(list)
    features, last = (run.settings["agent"] or {}).get("features", 0), -1
    for _, row in run.steps():
        columns["ms"].append(last := max(round(1000 * row.t), last + 1))
        columns["applied"].append(_round(row.applied))
        columns["how"].append("g" if row.guided else "e" if row.exploring else "")
        columns["score"].append(_round(row.score))
        columns["state"].append(_round(row.inputs(features)[1][:MAX_SENSORS]))
    columns["ms"].append(last + round(1000 / run.rates()[-1][1]))
    return columns


def _thoughts(
    run: Run, ms: list[int], tick: Callable[[], object]
) -> tuple[list[Any], list[Any], list[Any]]:
    """The agent's choice at each step, then and now, and the steps that each press credited."""
    agent, player = first_agent(run), run.agent(Agent).player()
    then, now, credits, times = [], [], [], np.array(ms) / 1000
    for row, kept in retrace(run, agent, agent.sees_pixels):
        if isinstance(row, StepRow):
            features, sensors = row.inputs(len(player.features))
            if player.sees_pixels and kept:
                player.act(kept.observation(sensors), row.t)
            else:
                player.act_on_features(features, sensors, row.t)
            then.append(_choice(agent))
            now.append(_choice(player))
            tick()
            if row.done:
                player.new_episode()
        elif row.kind == Kind.PRESS:
            credits.append(_credit(agent, times, len(then), row.t))
    return then, now, credits


def _choice(agent: Agent) -> list[float]:
    """Each named action's share in hundredths, or the point."""
    if agent.spec.continuous:
        return _round(agent.choice.action)
    return (100 * shares(agent.choice.values)).round().astype(int).tolist()


def _credit(agent: Agent, times: Any, steps: int, pressed: float) -> dict[str, Any] | None:
    """The first step credited and the shares from there on. None if the learner does not say."""
    if not hasattr(agent.learner, "credit"):
        return None
    first = max(steps - REACH, 0)
    weights = agent.learner.credit(times[first:steps], times[first + 1 : steps + 1], pressed)
    if not len(kept := np.flatnonzero(weights > LEAST_CREDIT * weights.max(initial=0))):
        return {"first": steps, "shares": []}
    found = weights[kept[0] : kept[-1] + 1] / weights.sum()
    return {"first": first + int(kept[0]), "shares": _round(found)}


def _round(value: Any) -> Any:
    """To four figures. JSON has no NaN."""
    if isinstance(value, np.ndarray):
        return [_round(each) for each in value.tolist()]
    if isinstance(value, float):
        return float(f"{value:.4g}") if math.isfinite(value) else None
    return value
