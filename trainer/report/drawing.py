"""Drawing a figure for paper and for a phone, with room for names of any length and script."""

import io
import math
import re
import textwrap
import unicodedata
import warnings
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ft2font import LoadFlags

WIDE, NARROW = 7.0, 3.4  # inches: a page's text, and a phone's or one of two columns
DPI = 200
KEY = 0.75  # inches beside a legend's text, for its line and margins
FONT, POINTS = "DejaVu Sans", 9  # it comes with matplotlib
# For the scripts that it lacks: the usual fonts of Linux, of macOS and of Windows.
FALLBACKS = [
    *("Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "Droid Sans Fallback"),
    *("Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
]
WIDEST = 1.25  # ems, allowed for a letter that a browser will take from a font of its own
MAX_LETTERS = 400
JOINERS = "\u200c\u200d"  # part of the spelling in Persian and the Indic scripts
STYLE: dict[str, Any] = {
    "axes.formatter.limits": (-5, 12),
    "axes.formatter.useoffset": False,  # so that a tick reads as the score itself
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "figure.constrained_layout.use": True,
    "font.size": POINTS,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "svg.fonttype": "none",  # a browser has fonts for every script
    "svg.hashsalt": "dtamer",
    "text.parse_math": False,  # a name may have $ in it
}


class Picture(NamedTuple):
    name: str  # of its files
    title: str
    caption: str
    svg: bytes
    png: bytes
    narrow_svg: bytes


def picture(name: str, title: str, caption: str, draw: Callable[..., Figure], *of: Any) -> Picture:
    """`draw` takes `of` and the width in inches. Of a matplotlibrc, only the fonts count."""
    installed = [font for font in FALLBACKS if font in font_manager.get_font_names()]
    fonts = [FONT, *installed, *matplotlib.rcParams["font.family"], "sans-serif"]
    style: Any = {**matplotlib.rcParamsDefault, **STYLE, "font.family": fonts}
    del style["backend"]
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        wide = draw(*of, WIDE)
        svg = _svg(wide)
        wide.set_layout_engine("none")  # as it is laid out now
        wide.savefig(png := io.BytesIO(), format="png", dpi=DPI)
        return Picture(name, title, caption, svg, png.getvalue(), _svg(draw(*of, NARROW)))


def add_legend(figure: Figure, panels: Iterable[Axes]) -> Figure:
    """Below the plots. The figure grows to hold it, so that no name squeezes them."""
    lines = {str(line.get_label()): line for axes in panels for line in axes.lines}
    if lines:
        inches, tall = figure.get_size_inches()
        labels = [wrap(label, inches - KEY) for label in lines]
        columns = 2 if max(map(width, lines)) < inches / 2 - KEY else 1
        rows = labels[: math.ceil(len(labels) / columns)]
        figure.set_figheight(tall + sum(height(row) + 0.05 for row in rows))
        figure.legend(list(lines.values()), labels, loc="outside lower left", ncols=columns)
    return figure


def wrap(text: str, inches: float) -> str:
    """With as many letters to a line as fit. SVG cannot hold control characters."""
    text = "".join(c if c.isprintable() or c in JOINERS else "?" for c in " ".join(text.split()))
    if len(text) > MAX_LETTERS:
        text = f"{text[: MAX_LETTERS // 2]}…{text[-MAX_LETTERS // 2 :]}"
    marks = JOINERS + "".join(c for c in set(text) if unicodedata.category(c)[0] == "M")
    for letters in range(len(text), 0, -1):
        # A mark that was cut from its letter goes back to it.
        wrapped = re.sub(f"\n([{marks}]+)\\s?", "\\1\n", textwrap.fill(text, letters)).strip()
        if all(width(line) <= inches for line in wrapped.split("\n")):
            return wrapped
    return text


def width(text: str) -> float:
    """In inches, at most."""
    return sum(map(_ems, text)) * POINTS / 72


def height(wrapped: str) -> float:
    return 1.3 * POINTS / 72 * (wrapped.count("\n") + 1)


@cache
def _ems(letter: str) -> float:
    font = font_manager.get_font(font_manager.findfont(FONT))
    if unicodedata.east_asian_width(letter) == "W" or not font.get_char_index(ord(letter)):
        return WIDEST
    font.set_size(POINTS, 72)
    return font.load_char(ord(letter), LoadFlags.NO_HINTING).linearHoriAdvance / 2**16 / POINTS


def _svg(figure: Figure) -> bytes:
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return svg.getvalue()
