"""The study's TOML file."""

import difflib
import re
import tomllib
import unicodedata
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from dtamer.runtime.activities.matching import new_agent, open_to_teach
from dtamer.runtime.encoders.encoder import VECTOR, Encoder, packaged_encoders
from dtamer.runtime.errors import InputError, require
from dtamer.runtime.learners.plugin import import_learner
from dtamer.runtime.storage.runlog.format import MAX_MINUTES
from dtamer.runtime.tasks import DEFAULT_TASK
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options, check_env_args

FORMAT_VERSION = 2
MAX_BYTES, MAX_CONDITIONS, MAX_GAMES, MAX_INSTRUCTIONS = 100_000, 100, 100, 1500

INSTRUCTIONS = (
    "You are going to teach a computer to play a game. It knows nothing about the game, and "
    "cannot see the score: it learns only from you.\n\n"
    "Watch it play, and press good when you like what it just did, and bad when you do not. "
    "Press as soon and as often as you have an opinion."
)

# Each key's default, whose type is the key's.
KEYS: dict[str, Any] = {
    "version": FORMAT_VERSION,
    "task": DEFAULT_TASK,
    "encoder": "",
    "instructions": INSTRUCTIONS,
    "games": 2,
    "practice_minutes": 10.0,
    "minutes": 15.0,
    "seed": 0,
    "conditions": {"default": {}},
}
# What the flags of the same names set, each with the types that it may have.
OPTION_KEYS: dict[str, tuple[type, ...]] = {
    "observe": (str,),
    "actions": (list, str),
    "idle": (str, int, float, list),
    "rate": (float, int),
    "repeat": (int,),
    "between_games": (float, int),
    "env_args": (dict,),
    "crop": (list,),
}
CONDITION_KEYS = {"learner": "", "delay": ""}
RANGES = {
    "games": (0, MAX_GAMES),
    "practice_minutes": (0, MAX_MINUTES),
    "minutes": (0.001, MAX_MINUTES),
    "seed": (0, 10**6),
}
FORMS = {
    str: "text in quotes",
    int: "a whole number",
    float: "a number",
    list: "a list in brackets",
    dict: "a table under a heading, such as [conditions.NAME] or [env_args]",
}


class Condition(NamedTuple):
    learner: str | None
    delay: str | None


@dataclass(frozen=True)
class Protocol:
    path: Path
    task: str
    encoder: Encoder | str
    options: Options
    instructions: str
    games: int
    practice_minutes: float
    minutes: float
    seed: int
    conditions: dict[str, Condition]
    encoding: str = "utf-8"  # that the file was taken to be in

    def open(self, seed: int) -> AbstractContextManager[tuple[Task, Encoder | str]]:
        return open_to_teach(self.task, self.encoder, seed, self.options)

    def fixed(self) -> dict[str, Any]:
        """What must be the same for every participant, as JSON."""
        keys = "task", "games", "practice_minutes", "minutes", "seed"
        conditions = {name: each._asdict() for name, each in self.conditions.items()}
        plain = {key: getattr(self, key) for key in keys}
        encoder = self.encoder.sha256 if isinstance(self.encoder, Encoder) else self.encoder
        options = self.options.given() or None  # as version 1 has none
        return plain | {"encoder": encoder, "conditions": conditions, "options": options}


