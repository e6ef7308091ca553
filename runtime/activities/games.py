"""Which tasks are known to be games, and so may be played with no one at a stop key.

A Gymnasium environment may drive hardware, and nothing in it says so.
"""

import sys

import gymnasium

from dtamer.runtime.activities.taught import describe_taught
from dtamer.runtime.activities.trust import is_noted, note
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.errors import InputError, NeedsFlags
from dtamer.runtime.storage.runlog import Run

SIMULATORS = {"ale_py", "dtamer", "gymnasium", "gymnasium_robotics", "highway_env", "minigrid"}
SIMULATORS |= {"vizdoom"}
MARK = ".game"
UNWATCHED = ".unwatched"  # marks a task that a simulated trainer has taught here, at full speed


def note_game(task: str) -> None:
    """The user has said so, or has had it played unattended."""
    if not is_game(task):
        note(task, MARK)


def is_game(task: str) -> bool:
    """This opens and imports nothing, as a stranger's file may have given the name."""
    module, _, name = task.rpartition(":")
    if not module and (spec := gymnasium.registry.get(name)):
        module = getattr(spec.entry_point, "__module__", str(spec.entry_point).partition(":")[0])
    known = module.partition(".")[0] in SIMULATORS and not module.endswith(".py")
    return known or task.startswith(("ALE/", "dtamer/")) or is_noted(task, MARK)


def check_game(run: Run, agent: Agent, env: str | None) -> None:
    """Raise unless its task may be played again. `env` is that task, if the user has named it.

    Its log cannot vouch for it: a stranger's may name this user's file, which drives hardware.
    """
    if run.settings["task_settings"].get("robot"):
        raise InputError("it is a robot's")
    name = str(describe_taught(agent)["task"])
    if env is None and not (is_game(name) or is_noted(name, UNWATCHED)):
        cause = f"{name} might drive hardware: if you trust it, and it is only a game"
        raise NeedsFlags(cause, ["--env", name])


def confirm_game(task: str) -> bool:
    """Ask, if that is not known and there is a terminal. A yes is remembered."""
    if not is_game(task) and sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
        answer = input(
            f"To choose an encoder, dtamer would play {task} at random, at full speed.\n"
            "Is it only a game, which drives no hardware? [y/N] "
        )
        if answer.strip().lower() in ("y", "yes"):
            note_game(task)
            return True
    return is_game(task)
