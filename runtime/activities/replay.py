"""Teaching a fresh agent from a run's log, with no task and no person."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from dtamer.runtime.activities.defaults import may_be_named
from dtamer.runtime.activities.rebuild import check_not_behind, first_agent, fresh_agent, retrace
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.errors import InputError, quote
from dtamer.runtime.storage.agentfile import load_snapshot
from dtamer.runtime.storage.files import atomic_folder
from dtamer.runtime.storage.runlog import Recorder, Run
from dtamer.runtime.storage.runlog.folder import refuse_existing, why
from dtamer.runtime.storage.runlog.format import AGENT, NOVELTY, START, StepRow, seen


def replay(
    run: Run,
    out: Path,
    learner: str | None = None,
    delay: str | None = None,
    seed: int | None = None,
    encoder: Encoder | None = None,
) -> Agent:
    """Write a run with the same steps and events, and the choices and agent of a new learner.

    Settings that are None stay as in `run`.
    """
    refuse_existing(out)
    saved = None
    with suppress(InputError):  # a lost or damaged agent is what a replay mends
        saved = load_snapshot(run.path / AGENT)
    if saved:
        check_not_behind(run, saved)
    run.check_not_empty()
    run.check_sums()
    settings: dict[str, Any] = run.settings | {"replay_of": run.path.resolve().name}
    if (learner, delay, seed, encoder) == (None,) * 4:
        agent = first_agent(run)
    else:
        agent = fresh_agent(run, learner, delay, seed, encoder)
        settings.pop("from", None)
    if agent.sees_pixels:
        run.need_frames(f"learner {agent.settings['learner']}")
    if encoder and agent.encoder:
        _check_encoder(run, agent.encoder)
        options = settings["options"].items()
        settings["options"] = {key: value for key, value in options if key != "crop"}
    anew = bool(encoder) or agent.sees_pixels
    settings["replayed_steps"] = run.end.steps - (run.missing_frames() if anew else 0)
    with atomic_folder(out) as partial:
        recorder = Recorder.create(partial, settings, agent)
        _teach(run, agent, recorder, out, anew)
    return agent


def _check_encoder(run: Run, encoder: Encoder) -> None:
    run.need_frames("another encoder")
    first, own = next(run.frames()), encoder.info["options"].get("picture")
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
            elif row.kind == START:  # this run has one learner throughout
                detail = json.loads(row.detail or "{}")
                detail.pop("agent", None)
                row = row._replace(detail=json.dumps(detail))
            elif row.kind == NOVELTY and anew:  # another encoder is lost at other times
                continue
            recorder.add(row, frame)
            if isinstance(row, StepRow) and anew:
                recorder.note_lost(row.t, agent.lost)
        recorder.close(save=True)
    except BaseException as error:
        recorder.release()
        if recorder.error is None:
            raise
        raise InputError(
            f"cannot write {out} ({why(recorder.error)}): free some disk space; {run.path} is safe"
        ) from error
