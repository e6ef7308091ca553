"""Runs of one label are kept apart if their learners were not the same."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dtamer.runtime.learners import episodic
from dtamer.trainer.report.records import DEFAULT_DELAYS, Role, read_records
from dtamer.trainer.report.results import Results

from .conftest import Record

RUN = Record(Path("run"), "task", Role.TAUGHT, 1, np.ones((1, 2)), np.empty((0, 2)), 1, "paper")
MANY = dict.fromkeys("abcd", 1)


def column(path, name):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return [row[name] for row in csv.DictReader(file)]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([{"settings": {"a": 1}}] * 2, {"paper": 2}),
        (
            [{"settings": {"a": 1, "b": b}} for b in (2, 8, 8)],
            {"paper, b 2": 1, "paper, b 8": 2},
        ),
        ([{}, {"settings": {"a": 1}}], {"paper": 1, "paper, a 1": 1}),
        ([{}, {"version": 2, "settings": MANY}], {"paper, version 1": 1, "paper, version 2": 1}),
        ([{}, {"method": "linear", "version": 2, "settings": MANY}], {"linear": 1, "paper": 1}),
        (
            [{}, {"version": 2}, {"version": 2, "condition": "A"}],
            {"A: paper": 1, "paper, version 1": 1, "paper, version 2": 1},
        ),
    ],
)
def test_a_label_names_what_differs_and_no_more(changes, expected):
    conditions = Results([replace(RUN, **each) for each in changes]).conditions
    assert {each.label: len(each.records) for each in conditions} == expected


def test_many_settings_that_differ_are_given_as_a_hash():
    runs = [replace(RUN, settings=dict.fromkeys(MANY, value)) for value in (1, 2, 2)]
    labels = Results(runs).labels
    assert len(set(labels.values())) == 2
    assert all(label[:-6] == "paper, settings " for label in labels.values())


def test_runs_of_retired_learners_are_reported(kept, dtamer, no_figures):
    dtamer("report", *map(kept, ["run-v1-kernel", "run-v2-kernel", "run-v2-dual"]))
    labels = [label for path in Path().rglob("runs.csv") for label in column(path, "Condition")]
    assert sorted(label.split()[0].strip(",") for label in labels) == ["dual", "kernel", "kernel"]


@pytest.mark.slow
def test_a_run_that_went_on_with_another_learner_says_so(kept, dtamer, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    run = kept("run-v2-kernel")
    flags = "--teach-by", "outcomes", "--feedback", "keyboard", "--minutes", 0.005
    dtamer("train", "--resume", run, *flags)
    [condition] = Results(read_records([run])[0]).conditions
    assert condition.label.startswith("kernel then episodic")


@pytest.mark.slow
def test_a_kept_study_that_goes_on_keeps_scores_and_answers_apart(kept, dtamer, no_figures):
    study = kept("within-v2") / "study.toml"
    flags = "--feedback", "simulated", "--headless", "--accept-change"
    for who in "P2", "P3":
        dtamer("study", study, *flags, "--participant", who)
    dtamer("report", study)
    assert column("report/conditions.csv", "Runs") == ["2", "1", "2", "1"]
    ranks = [column("report/answers-ranking.csv", name) for name in ("Condition", "Answers")]
    named = [(*label.split(" (settings "), count) for label, count in zip(*ranks, strict=True)]
    assert sorted((name, count) for name, _, count in named) == [
        (name, count) for name in ("plain", "slow") for count in "12"
    ]
    assert len({each[1] for each in named}) == len({each[1:] for each in named}) == 2
    assert {"plain", "slow"} < set(column("report/data/answers.csv", "condition"))


def test_episodics_delay_is_labelled_as_it_is():
    assert DEFAULT_DELAYS["episodic"] == episodic.DELAY
