"""The report's numbers, against values worked by hand."""

import math
from pathlib import Path

import numpy as np
import pytest

from dtamer.trainer.report import curves
from dtamer.trainer.report.records import Role
from dtamer.trainer.report.results import Results
from dtamer.trainer.report.tables import rows, score_tables

from .conftest import Record


def record(minutes, games=(), presses=(), role=Role.TAUGHT, **labels):
    tables = np.reshape(games, (-1, 2)), np.reshape(presses, (-1, 2))
    labels = {"method": "paper", "participant": "P"} | labels
    return Record(Path("run"), "ALE/Bowling-v5", role, minutes, *tables, 1200 * minutes, **labels)


def tables(*records):
    found = score_tables(Results(records), {})
    return {name: [list(row.values()) for row in rows(table)] for name, table in found.items()}


def points(curve):
    return list(zip(curve["Runs"], curve["Mean"], strict=True))


def test_games_that_end_within_a_minute_are_averaged():
    run = record(4, [(1, 10), (1, 30), (1.5, 50), (3, 7)])
    assert curves.scores(run).tolist() == [20, 20, 30, 7]
    assert curves.minutes_to_pass(curves.scores(run), 20) == 1.5
    assert math.isnan(curves.minutes_to_pass(curves.scores(run), 30))


def test_a_run_counts_from_its_first_game_to_its_own_end():
    runs = [record(6, [(1, 10), (4, 40)]), record(3, [(2, 20)]), record(6, [(2.5, 60)]), record(6)]
    curve = curves.score_curve(runs)
    at = dict(zip(np.round(curve.index, 1), points(curve), strict=True))
    assert at[1.5][0] == 0  # one of three does not speak for all
    assert [at[2.2], at[2.8], at[3.5], at[6]] == [(2, 15), (3, 30), (2, 35), (2, 50)]


@pytest.mark.parametrize("seed", range(20))
def test_every_runs_last_game_is_in_the_curve(seed):
    """One run at a time scores in its last game, and no other game scores at all."""
    rng = np.random.default_rng(seed)
    lengths = [15, *rng.uniform(0.01, 15, rng.integers(1, 5)) ** rng.uniform(0.2, 1)]
    ends = [np.sort(length * rng.uniform(0.9, 1, rng.integers(1, 4))) for length in lengths]
    for chosen in range(len(lengths)):
        runs = [
            record(length, [(t, number == chosen and t == times[-1]) for t in times])
            for number, (length, times) in enumerate(zip(lengths, ends, strict=True))
        ]
        assert any(curves.score_curve(runs)["Mean"] > 0)


@pytest.mark.slow
def test_numbers_in_names_are_in_order():
    names = ["P1", "p2", "P10"]
    runs = [record(1, [(1, 1)], participant=who, condition=c) for who in names for c in names]
    played = [record(1, [(1, 1)], role=Role.PLAYED, participant=who) for who in names]
    found = tables(*(runs + played)[::-1])
    assert list(Results(runs[::-1]).participants) == names == [row[0] for row in found["play"]]
    assert [row[1:3] for row in found["runs"]] == [[f"{c}: paper", p] for c in names for p in names]


def test_small_scores_keep_their_digits():
    [row] = tables(record(1, [(1, 0.00123)]), record(1, [(1, 0.00456)]))["conditions"]
    assert row[5:] == [0.0029, -0.018, 0.024, 0.0012, 0.0046]


def test_press_rate_and_praise_allow_for_a_run_that_ends_early():
    long = record(3, presses=[(0.2, 1), (0.4, -1), (1.2, 1), (1.3, 1), (1.4, 1), (1.5, -1)])
    rate, praise = curves.press_curves([long, record(1.5, presses=[(1.1, -1)])])
    assert points(rate) == [(2, 1), (2, 3), (1, 0)]
    assert points(praise)[:2] == [(1, 50), (2, 37.5)]
    assert praise["Runs"].iloc[2] == 0 and praise.iloc[1, 2:].tolist() == [0, 100]


def test_each_participant_is_set_against_their_own_play():
    found = tables(
        record(4, [(2, 40), (4, 60)], role=Role.PLAYED, participant="A"),
        record(2, [(2, 150)], role=Role.PLAYED, participant="B"),
        record(6, [(2, 20), (4, 80), (6, 170)], participant="A"),
        record(6, [(2, 20), (4, 140), (6, 100)], participant="B"),
    )
    assert found["passing"] == [
        ["paper", "Trainer's own play", 100, 2, 1, 4, 1, 4],
        ["paper", "Expert (quoted)", 160.7, 2, 1, 6, 1, None],
    ]
    assert found["conditions"] == [["paper", 2, 6, 7200, 2, 135, -309.72, 579.72, 100, 170]]


def test_people_simulations_studies_and_encoders_are_never_pooled():
    others = {"simulated": True}, {"study": "a"}, {"study": "b"}, {"encoder": "other"}
    found = tables(record(1), record(1), *(record(1, **labels) for labels in others))
    assert sorted(row[1] for row in found["conditions"]) == [1, 1, 1, 1, 2]
