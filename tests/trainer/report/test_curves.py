"""The report's numbers, against values worked by hand."""

import math
from pathlib import Path

import numpy as np
import pytest

from dtamer.trainer.report import curves
from dtamer.trainer.report.records import Record, Role
from dtamer.trainer.report.results import Results
from dtamer.trainer.report.tables import make_tables


def record(minutes, games=(), presses=(), role=Role.TAUGHT, **labels):
    tables = np.reshape(games, (-1, 2)), np.reshape(presses, (-1, 2))
    labels = {"method": "paper", "participant": "P"} | labels
    return Record(Path("run"), "ALE/Bowling-v5", role, minutes, *tables, 1200 * minutes, **labels)


def tables(*records):
    return {table.name: table.rows for table in make_tables(Results(records))}


def test_games_that_end_within_a_minute_are_averaged():
    run = record(4, [(1, 10), (1, 30), (1.5, 50), (3, 7)])
    assert curves.scores(run).tolist() == [20, 20, 30, 7]
    assert curves.minutes_to_pass(run, 20) == 1.5
    assert math.isnan(curves.minutes_to_pass(run, 30))


def test_a_run_counts_from_its_first_game_to_its_own_end():
    runs = [record(6, [(1, 10), (4, 40)]), record(3, [(2, 20)]), record(6, [(2.5, 60)]), record(6)]
    curve = curves.score_curve(runs)
    at = {round(minute, 1): point[:2] for minute, point in zip(*curve, strict=True)}
    assert at[1.5][0] == 0  # one of three does not speak for all
    assert [at[2.2], at[2.8], at[3.5], at[6]] == [(2, 15), (3, 30), (2, 35), (2, 50)]


def test_the_interval_is_near_the_normal_one_and_needs_two_runs():
    values = np.arange(100.0)
    found, margin = curves.estimate([*values, math.nan]), 1.96 * values.std() / 10
    assert found == pytest.approx((100, 49.5, 49.5 - margin, 49.5 + margin), abs=0.5)
    assert found == curves.estimate(values[::-1])
    assert curves.estimate([3.0]) == pytest.approx((1, 3, math.nan, math.nan), nan_ok=True)


def test_press_rate_and_praise_allow_for_a_run_that_ends_early():
    long = record(3, presses=[(0.2, 1), (0.4, -1), (1.2, 1), (1.3, 1), (1.4, 1), (1.5, -1)])
    rate, praise = curves.press_curves([long, record(1.5, presses=[(1.1, -1)])])
    assert [point[:2] for point in rate.estimates] == [(2, 1), (2, 3), (1, 0)]
    assert [point[:2] for point in praise.estimates[:2]] == [(1, 50), (2, 37.5)]
    assert praise.estimates[2].runs == 0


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
    assert found["conditions"] == [["paper", 2, 6, 7200, 2, 135, 100, 170, 100, 170]]


def test_people_simulations_studies_and_encoders_are_never_pooled():
    others = {"simulated": True}, {"study": "a"}, {"study": "b"}, {"encoder": "other"}
    found = tables(record(1), record(1), *(record(1, **labels) for labels in others))
    assert sorted(row[1] for row in found["conditions"]) == [1, 1, 1, 1, 2]
