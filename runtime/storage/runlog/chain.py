"""The runs that a run came from. One that began `--from` another notes that as its `parent`."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from dtamer.runtime.agent.timing import Timing
from dtamer.runtime.errors import InputError, quote
from dtamer.runtime.storage.agentfile import load_snapshot
from dtamer.runtime.storage.runlog.format import AGENT, FIRST, Position
from dtamer.runtime.storage.runlog.reader import Run


def as_parent(run: Run) -> dict[str, Any]:
    """Where it is, and how to know it again though it has been moved or taught further."""
    return {"path": str(run.path.resolve()), "id": run.identity, "end": run.end, "crc32": run.crc()}


def open_chain(run: Run, stack: ExitStack) -> list[Run]:
    """Its ancestors, the oldest first, and then itself. Each ends where the next began."""
    chain = [run]
    while chain[0].parent:
        chain.insert(0, _open_parent(chain, stack))
    return chain


def _open_parent(chain: list[Run], stack: ExitStack) -> Run:
    """It is sought where it was, and then among the folders beside its child."""
    child, parent = chain[0], chain[0].parent
    assert parent is not None
    for path in [expected := Path(parent["path"]), *sorted(child.path.resolve().parent.glob("*"))]:
        with suppress(InputError), ExitStack() as trial:
            run = trial.enter_context(Run(path))
            if all(run.identity != each.identity for each in chain) and _is_parent(run, child):
                run.check_sums()
                stack.push(trial.pop_all())
                return run
    fault = "has been changed, damaged or replaced" if expected.exists() else "is missing"
    raise InputError(
        f"{child.path} began from the run {expected}, which {fault}: put that run beside it, or "
        f"take only the presses of {quote(chain[-1].path)} with dtamer replay --since 0"
    )


def _is_parent(run: Run, child: Run) -> bool:
    with run.reading():
        if "id" in (parent := child.settings["parent"]):
            run.end = Position(*map(int, parent["end"]))
            return run.identity == parent["id"] and run.crc() == parent["crc32"]
        # An earlier release noted only the name. The child's clock went on from its parent's.
        (clock := Timing()).restore(load_snapshot(run.path / AGENT).header)
        clock.take_break()
        began = load_snapshot(child.path / FIRST).header["offset"]
        return run.path.name == child.settings["from"] and clock.offset == began
