"""Teaching a fresh agent from a run's log, with no person."""

import json
import math
import shutil
from contextlib import suppress
from pathlib import Path

from dtamer.runtime.activities.carry import carried, check_frames
from dtamer.runtime.activities.defaults import AS_IT_WAS, Choices, Say
from dtamer.runtime.activities.rebuild import (
    check_not_behind,
    first_agent,
    fresh_agent,
    needs_frames,
    retrace,
)
from dtamer.runtime.activities.taught import open_taught
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.encoders.encoder import VECTOR
from dtamer.runtime.errors import InputError
from dtamer.runtime.learners.settings import spell
from dtamer.runtime.storage.agentfile import load_snapshot
from dtamer.runtime.storage.files import atomic_folder
from dtamer.runtime.storage.runlog import Recorder, Run
from dtamer.runtime.storage.runlog.excerpt import excerpt
from dtamer.runtime.storage.runlog.folder import refuse_existing, why
from dtamer.runtime.storage.runlog.format import (
    AGENT,
    NOVELTY,
    SHOWN,
    START,
    StepRow,
    describe_task,
    seen,
)
from dtamer.runtime.tasks.options import Options


def replay(
    run: Run,
    out: Path,
    changes: Choices,
    say: Say,
    since: float | None = None,
    until: float | None = None,
    env: str | None = None,
    options: Options | None = None,
) -> Agent:
    """Write a run with the same steps and events, and the choices and agent of a new learner.

    `since` and `until` are minutes. With `env` or `options` the task is opened, for its actions.
    """
    refuse_existing(out)
    if changes.encoder == VECTOR:
        raise InputError("a replay observes what its run did: give a picture's --encoder, or none")
    saved = None
    with suppress(InputError):  # a lost or damaged agent is what a replay mends
        saved = load_snapshot(run.path / AGENT)
    if saved:
        check_not_behind(run, saved)
    run.check_not_empty()
    run.check_sums()
    span, task = _seconds(run, since, until), {}
    if options and (env or options.given()):
        with open_taught(fresh_agent(run, changes), env, 0, options, may_grow=True) as opened:
            task, changes = describe_task(opened), changes._replace(actions=opened.spec.actions)
    same = changes == AS_IT_WAS and since is None
    agent = first_agent(run) if same else carried(run, changes, say, since)
    if same:
        check_frames(run, agent, say, run.settings["task"])
    own = run.described_agent()
    if own["learner"] != agent.settings["learner"] and (lost := own.get("changed_settings")):
        say(f"The run's settings ({spell(lost)}) were for {own['learner']}, and are left out.")
    anew = needs_frames(run, agent)
    if not (steps := sum(isinstance(row, StepRow) for row, _ in excerpt(run, anew, *span))):
        raise InputError(f"{run.path} has no step in that time: give a wider --since and --until")
    settings = {"game_seed": own["seed"]} | run.settings | agent.origin | task
    settings |= {"replay_of": run.path.resolve().name, "replayed_steps": steps}
    if not same and (since is not None or not run.parent):  # it begins untaught
        settings = {key: value for key, value in settings.items() if key not in ("from", "parent")}
    if since:
        settings.pop("demos", None)
    with atomic_folder(out) as partial:
        recorder = Recorder.create(partial, settings, agent)
        try:
            if "demos" in settings and (run.path / SHOWN).exists():
                shutil.copytree(run.path / SHOWN, partial / SHOWN)
            _log(run, agent, recorder, *span)
        except BaseException as error:
            recorder.release()
            if recorder.error is None:
                raise
            cause = f"cannot write {out} ({why(recorder.error)})"
            raise InputError(f"{cause}: free some disk space; {run.path} is safe") from error
    return agent


def _seconds(run: Run, since: float | None, until: float | None) -> tuple[float, float]:
    last = max(run.seconds / 60, round(run.seconds / 60, 1))  # as the commands print it
    for flag, minute in ("since", since), ("until", until):
        if minute is not None and not 0 <= minute <= last + 1e-3:
            raise InputError(f"{run.path} has no minute {minute:g}: give --{flag} 0 to {last:g}")
    return 60 * (since or 0.0), math.inf if until is None else 60 * until


def _log(run: Run, agent: Agent, recorder: Recorder, since: float, until: float) -> None:
    anew = needs_frames(run, agent)
    for row, frame in retrace(run, agent, since, until):
        if isinstance(row, StepRow):
            action, _, exploring = agent.choice
            inputs = seen(agent.features, agent.sensors)
            row = row._replace(features=inputs, chosen=action, exploring=bool(exploring))
        elif row.kind == START:
            detail = json.loads(row.detail or "{}")
            detail.pop("agent", None)  # this run has one learner throughout
            if "until" in detail:
                detail["until"] -= since
            row = row._replace(detail=json.dumps(detail))
        elif row.kind == NOVELTY and anew:  # another encoder is lost at other times
            continue
        recorder.add(row, frame)
        if isinstance(row, StepRow) and anew:
            recorder.note_lost(row.t, agent.lost)
    recorder.close(save=True)
