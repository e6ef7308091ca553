"""The folder holds the newest report's files, and whatever we did not write."""

import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from dtamer.runtime.errors import InputError
from dtamer.runtime.study.enrolment import withdraw
from dtamer.runtime.study.participants import read_participants
from dtamer.runtime.study.reports import LIST, delete_reports_of
from dtamer.trainer.report import folder
from dtamer.trainer.report.folder import publishing


@pytest.fixture
def out(tmp_path):
    return tmp_path / "report"


def put(out, *names, text="mine"):
    for name in names:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text(text)


def publish(out, *names, people=()):
    said = []
    with publishing(out, said.append, people) as draft:
        put(draft, "index.html", *names, text=f"ours, with {names}")
    return " ".join(said)


def held(out):
    return {path.relative_to(out).as_posix() for path in out.rglob("*")} - {LIST, "index.html"}


def test_only_what_we_wrote_and_nobody_changed_is_deleted(out):
    assert publish(out, "a.csv", "edited.csv", "gone.csv", "1-x/a.csv", "2-y/data/a.csv") == ""
    put(out, "notes.txt", "edited.csv", "1-x/plot.png", "participants-2.png")
    (out / "gone.csv").unlink()
    said = publish(out, "b.csv")
    mine = {"notes.txt", "edited.csv", "1-x", "1-x/plot.png", "participants-2.png"}
    assert held(out) == mine | {"b.csv"}
    assert "deleted 3 of its files" in said and f"Kept {out / 'edited.csv'}," in said
    assert f"Replaced {out / 'notes.txt'}." in publish(out, "notes.txt")


def test_a_report_that_fails_leaves_the_earlier_one(out):
    with pytest.raises(FileNotFoundError), publishing(out, print) as draft:
        (draft / "no/such").touch()
    assert not out.exists()
    publish(out, "a.csv")
    with pytest.raises(KeyboardInterrupt), publishing(out, print) as draft:
        put(draft, "a.csv", "b.csv")
        raise KeyboardInterrupt
    assert held(out) == {"a.csv"} and "ours" in (out / "a.csv").read_text()


def test_the_next_report_clears_up_after_a_crash(out, monkeypatch):
    publish(out, "a.csv", "z.csv")
    put(out, "blocked/by-a-folder")
    with monkeypatch.context() as killed, pytest.raises(OSError):
        killed.setattr(folder.shutil, "rmtree", lambda *_, **__: None)
        publish(out, "a.csv", "b.csv", "blocked", "z.csv")
    assert {"a.csv", "b.csv", "z.csv"} < held(out) and list(out.glob(".*.partial"))
    publish(out)
    assert held(out) == {"blocked", "blocked/by-a-folder"}


def test_nothing_outside_the_folder_is_deleted(out, tmp_path):
    publish(out)
    put(tmp_path, "elsewhere/a.csv")
    (out / "link").symlink_to(tmp_path / "elsewhere")
    names = "../elsewhere/a.csv", "link/a.csv", str(tmp_path / "elsewhere/a.csv")
    files = dict.fromkeys(names, (hashlib.sha256(b"mine").hexdigest(),))
    (out / LIST).write_text(json.dumps({"version": 2, "files": files}))
    publish(out)
    assert (tmp_path / "elsewhere/a.csv").exists()


@pytest.mark.parametrize("text", ["", "[]", '{"version": 2, "files": 1}', '{"version": 3}'])
def test_a_list_that_cannot_be_read_is_refused(text, out):
    publish(out, "a.csv")
    put(out, LIST, text=text)
    with pytest.raises(InputError, match="choose another --out"):
        publish(out)
    assert held(out) == {"a.csv"}


def test_nothing_is_deleted_from_a_folder_with_no_list(out):
    put(out, "index.html", "scores.svg", "play.csv", "2-Catch-v0/play.csv")
    said = publish(out, "runs.csv")
    assert said == f"Replaced {out / 'index.html'}."
    publish(out)
    assert held(out) == {"scores.svg", "play.csv", "2-Catch-v0", "2-Catch-v0/play.csv"}


def test_a_report_that_takes_a_free_name_tells_of_the_earlier_one(dtamer, kept, no_figures):
    publish(Path("report"), "a.csv")
    assert "replace it with --out report" in dtamer("report", kept("play-v1"))
    assert held(Path("report")) == {"a.csv"}


@pytest.fixture
def people(kept, dtamer, monkeypatch):
    """Zoë, who has a run, and Bob, who has only a record, in the current folder."""
    monkeypatch.chdir(kept("study-v1"))
    [zoe] = read_participants(Path("study-rehearsal"))
    bob = replace(
        zoe, folder=zoe.folder.with_name("participant-002"), id="Bob", number=2, began="today"
    )
    bob.save()
    return zoe, bob


