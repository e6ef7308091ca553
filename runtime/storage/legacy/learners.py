"""Version 1 of `judged` and of `episodic`, as today's learners.

With the settings in `acting`, such a learner acts as the stored one did.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from dtamer.runtime.learners import habits, verdicts
from dtamer.runtime.learners.episodic import Episodic
from dtamer.runtime.learners.gaussian_process import MEMORY, NEVER
from dtamer.runtime.learners.interface import Array, Setup
from dtamer.runtime.learners.judged import Judged

# A verdict kept a step for each of 24 bins of lags, and evidence for each of 15 median delays.
LAGS, MEDIANS = np.geomspace(0.12, 4.0, 49)[1::2], np.geomspace(0.35, 2.2, 15)
PRESS, EXAMPLE = 0, 2  # of a verdict's sources; 1 was silence
EPISODIC_DELAY = "uniform:0.3,0.75"
# The settings by which `episodic` acts: today's name, and version 2's.
ACTING = {
    "capacity": "cells",
    "length_scales": "widths",
    "amplitudes": "heights",
    "shared": "shared",
    "action_cost": "effort",
    "evidence": "evidence",
    "evidence_scale": "evidence_width",
    "persistence": "habit",
    "repetition_penalty": "rut",
    "max_repetition_penalty": "deepest_rut",
    "deployed_pessimism": "deployed_caution",
}


def acting(name: str, old: Any) -> dict[str, Any]:
    if name == "judged":
        kept = {key: old[key] for key in ("rank", "hidden", "baseline")}
        return kept | {"members": 1, "sharpness": 1.0}
    kept = {new: old[was if was in old else new] for new, was in ACTING.items()}
    kept["pessimism"] = kept.pop("deployed_pessimism")
    return kept | {"crowding": 0, "evidence_power": 0.5}


def judged(setup: Setup, saved: dict[str, Array], old: Any) -> Judged:
    """Every member begins as its one network, and each verdict becomes a short stretch of steps."""
    sizes = {key: old[key] for key in ("rank", "hidden")}
    learner, count = Judged(replace(setup, settings={**setup.settings, **sizes})), setup.actions
    head, mix = learner.head, np.eye(count) - old["contrast"] / count
    if setup.continuous:
        mix = np.diag([1] * count + [2] * count + [0.15])
    parts = np.split(saved["average"], np.cumsum([layer[0].size for layer in head.layers[:-1]]))
    for layer, part in zip(head.layers, parts, strict=True):
        layer[:] = part.reshape(layer.shape[1:])
    *_, top, skip, offset = head.layers
    top[:], skip[:], offset[:] = top @ mix / head.scale, skip @ mix / head.scale, offset @ mix
    head.begin_at(head.theta)
    state = learner.state() | {"usual": saved["usual"], "now": saved["now"]}
    state["checkpoints"]["weights"] = head.average
    rows = np.roll(saved["verdicts"], -int(saved["added"]))
    learner.restore(state | _tables(setup, rows[rows["value"] != 0], state, float(saved["now"])))
    learner.verdicts.weigh(math.inf)
    return learner


def _tables(setup: Setup, rows: Array, blank: dict[str, Array], now: float) -> dict[str, Array]:
    """The verdicts are laid end to end before `now`, too far apart to share a step."""
    lags, delay = LAGS, setup.delay
    if delay:  # whose bins had equal mass
        lags = np.interp((np.arange(24) + 0.5) / 24, delay.cdf, delay.seconds)
    times = now - (np.arange(len(rows), 0, -1) + 1) * (lags[-1] + 20)
    shown = rows["source"] == EXAMPLE
    kept = (rows["mass"] > 0) & ~(shown & (rows["value"] < 0))[:, None]
    owner, bins = np.nonzero(kept[:, ::-1])
    at = owner, 23 - bins
    steps = np.zeros(len(owner), blank["steps"].dtype)
    steps["t"], steps["seconds"] = times[owner] - lags[at[1]], max(1 / setup.rate, 0.1)
    steps["state"], steps["action"] = rows["states"][at], rows["actions"][at]
    steps["foreseen"], steps["approval"] = 0.5, 0.5
    steps["shown"] = 0.75 * shown[owner]
    steps["watched"] = ~shown[owner] & (abs(lags[at[1]] - 0.8) < 0.45)
    pressed = rows["source"] == PRESS
    presses = np.zeros(pressed.sum(), blank["presses"].dtype)
    presses["t"], presses["value"] = times[pressed], rows["value"][pressed]
    presses["kind"] = verdicts.PRESS
    presses["evidence"][:1] = np.interp(habits.MEDIANS, MEDIANS, rows["evidence"].sum(0))
    return {"steps": steps, "presses": presses, "serial": np.array(len(presses))}


def episodic(setup: Setup, saved: dict[str, Array], refit: bool) -> Episodic:
    """`refit` finds the weights afresh, for other settings than it had."""
    cells, capacity = saved["entries"], max(len(saved["entries"]), 1024)
    learner = Episodic(replace(setup, settings={"capacity": capacity, **setup.settings}))
    state, levels = learner.state(), np.eye(setup.actions + 1, setup.actions, -1)

    def rows_like(name: str, old: Array, points: Array) -> Array:
        rows = np.zeros(len(old), state[name].dtype)
        rows["before"], rows["action"] = levels[old["before"] + 1], levels[old["action"] + 1]
        rows["state"] = points / learner.scale
        if setup.sensors:
            (mean, gain), sensors = setup.standardise.terms, rows["state"][:, -setup.sensors :]
            sensors[:] = mean + np.divide(sensors, gain, where=gain > 0, out=0.0 * sensors)
        return rows

    entries = rows_like("entries", cells, saved["points"])
    visited = np.arange(MEMORY) < cells["visits"][:, None]
    entries["visits"], entries["returns"] = cells["visits"], visited * saved["returns"][:, None]
    entries["outdated"] = NEVER
    entries["times"] = np.where(visited, cells["visited"][:, None], NEVER)
    returns = np.array([saved["mean"], saved["square"], saved["taught"]])
    state |= {"entries": entries, "returns": returns, "fitted": learner.head.prior[cells["action"]]}
    state |= {"weights": np.zeros(len(cells)) if refit else saved["weights"]}
    state |= {name: saved[name] for name in ("points", "stretch", "press_size")}
    if "history" in saved:  # which `kernel` lacks
        steps, history, presses = saved["waiting"], saved["history"], saved["presses"]
        state["waiting"] = waiting = rows_like("waiting", steps, steps["point"])
        waiting["t"], waiting["shown"] = steps["t"], steps["guided"]
        state["history"] = np.column_stack([history[:, :-1], levels[history[:, -1].astype(int)]])
        state["presses"] = np.array(
            [(*row, returns, -1, 0) for row in presses], state["presses"].dtype
        )
        state |= {name: saved[name] for name in ("now", "shown")}
    learner.restore(state)
    learner.improve(4 * len(cells) * refit)
    return learner