def read_protocol(path: Path) -> Protocol:
    """Try every condition too, so that no mistake waits for the participant who draws it."""
    if not path.is_file():
        raise InputError(f"there is no study file {path}: give a TOML file, as in docs/studies.md")
    try:
        return _read(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _read(path: Path) -> Protocol:
    text, encoding = _decode(path)
    table = _parse(text)
    options = _options({key: table.pop(key) for key in OPTION_KEYS if key in table})
    values = _fill(table, KEYS, "")
    values.pop("version")
    for key, (low, high) in RANGES.items():
        if not low <= values[key] <= high:
            raise InputError(f"{key} is {values[key]}: write {low} to {high}")
    if len(values["instructions"]) > MAX_INSTRUCTIONS:
        raise InputError(
            f"the instructions fill more than a page: keep to {MAX_INSTRUCTIONS} letters"
        )
    if not 1 <= len(values["conditions"]) <= MAX_CONDITIONS:
        raise InputError(f"a study has 1 to {MAX_CONDITIONS} conditions: write [conditions.NAME]")
    conditions = {name: _condition(name, table) for name, table in values["conditions"].items()}
    if (named := values["encoder"]) not in ("", VECTOR, *packaged_encoders()):
        named = path.parent / named
    with open_to_teach(values["task"], named or None, 0, options) as (task, encoder):
        if values["games"] and task.spec.robot:
            raise InputError(f"{task.name} is a robot, which has no games to play: write games = 0")
        for name, (learner, delay) in conditions.items():
            import_learner(learner or "")
            agent = new_agent(task, encoder, 0, learner, delay)
            conditions[name] = Condition(agent.settings["learner"], delay)
    values.update(task=task.name, encoder=encoder, options=options, conditions=conditions)
    return Protocol(path, **values, encoding=encoding)


def _decode(path: Path) -> tuple[str, str]:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"it is over {MAX_BYTES // 1000} kB: give the study's TOML file")
    chardet, data = require("chardet", "study"), path.read_bytes()
    # The keys are English, and would outweigh a short text. UTF-16 cannot be taken apart so.
    words = b" ".join(part for part in re.split(rb'["\n]', data) if not part.isascii())
    sample = data if b"\0" in data else words or data
    encoding = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB)["encoding"]
    try:
        return data.decode(encoding or ""), encoding
    except (LookupError, UnicodeError) as error:
        raise InputError("it is not text: save it as UTF-8") from error


def _parse(text: str) -> dict[str, Any]:
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        _refuse_lookalike(text, str(error))
        raise InputError(
            f'it is not TOML ({error}): write lines like minutes = 7.5 or task = "{DEFAULT_TASK}"'
        ) from error
    if type(version := table.get("version")) is int and version > FORMAT_VERSION:
        raise InputError("it was written for a newer dtamer: upgrade dtamer")
    if not table:
        raise InputError("it is empty: set the task, the minutes or a condition")
    return table


def _refuse_lookalike(text: str, fault: str) -> None:
    """Word processors and web pages put in spaces, quotes and dashes that look like TOML's."""
    if place := re.search(r"line (\d+), column (\d+)", fault):
        line, column = map(int, place.groups())
        char = text.split("\n")[line - 1][column - 1 : column]
        if re.search(r'"[^"]*\\', text.split("\n")[line - 1][:column]):
            raise InputError(
                f"line {line} has a backslash in double quotes, which TOML takes for an escape: "
                "write the path with / or in 'single quotes'"
            )
        if not char.isascii() and not char.isalpha():
            name = unicodedata.name(char, "stray character").lower()
            raise InputError(
                f"line {line}, column {column} has a {name} (U+{ord(char):04X}), which TOML does "
                "not take there: delete it, or type the plain one in a text editor"
            )


def _options(table: dict[str, Any]) -> Options:
    for key, value in table.items():
        if type(value) not in OPTION_KEYS[key]:
            raise InputError(f"{key} is {value!r:.40}: write {FORMS[OPTION_KEYS[key][0]]}")
        if key in ("actions", "idle"):
            table[key] = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    table["env_args"] = check_env_args(table.get("env_args", {}))
    return Options(**table)


def _condition(name: str, table: object) -> Condition:
    if not isinstance(table, dict):
        raise InputError(f"{name!r} is directly under [conditions]: write [conditions.NAME]")
    values = _fill(table, CONDITION_KEYS, f" in condition {name!r}")
    return Condition(values["learner"] or None, values["delay"] or None)


def _fill(table: dict[str, Any], known: dict[str, Any], where: str) -> dict[str, Any]:
    for key, value in table.items():
        if key not in known:
            raise InputError(f"there is no key {key!r}{where}: {_remedy(key, known)}")
        kind = type(known[key])
        if type(value) is not kind and (kind, type(value)) != (float, int):
            raise InputError(f"{key}{where} is {value!r:.40}: write {FORMS[kind]}")
    return known | table


def _remedy(key: str, known: dict[str, Any]) -> str:
    if key in KEYS or key in OPTION_KEYS:
        return "move it above the first [conditions.NAME]"
    if key in CONDITION_KEYS:
        return "move it under a [conditions.NAME]"
    if known is KEYS:
        known = KEYS | OPTION_KEYS
    if near := difflib.get_close_matches(key.lower(), known, n=1):
        return f"did you mean {near[0]}?"
    return f"choose from {', '.join(known)}"
