"""A report's tables, read as a researcher would: by the codebook alone."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dtamer.runtime.learners import LEARNERS
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.codebook import WORDS
from dtamer.trainer.report import data, standings
from dtamer.trainer.report.studies import without_folders

TYPES = {"integer": "Int64", "number": float, "text": str}
TRAIN = "train", "--feedback", "simulated", "--headless"


def load(folder):
    """Each table of a folder. It fails unless the codebook is true of every column of each."""
    book, tables = pd.read_csv(Path(folder, "codebook.csv")), {}
    assert book[["type", "meaning", "empty"]].notna().all(axis=None)
    for name, columns in book[book["question"].isna()].groupby("table"):
        types = dict(zip(columns["column"], columns["type"].map(TYPES), strict=True))
        table = pd.read_csv(Path(folder, name), dtype=types, keep_default_na=False, na_values=[""])
        assert list(table) == list(columns["column"])
        assert table[columns["column"][columns["empty"] == "Never empty"]].notna().all(axis=None)
        tables[name.removesuffix(".csv")] = table
    assert {path.stem for path in Path(folder).glob("*.csv")} == {*tables, "codebook"}
    return book, tables


@pytest.fixture(autouse=True)
def quick(no_figures, monkeypatch):
    monkeypatch.setattr(standings, "score", lambda path, minute: float(len(str(path))))


def test_every_column_of_every_table_is_described_and_no_path_leaks(kept, dtamer, tmp_path):
    names = "within-v3", "sweep-v3", "baseline-v3", "play-v3", "run-v1-kernel", "run-v2-dual"
    dtamer("report", *map(kept, names), "--out", "report")
    folders = {path.parent for path in Path("report").rglob("*.csv")}
    found = {name for folder in folders for name in load(folder)[1]}
    assert found >= {"steps", "games", "answers", "ranking", "play", "answers-counts"}
    for path in filter(Path.is_file, Path("report").rglob("*")):
        assert tmp_path.name not in path.read_text("utf-8")
    settings = pd.concat(pd.read_csv(path) for path in Path("report").rglob("settings.csv"))
    assert settings[settings["learner"].str.contains("Baselines3", na=False)]["settings"].count()
    book, tables = load("report/data")
    items = book.dropna(subset="question").set_index(["questionnaire", "question"])
    asked = set(zip(tables["answers"]["questionnaire"], tables["answers"]["question"], strict=True))
    assert set(items.index) == asked
    record = json.loads(next(Path("within-v3").rglob("participant.json")).read_text())
    hard = record["protocol"]["questionnaires"]["effort"]["questions"]["hard"]
    (low, high), (easy, difficult) = hard["scale"], hard["ends"]
    assert items["meaning"]["effort", "hard"].startswith(
        f"Asked after each teaching: {hard['text']}"
    )
    assert items["values"]["effort", "hard"] == f"from {low} ({easy}) to {high} ({difficult})"


def test_the_predictions_and_features_are_the_logged_ones_under_their_names(kept, dtamer):
    catch = "--env", "dtamer/Catch-v0", "--minutes", 0.2
    dtamer(*TRAIN, *catch, "--encoder", "catch", "--out", "runs/own")
    few = "--actions", "left,right", "--learner", "paper"
    dtamer(*TRAIN, *catch, "--encoder", "general", *few, "--out", "runs/general")
    shutil.move(kept("run-v1-kernel"), "runs/old")
    dtamer("report", "runs", "--out", "report")
    book, tables = load("report/data")
    steps = dict(iter(tables["steps"].groupby("run")))
    for name in "own", "general":
        with Run(f"runs/{name}") as run:
            rows, mark = [row for _, row in run.steps()], f"({run.encoder().sha256[:6]})"
            own = steps[f"runs/{name}"].dropna(axis=1, how="all")
            predicted = own[[f"predicted {action}" for action in run.actions.names]]
            assert predicted.to_numpy("f4").tobytes() == b"".join(row.predicted for row in rows)
            features = own.filter(like="feature")
            assert all(column.endswith(mark) for column in features)
            assert features.to_numpy("f2").tobytes() == b"".join(row.features for row in rows)
    assert "feature 9 place y of red " + mark in features
    assert steps["runs/general"]["predicted stay"].isna().all()
    assert steps["runs/old"].filter(like="predicted").isna().all(axis=None)
    meaning = book.set_index("column")["meaning"]["predicted left"]
    assert "For judged: " in meaning and "For paper: " in meaning
    with Run("runs/own") as run:
        details = [json.loads(row.detail) for _, row in run.events() if row.kind == "press"]
    expected = tables["presses"].query("run == 'runs/own'")["expected"]
    assert expected.notna().any()
    assert tables["presses"].query("run == 'runs/general'")["expected"].isna().all()
    assert "only judged and episodic" in book.set_index("column")["empty"]["expected"]
    np.testing.assert_equal(expected.to_numpy(), [x.get("expected", np.nan) for x in details])


def test_gymnasiums_numbered_state_is_named(kept, dtamer):
    dtamer("inspect", kept("run-v2-dual"), "--csv", "tables")
    assert load("tables")[1]["steps"]["state pole angle"].abs().max() < 0.21


def test_a_name_that_is_a_formula_stays_text(dtamer):
    lines = "import gymnasium", "env = gymnasium.make('CartPole-v1')", "make = lambda: env"
    Path("task.py").write_text("\n".join([*lines, "env.simulated_trainer = lambda *_: 1"]))
    task = "--env", "task.py", "--actions", "@SUM(A1)=0,-1+1=1", "--minutes", 0.02
    dtamer(*TRAIN, *task, "--out", "run")
    dtamer("inspect", "run", "--csv", "tables")
    book, tables = load("tables")
    assert {"state 0", "predicted @SUM(A1)"} <= set(tables["steps"])
    cells = [*book.to_numpy().ravel(), *tables["steps"]["applied"]]
    assert not [cell for cell in cells if str(cell)[0] in "=+-@"]


def test_too_many_steps_are_left_out_and_the_page_says_so(kept, dtamer, monkeypatch):
    monkeypatch.setattr(data, "MAX_CELLS", 10)
    dtamer("report", kept("sweep-v3"), "--out", "report")
    assert set(load("report/data")[1]) == {"settings", "presses", "games"}
    assert "too many steps" in Path("report/index.html").read_text("utf-8")


def test_every_learners_predictions_are_explained():
    for name, learner in LEARNERS.items():
        assert name in WORDS["predictions"]["named"]
        assert name in WORDS["predictions"]["axes"] or not learner.continuous


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("/home/ann lee/work/task.py:make (map=/srv/a.txt)", "task.py:make (map=a.txt)"),
        (r"simulated:C:\Users\ann\oracle.py", "simulated:oracle.py"),
        ("/srv/12:30/task.py failed: see docs/tasks.md", "task.py failed: see docs/tasks.md"),
        *((same, same) for same in ("[ID]/results/teaching", "sweep (2)/more/run")),
        *((same, same) for same in ("ALE/Bowling-v5", "a / b / c", "actions up/down/left")),
    ],
)
def test_only_absolute_paths_lose_their_folders(text, kept):
    assert without_folders(text) == kept
