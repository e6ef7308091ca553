"""Reading a TOML file that a person typed, and naming what is wrong in it."""

import difflib
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dtamer.runtime.errors import InputError, require
from dtamer.runtime.tasks import DEFAULT_TASK

MAX_BYTES = 100_000
FORMS = {
    str: "text in quotes",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list in brackets",
    dict: "a table under a heading, such as [conditions.NAME] or [env_args]",
}
QUESTIONS = 'each under a name, as in questions.age = { text = "How old are you?" }'
# What a line that TOML refuses looks like, and what is then wrong with it.
SLIPS = {
    r"^\s*\[[^\]\"']*([^\]\s.\[] +[^\]\s.]|[^\0-\x7f])": "has a name with a space or an accent: "
    'put it in quotes, as in [conditions."no score"]',
    r"=\s*(True|TRUE|False|FALSE)\b": "has a capital: write true or false",
    r'^[^"]*=\s*"[^"]*$': 'does not close its quotes: put a text of several lines in """three"""',
    r'=\s*"[^"]*"\w': "has a text with quotes in it: put the whole in 'single quotes'",
}


def decode(path: Path) -> tuple[str, str]:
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


def parse(text: str) -> dict[str, Any]:
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        _refuse_slip(text, str(error))
        raise InputError(
            f'it is not TOML ({error}): write lines like minutes = 7.5 or task = "{DEFAULT_TASK}"'
        ) from error
    if not table:
        raise InputError("it is empty: set the task, the minutes or a condition")
    return table


def _refuse_slip(text: str, fault: str) -> None:
    """Name the usual ones, and the spaces, quotes and dashes that only look like TOML's."""
    if place := re.search(r"line (\d+), column (\d+)", fault):
        line, column = map(int, place.groups())
        typed = text.split("\n")[line - 1].removesuffix("\r")
        char = typed[column - 1 : column]
        if "Unescaped '\\'" in fault or re.search(r'"[^"]*\\', typed[:column]):
            raise InputError(
                f"line {line} has a backslash in double quotes, which TOML takes for an escape: "
                "write it twice, a path with /, or the text in 'single quotes'"
            )
        if not char and typed.count("{") > typed.count("}"):
            raise InputError(
                f"line {line} ends within {{ }}, which TOML keeps to one line: join the lines, "
                "or put their keys under a [heading] of their own"
            )
        if not char.isascii() and not char.isalpha():
            name = unicodedata.name(char, "stray character").lower()
            raise InputError(
                f"line {line}, column {column} has a {name} (U+{ord(char):04X}), which TOML does "
                "not take there: delete it, or type the plain one in a text editor"
            )
        for pattern, slip in SLIPS.items():
            if re.search(pattern, typed):
                raise InputError(f"line {line} {slip}")


def fill(
    table: object, known: dict[str, Any], where: str, elsewhere: Mapping[str, str]
) -> dict[str, Any]:
    """`known` has each key's default, whose type is the key's; None takes any.

    `elsewhere` has the remedy for each key that belongs in another table.
    """
    if not isinstance(table, dict):
        raise InputError(f"there is {table!r:.40}{where}, not a table: write it under a [heading]")
    for key, value in table.items():
        if key not in known:
            near = difflib.get_close_matches(key.lower(), known, n=1)
            remedy = f"did you mean {near[0]}?" if near else f"choose from {', '.join(known)}"
            if isinstance(value, dict) and key[:1].isdigit():
                remedy = 'put a name with a dot in quotes, as in [conditions."rate0.5"]'
            raise InputError(f"there is no key {key!r}{where}: {elsewhere.get(key, remedy)}")
        kind = type(known[key])
        if known[key] is not None and type(value) not in (kind, int if kind is float else kind):
            form = QUESTIONS if key == "questions" else FORMS[kind]
            raise InputError(f"{key}{where} is {value!r:.40}: write {form}")
    return known | table
