"""Teaching a fresh agent from a run's log, with no task and no person."""

from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from typing import Any

from dtamer.runtime.activities.defaults import may_be_named, open_encoder
from dtamer.runtime.agent.core import Agent, saved_learner
from dtamer.runtime.agent.snapshot import Snapshot
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.errors import InputError, quote
from dtamer.runtime.storage.agentfile import load_snapshot
from dtamer.runtime.storage.files import atomic_folder
from dtamer.runtime.storage.runlog.folder import refuse_existing, why
from dtamer.runtime.storage.runlog.format import AGENT, FIRST, Row, StepRow, reenact, seen
from dtamer.runtime.storage.runlog.frames import Kept
from dtamer.runtime.storage.runlog.reader import Run
from dtamer.runtime.storage.runlog.recorder import Recorder


def replay(
    run: Run,
    out: Path,
    learner: str | None = None,
    delay: str | None = None,
    seed: int | None = None,
    encoder: Encoder | None = None,
) -> None:
    """Write a run with the same steps and events, and the choices and agent of a new learner.

    Settings that are None stay as in `run`.
    """
    refuse_existing(out)
    if (saved := _saved_agent(run)) is not None:
        run.check_not_behind(saved)
    run.check_not_empty()
    run.check_sums()
    settings: dict[str, Any] = run.settings | {"replay_of": run.path.resolve().name}
    if (learner, delay, seed, encoder) == (None,) * 4:
        agent = first_agent(run)
    else:
        agent = _fresh_agent(run, learner, delay, seed, encoder)
        settings.pop("from", None)
    if agent.sees_pixels:
        run.need_frames(f"learner {agent.settings['learner']}")
    if encoder and agent.encoder:
        _check_encoder(run, agent.encoder)
        options = settings["options"].items()
        settings["options"] = {key: value for key, value in options if key != "crop"}
    with atomic_folder(out) as partial:
        recorder = Recorder.create(partial, settings, agent)
        _teach(run, agent, recorder, out, anew=bool(encoder) or agent.sees_pixels)


def first_agent(run: Run) -> Agent:
    """The run's agent as it was before the first step."""
    if "from" not in run.settings:
        return _fresh_agent(run)
    if not (file := run.path / FIRST).exists():
        raise InputError(
            f"{file}, the agent that the run began with, is missing: copy the run's whole folder, "
            "or give dtamer replay a --seed, to teach a new agent from this run's presses alone"
        )
    return Agent.from_snapshot(load_snapshot(file), str(file))


def retrace(run: Run, agent: Agent, anew: bool) -> Iterator[tuple[Row, Kept | None]]:
    """Yield each row, with its frame, once the agent has taken it in.

    If `anew`, the agent is given the frames, and not the logged features.
    """
    frames = run.frames() if run.has_frames else repeat(None)
    features = run.described_agent()["features"]
    for row in run.rows():
        kept = observation = None
        if isinstance(row, StepRow) and (kept := next(frames)) and anew:
            observation = kept.observation(row.inputs(features)[1])
        reenact(row, agent, observation)
        yield row, kept


def _fresh_agent(
    run: Run,
    learner: str | None = None,
    delay: str | None = None,
    seed: int | None = None,
    encoder: Encoder | None = None,
) -> Agent:
    logged = run.described_agent()
    agent = Agent(
        open_encoder(encoder or run.encoder()),
        run.actions,
        logged["seed"] if seed is None else seed,
        logged["learner"] if learner is None else learner,
        logged["delay"] if delay is None else delay,
        rate=run.rates()[0][1],
        **saved_learner(logged) if learner in (None, logged["learner"]) else {},
    )
    agent.policy.expect(len(run.sensors))
    return agent


def _check_encoder(run: Run, encoder: Encoder) -> None:
    run.need_frames("another encoder")
    first, own = next(run.frames()), encoder.info.get("options", {}).get("picture")
    cause = ""
    if not may_be_named(encoder, run.settings["task"]):
        cause = f"was made for {encoder.info['task']}, not {run.settings['task']}"
    elif own not in (None, picture := run.settings["options"].get("picture")):
        cause = f"was made on the task's {own}, and the run kept its {picture}"
    elif not first.covers(encoder.crop):
        cause = "looks outside the crop that the run kept"
    elif encoder.crop and list(first.size) != encoder.info["frame_shape"]:
        cause = "takes frames of another size"
    if cause:
        raise InputError(
            f"encoder {encoder.name} {cause}: make one with "
            f"dtamer pretrain --frames {quote(run.path)}, then dtamer export"
        )


def _teach(run: Run, agent: Agent, recorder: Recorder, out: Path, anew: bool) -> None:
    try:
        for row, frame in retrace(run, agent, anew):
            if isinstance(row, StepRow):
                action, _, exploring = agent.choice
                inputs = seen(agent.features, agent.sensors)
                row = row._replace(features=inputs, chosen=action, exploring=bool(exploring))
            recorder.add(row, frame)
        recorder.close(save=True)
    except BaseException as error:
        recorder.release()
        if recorder.error is None:
            raise
        raise InputError(
            f"cannot write {out} ({why(recorder.error)}): free some disk space; {run.path} is safe"
        ) from error


def _saved_agent(run: Run) -> Snapshot | None:
    """None if it is lost or damaged, which is what a replay mends."""
    try:
        return load_snapshot(run.path / AGENT)
    except InputError:
        return None
