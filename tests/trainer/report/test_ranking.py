"""Who won, against values worked by hand."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from dtamer.trainer.report.page import render, task_sections
from dtamer.trainer.report.ranking import standings
from dtamer.trainer.report.records import OUTSIDE_A_STUDY, Record, Role
from dtamer.trainer.report.results import Results
from dtamer.trainer.report.studies import Study
from dtamer.trainer.report.tables import ranking_tables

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
    return *([list(row.values()) for row in table.rows] for table in tables), warnings


def test_a_small_steady_gain_is_clear_within_subjects_and_not_between():
    a, b = [10, 50, 90], [12, 53, 92.5]
    ranks, [row], warnings = judge(runs("a", a, "P{n}", **STUDY) + runs("b", b, "P{n}", **STUDY))
    assert [row[1:5] for row in ranks] == [["b", 1, 3, 52.5], ["a", 2, 3, 50]]
    assert row == ["s", "b", "a", 2.5, 1.26, 3.74, "paired", 3, 3, 0.0131, 0.0131, "yes"]
    assert "Too few runs: as few as 3" in warnings
    _, [row], _ = judge(runs("a", a, **STUDY) + runs("b", b, **STUDY))
    assert row[3:7] == [2.5, -88.47, 93.47, "unpaired"] and row[-1] == "no"


def test_enough_whole_runs_get_no_warning():
    assert judge(runs("a", range(10)) + runs("b", range(5, 15)))[-1] == ""


def test_runs_are_told_of_when_all_were_cut_short_or_none_has_a_score():
    source = Study("s", [SimpleNamespace(protocol={"minutes": 15})])
    [standing] = standings(Results(runs("a", [1, 2], source=source, **STUDY)))
    assert "cut short: 2." in standing.warnings[-1]
    [standing] = standings(Results(runs("a", [None]) + runs("b", [None])))
    assert standing.warnings == ["Runs left out, as they have no finished game: 2."]


def test_dropouts_and_a_lopsided_order_are_told_of():
    first = runs("a", [1, 2, 4, 100, 7], "P{n}", order=1, **STUDY)
    second = runs("b", [3, 5, 6, None], "P{n}", order=2, **STUDY)
    quitter = runs("b", [0], "Q", minutes=0.5, order=1, **STUDY)
    _, [row], warnings = judge(first + second + quitter)
    assert row[1:4] == ["a", "b", -2.33] and row[6:9] == ["paired", 3, 3]
    for expected in "only one of its two", "not balanced", "cut short: 1.", "finished game: 1.":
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
    assert [(row[0], row[2]) for row in rows] == [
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
        ([90, 0, 1], "A clear winner.</b> The highest mean last score is that of <b><bdi>c0<"),
        ([0, 90, 90.1], "It is clearly above 1 condition, but not above <bdi>c1</bdi>."),
        ([0, 0], "in a tie. It is not clearly above the other condition."),
    ],
)
def test_the_page_says_who_won(means, said, no_figures):
    records = [run for k, mean in enumerate(means) for run in runs(f"c{k}", mean + np.arange(3.0))]
    page = " ".join(render(records, [], list(task_sections(records)), []).decode().split())
    assert said in page and "Too few runs" in page
