"""Beginning from demonstrations. A run keeps a copy of them, as a run with no agent."""

import math
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise, repeat
from pathlib import Path
from typing import Any, cast

from dtamer.runtime.activities.defaults import Say
from dtamer.runtime.activities.matching import Example, Match
from dtamer.runtime.activities.rebuild import by_name
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.errors import InputError, quote
from dtamer.runtime.formats.npy import members
from dtamer.runtime.learners.interface import Array
from dtamer.runtime.specs import Action
from dtamer.runtime.storage.demonstrations import find_source, reading
from dtamer.runtime.storage.runlog import Recorder, Run
from dtamer.runtime.storage.runlog.format import LOG, MAX_STEPS, SHOWN, StepRow, describe_task, seen
from dtamer.runtime.storage.runlog.frames import Kept
from dtamer.runtime.tasks.interface import Task, split

REMEDY = (
    "give --demos a run of dtamer play, an .npz with observations and actions, a donkeycar tub "
    "or a LeRobot data set"
)


def check_sources(paths: Sequence[Path]) -> None:
    for path in (path for path in paths if not (path / LOG).exists()):
        with reading(path):
            source = find_source(path, lambda *_: None)
        if source is None:
            cause = "holds no demonstrations, or is cut short"
            if path.suffix == ".npz" and zipfile.is_zipfile(path):
                cause = f"has the arrays {', '.join(members(path)):.200}"
            raise InputError(f"{path} {cause if path.exists() else 'does not exist'}: {REMEDY}")
        if source.steps > MAX_STEPS:
            raise InputError(f"{path} has over {MAX_STEPS:,} steps: give a part of them")


def demonstrate(
    agent: Agent, task: Task, paths: Sequence[Path], say: Say, copy: Path, frames: bool
) -> None:
    """Teach the agent these, and write them to `copy` as it observed them."""
    encoder, settings = agent.encoder, describe_task(task)
    crop = encoder.crop if encoder else None
    settings |= {"features": len(agent.features), "encoder_sha256": encoder and encoder.sha256}
    if frames and encoder:
        settings["frames"] = {"crop": crop}
    recorder, seed = Recorder.create(copy, settings, None), agent.settings["seed"]

    def steps() -> Iterator[tuple[Array, Action, bool]]:
        for path in paths:
            say(f"Reading the demonstrations in {path}.")
            count = episodes = 0
            for step, after in pairwise(chain(read_examples(path, task, seed, say), [None])):
                assert step is not None
                last = after is None or bool(after.episode != step.episode)
                state = agent.see(step.image, step.sensors)
                t, inputs = recorder.position.steps / agent.rate, seen(agent.features, step.sensors)
                row = StepRow(t, inputs, step.action, step.action, True, False, None, None, last)
                image = step.image if recorder.frames else None
                recorder.add(row, None if image is None else Kept.of(image, crop))
                count, episodes = count + 1, episodes + last
                yield state, step.action, last
            if not count:
                raise InputError(f"{path} has no step with an action: {REMEDY}")
            say(f"Took {count:,} steps of {episodes:,} episode{'s' * (episodes > 1)}.")

    try:
        recorder.start(0.0, feedback=[])
        agent.imitate(steps())
        recorder.stop(recorder.position.steps / agent.rate, "finished")
    finally:
        recorder.close(save=False)


def show_again(run: Run, agent: Agent) -> None:
    """Teach a new agent the demonstrations that the run began with, if it had any."""
    if "demos" not in run.settings:
        return
    with Run(run.path / SHOWN) as shown:
        shown.check_sums()
        anew = shown.settings["encoder_sha256"] != (agent.encoder and agent.encoder.sha256)
        if anew:
            shown.need_frames("another encoder")

        def steps() -> Iterator[tuple[Array, Action, bool]]:
            for row, frame in _logged(shown, agent, anew):
                agent.features, sensors = row.inputs(shown.settings["features"])
                yield agent.see(frame.frame() if frame else None, sensors), row.applied, row.done

        agent.imitate(steps())


def read_examples(path: Path, task: Task, seed: int, say: Say) -> Iterator[Example]:
    """A game is left with its next start the first of `seed`."""
    task.reset()
    image, skipped = split(task.observe())[0], Counter[str]()
    task.reseed(seed)
    match = Match(path, task, None if image is None else image.shape[:2], say)
    if (path / LOG).exists():
        with Run(path) as run:
            yield from _played(run, task, match, say)
        return task.reseed(seed)
    with reading(path):
        source = find_source(path, lambda file, cause: skipped.update([f"{file.name} ({cause})"]))
        assert source is not None
        yield from match.examples(source)
    if skipped:
        say(f"Skipped {len(skipped):,} of the records in {path}, such as {next(iter(skipped))}.")


def _played(run: Run, task: Task, match: Match, say: Say) -> Iterator[Example]:
    if run.settings["agent"] is not None:
        raise InputError(f"{run.path} is an agent's run: go on with --from {quote(run.path)}")
    run.check_sums()
    played, offered = (
        [f"{name} {spec.axes[name]}" if spec.continuous else name for name in spec.names]
        for spec in cast(Any, (run.actions, task.spec.actions))
    )
    if not set(played) <= set(offered):
        match.other_actions(f"the actions {', '.join(played)}", "give the same --env and --actions")
    if (own := run.settings.get("repeat", 1)) != task.spec.pace.repeat:
        say(f"{run.path} was played with --repeat {own}, and not {task.spec.pace.repeat}.")
    image, game = task.spec.observation.image, 0
    if "features" not in run.settings or (image and not run.has_frames):
        yield from _played_again(run, task)
        return
    for row, frame in _logged(run, task, image):
        picture = match.picture([frame.frame()]) if frame else None
        sensors = match.sensors(row.inputs(run.settings["features"])[1])
        yield Example(game, picture, sensors, row.applied)
        game += row.done


def _played_again(run: Run, task: Task) -> Iterator[Example]:
    """A study's run, or an earlier release's, has no observations. Its seed brings them back."""
    task.reseed(run.settings.get("seed", 0))
    task.reset()
    game = 0
    for row, _ in _logged(run, task, False):
        yield Example(game, *split(task.observe()), row.applied)
        outcome = task.apply(row.applied)
        if outcome.done != row.done or not math.isclose(outcome.reward, row.reward or 0):
            raise InputError(
                f"{run.path} kept no observations, and {task.name} does not go the same way "
                "again: play it again with dtamer play"
            )
        if row.done:
            game += 1
            task.reset()


def _logged(run: Run, to: Agent | Task, framed: bool) -> Iterable[tuple[StepRow, Kept | None]]:
    """Each step, with the action that has its name. If `framed`, those that have a frame."""
    actions = to.spec if isinstance(to, Agent) else to.spec.actions
    for (_, row), frame in zip(run.steps(), run.frames() if framed else repeat(None), strict=False):
        if not (frame and frame.missing):
            yield by_name(row, run.actions, actions), frame
