"""Teaching a fresh agent from a run's log, with no task and no person."""

from pathlib import Path

from dtamer.runtime.agent.core import Agent
from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.runlog.folder import why
from dtamer.runtime.storage.runlog.format import StepRow, reenact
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
    encoder, logged = run.encoder(), run.settings["agent"]
    agent = Agent(
        encoder,
        run.actions,
        logged["seed"] if seed is None else seed,
        logged["learner"] if learner is None else learner,
        logged["delay"] if delay is None else delay,
        rate=run.rates()[0][1],
        _settings=logged.get("learner_settings") if learner in (None, logged["learner"]) else None,
    )
    agent.policy.expect(len(run.sensors))
    if agent.sees_pixels:
        raise InputError(
            f"learner {agent.settings['learner']} needs frames, and a run keeps only features: "
            "choose another --learner"
        )
    recorder = Recorder.create(out, run.settings | {"replay_of": run.path.resolve().name}, agent)
    try:
        for row in run.rows():
            reenact(row, agent)
            if isinstance(row, StepRow):
                choice = agent.choice
                row = row._replace(chosen=choice.action, exploring=bool(choice.exploring))
            recorder.add(row)
        recorder.close(save=True)
    except BaseException as error:
        recorder.discard()
        if recorder.error is None:
            raise
        raise InputError(
            f"cannot write {out} ({why(recorder.error)}): free some disk space; {run.path} is safe"
        ) from error
