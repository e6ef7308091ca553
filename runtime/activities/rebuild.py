"""The agent of a run: the one last saved, and then taught whatever was logged afterwards."""

import math
from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from dtamer.runtime.activities.defaults import (
    AS_IT_WAS,
    Choices,
    Say,
    choose_learner,
    open_encoder,
    refuse_changes,
)
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.agent.exported import Exported
from dtamer.runtime.agent.snapshot import ORIGIN, Retired, Snapshot, Successor
from dtamer.runtime.control.events import Kind
from dtamer.runtime.errors import InputError
from dtamer.runtime.formats.kinds import FileKind, kind_of
from dtamer.runtime.learners import find_learner
from dtamer.runtime.learners.settings import check_settings
from dtamer.runtime.specs import ActionSpec, Observation, Pace, same_action
from dtamer.runtime.storage.agentfile import load_agent, load_snapshot, open_snapshot
from dtamer.runtime.storage.legacy import RETIRED
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.excerpt import excerpt
from dtamer.runtime.storage.runlog.format import AGENT, FIRST, LOG, START, Position, Row, StepRow
from dtamer.runtime.storage.runlog.frames import Kept

A = TypeVar("A", bound=Agent)


def load_player(path: Path, warn: Say = lambda line: None) -> Agent | Exported:
    """A run's agent, an agent file or an exported policy."""
    if kind_of(path) in (FileKind.POLICY, FileKind.ENCODER):
        return Exported.open(path)
    if not path.is_dir():
        return load_agent(path, Agent)
    with Run(path) as run:
        agent = last_agent(run, Agent, warn)
        run.check_not_empty()
        return agent


def last_agent(run: Run, kind: type[A], warn: Say = lambda line: None) -> A:
    """A learner that sees pixels, or is retired, stays as it was saved. A replay brings it up."""
    described, file = run.described_agent(), run.path / AGENT
    if described["learner"] not in RETIRED:
        find_learner(described["learner"])  # a plug-in that is not imported is no damage
    try:
        snapshot = load_snapshot(file)
        agent = open_snapshot(snapshot, kind, str(file))
    except InputError as error:
        if "newer dtamer" in str(error):
            raise
        cause = str(error).rpartition(": ")[0]
        raise InputError(f"{cause}: rebuild it from the log with dtamer replay") from error
    saved = check_not_behind(run, snapshot)
    with run.reading():
        encoder = run.encoder()
        if not (
            (agent.encoder and agent.encoder.data) == (encoder and encoder.data)
            and all(described[key] == agent.settings[key] for key in ("seed", "delay"))
            and agent.settings["learner"] in run.learners()
            and min(saved) >= 0
            and saved.events <= run.end.events
            and (run.time_of(saved.steps) == agent.timing.last or agent.sees_pixels)
        ):
            raise InputError(
                f"{file} does not match the log beside it: copy the run's whole folder, "
                "or rebuild the agent with dtamer replay"
            )
        if agent.retired:  # the log holds more than the file
            successor = partial(_replayed, run.path.absolute(), agent.retired.successor)
            agent.retired = Retired(agent.retired.player, successor)
        if not (agent.retired or agent.sees_pixels):
            for row in run.rows(*saved):
                _reenact(row, agent)
        elif later := sum(row.kind == Kind.PRESS for _, row in run.events(saved.events)):
            warn(
                f"The agent of {run.path} is as it was last saved, without the {later} presses "
                "after that. dtamer replay teaches one with them all."
            )
    agent.timing.may_restart = agent.learning = True  # it may have crashed as it showed its best
    return agent


def move_on(agent: Agent, choices: Choices, say: Say) -> None:
    """Before it is taught further. Only an agent whose learner is retired may be given another."""
    if agent.retired:
        own = agent.settings["learner"]
        agent.teach_on(choices.learner)
        was = f"an earlier {own}" if own == (new := agent.settings["learner"]) else own
        say(f"Its learner, {was}, is retired. It goes on with {new}.")
    refuse_changes("a taught agent", agent.settings, {"learner": choices.learner})
    has = agent.describe_learner()["learner_settings"]
    asked = check_settings(agent.settings["learner"], agent.learner, choices.settings)
    refuse_changes("a taught agent", {"set": has}, {"set": has | asked})


def check_not_behind(run: Run, saved: Snapshot) -> Position:
    """An agent is saved only once its rows are on disk, so a log with fewer has lost some."""
    run.refresh()  # a run being taught may have been saved since it was opened
    with run.reading():
        position = Position(*saved.header.get("log", (-1, -1)))
        if position.steps > run.end.steps:
            raise InputError(
                f"{run.path / LOG} has {run.end.steps:,} of the {position.steps:,} steps that its "
                f"agent was taught: copy the run's whole folder, with {LOG}-wal; if that is gone, "
                f"{run.path / AGENT} still serves evaluate and run"
            )
    return position


