"""Drawing a figure twice, for a sheet of paper and for a phone, with its text the same size."""

import io
import math
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dtamer.trainer.report import lettering

WIDE, NARROW = 7.0, 3.4  # inches: a page's text, and a phone's or one of two columns
DPI = 200
KEY = 0.75  # inches beside a legend's text, for its line and margins
STYLE: dict[str, Any] = {
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "figure.constrained_layout.use": True,
    "font.size": lettering.SIZE,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "svg.fonttype": "none",  # a browser has fonts for every script
    "svg.hashsalt": "dtamer",
    "text.parse_math": False,  # a name may have $ in it
}


@dataclass(frozen=True)
class Picture:
    name: str  # of its files
    title: str
    caption: str
    svg: bytes
    png: bytes
    narrow_svg: bytes


@dataclass(frozen=True)
class Canvas:
    fonts: list[str]

    def picture(
        self, name: str, title: str, caption: str, draw: Callable[[float], Figure]
    ) -> Picture:
        """`draw` takes the width in inches."""
        style: Any = {**matplotlib.rcParamsDefault, **STYLE, "font.family": self.fonts}
        del style["backend"]
        with matplotlib.rc_context(style), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            wide = draw(WIDE)
            svg = _svg(wide)
            wide.set_layout_engine("none")  # as it is laid out now
            wide.savefig(png := io.BytesIO(), format="png", dpi=DPI)
            return Picture(name, title, caption, svg, png.getvalue(), _svg(draw(NARROW)))


def add_legend(figure: Figure, panels: Iterable[Axes]) -> Figure:
    """Below the plots. The figure grows to hold it, so that no name squeezes them."""
    lines = {str(line.get_label()): line for axes in panels for line in axes.lines}
    if lines:
        inches, height = figure.get_size_inches()
        labels = [lettering.wrap(label, inches - KEY) for label in lines]
        columns = 2 if max(map(lettering.width, lines)) < inches / 2 - KEY else 1
        rows = labels[: math.ceil(len(labels) / columns)]
        figure.set_figheight(height + sum(lettering.height(row) + 0.05 for row in rows))
        figure.legend(list(lines.values()), labels, loc="outside lower left", ncols=columns)
    return figure


def _svg(figure: Figure) -> bytes:
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return svg.getvalue()
