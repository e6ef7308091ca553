import base64
import csv
import shutil
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

from dtamer.trainer.report.records import read_records
from dtamer.trainer.report.results import Results

NAME = '=<script>alert("$x^$")</script> & 李'
REHEARSE = "study", "study.toml", "--feedback", "simulated", "--headless"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.pictures, self.text = set(), [], [], []
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for key, value in attributes if key == "href"]
        if ("class", "narrow") not in attributes:
            self.pictures += [value for key, value in attributes if key == "src"]

    def handle_data(self, data):
        self.text.append(data)


def words(svg):
    return " ".join(" ".join(ElementTree.parse(svg).getroot().itertext()).split())


def table(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_a_study_a_sweep_and_a_baseline_make_one_page(kept, dtamer, short_games, monkeypatch):
    others = [kept(name) for name in ("sweep-v1", "baseline-v1", "play-v1")]
    monkeypatch.chdir(kept("study-v1"))
    for name in "Zoë", NAME:
        dtamer(*REHEARSE, "--participant", name, "--accept-change")
    assert "Read 7 runs" in dtamer("report", "study.toml", "study-rehearsal", *others)

    page = Page("report/index.html")
    names = "ranking", "ranking-2", "scores", "participants", "credit", "presses"
    for name, link in zip(names, page.pictures, strict=True):
        figure = Path("report", name)
        svg = base64.b64encode(figure.with_suffix(".svg").read_bytes()).decode()
        assert link == f"data:image/svg+xml;base64,{svg}"
        assert figure.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    assert "No people taught" in "".join(page.text)
    assert "DQN (Stable-Baselines3 2.9.2)" in words("report/scores.svg")
    assert "early: paper, Gamma(2, 0.28), no presses (simulated)" in words("report/credit.svg")
    assert table("report/conditions.csv")[-1]["Mean steps"] == "335"

    assert "script" not in page.tags and NAME not in "".join(page.text)
    assert "participant-002" in words("report/participants.svg")


@pytest.mark.slow
def test_no_finished_game_no_teaching_and_two_tasks(kept, dtamer):
    dtamer("train", "--feedback", "simulated", "--headless", "--minutes", 0.01, "--out", "run")
    dtamer("report", "run", kept("play-v1"))
    scores = words("report/1-ALE-Bowling-v5/scores.svg")
    for expected in "No finished game", "Human expert: 160.7 (quoted)", "DQfD: 97 (quoted)":
        assert expected in scores
    [row] = table("report/1-ALE-Bowling-v5/conditions.csv")
    assert (row["Runs"], row["Scored"], row["Mean"]) == ("1", "0", "")
    assert "with no finished game: run." in Path("report/index.html").read_text("utf-8")
    assert "quoted" not in words("report/2-dtamer-Catch-v0/scores.svg")
    assert table("report/2-dtamer-Catch-v0/play.csv")[0]["Mean"] == "4.5"
    files = [path.relative_to("report").as_posix() for path in Path("report").glob("*/**/*.*")]
    assert sorted(Page("report/index.html").links) == sorted(files)


def test_a_rehearsal_is_read_while_the_results_are_empty(kept):
    ((study := kept("study-v1")) / "study-results").mkdir()
    records, _ = read_records([study / "study.toml"])
    assert {record.path.parts[-3] for record in records} == {"study-rehearsal"}


@pytest.mark.slow
def test_two_studies_of_one_name_are_kept_apart_and_a_copy_is_not(kept, dtamer, short_games):
    study = kept("study-v1")
    shutil.rmtree(study / "study-rehearsal")
    rehearse = "--feedback", "simulated", "--headless", "--participant"
    for folder in "pilot", "main":
        shutil.copytree(study, folder)
        dtamer("study", f"{folder}/study.toml", *rehearse, f"in{folder}")
    shutil.copytree("main", "backup")
    dtamer("study", "main/study.toml", *rehearse, "later")
    records, _ = read_records([Path(name, "study.toml") for name in ("pilot", "backup", "main")])
    assert {(record.study, record.participant) for record in records} == {
        ("pilot/study", "participant-001"),
        ("main/study", "participant-001"),
        ("main/study", "participant-002"),
    }
    assert [len(condition.records) for condition in Results(records).conditions] == [1, 1, 1]
    dtamer("study", "backup/study.toml", *rehearse, "other")  # it has now gone its own way
    records, _ = read_records([Path("main"), Path("backup")])
    assert [each.participant for each in records if each.study == "backup/study"] == [
        "participant-002"
    ] * 2


@pytest.mark.parametrize(("name", "date"), [("study-v1", "2026-12-26"), ("study-v2", "2026-12-29")])
def test_a_report_has_its_studys_name_and_date(name, date, kept, dtamer, no_figures):
    dtamer("report", kept(name) / "study.toml")
    text = Page("report/index.html").text
    assert f"{name}/study, {date}: dtamer report" in text and f", run {date}:" in "".join(text)


def test_a_replay_is_left_out_as_its_scores_are_anothers(kept, dtamer):
    [run] = kept("sweep-v1").iterdir()
    dtamer("replay", run, "--out", "again")
    records, [note] = read_records([run, Path("again")])
    assert [record.path for record in records] == [run] and "again is left out" in note


def test_refusals(kept, refused, tmp_path):
    assert "does not exist" in refused("report", "nowhere")
    assert "holds no runs" in refused("report", tmp_path)
    log = kept("play-v1") / "log.sqlite"
    assert "choose another --out" in refused("report", log.parent, "--out", log / "report")
    log.write_bytes(log.read_bytes()[:5000])
    assert f"{log} is cut short" in refused("report", tmp_path)
    assert not Path("report").exists()


@pytest.mark.slow
def test_runs_of_other_setups_are_kept_apart(kept, dtamer):
    teach = "train", "--env", "MountainCar-v0", "--feedback", "simulated", "--headless"
    for rate in (5, 5, 10):
        dtamer(*teach, "--rate", rate, "--minutes", 0.2)
    dtamer(*teach, "--env-arg", "goal_velocity=0.1", "--minutes", 0.01)
    others = [kept(name) for name in ("run-v2-paper", "sweep-v2", "baseline-v2", "play-v2")]
    records, _ = read_records([Path("runs"), *others])
    assert {record.task for record in records} == {
        "MountainCar-v0",
        "MountainCar-v0 (goal_velocity=0.1)",
        "Pendulum-v1",
        "dtamer/Catch-v0",
    }
    conditions = Results(records[:3]).conditions
    paces = [(each.label.rpartition(", ")[2], len(each.records)) for each in conditions]
    assert paces == [("5 a second (simulated)", 2), ("10 a second (simulated)", 1)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["run-v1-paper", "run-v2-paper"])
def test_a_copy_counts_once_and_the_longer_is_kept(name, kept, dtamer, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    run = kept(name)
    copy = shutil.copytree(run, f"{run} - Copy")
    records, [note] = read_records([run, Path(copy), run])
    assert len(records) == 1 and f"Copy is left out: it is a copy of {name}." in note
    dtamer("train", "--resume", copy, "--minutes", 0.005, "--feedback", "keyboard")
    assert [record.path for record in read_records([run, Path(copy)])[0]] == [Path(copy)]
