"""dtamer inspect"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from dtamer.cli.options import FOLDER, json_option
from dtamer.cli.output import say, telling_of_replacements

MAX_LISTED = 20


@click.command("inspect")
@click.argument("name", metavar="RUN|AGENT|POLICY|ENCODER|CHECKPOINT|LEARNER")
@json_option
@click.option(
    "--csv",
    "tables",
    type=FOLDER,
    metavar="DIR",
    help="Write a run's steps, presses and games there as tables, with a codebook.",
)
def command(name: str, as_json: bool, tables: Path | None) -> None:
    """Say what a file is and what is in it, or list a learner's settings."""
    from dtamer.runtime import Agent, InputError
    from dtamer.runtime.activities.rebuild import last_agent
    from dtamer.runtime.errors import without_secrets
    from dtamer.runtime.learners import LEARNERS
    from dtamer.runtime.storage.describe import describe_run
    from dtamer.runtime.storage.runlog import Run
    from dtamer.runtime.storage.runlog.codebook import write_tables
    from dtamer.runtime.storage.runlog.format import LOG
    from dtamer.runtime.storage.runlog.tables import run_tables

    path, written = Path(name), []
    if path.is_dir() or path.name == LOG:
        with Run(path if path.is_dir() else path.parent) as run:
            agent = run.settings["agent"]
            if path.is_dir() and agent and ":" not in agent["learner"]:  # which needs its module
                last_agent(run, Agent)  # to find any damage
            run.verify()
            found = describe_run(run)
            with telling_of_replacements(err=as_json):
                written = write_tables(tables, run_tables(run)) if tables else []
    else:
        learner = not path.exists() and (name in LEARNERS or re.fullmatch(r"[\w.]{2,}:\w+", name))
        found = _describe_learner(name) if learner else _describe_file(name)
        if tables:
            raise InputError(f"{name} is not a run, so it has no tables: leave out --csv")
    found = without_secrets(found)
    strict = json.loads(json.dumps(found), parse_constant=lambda _: None)  # JSON has no NaN
    say(json.dumps(strict, indent=2) if as_json else "\n".join(_lines(found)))
    for table in written:
        say(f"Wrote {table}", err=as_json)


def _describe_learner(name: str) -> dict[str, Any]:
    from dtamer.runtime.learners import find_learner, plugin, settings

    plugin.import_learner(name)
    kind = find_learner(name)
    found = {"kind": "learner", "version": kind.version, "defaults": settings.defaults_of(kind)}
    return found | {"ranges": {key: str(span) for key, span in settings.ranges_of(kind).items()}}


def _describe_file(name: str) -> dict[str, Any]:
    from dtamer.runtime import InputError
    from dtamer.runtime.agent.exported import Exported
    from dtamer.runtime.encoders.encoder import Encoder, packaged_encoders
    from dtamer.runtime.errors import require
    from dtamer.runtime.formats.checksum import MISMATCH, is_damaged
    from dtamer.runtime.formats.kinds import FileKind, kind_of
    from dtamer.runtime.storage.describe import describe_agent, describe_encoder

    path, kind = Path(name), FileKind.ENCODER if name in packaged_encoders() else kind_of(name)
    if kind == FileKind.CHECKPOINT:
        require("torch", "trainer")
        from dtamer.trainer.encoders.checkpoint import describe_checkpoint

        return describe_checkpoint(path)
    if kind in (FileKind.AGENT, FileKind.ZIP):
        return describe_agent(path)
    if kind == FileKind.ENCODER:
        return describe_encoder(Encoder.open(name))
    if kind == FileKind.POLICY:
        return Exported.open(path).info
    cause = "is not a file" if path.exists() else "does not exist"
    if path.is_file():
        cause = "is not one of dtamer's files" if path.stat().st_size else "is empty"
        with path.open("rb") as file:
            cause = f"is {MISMATCH}" if is_damaged(file) else cause
    raise InputError(f"{name} {cause}: give a run's folder, an agent, an encoder or a checkpoint")


def _lines(found: dict[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in found.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            value = dict(enumerate(value, 1))
        elif isinstance(value, str) and "\n" in value:
            yield f"{indent}{_text(key)}:"
            yield from (f"{indent}  {_text(line)}" for line in value.splitlines())
            continue
        if isinstance(value, dict) and value:
            yield f"{indent}{_text(key)}:"
            yield from _lines(value, indent + "  ")
        else:
            yield f"{indent}{_text(key)}: {_text(value)}"


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        skipped = ["..."] if len(value) > MAX_LISTED else []
        return ", ".join([*skipped, *map(_text, value[-MAX_LISTED:])]) or "none"
    if value is None or value == {}:
        return "none"
    text = f"{value:.12g}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else ascii(text)  # a file must not steer the terminal
