"""A study's tidy tables, and what the page makes of its answers."""

import csv
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from dtamer.runtime.study.participants import Answer, Participant, read_participant
from dtamer.runtime.tasks import catch
from dtamer.trainer.report import data
from dtamer.trainer.report.answers import answer_tables, rank_scales, read_answers
from dtamer.trainer.report.records import Role, read_records
from dtamer.trainer.report.tables import rows

from .conftest import Record

REHEARSE = "study", "study.toml", "--feedback", "simulated", "--headless", "--participant"
FIRST = Path("study-rehearsal/participant-001")
ONE, TWO = "participant-001", "participant-002"
TYPED = '=HYPERLINK("x")\n<script>alert(1)</script>, 李'


def table(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def edit(folder, change):
    fields = json.loads((folder / "participant.json").read_text())
    change(fields)
    (folder / "participant.json").write_text(json.dumps(fields))


def write_data(*paths):
    records, _ = read_records(list(map(Path, paths)))
    data.write_data(records, read_answers(records), Path("data"))
    return {name: table(f"data/{name}.csv") for name in ("steps", "presses", "games", "answers")}


@pytest.mark.slow
def test_a_whole_study_and_then_a_withdrawal(kept, dtamer, monkeypatch, no_figures):
    monkeypatch.setattr(catch, "FALL", 8)  # short games, with time to judge each ball
    monkeypatch.chdir(kept("within-v2"))
    study = Path("study.toml")  # made long enough for presses and games
    study.write_text(study.read_text().replace("minutes = 0.03", "minutes = 0.3"))
    shutil.rmtree(FIRST.parent)  # so that both are taught with today's learner
    for name in "Zoë", "P2":
        dtamer(*REHEARSE, name)
    edit(FIRST, lambda fields: fields["answers"][-1].update(value=TYPED))
    dtamer("report", "study.toml", "--out", "report")

    runs = [
        (ONE, "plain, then slow", "0", "001/play-1"),
        (ONE, "plain", "1", "001/teaching"),
        (ONE, "slow", "2", "001/teaching-2"),
        (TWO, "slow, then plain", "0", "002/play-1"),
        (TWO, "slow", "1", "002/teaching"),
        (TWO, "plain", "2", "002/teaching-2"),
    ]
    expected = {"steps.csv": [], "presses.csv": [], "games.csv": []}
    for *whose, run in runs:
        dtamer("inspect", f"study-rehearsal/participant-{run}", "--csv", "one")
        cells = "within-v2/study", *whose, "1", run[4:]
        keys = dict(zip([*data.WHOSE, "run"], cells, strict=True))
        for name, found in expected.items():
            found += [keys | row for row in table(f"one/{name}")]
    for name, found in expected.items():
        written = table(f"report/data/{name}")  # in which a game by hand has more, empty, cells
        assert found and written == [dict.fromkeys(written[0], "") | row for row in found]
    answers = [list(row.values())[1:] for row in table("report/data/answers.csv")]
    first, second, best = (str(each.value) for each in read_participant(FIRST).answers[:3])
    assert answers[:4] == [
        [ONE, "plain, then slow", "0", "1", "last", "best", "choice", best, "0"],
        [ONE, "plain, then slow", "0", "1", "last", "why", "text", f"'{TYPED}", "0"],
        [ONE, "plain", "1", "1", "effort", "hard", "scale", first, "0"],
        [ONE, "slow", "2", "1", "effort", "hard", "scale", second, "0"],
    ]
    for name in "differences", "answers-differences":
        assert [row["Test"] for row in table(f"report/{name}.csv")] == ["paired"]
    page = Path("report/index.html").read_text("utf-8")
    assert "<script" not in page and "&lt;script&gt;alert(1)&lt;/script&gt;, 李" in page
    assert "drawn at random" in page and 'href="data/answers.csv"' in page

    shutil.rmtree(FIRST)
    no_figures()
    dtamer("report", "study.toml", "--out", "report")
    for path in filter(Path.is_file, Path("report").rglob("*")):
        assert not any(text.encode() in path.read_bytes() for text in (ONE, "HYPERLINK"))


def test_a_version_1_study_has_its_one_condition_in_every_row(kept, dtamer):
    found = write_data(kept("study-v1") / "study.toml")
    whose = {tuple(row.values())[:4] for row in found["steps"] + found["games"]}
    assert whose == {("study-v1/study", ONE, "early", "0")} and found["answers"] == []


def test_answers_are_of_those_given_whether_or_not_they_have_a_run(kept, dtamer, monkeypatch):
    monkeypatch.chdir(kept("within-v2"))
    shutil.copytree(FIRST, f"{FIRST} - Copy")
    (quitter := FIRST.with_name("participant-002")).mkdir()
    shutil.copy(FIRST / "participant.json", quitter)
    edit(quitter, lambda fields: fields.update(id="Q", number=2, answers=fields["answers"][:1]))
    for paths, people in [(["study.toml"], [*[ONE] * 4, TWO]), ([FIRST], [ONE] * 4)]:
        assert [row["participant"] for row in write_data(*paths)["answers"]] == people


@pytest.mark.slow
def test_a_game_by_hand_leaves_the_states_columns_empty(dtamer):
    lines = 'task = "MountainCar-v0"', "games = 1", "practice_minutes = 0", "minutes = 0.01"
    Path("study.toml").write_text("\n".join(lines))
    dtamer(*REHEARSE, "007")
    steps = write_data("study.toml")["steps"]
    kinds = {(row["participant"], row["run"], row["state velocity"] == "") for row in steps}
    assert kinds == {(ONE, "play-1", True), (ONE, "teaching", False)}


def test_an_answer_of_none_is_told_from_a_skipped_one(kept, dtamer):
    study = kept("within-v2")
    for value, skipped in ("None", 0), ("NA", 0), (None, 1):
        edit(study / FIRST, lambda fields, value=value: fields["answers"][-1].update(value=value))
        write_data(study / "study.toml")
        [row] = pd.read_csv("data/answers.csv").query("kind == 'text'").itertuples()
        assert pd.isna(row.answer) and row.skipped == skipped


@pytest.mark.parametrize("damage", [{"value": 8}, {"value": []}, {"question": "other"}])
def test_damaged_answers_are_refused(damage, kept, refused):
    study = kept("within-v2")
    edit(study / FIRST, lambda fields: fields["answers"][0].update(damage))
    assert "participant.json has damaged answers" in refused("report", study / "study.toml")
    assert not Path("report").exists()


def summary(when, *people):
    """Each is their conditions, and then their answers to one scale."""
    scale = {"text": "**Hard**?", "scale": [1, 3], "ends": ["No", "Yes"], "choices": []}
    questions = {"hard": scale | {"optional": True}}
    protocol = {"questionnaires": {"q": {"when": when, "questions": questions}}}
    participants, first = [], int(when == "each")
    for number, (conditions, *values) in enumerate(people):
        answers = [Answer("q", "hard", order, value) for order, value in enumerate(values, first)]
        who = Participant(Path(), f"P{number}", number, list(conditions), protocol, answers=answers)
        participants.append((who.id, who))
    played = Record(Path(), "task", Role.PLAYED, 1, [], [], 1, people=participants)
    questions = read_answers([played])
    tables = answer_tables(questions, [ranking for _, ranking in rank_scales(questions)])
    return {name: [list(row.values()) for row in rows(x)] for name, x in tables.items() if len(x)}


def test_scales_by_hand(no_figures):
    within = summary("each", ("ab", 3, 1), ("ba", 1, 2), ("ab", 3, None))
    [row] = within["answers-differences"]
    assert row[:9] == ["q / hard: Hard?", "a", "b", 1.5, -4.85, 7.85, "paired", 2, 2]
    assert [row[1:] for row in within["answers-counts"] if row[3]] == [
        ["a", "2", 1, 33.33],
        ["a", "3 (Yes)", 2, 66.67],
        ["b", "1 (No)", 2, 100],
        ["b", "No answer", 1, None],
    ]
    between = ("a", 1), ("a", 2), ("b", 2), ("b", 3)
    assert summary("after", *between)["answers-differences"][0][6] == "unpaired"
    for found in summary("before", *between), summary("after", ("ab", 1), ("ba", 3)):
        assert "answers-differences" not in found
        assert [(row[1], row[4]) for row in found["answers-ranking"]] == [("All participants", 2)]
    assert list(summary("after", ("a", None))) == ["answers-counts"]
