"""The report's figures, after the paper's three."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dtamer.trainer.report.curves import Curve
from dtamer.trainer.report.results import Condition, Results

PANELS, COLUMNS = 12, 3  # of a figure
MAX_PANELS = 120
DPI = 130
STYLE: Any = {
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.constrained_layout.use": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "svg.fonttype": "none",  # a browser has fonts for every script
    "svg.hashsalt": "dtamer",
    "text.parse_math": False,  # a name may have $ in it
}
BAND = "Lines are means over runs, and bands are 95% bootstrap intervals."


@dataclass(frozen=True)
class Picture:
    name: str  # of its files
    title: str
    caption: str
    svg: bytes
    png: bytes


def draw_figures(results: Results) -> list[Picture]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        kinds = _scores, _participants, _credit, _presses
        return [picture for draw in kinds for picture in draw(results)]


def _scores(results: Results) -> Iterator[Picture]:
    figure = Figure((10, 4.4 + 0.12 * len(results.conditions)))
    axes = figure.subplots()
    _draw_scores(axes, results, results.conditions)
    for (name, score), dashes in zip(results.mean_own_play().items(), ("--", "-."), strict=False):
        axes.axhline(score, color="firebrick", linestyle=dashes, label=f"{name}: {score:.1f}")
    for quoted, dashes in zip(results.published, ("--", ":"), strict=False):
        label = f"{quoted.name}: {quoted.score:g} (quoted)"
        axes.axhline(quoted.score, color="0.25", linestyle=dashes, label=label)
    _legend(figure, [axes])
    yield _picture(figure, "scores", "Score against training time", BAND)


def _participants(results: Results) -> Iterator[Picture]:
    people = list(results.participants.items())[:MAX_PANELS]
    conditions = {condition.label: condition for condition in results.conditions}
    for start in range(0, len(people), PANELS):
        page = people[start : start + PANELS]
        rows, columns = math.ceil(len(page) / COLUMNS), min(len(page), COLUMNS)
        figure = Figure((10, 1.2 + 2.2 * rows + 0.12 * len(conditions)))
        panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).flatten()
        for axes, (who, records) in zip(panels, page, strict=False):
            axes.set_title(_printable(who, 34), fontsize="medium")
            for record in records:
                condition = conditions[results.label(record)]
                style = _style(results, condition)
                axes.plot(*record.games.T, marker=".", label=condition.label, **style)
            if not math.isnan(own := results.own_play(records[0])):
                label = "Random keys (simulated play)" if records[0].simulated else "Own play"
                axes.axhline(own, color="firebrick", linestyle="--", label=label)
            if not any(len(record.games) for record in records):
                _say_empty(axes)
        for place in range(len(page), len(panels)):
            panels[place].set_visible(False)
            panels[place - columns].tick_params(labelbottom=True)
        for axes in panels[::columns]:
            axes.set_ylabel("Score")
        for axes in panels[len(page) - columns : len(page)]:
            axes.set_xlabel("Minutes of training")
        _span(panels[0], [record.minutes for _, records in page for record in records])
        _legend(figure, panels)
        number = f"-{start // PANELS + 1}" if start else ""
        title = (
            f"Each participant ({start + 1} to {start + len(page)} of {len(results.participants)})"
        )
        yield _picture(figure, f"participants{number}", title, "A dot is a finished game.")


def _credit(results: Results) -> Iterator[Picture]:
    """For each learner that ran with both kinds of delay."""
    families: dict[str, set[str]] = {}
    for record in results.records:
        families.setdefault(record.method, set()).add(record.delay[:1])
    compared = [
        condition
        for condition in results.conditions
        if condition.records[0].delay and families[condition.records[0].method] >= {"U", "G"}
    ]
    if compared:
        figure = Figure((10, 4 + 0.12 * len(compared)))
        _draw_scores(axes := figure.subplots(), results, compared)
        _legend(figure, [axes])
        yield _picture(figure, "credit", "Uniform against Gamma credit", BAND)


def _presses(results: Results) -> Iterator[Picture]:
    if taught := [condition for condition in results.conditions if condition.taught]:
        figure = Figure((10, 3.6 + 0.12 * len(taught)))
        rate, praise = figure.subplots(1, 2, sharex=True)
        for condition in taught:
            _draw_curve(rate, condition.press_rate, condition.label, _style(results, condition))
            _draw_curve(praise, condition.praise, condition.label, _style(results, condition))
        rate.set(xlabel="Minutes of training", ylabel="Presses a minute", ylim=(0, None))
        praise.set(xlabel="Minutes of training", ylabel="Praise (% of presses)", ylim=(-2, 102))
        _span(rate, [record.minutes for condition in taught for record in condition.records])
        _legend(figure, [rate])
        yield _picture(figure, "presses", "Press rate and share of praise", BAND)


def _draw_scores(axes: Axes, results: Results, conditions: Sequence[Condition]) -> None:
    for condition in conditions:
        scored = sum(len(record.games) > 0 for record in condition.records)
        label = f"{condition.label}, {f'n = {scored}' if scored else 'no finished game'}"
        _draw_curve(axes, condition.score, label, _style(results, condition))
    if not any(point.runs for condition in conditions for point in condition.score.estimates):
        _say_empty(axes)
    axes.set(xlabel="Minutes of training", ylabel="Score")
    _span(axes, [record.minutes for condition in conditions for record in condition.records])


def _draw_curve(axes: Axes, curve: Curve, label: str, style: dict[str, Any]) -> None:
    _, mean, low, high = np.array(curve.estimates).T
    last = np.flatnonzero(np.isfinite(mean))[-1:].tolist()  # so that a lone point shows
    axes.plot(curve.minutes, mean, label=label, linewidth=2, marker=".", markevery=last, **style)
    axes.fill_between(curve.minutes, low, high, color=style["color"], alpha=0.15, linewidth=0)


def _style(results: Results, condition: Condition) -> dict[str, Any]:
    """The same in every figure."""
    round_, colour = divmod(results.conditions.index(condition), 9)
    return {
        "color": f"C{colour + (colour >= 3)}",  # red is for play by hand
        "linestyle": ("-", "-.", ":")[round_ % 3],
    }


def _span(axes: Axes, minutes: Iterable[float]) -> None:
    axes.set_xlim(0, 1.01 * max(minutes, default=0) or 1)


def _say_empty(axes: Axes) -> None:
    axes.text(0.5, 0.55, "No finished game", color="0.4", ha="center", transform=axes.transAxes)


def _legend(figure: Figure, panels: Iterable[Axes]) -> None:
    lines = {str(line.get_label()): line for axes in panels for line in axes.lines}
    if lines:
        labels = [_printable(label, 62) for label in lines]
        figure.legend(list(lines.values()), labels, loc="outside lower center", ncols=2)


def _printable(text: str, width: int) -> str:
    """SVG cannot hold control characters, and a long name would squeeze out the plot."""
    plain = "".join(letter if letter.isprintable() else "?" for letter in text)
    return "\n".join(textwrap.wrap(plain, width, max_lines=3, placeholder="…"))


def _picture(figure: Figure, name: str, title: str, caption: str) -> Picture:
    svg, png = io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    figure.savefig(png, format="png", dpi=DPI)
    return Picture(name, title, caption, svg.getvalue(), png.getvalue())
