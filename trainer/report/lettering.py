"""Fitting names of any length and script into a figure."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font, LoadFlags

FONT = "DejaVu Sans"  # which comes with matplotlib
SIZE = 9  # points
LINE = 1.3 * SIZE / 72  # inches
MAX_LETTERS = 400
WIDEST = 1.25  # ems, allowed for a letter that a browser will take from a font of its own
JOINERS = "\u200c\u200d"  # part of the spelling in Persian and the Indic scripts


def families(texts: Iterable[str]) -> list[str]:
    """The usual font, and then installed ones that have the letters which it lacks."""
    letters = {letter for text in texts for letter in _printable(text)}
    missing, found = letters - _letters_in(_usual(), letters), [FONT]
    for entry in sorted(font_manager.fontManager.ttflist, key=_preference):
        plain = entry.style == "normal" and entry.weight == 400
        if missing and plain and not entry.name.startswith("Last Resort"):
            with suppress(OSError, RuntimeError):  # matplotlib's list outlives a font
                if more := _letters_in(FT2Font(entry.fname), missing):
                    missing -= more
                    found.append(entry.name)
    return [*found, "sans-serif"]


def width(text: str) -> float:
    """In inches, at most."""
    return sum(map(_ems, text)) * SIZE / 72


def wrap(text: str, inches: float) -> str:
    """Break between words, and within one only if it is longer than a line."""
    text = _printable(text)
    if len(text) > MAX_LETTERS:
        text = f"{text[: MAX_LETTERS // 2]}…{text[-MAX_LETTERS // 2 :]}"
    lines = [""]
    for piece in _pieces(text, inches, r"(?<= )", r"(?<=[/_-])(?! )"):
        if lines[-1] and width(lines[-1] + piece.rstrip()) > inches:
            lines.append("")
        lines[-1] += piece
    return "\n".join(line.strip() for line in lines)


def height(wrapped: str) -> float:
    return LINE * (wrapped.count("\n") + 1)


def _printable(text: str) -> str:
    """SVG cannot hold control characters."""
    letters = " ".join(text.split())
    return "".join(each if each.isprintable() or each in JOINERS else "?" for each in letters)


def _pieces(text: str, inches: float, *breaks: str) -> Iterator[str]:
    """Broken at the first kind of place, and then at the next wherever that is not enough."""
    if width(text.rstrip()) <= inches:
        yield text
    elif breaks:
        for part in re.split(breaks[0], text):
            yield from _pieces(part, inches, *breaks[1:])
    else:
        yield from _syllables(text)


def _syllables(word: str) -> Iterator[str]:
    """Each letter with the marks that go on it."""
    start = 0
    for place, letter in enumerate(word):
        if place and unicodedata.category(letter)[0] != "M" and letter not in JOINERS:
            yield word[start:place]
            start = place
    yield word[start:]


@cache
def _ems(letter: str) -> float:
    font = _usual()
    if unicodedata.east_asian_width(letter) == "W" or not font.get_char_index(ord(letter)):
        return WIDEST
    font.set_size(SIZE, 72)
    return font.load_char(ord(letter), LoadFlags.NO_HINTING).linearHoriAdvance / 2**16 / SIZE


@cache
def _usual() -> FT2Font:
    return FT2Font(font_manager.findfont(font_manager.FontProperties(family=[FONT])))


def _letters_in(font: FT2Font, letters: set[str]) -> set[str]:
    return {letter for letter in letters if font.get_char_index(ord(letter))}


def _preference(entry: font_manager.FontEntry) -> tuple[bool, bool, str]:
    return "Mono" in entry.name, "Sans" not in entry.name, entry.name
