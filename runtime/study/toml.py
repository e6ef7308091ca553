"""Reading a TOML file that a person typed, and naming the slips in its syntax."""

import re
import tomllib
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any

import chardet

from dtamer.runtime.errors import InputError
from dtamer.runtime.tasks import DEFAULT_TASK

MAX_BYTES = 100_000
CLEAR_LEAD = 1.5  # times, by which the likeliest code page must beat any that reads otherwise
# What a line that TOML refuses looks like, and what is then wrong with it.
SLIPS = {
    r"^\s*\[[^\]\"']*([^\]\s.\[] +[^\]\s.]|[^\0-\x7f])": "has a name with a space or an accent: "
    'put it in quotes, as in [conditions."no score"]',
    r"=\s*(True|TRUE|False|FALSE)\b": "has a capital: write true or false",
    r'^[^"]*=\s*"[^"]*$': 'does not close its quotes: put a text of several lines in """three"""',
    r'=\s*"[^"]*"\w': "has a text with quotes in it: put the whole in 'single quotes'",
}


def decode(path: Path) -> tuple[str, str]:
    """The file's text, and a line that shows how it was read if that was by a code page."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"it is over {MAX_BYTES // 1000} kB: give the study's TOML file")
    data = path.read_bytes()
    with suppress(UnicodeError):
        if b"\0" in data:  # as beside each Latin letter in UTF-16
            return data.decode(chardet.detect(data)["encoding"] or "utf-16"), ""
        return data.decode("utf-8-sig"), ""
    # The keys are English, and would drown the few words that tell one code page from another.
    words = b" ".join(word for word in re.split(rb'["\n]', data) if not word.isascii())
    readings: dict[str, tuple[str, float]] = {}
    for guess in chardet.detect_all(words, True, encoding_era=chardet.EncodingEra.MODERN_WEB):
        with suppress(UnicodeError, LookupError):
            name = guess["encoding"] or ""
            readings.setdefault(data.decode(name), (name, guess["confidence"]))
    if not readings:
        raise InputError("it is not text: save it as UTF-8")
    text, (encoding, best) = next(iter(readings.items()))
    sample = next((line.strip() for line in text.split("\n") if not line.isascii()), "")
    if sum(best <= CLEAR_LEAD * each for _, each in readings.values()) > 1:
        raise InputError(f"its code page is unclear, as in {sample:.100}: save it as UTF-8")
    return text, f"Read as {encoding}. If these letters are wrong, save it as UTF-8: {sample:.200}"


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