def test_a_withdrawal_deletes_the_reports_that_hold_them(people):
    zoe, bob = people
    for name in "report", "paper/figures", "edited":
        publish(Path(name), "data/a.csv", "b.csv", people=people)
    publish(Path("zoe"), "b.csv", people=[zoe])
    put(Path("edited"), "b.csv", "notes.txt")
    put(Path("broken"), LIST)
    Path("report").rename("monday")
    delete_reports_of(bob, (said := []).append)
    assert not Path("monday").exists() and not Path("paper/figures").exists()
    assert held(Path("zoe")) == {"b.csv"} and held(Path("edited")) == {"b.csv", "notes.txt"}
    assert len(said) == 3 and f"Kept {Path('edited/b.csv')}," in " ".join(said)


def test_a_withdrawal_reaches_a_report_wherever_it_was_written(people, tmp_path_factory):
    zoe, bob = people
    far, reused = (tmp_path_factory.mktemp("far") / "a/b/c" for _ in range(2))
    for out in far, far, reused:
        publish(out, people=people)
    publish(reused, people=[zoe])
    delete_reports_of(bob, print)
    assert not far.exists() and (reused / "index.html").exists()


def test_a_report_that_was_moved_is_deleted_or_named(people, tmp_path_factory):
    _, bob = people
    hidden = tmp_path_factory.mktemp(".hidden") / "report"
    for place in Path("paper/draft/2/figures/all"), Path("../beside/the/project"), hidden:
        publish(Path("report"), people=people)
        shutil.move("report", place)
    publish(Path("report"), people=people)
    shutil.copytree("report", "monday")
    publish(Path("report"), people=people)
    delete_reports_of(bob, (said := []).append)
    assert not list(Path("..").rglob("index.html")) and len(said) == 5
    assert f"holds participant-002 was written to {Path('report').resolve()}, and" in said[-1]


def test_a_withdrawal_reaches_a_report_that_also_holds_the_last_of_their_number(people):
    _, bob = people
    (aside := replace(bob, folder=bob.folder.with_name("aside"), id="Al", began="before")).save()
    publish(Path("report"), people=[bob, aside])
    delete_reports_of(bob, print)
    assert not Path("report").exists()


def test_a_later_report_reads_no_copy_of_one_who_withdrew(people, dtamer):
    zoe, bob = people
    shutil.copytree(bob.folder, f"{bob.folder} - Copy")
    shutil.copytree(bob.folder, bob.folder.with_name("aside"))
    dtamer("study", "study.toml", "--feedback", "simulated", "--withdraw", "Bob")
    assert list(zoe.folder.parent.iterdir()) == [zoe.folder]


def test_a_withdrawal_leaves_the_researchers_files_and_another_of_the_same_id(people):
    zoe, bob = people
    results = bob.folder.parent
    put(shutil.copytree(bob.folder, results / "analysis"), "thesis.tex")
    replace(bob, folder=shutil.copytree(bob.folder, results / "pilot"), began="before").save()
    (results / "latest").symlink_to(bob.folder.name)
    pilot = held(results / "pilot")
    withdraw(bob)
    assert {each.name for each in results.iterdir()} == {zoe.folder.name, "analysis", "pilot"}
    assert held(results / "analysis") == {"thesis.tex"} and held(results / "pilot") == pilot


def test_a_withdrawal_reaches_a_folder_that_is_linked_from_another_disk(people):
    zoe, bob = people
    bob.folder.symlink_to(moved := bob.folder.rename("elsewhere").resolve())
    withdraw(bob)
    assert list(bob.folder.parent.iterdir()) == [zoe.folder] and not held(moved)


def test_a_withdrawal_reaches_a_report_of_an_earlier_release(people):
    _, bob = people
    publish(Path("report"))
    fields = json.loads(Path("report", LIST).read_text())
    put(Path("report"), LIST, text=json.dumps(fields | {"people": {f"../{bob.folder}": "today"}}))
    delete_reports_of(replace(bob, began="tomorrow"), print)  # who has taken his place
    assert Path("report/index.html").exists()
    delete_reports_of(bob, print)
    assert not Path("report").exists()


def test_moving_a_folder_deletes_no_report(people, dtamer, no_figures):
    _, bob = people
    assert "no longer" not in dtamer("report", "study.toml")
    before = {path: path.read_bytes() for path in Path("report").rglob("*.*")}
    bob.folder.rename("set-aside")
    said = dtamer("report", "study.toml")
    assert "report holds someone who is no longer there" in said and "report-2 holds" not in said
    assert before == {path: path.read_bytes() for path in Path("report").rglob("*.*")}
    Path("set-aside").rename(bob.folder)
    delete_reports_of(bob, print)
    assert not Path("report").exists() and Path("report-2/index.html").exists()


def test_a_report_is_dropped_if_someone_withdraws_meanwhile(people, out):
    with pytest.raises(InputError, match="withdrew"), publishing(out, print, people):
        shutil.rmtree(people[0].folder)
    assert not out.exists()
