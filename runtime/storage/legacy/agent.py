"""Agent files of versions 1 and 2, and those of the retired learners `dual` and `kernel`."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.recfunctions import repack_fields

from dtamer.runtime.agent.snapshot import Retired, Snapshot
from dtamer.runtime.errors import InputError
from dtamer.runtime.learners import LEARNERS
from dtamer.runtime.learners.credit import parse_delay
from dtamer.runtime.learners.gaussian_process import ENTRY
from dtamer.runtime.learners.interface import Array, Learner, Setup, prefixed, under
from dtamer.runtime.specs import USUAL_RATE
from dtamer.runtime.storage.legacy import kernel

# What version 1 did not save was the same for all its agents.
VERSION_1 = {"idle": 0, "sensors": 0, "rate": USUAL_RATE, "step_was_learned": False}
FIRST_SETTINGS: dict[str, dict[str, Any]] = {
    "paper": {"replay_interval": 10, "step_size": 1e-3, "replay_presses": 8, "feature_scale": 1.0}
    | {"levels": 9, "mixtures": 64},
    "linear": {"step_size": 0.5},
}
# Version 2's names for those of `episodic`.
SETTINGS = {
    "cells": "capacity",
    "widths": "length_scales",
    "heights": "amplitudes",
    "effort": "action_cost",
    "least_noise": "least_variance",
    "noise": "variance",
    "switch_noise": "switch_variance",
    "evidence_width": "evidence_scale",
    "tenure": "priority_seconds",
    "span": "least_lifetime",
    "habit": "persistence",
    "caution": "pessimism",
    "deployed_caution": "deployed_pessimism",
    "rut": "repetition_penalty",
    "deepest_rut": "max_repetition_penalty",
    "daring": "bonus",
    "content": "bonus_decay",
    "despair": "bonus_knee",
    "familiar": "bonus_power",
    "fade": "bonus_half_life",
    "least_fade": "final_bonus",
    "calm": "cooldown",
    "calm_seconds": "cooldown_seconds",
    "whim_seconds": "noise_seconds",
    "whim_tail": "noise_power",
}
ARRAYS = {"trail": "history", "whims": "noise", "calm_end": "cooldown_end", "reach": "stretch"}


def upgrade(snapshot: Snapshot) -> Snapshot:
    header, arrays = snapshot.header, snapshot.arrays
    learner = header["settings"]["learner"]
    if snapshot.version < 3:
        header = VERSION_1 | header | upgrade_learner(learner, header)
        header.setdefault("last_rate", header["rate"])
        if "task" in header:
            header.setdefault("options", {"picture": "rendering"})
        if learner == "episodic":
            arrays = _with_learner(arrays, _episodic(under("learner.", arrays)))
    snapshot = replace(snapshot, header=header, arrays=arrays)
    saved = under("learner.", arrays)
    if learner == "dual":
        retired = Retired(partial(_dual_player, saved), partial(_dual_successor, snapshot))
    elif learner == "kernel":
        player: Any = partial(kernel.Player, saved=saved, version=header["learner_version"])
        retired = Retired(player, partial(_kernel_successor, snapshot))
    else:
        return snapshot
    return replace(snapshot, retired=retired)


def upgrade_learner(name: str, described: dict[str, Any]) -> dict[str, Any]:
    """The learner's version and settings, as an agent file or a run of any version has them."""
    settings = dict(described.get("learner_settings") or {})
    if name in FIRST_SETTINGS:
        settings = FIRST_SETTINGS[name] | settings
        settings.pop("weight_scale", None)  # which was always 1
    elif name == "episodic":
        settings = {SETTINGS.get(key, key): value for key, value in settings.items()}
    return {"learner_version": described.get("learner_version", 1), "learner_settings": settings}


def _episodic(saved: dict[str, Array]) -> dict[str, Array]:
    renamed = {ARRAYS.get(name, name): array for name, array in saved.items()}
    renamed["entries"] = repack_fields(renamed.pop("cells")[list(ENTRY.names or ())])
    return renamed


def _dual_part(
    settings: Any, saved: dict[str, Array], part: str | None
) -> tuple[str, dict[str, Any], dict[str, Array]]:
    """`dual` taught both `judged` and `episodic`. None is the one that was acting."""
    part = part or ("episodic" if saved["by_outcomes"] else "judged")
    arrays = under(f"{part}.", saved)
    own = upgrade_learner(part, {"learner_settings": settings[part]})["learner_settings"]
    return part, own, _episodic(arrays) if part == "episodic" else arrays


def _dual_player(saved: dict[str, Array], setup: Setup) -> Learner:
    part, settings, arrays = _dual_part(setup.settings, saved, None)
    player = LEARNERS[part](replace(setup, settings=settings))
    player.restore(arrays)
    return player


def _dual_successor(snapshot: Snapshot, learner: str | None) -> Snapshot:
    _check_successor("dual", learner, ("judged", "episodic"))
    settings, saved = snapshot.header["learner_settings"], under("learner.", snapshot.arrays)
    return _moved(snapshot, *_dual_part(settings, saved, learner))


def _kernel_successor(snapshot: Snapshot, learner: str | None) -> Snapshot:
    _check_successor("kernel", learner, ("episodic",))
    header, saved = snapshot.header, under("learner.", snapshot.arrays)
    delay, (actions, inputs) = header["settings"]["delay"], saved["untaught"].shape
    rng = np.random.default_rng(0)  # from which nothing is drawn before it acts
    setup = Setup(
        inputs, actions, delay and parse_delay(delay), rng, header["idle"], header["rate"]
    )
    episodic = kernel.to_episodic(setup, saved)
    return _moved(snapshot, "episodic", asdict(episodic.settings), episodic.state())


def _check_successor(retired: str, learner: str | None, able: tuple[str, ...]) -> None:
    if learner not in (None, *able):
        raise InputError(
            f"an agent of the retired learner {retired} goes on with {' or '.join(able)}, not "
            f"{learner}: leave out --learner and --teach-by, or give its run to dtamer replay"
        )


def _moved(snapshot: Snapshot, name: str, settings: Any, state: dict[str, Array]) -> Snapshot:
    header = snapshot.header | {"settings": snapshot.header["settings"] | {"learner": name}}
    header |= {"learner_version": 1, "learner_settings": settings, "step_was_learned": False}
    return Snapshot(header, _with_learner(snapshot.arrays, state))


def _with_learner(arrays: dict[str, Array], state: dict[str, Array]) -> dict[str, Array]:
    others = {name: array for name, array in arrays.items() if not name.startswith("learner.")}
    return others | prefixed("learner.", state)
