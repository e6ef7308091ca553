"""The report's figures: the paper's three, the presses, and each value behind a ranking."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dtamer.trainer.report import drawing
from dtamer.trainer.report.answers import Asked
from dtamer.trainer.report.curves import scores
from dtamer.trainer.report.drawing import NARROW, Picture, add_legend, height, wrap
from dtamer.trainer.report.intervals import HIGH, LOW
from dtamer.trainer.report.ranking import Ranking
from dtamer.trainer.report.records import Record
from dtamer.trainer.report.results import RANDOM_KEYS, Condition, Results
from dtamer.trainer.report.standings import Standing

PANELS, MAX_PANELS = 12, 120  # in a figure, which then fits on a sheet of paper, and in all
# Okabe and Ito's, which the colour-blind can tell apart. In grey, the markers and dashes do.
COLOURS = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#000000"
MARKERS, DASHES = "os^Dv", ("-", "--", "-.", ":")
BY_HAND = "#d55e00"
MINUTES = "Minutes of training"
GAMES = "A mark is a finished game."
RUNS = "A dot is a run. Below the dots is their mean, with its 95% t interval."
ANSWERS = "A dot is an answer. Below is their mean and its 95% t interval, cut off past the scale."
BAND = (
    "Lines are means over runs, during training. Bands are 95% t intervals for each moment by "
    "itself, cut off where they leave the plot."
)


def score_figures(results: Results, standings: Sequence[Standing]) -> Iterator[Picture]:
    contests = [(x.ranking, x.measure.capitalize()) for x in standings if x.ranking]
    for name, (ranking, measure) in zip(_names("ranking"), contests, strict=False):
        yield drawing.picture(name, ranking.title, RUNS, _ranking, ranking, measure, ())
    marks = [(f"{name}: {x:.1f}", x, BY_HAND) for name, x in results.mean_own_play().items()]
    marks += [(f"{name}: {x:g} (quoted)", x, "0.4") for name, x in results.published.items()]
    title = "Score against training time"
    yield drawing.picture("scores", title, BAND, _scores, results, results.conditions, marks)
    people = list(results.participants)
    for name, start in zip(_names("participants"), range(0, MAX_PANELS, PANELS), strict=False):
        if page := people[start : start + PANELS]:
            title = f"Each participant ({start + 1} to {start + len(page)} of {len(people)})"
            yield drawing.picture(name, title, GAMES, _participants, results, page)
    delays = {(run.method, run.delay[:1]) for run in results.records}
    both = {method for method, _ in delays if {(method, "U"), (method, "G")} <= delays}
    compared = [x for x in results.taught if x.records[0].delay and x.records[0].method in both]
    if compared:
        title = "Uniform against Gamma credit"
        yield drawing.picture("credit", title, BAND, _scores, results, compared, [])
    if results.taught:
        yield drawing.picture("presses", "Press rate and share of praise", BAND, _presses, results)


def scale_figures(scales: Sequence[tuple[Asked, Ranking]]) -> Iterator[Picture]:
    for name, (asked, ranking) in zip(_names("scale"), scales, strict=False):
        ends = " to ".join(map(asked.meaning, scale := asked.question.scale))
        yield drawing.picture(name, asked.title, ANSWERS, _ranking, ranking, ends, scale)


def _names(first: str) -> Iterator[str]:
    return chain([first], (f"{first}-{number}" for number in count(2)))


def _ranking(ranking: Ranking, measure: str, scale: Sequence[int], inches: float) -> Figure:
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


def _scores(
    results: Results,
    conditions: Sequence[Condition],
    marks: Sequence[tuple[str, float, str]],
    inches: float,
) -> Figure:
    """Each mark is a level line, with its label, score and colour."""
    figure = Figure((inches, 1.8 + inches / 4))
    axes, records = figure.subplots(), [run for each in conditions for run in each.records]
    for condition in conditions:
        scored = sum(len(run.games) > 0 for run in condition.records)
        label = f"{condition.label}, {f'n = {scored}' if scored else 'no finished game'}"
        _draw_curve(axes, condition.score, label, _style(results, condition.label))
    for (label, score, colour), dashes in zip(marks, cycle(DASHES[1:])):
        axes.axhline(score, color=colour, linestyle=dashes, linewidth=1, label=label)
    # The plot spans the runs' scores: the interval of two runs would flatten every line.
    span = _padded(np.hstack([[score for _, score, _ in marks], *map(scores, records)]))
    axes.set(xlabel=MINUTES, ylabel="Score", xlim=_minutes(records), ylim=span)
    _say_if_empty(axes, records)
    return add_legend(figure, [axes])


def _participants(results: Results, people: Sequence[str], inches: float) -> Figure:
    columns = min(len(people), 3 if inches > NARROW else 2)
    names = [wrap(who, (inches - 0.75) / columns - 0.15) for who in people]
    rows = math.ceil(len(people) / columns)
    figure = Figure((inches, 0.5 + rows * (max(map(height, names)) + (1.5 if rows < 3 else 1.25))))
    panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).flatten()
    for place, (axes, who) in enumerate(zip(panels, people, strict=False)):
        records = results.participants[who]
        for record in records:
            style = _style(results, label := results.labels[record])
            axes.plot(*record.games.T, label=label, linewidth=1, markersize=2.5, **style)
        if not math.isnan(own := results.own_play(records[0])):
            label = RANDOM_KEYS if records[0].simulated else "Own play"
            axes.axhline(own, color=BY_HAND, linestyle="--", linewidth=1, label=label)
        _say_if_empty(axes, records)
        is_lowest = place + columns >= len(people)
        axes.set(xlabel=MINUTES * is_lowest, ylabel="Score" * (not place % columns))
        axes.set_title(names[place], loc="left")
        axes.tick_params(labelbottom=is_lowest)
    for spare in panels[len(people) :]:
        spare.set_visible(False)
    panels[0].set_xlim(_minutes(run for who in people for run in results.participants[who]))
    return add_legend(figure, panels)


def _presses(results: Results, inches: float) -> Figure:
    rows, columns = (1, 2) if inches > NARROW else (2, 1)
    figure = Figure((inches, 0.5 + 2 * rows))
    rate, praise = figure.subplots(rows, columns)
    for condition in results.taught:
        _draw_curve(rate, condition.press_rate, condition.label, _style(results, condition.label))
        _draw_curve(praise, condition.praise, condition.label, _style(results, condition.label))
    means = [mean for each in results.taught for mean in each.press_rate["Mean"].dropna()]
    top = 1.5 * max(means, default=0) or 1
    span = _minutes(run for each in results.taught for run in each.records)
    rate.set(xlabel=MINUTES, ylabel="Presses a minute", xlim=span, ylim=(0, top))
    praise.set(xlabel=MINUTES, ylabel="Praise (% of presses)", xlim=span, ylim=(-2, 102))
    return add_legend(figure, [rate])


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


def _minutes(records: Iterable[Record]) -> tuple[float, float]:
    return 0, 1.02 * max((record.minutes for record in records), default=0) or 1


def _say_if_empty(axes: Axes, records: Iterable[Record]) -> None:
    if not any(len(record.games) for record in records):
        axes.text(0.5, 0.55, "No finished game", color="0.4", ha="center", transform=axes.transAxes)
