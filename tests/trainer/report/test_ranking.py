"""Who won, against values worked by hand."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dtamer.trainer.report.page import write_report
from dtamer.trainer.report.records import OUTSIDE_A_STUDY, Role
from dtamer.trainer.report.results import Results
from dtamer.trainer.report.standings import standings
from dtamer.trainer.report.tables import ranking_tables
from dtamer.trainer.report.tables import rows as rows_of

from .conftest import Record

STUDY = {"study": "s"}


def runs(method, scores, who="{method}{n}", role=Role.TAUGHT, minutes=1, **labels):
    return [
        Record(
            *(Path(f"{method}{n}"), "task", role, minutes),
            *(np.reshape([] if score is None else [minutes, score], (-1, 2)), np.empty((0, 2))),
            *(1, method),
            participant=who.format(method=method, n=n),
            **labels,
        )
        for n, score in enumerate(scores)
    ]


def judge(records):
    found = list(standings(Results(records)))
    tables = ranking_tables([standing.ranking for standing in found], "", "Among", "Runs")
    warnings = " ".join(line for standing in found for line in standing.warnings)
    return *([list(row.values()) for row in rows_of(table)] for table in tables.values()), warnings


def test_a_small_steady_gain_is_clear_within_subjects_and_not_between():
    a, b = [10, 50, 90], [12, 53, 92.5]
    ranks, [row], warnings = judge(runs("a", a, "P{n}", **STUDY) + runs("b", b, "P{n}", **STUDY))
    assert [row[1:5] for row in ranks] == [["b", 1, 3, 52.5], ["a", 2, 3, 50]]
    assert row[0] == "s: score in training at minute 1"
    assert row[1:] == ["b", "a", 2.5, 1.26, 3.74, "paired", 3, 3, 0.0131, 0.0131, "yes"]
    assert "Too few runs: as few as 3" in warnings
    _, [row], _ = judge(runs("a", a, **STUDY) + runs("b", b, **STUDY))
    assert row[3:7] == [2.5, -88.47, 93.47, "unpaired"] and row[-1] == "no"


def test_enough_whole_runs_get_no_warning():
    warnings = judge(runs("a", range(10)) + runs("b", range(5, 15)))[-1]
    assert warnings.startswith("These are games of training") and warnings.count(". ") == 0


def test_runs_with_no_score_are_named():
    [standing] = standings(Results(runs("a", [None]) + runs("b", [None])))
    assert standing.warnings[1:] == ["Not ranked, with no finished game: a0, b0."]


def longer(records, minutes, score):
    return [
        replace(r, minutes=minutes, games=np.vstack([r.games, [minutes, score]])) for r in records
    ]


def test_the_one_taught_for_longer_counts_as_it_was_at_equal_time():
    ranks, _, warnings = judge(longer(runs("a", [1, 2, 3]), 4, 100) + runs("b", [7, 8, 9]))
    assert [row[1:5] for row in ranks] == [["b", 1, 3, 8], ["a", 2, 3, 2]]
    assert "as they were at minute 1." in warnings


def test_neither_dropouts_nor_a_brief_baseline_cut_a_study_short():
    a, b = runs("a", [1, 2, 3], **STUDY), runs("b", [7], **STUDY)
    brief = runs("c", [9], **STUDY) + runs("DQN", [0], "", Role.BASELINE)
    ranks, _, warnings = judge(longer(a[:1], 4, 100) + a[1:] + longer(b, 4, 50) + brief)
    assert [row[1:5] for row in ranks] == [["a", 1, 1, 100], ["b", 2, 1, 50]]
    assert "Cut short, and so not ranked: a1, a2, c0, DQN0." in warnings


def test_dropouts_and_a_lopsided_order_are_told_of():
    first = runs("a", [1, 2, 4, 100, 7], "P{n}", order=1, **STUDY)
    second = runs("b", [3, 5, 6, None], "P{n}", order=2, **STUDY)
    quitter = runs("b", [0], "Q", minutes=0.5, order=1, **STUDY)
    _, [row], warnings = judge(first + second + quitter)
    assert row[1:4] == ["a", "b", -2.33] and row[6:9] == ["paired", 3, 3]
    for expected in "only one of its two", "not balanced", "not ranked: b0.", "finished game: b3.":
        assert expected in warnings


@pytest.mark.parametrize(
    ("who", "count", "test"),
    [("seed {n}", 3, "paired"), ("seed {n}", 9, "unpaired"), (OUTSIDE_A_STUDY, 3, "unpaired")],
)
def test_seeds_are_paired_and_strangers_are_not(who, count, test):
    _, [row], _ = judge(runs("a", [1, 2, 4], who) + runs("b", range(count), who))
    assert row[6] == test


def test_a_study_is_set_against_the_baselines_and_no_other():
    others = runs("b", [1, 2], study="t") + runs("c", [1, 2], simulated=True)
    baseline = runs("DQN", [0, 1], "", Role.BASELINE)
    _, rows, _ = judge(runs("a", [1, 2], **STUDY) + others + baseline)
    assert [(row[0].partition(":")[0], row[2]) for row in rows] == [
        ("Simulated trainers", "DQN"),
        ("s", "DQN"),
        ("t", "DQN"),
    ]


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_the_runs_does_not_matter_and_a_clear_interval_excludes_0(seed):
    rng = np.random.default_rng(seed)
    records = [run for k in range(4) for run in runs(f"c{k}", rng.normal(k, 1, 5), "P{n}")]
    ranks, rows, _ = judge(records)
    assert judge([records[k] for k in rng.permutation(len(records))])[:2] == (ranks, rows)
    assert len(rows) == 6 and [row[2] for row in ranks] == [1, 2, 3, 4]
    assert all(row[4] > 0 for row in rows if row[-1] == "yes")
    assert all(row[9] <= row[10] for row in rows)


@pytest.mark.parametrize(
    ("means", "said"),
    [
        (
            [90, 0, 1],
            "A clear winner.</b> The highest mean score in training at minute 1 is that of <b>",
        ),
        ([0, 90, 90.1], "It is clearly above 1 of the other 2, but not above <bdi>c1</bdi>."),
        ([0, 0], "in a tie. It is not clearly above the other condition."),
    ],
)
def test_the_page_says_who_won(means, said, no_figures, tmp_path, monkeypatch):
    monkeypatch.setattr("dtamer.trainer.report.data.write_data", lambda *_: [])  # there are no logs
    records = [run for k, mean in enumerate(means) for run in runs(f"c{k}", mean + np.arange(3.0))]
    write_report(records, [], tmp_path)
    page = " ".join((tmp_path / "index.html").read_text("utf-8").split())
    assert said in page and "Too few runs" in page
