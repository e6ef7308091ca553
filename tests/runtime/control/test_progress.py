import random

import pytest

from dtamer.runtime.control.progress import Progress, Sign


def taught(presses, progress=None, start=0):
    """One (value, expected) a second."""
    progress = progress or Progress()
    for t, (value, expected) in enumerate(presses, start):
        progress.step(t, False)
        progress.press(t, value, expected)
    return progress


def person(count, foreseen, praise=0.7, seed=0):
    draw = random.Random(seed).random
    values = [1 if draw() < praise else -1 for _ in range(count)]
    return [(value, 0.5 * value * (1 if draw() < foreseen else -1)) for value in values]


def test_the_level_follows_the_share_that_was_foreseen():
    levels = [taught(person(200, share)).sign.level for share in (0.4, 0.7, 0.85, 1)]
    assert levels == pytest.approx([0, 0.37, 0.64, 0.92], abs=0.12)


def test_it_counts_the_last_presses_and_a_burst_once():
    progress = taught([(1, 1)] * 30 + [(-1, 1)] * 5)
    progress.press(34.2, -1, None)
    assert progress.sign[1:3] == (15, 20)


@pytest.mark.parametrize(
    ("presses", "advice"),
    [
        (person(9, 1), ""),
        (person(60, 0.5), ""),
        (person(300, 0.5), "It seems stuck: guide it or slow it down"),
        (person(300, 1, praise=0.04), "It seems stuck: guide it or slow it down"),
        (person(400, 0.75), "More teaching has stopped helping"),
        (person(100, 1), "It has learned: more teaching adds little"),
        (person(100, 1, praise=1), "Use both good and bad, to see its progress"),
        ([(value, None) for value, _ in person(200, 0, praise=0.96)], "It has learned"),
        (person(200, 0.5) + person(25, 1), ""),
    ],
)
def test_the_advice(presses, advice):
    assert taught(presses).sign.advice.startswith(advice)
    assert bool(taught(presses).sign.advice) == bool(advice)


def test_a_hint_names_only_what_can_be_done():
    sign = taught(person(300, 0.5), Progress(paced=False)).sign
    assert sign.advice == "It seems stuck: guide it"


@pytest.mark.parametrize("seconds", [0.1, 2])
def test_a_takeover_counts_once_and_for_two_minutes(seconds):
    progress, counts = Progress(), []
    for step in range(round(200 / seconds)):
        t = step * seconds
        progress.step(t, 10 <= t < 16 or 30 <= t < 33)
        counts.append(progress.sign.takeovers)
    assert [counts[round(t / seconds)] for t in (4, 20, 100, 140, 190)] == [0, 1, 2, 1, 0]


def test_undo_takes_a_press_back():
    presses = person(50, 0.8)
    progress = taught([*presses, (-1, 1)])
    progress.undo()
    assert progress.sign == taught(presses).sign
    (empty := Progress()).undo()
    assert empty.sign == Sign()
