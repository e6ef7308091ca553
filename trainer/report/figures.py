"""The report's figures: the paper's three, the presses, and each value behind a ranking."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dtamer.trainer.report import drawing
from dtamer.trainer.report.curves import scores
from dtamer.trainer.report.drawing import NARROW, WIDE, Picture, add_legend, height, width, wrap
from dtamer.trainer.report.intervals import HIGH, LOW
from dtamer.trainer.report.ranking import Ranking
from dtamer.trainer.report.results import RANDOM_KEYS, Condition, Results

MAX_PANELS = 120
# Okabe and Ito's, which the colour-blind can tell apart. In grey, the markers and dashes do.
COLOURS = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#000000"
MARKERS, DASHES = "os^Dv", ("-", "--", "-.", ":")
BY_HAND = "#d55e00"
MINUTES = "Minutes of training"
DOTS = "A dot is a run. Below the dots is their mean, with its 95% t interval."
BAND = (
    "Lines are means over runs. Bands are 95% t intervals for each moment by itself, cut off "
    "where they leave the plot."
)


def score_figures(results: Results, rankings: Sequence[Ranking]) -> Iterator[Picture]:
    for index, ranking in enumerate(rankings):
        title = "Each run's last score" + f": {ranking.title}" * (len(rankings) > 1)
        draw = partial(draw_ranking, ranking, "Last score", None)
        yield drawing.picture(numbered("ranking", index), title, DOTS, draw)
    yield drawing.picture("scores", "Score against training time", BAND, partial(_scores, results))
    people = list(results.participants)
    columns = _columns(people, WIDE)
    tall = any(wrap(who, _room(WIDE, columns)).count("\n") > 2 for who in people)
    panels = columns * (2 if tall else 4)  # so that a figure fits on a sheet of paper
    for start in range(0, min(len(people), MAX_PANELS), panels):
        page = people[start : start + panels]
        yield drawing.picture(
            numbered("participants", start // panels),
            f"Each participant ({start + 1} to {start + len(page)} of {len(people)})",
            "A mark is a finished game.",
            partial(_participants, results, page),
        )
    if compared := _with_both_delays(results):
        draw = partial(_credit, results, compared)
        yield drawing.picture("credit", "Uniform against Gamma credit", BAND, draw)
    if taught := [condition for condition in results.conditions if condition.taught]:
        draw = partial(_presses, results, taught)
        yield drawing.picture("presses", "Press rate and share of praise", BAND, draw)


def numbered(name: str, index: int) -> str:
    return f"{name}-{index + 1}" if index else name


def draw_ranking(
    ranking: Ranking, measure: str, scale: tuple[float, float] | None, inches: float
) -> Figure:
    """A row for each condition, under its name. The y axis is in inches, downwards."""
    figure, y = Figure(), 0.0
    axes = figure.subplots()
    for label, rank, runs, mean, low, high, _ in ranking.ranks.itertuples():
        place = f"{rank}. " if len(ranking.ranks) > 1 else ""
        name = wrap(f"{place}{label}, n = {runs}", inches - 0.4)
        axes.text(0, y, name, va="top", transform=axes.get_yaxis_transform(), in_layout=False)
        y += height(name)
        values = sorted(ranking.samples[label]["value"])
        spread = 0.16 * (np.arange(runs) * 0.618 % 1)  # so that equal values all show
        axes.plot(values, y + 0.06 + spread, "o", color=COLOURS[0], markersize=4, alpha=0.5, mew=0)
        axes.plot([low, high], [y + 0.32] * 2, "|-", color="black")
        axes.plot(mean, y + 0.32, "D", color="black", markersize=5)
        y += 0.5
    if scale:
        axes.set_xlim(_padded(scale))
    axes.locator_params("x", nbins=round((2.6 if scale else 1.3) * inches), integer=bool(scale))
    label = wrap(measure, inches - 0.4)
    axes.set(ylim=(y, 0), yticks=[], xlabel=label)
    axes.spines["left"].set_visible(False)
    figure.set_size_inches(inches, y + 0.4 + height(label))
    return figure


def _scores(results: Results, inches: float) -> Figure:
    figure = Figure((inches, 1.8 + inches / 4))
    axes, marks = figure.subplots(), []
    for (name, score), dashes in zip(results.mean_own_play().items(), ("--", "-."), strict=False):
        marks.append((score, BY_HAND, dashes, f"{name}: {score:.1f}"))
    for quoted, dashes in zip(results.published, ("--", ":"), strict=False):
        marks.append((quoted.score, "0.4", dashes, f"{quoted.name}: {quoted.score:g} (quoted)"))
    _draw_scores(axes, results, results.conditions, [score for score, *_ in marks])
    for score, colour, dashes, label in marks:
        axes.axhline(score, color=colour, linestyle=dashes, linewidth=1, label=label)
    return add_legend(figure, [axes])


def _participants(results: Results, people: Sequence[str], inches: float) -> Figure:
    columns = min(len(people), _columns(list(results.participants), inches))
    names = [wrap(who, _room(inches, columns)) for who in people]
    rows = [names[start : start + columns] for start in range(0, len(names), columns)]
    titles = sum(max(map(height, row)) for row in rows)
    figure = Figure((inches, 0.5 + titles + len(rows) * (1.5 if len(rows) < 3 else 1.25)))
    panels = figure.subplots(len(rows), columns, sharex=True, sharey=True, squeeze=False).flatten()
    for axes, who, name in zip(panels, people, names, strict=False):
        axes.set_title(name, loc="left")
        records = results.participants[who]
        for record in records:
            style = _style(results, label := results.labels[record])
            axes.plot(*record.games.T, label=label, linewidth=1, markersize=2.5, **style)
        if not math.isnan(own := results.own_play(records[0])):
            label = RANDOM_KEYS if records[0].simulated else "Own play"
            axes.axhline(own, color=BY_HAND, linestyle="--", linewidth=1, label=label)
        if not any(len(record.games) for record in records):
            _say_empty(axes)
    for place in range(len(people), len(panels)):
        panels[place].set_visible(False)
        panels[place - columns].tick_params(labelbottom=True)
    for axes in panels[::columns]:
        axes.set_ylabel("Score")
    for axes in panels[len(people) - columns : len(people)]:
        axes.set_xlabel(MINUTES)
    _span(panels[0], [each.minutes for who in people for each in results.participants[who]])
    return add_legend(figure, panels)


def _columns(people: Sequence[str], inches: float) -> int:
    """One fewer, if an ID would be broken across lines."""
    most = 3 if inches > NARROW else 2
    widest = max((width(word) for who in people for word in who.split()), default=0)
    return most - (widest > _room(inches, most))


def _room(inches: float, columns: int) -> float:
    """For a panel's title."""
    return (inches - 0.75) / columns - 0.15