def first_agent(run: Run, learner: str | None = None) -> Agent:
    """The run's agent before its first step. `learner` is to stand in for a retired one."""
    learner = learner or present_learner(run)
    if not run.settings.keys() & {"from", "demos"}:
        return fresh_agent(run, Choices(learner))
    if not (file := run.path / FIRST).exists():
        raise InputError(
            f"{file}, the agent that the run began with, is missing: copy the run's whole folder, "
            "or give dtamer replay a --seed, to teach a new agent from the logs"
        )
    agent = load_agent(file, Agent)
    agent.teach_on(learner)
    return agent


def fresh_agent(run: Run, changes: Choices = AS_IT_WAS, rate: float | None = None) -> Agent:
    """An untaught agent for the run's task."""
    logged, learner = run.described_agent(), changes.learner or present_learner(run)
    agent = Agent(
        open_encoder(changes.encoder) if changes.encoder else run.encoder(),
        changes.actions or run.actions,
        logged["seed"] if changes.seed is None else changes.seed,
        learner,
        logged["delay"] if changes.delay is None else changes.delay,
        rate or run.settings["rate"],
        saved=logged if learner == logged["learner"] else None,
        settings=changes.settings,
    )
    agent.expect(len(run.sensors))
    agent.origin = {key: run.settings[key] for key in ORIGIN}
    if changes.encoder:  # which has its own crop
        agent.origin["options"] = {k: v for k, v in run.settings["options"].items() if k != "crop"}
    return agent


def present_learner(run: Run) -> str:
    """The run's own or, if that is retired, the one that its saved agent would go on with."""
    if (learner := run.described_agent()["learner"]) not in RETIRED:
        return learner
    try:
        agent = load_agent(run.path / AGENT, Agent)
    except InputError:
        return choose_learner(None, None, run.settings["teach_by"])
    agent.teach_on()
    return agent.settings["learner"]


def sitting_seed(run: Run, number: int) -> int:
    """Of its games and simulated presses, which would otherwise repeat the last sitting's."""
    seed = run.described_agent()["seed"]
    return seed + 1_000_003 * number if number else run.settings.get("game_seed", seed)


def needs_frames(run: Run, agent: Agent) -> bool:
    """Whether the logged features will not do for it."""
    own = agent.encoder and agent.encoder.sha256
    return agent.sees_pixels or own != run.described_agent()["encoder_sha256"]


def retrace(
    run: Run, agent: Agent, since: float = 0.0, until: float = math.inf
) -> Iterator[tuple[Row, Kept | None]]:
    """Yield each row between those seconds, with its frame, once the agent has taken it in."""
    anew, features = needs_frames(run, agent), run.described_agent()["features"]
    old, new = run.actions, agent.spec
    moved = old.names != new.names and set(old.names) <= set(new.names)
    if not moved and len(old.names) != len(new.names):
        raise InputError(
            f"{run.path} has the actions {', '.join(old.names)}, which are not among "
            f"{', '.join(new.names)}: leave it out, with dtamer replay --since 0"
        )
    for row, frame in excerpt(run, anew, since, until):
        row, observation = by_name(row, old, new) if moved else row, None
        if anew and frame and isinstance(row, StepRow):
            observation = frame.observation(row.inputs(features)[1])
        _reenact(row, agent, observation)
        yield row, frame
    agent.learning = True


def by_name(row: Any, old: ActionSpec, new: ActionSpec) -> Any:
    """The row, for actions that include the old ones. A new axis was at rest."""
    if isinstance(row, StepRow):
        places: Any = [new.names.index(name) for name in old.names]
        if not isinstance(rest := new.rest, int):
            (point := rest.copy())[places] = row.applied
            return row._replace(applied=point)
        return row._replace(applied=places[row.applied])
    if row.kind == Kind.GUIDE and 0 <= row.value < len(old.guides):
        return row._replace(value=new.guides.index(old.guides[int(row.value)]), detail=None)
    return row


def _replayed(path: Path, otherwise: Successor, learner: str | None) -> Snapshot:
    if not path.is_dir():  # any more
        return otherwise(learner)
    with Run(path) as run:
        run.check_sums()
        agent = first_agent(run, learner)
        if agent.sees_pixels:
            raise InputError(f"learner {learner} needs the run's frames: use dtamer replay")
        deque(retrace(run, agent), 0)
    return agent.snapshot()


def _reenact(row: Row, agent: Agent, observation: Observation | None = None) -> None:
    """Make the calls on `agent` that the loop made when this row was logged.

    With no `observation`, a step is taken on its logged features.
    """
    if isinstance(row, StepRow):
        if observation is None:
            chosen = agent.act_on_features(*row.inputs(len(agent.features)), row.t)
        else:
            chosen = agent.act(observation, row.t)
        if row.guided or not same_action(row.applied, chosen):
            agent.override(row.applied, bool(row.guided))
        if row.done:
            agent.new_episode()
    elif row.kind == Kind.PRESS:
        agent.feedback(row.value, row.t)
    elif row.kind == Kind.UNDO and row.value:
        agent.undo()
    elif row.kind == Kind.EXPLORE:
        agent.explore = bool(row.value)
    elif row.kind == Kind.BEST:
        agent.learning = not row.value
    elif row.kind == Kind.RATE:
        agent.rate = Pace(row.value).rate
    elif row.kind == START:
        agent.learning = True
        agent.new_episode()
