"""Going on from a taught agent, and carrying all its presses over to one that differs from it."""

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from dtamer.runtime.activities.defaults import (
    Choices,
    Say,
    may_be_named,
    open_encoder,
    refuse_changes,
)
from dtamer.runtime.activities.demonstrate import show_again
from dtamer.runtime.activities.rebuild import (
    check_not_behind,
    fresh_agent,
    load_player,
    move_on,
    needs_frames,
    retrace,
)
from dtamer.runtime.activities.taught import describe_taught, open_taught
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.errors import InputError, quote
from dtamer.runtime.storage.agentfile import load_snapshot
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.chain import as_parent, open_chain
from dtamer.runtime.storage.runlog.format import AGENT
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options


@contextmanager
def open_from(
    path: Path, env: object, options: Options, choices: Choices, say: Say
) -> Iterator[tuple[Task, Agent, dict[str, Any]]]:
    """The task, the agent and the log's settings, for a run that begins `--from` this path."""
    if not isinstance(agent := load_player(path), Agent):
        raise InputError(
            f"{path} is an exported policy, which cannot learn: "
            "give the run or the agent file that it came from"
        )
    new = agent.encoder if choices.encoder is None else open_encoder(choices.encoder)
    kept = agent.settings | describe_taught(agent) | {"crop": new and new.crop}
    given = {"delay": choices.delay, "observe": options.observe, "crop": options.crop}
    refuse_changes("a taught agent", kept, given)
    if agent.encoder and not new:
        raise InputError("the agent was taught a picture: give a picture's --encoder, or none")
    move_on(agent, choices, say)
    if recoded := (new and new.sha256) != (agent.encoder and agent.encoder.sha256):
        agent.origin.get("options", {}).pop("crop", None)
    with open_taught(agent, env, seed := choices.seed or 0, options, may_grow=True) as task:
        actions, had = task.spec.actions, agent.spec.names
        with _open_log(path) as run:
            name, parent = (run.path if run else path).resolve().name, run and as_parent(run)
            if recoded or (actions.names != had and set(had) <= set(actions.names)):
                if run is None:
                    raise InputError(
                        f"{path} has no log of presses to carry over to another encoder or "
                        "other actions: give --from the run that it came from"
                    )
                changes = Choices(agent.settings["learner"], encoder=new, actions=actions)
                say(f"Teaching the {len(run.presses())} presses of {run.path} to a new agent.")
                agent = carried(run, changes, say)
                deque(retrace(run, agent), 0)
        agent.expect(len(task.spec.observation.sensors))
        agent.rate = task.spec.pace.rate
        agent.begin_again()
        yield task, agent, {"from": name, "parent": parent, "game_seed": seed}


def carried(run: Run, changes: Choices, say: Say, since: float | None = None) -> Agent:
    """A new agent, as it is at the run's start, or with nothing from before `since` minutes."""
    alone = since is not None
    with ExitStack() as stack:
        chain = [run] if alone else open_chain(run, stack)
        agent = fresh_agent(run, changes, chain[0].settings["rate"])
        for each in chain:
            check_frames(each, agent, say, run.settings["task"])
        if "from" in chain[0].settings:
            cause = "" if alone else ", as an agent file has no log"
            say(f"What {chain[0].settings['from']!r} had been taught before is left out{cause}.")
        if not since:
            show_again(chain[0], agent)
        elif "demos" in run.settings:
            say(f"The demonstrations that {run.path} began with are left out.")
        for earlier, later in pairwise(chain):
            say(f"Taking in the {len(earlier.presses())} presses of {earlier.path}.")
            deque(retrace(earlier, agent), 0)
            agent.rate = later.settings["rate"]
            agent.begin_again()
            show_again(later, agent)
    return agent


def check_frames(run: Run, agent: Agent, say: Say, task: str) -> None:
    """If the agent needs the run's frames, they must be there, and serve its encoder."""
    if not ((encoder := agent.encoder) and needs_frames(run, agent)):
        return
    recoded = run.described_agent()["encoder_sha256"] != encoder.sha256
    run.need_frames("another encoder" if recoded else f"learner {agent.settings['learner']}")
    first, own, cause = next(run.frames()), encoder.info["options"].get("picture"), ""
    if not may_be_named(encoder, task):
        cause = f"was made for {encoder.info['task']}, not {task}"
    elif own not in (None, picture := run.settings["options"].get("picture")):
        cause = f"was made on the task's {own}, and the run kept its {picture}"
    elif not first.covers(encoder.crop):
        cause = "looks outside the crop that the run kept"
    elif encoder.crop and list(first.size) != encoder.info["frame_shape"]:
        cause = "takes frames of another size"
    if recoded and cause:
        raise InputError(
            f"encoder {encoder.name} {cause}: make one with "
            f"dtamer pretrain --frames {quote(run.path)}, then dtamer export"
        )
    if missing := run.missing_frames():
        say(f"{missing} steps of {run.path} have no frame, and are left out with their presses.")


@contextmanager
def _open_log(path: Path) -> Iterator[Run | None]:
    """A run; or the one whose agent file this is, up to when that was saved."""
    with ExitStack() as stack:
        found = stack.enter_context(Run(path)) if path.is_dir() else None
        if path.name == AGENT:
            with suppress(InputError):  # it is a file on its own
                run = stack.enter_context(Run(path.parent))
                run.end, found = check_not_behind(run, load_snapshot(path)), run
        yield found