def _with_both_delays(results: Results) -> list[Condition]:
    families: dict[str, set[str]] = {}
    for record in results.records:
        families.setdefault(record.method, set()).add(record.delay[:1])
    return [
        condition
        for condition in results.conditions
        if condition.records[0].delay and families[condition.records[0].method] >= {"U", "G"}
    ]


def _credit(results: Results, conditions: Sequence[Condition], inches: float) -> Figure:
    figure = Figure((inches, 1.8 + inches / 4))
    _draw_scores(axes := figure.subplots(), results, conditions, [])
    return add_legend(figure, [axes])


def _presses(results: Results, conditions: Sequence[Condition], inches: float) -> Figure:
    rows, columns = (1, 2) if inches > NARROW else (2, 1)
    figure = Figure((inches, 0.5 + 2 * rows))
    rate, praise = figure.subplots(rows, columns)
    for condition in conditions:
        _draw_curve(rate, condition.press_rate, condition.label, _style(results, condition.label))
        _draw_curve(praise, condition.praise, condition.label, _style(results, condition.label))
    means = [mean for each in conditions for mean in each.press_rate["Mean"].dropna()]
    top = 1.5 * max(means, default=0) or 1
    rate.set(xlabel=MINUTES, ylabel="Presses a minute", ylim=(0, top))
    praise.set(xlabel=MINUTES, ylabel="Praise (% of presses)", ylim=(-2, 102))
    for axes in rate, praise:
        _span(axes, [record.minutes for condition in conditions for record in condition.records])
    return add_legend(figure, [rate])


def _draw_scores(
    axes: Axes, results: Results, conditions: Sequence[Condition], marks: Sequence[float]
) -> None:
    """The plot spans the runs' scores: the interval of two runs would flatten every line."""
    for condition in conditions:
        scored = len(condition.scored)
        label = f"{condition.label}, {f'n = {scored}' if scored else 'no finished game'}"
        _draw_curve(axes, condition.score, label, _style(results, condition.label))
    records = [record for condition in conditions for record in condition.records]
    if not any(len(record.games) for record in records):
        _say_empty(axes)
    axes.set(
        xlabel=MINUTES, ylabel="Score", ylim=_padded(np.hstack([marks, *map(scores, records)]))
    )
    _span(axes, [record.minutes for record in records])


def _draw_curve(axes: Axes, curve: pd.DataFrame, label: str, style: dict[str, Any]) -> None:
    mean, low, high = curve[["Mean", LOW, HIGH]].to_numpy().T
    known = np.isfinite(mean)
    ends = known & ~np.append(known[1:], False)  # so that a lone point shows
    marked = ends | (np.arange(len(mean)) % max(len(mean) // 6, 1) == 0)
    axes.plot(curve.index, mean, label=label, markevery=marked, markersize=4, **style)
    axes.fill_between(curve.index, low, high, color=style["color"], alpha=0.12, linewidth=0)


def _style(results: Results, label: str) -> dict[str, Any]:
    """The same in every figure."""
    index = [condition.label for condition in results.conditions].index(label)
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": DASHES[index // len(MARKERS) % len(DASHES)],
    }


def _padded(values: Iterable[float]) -> tuple[float, float]:
    known = list(values) or [0.0]
    margin = 0.06 * (max(known) - min(known)) or max(1, abs(known[0]) / 10)
    return min(known) - margin, max(known) + margin


def _span(axes: Axes, minutes: Iterable[float]) -> None:
    axes.set_xlim(0, 1.02 * max(minutes, default=0) or 1)


def _say_empty(axes: Axes) -> None:
    axes.text(0.5, 0.55, "No finished game", color="0.4", ha="center", transform=axes.transAxes)
