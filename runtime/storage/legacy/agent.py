"""Agent files of versions 1 and 2, and those whose learner has been retired or changed."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from dtamer.runtime.agent.snapshot import Retired, Snapshot
from dtamer.runtime.errors import InputError
from dtamer.runtime.learners.credit import parse_delay
from dtamer.runtime.learners.interface import Array, Learner, Setup, prefixed, under
from dtamer.runtime.learners.scaler import Scaler
from dtamer.runtime.specs import USUAL_RATE, ContinuousActions, read_actions
from dtamer.runtime.storage.legacy import kernel, learners

# What version 1 did not save was the same for all its agents.
VERSION_1 = {"idle": 0, "sensors": 0, "rate": USUAL_RATE, "step_was_learned": False}
FIRST_SETTINGS: dict[str, dict[str, Any]] = {
    "paper": {"replay_interval": 10, "step_size": 1e-3, "replay_presses": 8, "feature_scale": 1.0}
    | {"levels": 9, "mixtures": 64, "adam": True, "tanh": False},
    "linear": {"step_size": 0.5},
}
ARRAYS = {"trail": "history", "reach": "stretch", "cells": "entries"}


def upgrade(snapshot: Snapshot) -> Snapshot:
    header, arrays = snapshot.header, snapshot.arrays
    learner = header["settings"]["learner"]
    header = header | upgrade_learner(learner, header)
    if snapshot.version < 3:
        header = VERSION_1 | header
        header.setdefault("last_rate", header["rate"])
        if "task" in header:
            header.setdefault("options", {"picture": "rendering"})
    snapshot = replace(snapshot, header=header)
    version = header["learner_version"]
    if learner == "kernel":
        player: Any = partial(kernel.Player, saved=under("learner.", arrays), version=version)
    elif learner == "dual" or (learner in ("judged", "episodic") and version == 1):
        player = partial(_player, snapshot)
    else:
        return snapshot
    return replace(snapshot, retired=Retired(player, partial(_successor, snapshot)))


def upgrade_learner(name: str, described: dict[str, Any]) -> dict[str, Any]:
    """The learner's version and settings, as an agent file or a run of any version has them."""
    settings = dict(described.get("learner_settings") or {})
    if name in FIRST_SETTINGS:
        settings = FIRST_SETTINGS[name] | settings
        settings.pop("weight_scale", None)  # which was always 1
    return {"learner_version": described.get("learner_version", 1), "learner_settings": settings}


def _part(snapshot: Snapshot, asked: str | None) -> tuple[str, Any, dict[str, Array]]:
    """The name, settings and arrays of a `judged` or `episodic` of version 1.

    `dual` taught both, and None asks for the one that was acting.
    """
    own, settings = snapshot.header["settings"]["learner"], snapshot.header["learner_settings"]
    saved = under("learner.", snapshot.arrays)
    able = {"dual": ["judged", "episodic"], "kernel": ["episodic"]}.get(own, [own])
    if asked not in (None, *able):
        raise InputError(
            f"an agent of the retired learner {own} goes on with {' or '.join(able)}, not "
            f"{asked}: leave out --learner and --teach-by, or give its run to dtamer replay"
        )
    if own == "kernel":
        return "episodic", {}, kernel.as_episodic(saved)
    if own == "dual":
        own = asked or able[int(saved["by_outcomes"])]
        settings, saved = settings[own], under(f"{own}.", saved)
    return own, settings, {ARRAYS.get(name, name): array for name, array in saved.items()}


def _player(snapshot: Snapshot, setup: Setup) -> Learner:
    name, old, saved = _part(snapshot, None)
    setup = replace(setup, settings=learners.acting(name, old))
    if name == "judged":
        return learners.judged(setup, saved, old)
    return learners.episodic(setup, saved, refit=False)


def _successor(snapshot: Snapshot, asked: str | None) -> Snapshot:
    (name, old, saved), header = _part(snapshot, asked), snapshot.header
    spec, delay, scaler = (
        read_actions(header),
        header["settings"]["delay"],
        Scaler(header["sensors"]),
    )
    if header["sensors"]:
        scaler.restore(under("scaler.", snapshot.arrays))
    idle = spec.idle
    if isinstance(spec, ContinuousActions) and idle is not None:
        idle = spec.to_unit(idle)
    inputs = (saved["recent"]["state"] if name == "judged" else saved["points"]).shape[1]
    described = len(spec.names), delay and parse_delay(delay), np.random.default_rng(0), idle
    setup = Setup(inputs, *described, header["rate"], spec.continuous, header["sensors"])
    setup = replace(setup, standardise=scaler)
    learner = (
        learners.judged(setup, saved, old)
        if name == "judged"
        else learners.episodic(setup, saved, refit=True)
    )
    header = header | {"settings": header["settings"] | {"learner": name}}
    header |= {"learner_version": learner.version, "learner_settings": asdict(learner.settings)}
    others = {
        key: array for key, array in snapshot.arrays.items() if not key.startswith("learner.")
    }
    arrays = others | prefixed("learner.", learner.state())
    return Snapshot(header | {"step_was_learned": False}, arrays)
