"""Teaching a fresh agent from a run's log, with no task and no person."""

from pathlib import Path

from dtamer.runtime.agent.core import Agent, saved_learner
from dtamer.runtime.agent.snapshot import Snapshot
from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.agentfile import load_snapshot
from dtamer.runtime.storage.files import atomic_folder
from dtamer.runtime.storage.runlog.folder import refuse_existing, why
from dtamer.runtime.storage.runlog.format import AGENT, LOG, StepRow, reenact
from dtamer.runtime.storage.runlog.reader import Run
from dtamer.runtime.storage.runlog.recorder import Recorder


def replay(
    run: Run,
    out: Path,
    learner: str | None = None,
    delay: str | None = None,
    seed: int | None = None,
) -> None:
    """Write a run with the same steps and events, and the choices and agent of a new learner.

    Settings that are None stay as in `run`.
    """
    refuse_existing(out)
    if (saved := _saved_agent(run)) is not None:
        run.check_not_behind(saved)
    if not run.end.steps:
        raise InputError(
            f"{run.path} has no steps: if it is a copy, copy the whole folder, with {LOG}-wal"
        )
    run.check_sums()
    encoder, logged = run.encoder(), run.settings["agent"]
    agent = Agent(
        encoder,
        run.actions,
        logged["seed"] if seed is None else seed,
        logged["learner"] if learner is None else learner,
        logged["delay"] if delay is None else delay,
        rate=run.rates()[0][1],
        **saved_learner(logged) if learner in (None, logged["learner"]) else {},
    )
    agent.policy.expect(len(run.sensors))
    if agent.sees_pixels:
        raise InputError(
            f"learner {agent.settings['learner']} needs frames, and a run keeps only features: "
            "choose another --learner"
        )
    settings = run.settings | {"replay_of": run.path.resolve().name}
    with atomic_folder(out) as partial:
        _teach(run, agent, Recorder.create(partial, settings, agent), out)


def _teach(run: Run, agent: Agent, recorder: Recorder, out: Path) -> None:
    try:
        for row in run.rows():
            reenact(row, agent)
            if isinstance(row, StepRow):
                choice = agent.choice
                row = row._replace(chosen=choice.action, exploring=bool(choice.exploring))
            recorder.add(row)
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
