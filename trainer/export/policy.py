"""A taught agent as one self-describing ONNX file. It needs onnx, and no torch."""

import json
import math
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import onnx

from dtamer.runtime.activities.interface import describe_interface
from dtamer.runtime.activities.rebuild import last_agent
from dtamer.runtime.activities.taught import describe_taught
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.agent.exported import FORMAT_VERSION
from dtamer.runtime.encoders.encoder import METADATA_KEY, Features
from dtamer.runtime.errors import InputError, command_line, texts_in, without_secrets
from dtamer.runtime.formats.checksum import append_checksum
from dtamer.runtime.formats.kinds import POLICY_PRODUCER
from dtamer.runtime.specs import Observation, Vector
from dtamer.runtime.storage.agentfile import load_agent
from dtamer.runtime.storage.files import atomic_write
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.folder import fresh_name
from dtamer.runtime.storage.runlog.format import AGENT, LOG
from dtamer.trainer.export.policy_check import Mismatch, check_head, check_whole, generate_games
from dtamer.trainer.export.policy_graph import EXPORTABLE, novelty_at, policy_graph

MAX_LOGGED = 2000  # steps to check, spread over the run


class Checked(NamedTuple):
    steps: int  # logged ones, on which the head matched
    observations: int  # on which the whole file did


def export_taught(source: Path, out: Path, warn: Callable[[str], object] = print) -> Checked:
    """Export a run's agent, or an agent file."""
    with Run(source) if source.is_dir() else nullcontext() as run:
        agent = last_agent(run, Agent, warn) if run else load_agent(source, Agent)
        _check_exportable(agent, source)
        if describe_taught(agent)["relative"]:
            warn("This policy gives speeds: do not send them as poses (docs/deploy.md, Positions).")
        if run is None:
            return export_policy(agent, out)
        rows = islice(run.steps(), 0, None, math.ceil(run.end.steps / MAX_LOGGED) or 1)
        return export_policy(agent, out, (row.inputs(len(agent.features)) for _, row in rows))


def export_policy(
    agent: Agent,
    out: Path,
    steps: Iterable[tuple[Features, Vector]] = (),
    games: Iterable[Iterable[Observation]] = (),
) -> Checked:
    """Write `out` if it acts as the agent does on logged `steps`, `games` and generated games."""
    model = policy_graph(agent)
    model.producer_name = POLICY_PRODUCER
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(_describe(agent))})
    try:
        whole = check_whole(model, agent, chain(games, generate_games(agent)))
        checked = Checked(check_head(model, agent, steps), whole)
    except Mismatch as mismatch:
        raise InputError(
            f"{out} was not written, as its {mismatch} differ from the agent's: "
            "upgrade onnx and onnxruntime, or deploy the agent itself with dtamer run"
        ) from None
    with atomic_write(out) as file:
        file.write(model.SerializeToString())
        append_checksum(file)
    return checked


def _check_exportable(agent: Agent, source: Path) -> None:
    if type(agent.learner) not in EXPORTABLE:
        learner = agent.settings["learner"]
        run = source.parent if source.name == AGENT else source
        known = (run / LOG).is_file()
        run = run.resolve() if run.name in ("", "..") or run.name.startswith("-") else run
        out = fresh_name(run.with_name(f"{run.name}-judged")) if known else "NEW"
        replay = ["dtamer", "replay", str(run) if known else "RUN", "--learner", "judged"]
        raise InputError(
            f"learner {learner} cannot be exported, but judged can learn from the same presses"
            f"{'' if known else ', in the run that taught it'}: "
            f"run {command_line([*replay, '--out', str(out)])}, and export that"
        )
    if not (agent.encoder or agent.has_acted or agent.origin):
        raise InputError(
            f"{source} has never acted, so the length of its state vector is not known: "
            "teach it, and save it again"
        )


def _describe(agent: Agent) -> dict[str, Any]:
    """A policy is made to be handed on, and any text among the task's arguments may be private."""
    encoder = agent.encoder
    taught = without_secrets(describe_taught(agent))
    arguments = taught["options"].get("env_args", {})
    taught["left_out"] = [key for key, value in arguments.items() if any(texts_in(value))]
    for key in taught["left_out"]:
        del arguments[key]
    return {
        "kind": "policy",
        "version": FORMAT_VERSION,
        **agent.spec.describe(),
        **describe_interface(agent),
        **taught,
        "sensors": agent.sensor_count,
        "frame_shape": encoder.info["frame_shape"] if encoder and encoder.crop else None,
        "novelty_at": novelty_at(agent),
        "rewards_at": -len(agent.spec.names),
        "learner": agent.settings["learner"],
        "encoder_sha256": encoder and encoder.sha256,
    }
