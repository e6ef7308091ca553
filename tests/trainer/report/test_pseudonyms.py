"""No file of a report has a participant's ID, wherever that has been put."""

import json
import shutil
from pathlib import Path

import pytest

from dtamer.runtime.study.participants import read_participants
from dtamer.trainer.report.records import read_records

ANN, BOB = "ann.lee@example.org", "5f8d0c1e2a3b4c5d6e7f8a9b"
STUDY = """
task = "MountainCar-v0"
games = 0
practice_minutes = 0
minutes = 0.2
conditions = { a = { learner = "paper" }, b = { learner = "linear" } }
questionnaires.last.questions.more.text = "Anything else?"
"""
RESULTS = Path("study-rehearsal")


@pytest.fixture
def rehearse(dtamer):
    Path("study.toml").write_text(STUDY)
    flags = "--feedback", "simulated", "--headless", "--participant"
    return lambda *ids: [dtamer("study", "study.toml", *flags, id) for id in ids]


def everything(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    return " ".join(f"{path} {path.read_bytes().decode(errors='ignore')}" for path in files).lower()


@pytest.mark.slow
def test_no_id_is_left_in_pages_figures_tables_paths_notes_or_answers(rehearse, dtamer):
    rehearse(ANN, BOB)
    first, second = read_participants(RESULTS)
    fields = json.loads((record := first.folder / "participant.json").read_text())
    fields["answers"][0]["value"] = f"Write to {ANN.upper()}, or to {BOB}."
    record.write_text(json.dumps(fields))
    dtamer("replay", first.folder / "teaching", "--out", f"{ANN}-replay")
    shutil.copytree(first.folder, RESULTS / f"{ANN} - Copy")
    (second.folder / "teaching").rename(second.folder / f"run_{BOB}")
    (second.folder / f"run_{BOB}/agent.npz").unlink()  # which makes for a message on the page
    Path(BOB).mkdir()
    RESULTS.rename(BOB / RESULTS)
    said = dtamer("report", Path().resolve())
    text = everything("report")
    assert "ann.lee" not in text and BOB not in text
    assert "write to [id], or to [id]." in text and "[id]-replay is left out" in text
    assert "run_[id] could not be played" in text and str(Path().resolve().parent) not in text
    assert f"{second.folder.name}/run_{BOB} could not be played" in said
    assert "participant-002" in Path("report/participants.svg").read_text("utf-8")
    assert "The key to its pseudonyms" in said


@pytest.mark.slow
def test_two_people_never_share_a_pseudonym(rehearse):
    rehearse(ANN)
    (RESULTS / "participant-001").rename(RESULTS / "aside")
    rehearse(BOB, "cat")
    (RESULTS / "participant-002/participant.json").unlink()
    records, _ = read_records([RESULTS])
    assert {(run.path.parent.name, run.participant) for run in records} == {
        ("participant-001", "participant-001"),
        ("aside", "participant-001 (2)"),
        ("participant-002", "participant-unknown"),
    }


def test_a_short_id_is_hidden_and_a_number_that_is_only_anothers_stays(
    rehearse, dtamer, no_figures
):
    rehearse("P1", "Al", "7", "002")
    typed = ["I am p1, not P10", "Al here. Also: Alès, P1, 7 of 10", "I'm 7, not 17", "ID:002"]
    for person, text in zip(read_participants(RESULTS), typed, strict=True):
        person.answers = [person.answers[0]._replace(value=text)]
        person.save()
    dtamer("report", "study.toml")
    hidden = "I am [ID], not P10", "[ID] here. Also: Alès, [ID], 7 of 10", "[ID], not 17", "ID:[ID]"
    for name in "index.html", "answers-texts.csv", "data/answers.csv":
        assert all(text in Path("report", name).read_text("utf-8") for text in hidden)
    assert "participant-002/teaching" in Path("report/runs.csv").read_text("utf-8")


def test_an_id_that_is_a_number_spoils_no_setting(rehearse, dtamer, no_figures):
    Path("study.toml").write_text(STUDY.replace('"paper"', '"paper", settings.step_size = 0.003'))
    rehearse("003", "004")
    dtamer("report", "study.toml")
    assert "step_size=0.003" in Path("report/data/settings.csv").read_text("utf-8")
