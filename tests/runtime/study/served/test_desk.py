"""`study --participant`: pages in a browser, and the task in a real window."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.study.participants import read_participants

pytestmark = pytest.mark.slow

TEACH = 'task = "dtamer/Catch-v0"\ngames = 0\npractice_minutes = 0\n'
RESULTS = Path("study-results")
TEACHING = RESULTS / "participant-001/teaching"
WEB = "--feedback", "web", "--headless"
ROBOT = """
import pathlib, numpy as np
class make:
    actions = ["idle", "go"]
    def camera(self): return np.random.randint(0, 255, (64, 64, 3), np.uint8)
    def apply(self, action): pathlib.Path("applied").touch()
    def stop(self): pass
"""


@pytest.fixture
def keys(xvfb, monkeypatch):
    """Type in the window, once there is one."""
    monkeypatch.setenv("DISPLAY", xvfb)
    monkeypatch.setenv("SDL_VIDEODRIVER", "x11")

    def type_(names):
        command = "search --sync --onlyvisible --name ^dtamer: mousemove 640 400 key --window 0"
        subprocess.run(["xdotool", *command.split(), *names.split()], check=True, timeout=60)

    return type_


def events(kind):
    if not TEACHING.exists():
        return []
    with Run(TEACHING) as run:
        return [(row.source, row.value) for _, row in run.events() if row.kind == kind]


def test_pages_are_in_the_browser_and_a_robot_in_the_window(server, keys):
    Path("robot.py").write_text(ROBOT)
    study = TEACH.replace("dtamer/Catch-v0", "robot.py:make") + 'encoder = "general"\n'
    study += 'consent = "May we?"\n[conditions.secret]\n'
    study += '[questionnaires.q]\nwhen = "before"\nquestions.a = {text = "?", scale = [1, 7]}'
    ann = server.desk("ann", study)
    assert (
        server.until(lambda: Path("opened").exists() and Path("opened").read_text()) == server.url
    )
    assert server.person().ask()[0] == 403 and ann.ask("link")[0] == 404
    assert ann.title == "Consent" and not RESULTS.exists()
    ann.reach("Questions").go_on(q1="5")
    assert "knowing nothing" in ann.ask()[1]
    ann.go_on()
    server.until(lambda: keys("Return") or events("halt"))
    assert ann.ask("withdraw", {}) and ann.title == "The task is running"
    assert events("halt") == [("dtamer", 1)] and not Path("applied").exists()
    keys("r")
    server.until(Path("applied").exists)
    keys("Up 2 e question Down Escape")
    said = server.stop()
    assert "run the same command again" in said and "secret" not in said + ann.received
    assert events("press") == [("keyboard", 1), ("keyboard", -1)] and not events("guide")
    with Run(TEACHING) as run:
        assert not run.settings.get("frames")
    [person] = read_participants(RESULTS)
    assert person.answers[0].value == 6 and person.consent["text"] == "May we?"


def test_desks_share_results_and_no_one_is_kept_who_has_not_agreed(server, refused):
    study = TEACH + 'consent = "May we?"\nclose_at = 2'
    ann, first = server.desk("ann", study, *WEB), server.process
    bob = server.desk("bob", study, *WEB)
    for person in bob, ann:
        person.reach("Teach")
    first.send_signal(signal.SIGINT)
    assert "all saved" in first.communicate()[0] and not os.path.exists("opened")
    assert [each.id for each in read_participants(RESULTS)] == ["bob", "ann"]
    assert "closed at 2" in refused("study", "study.toml", "--participant", "cat")
    bob.ask("withdraw", {})
    assert bob.title == "You have withdrawn" and "nothing of them is kept" in server.stop()

    # The researcher types ann's ID for someone else.
    before, cat = read_participants(RESULTS), server.desk("ann", study, *WEB)
    assert cat.title == "Welcome back" and "May we?" in cat.received
    cat.ask("", {"part": "teaching"})
    cat.ask("withdraw", {})
    assert "Nothing has been recorded" in cat.ask("declined")[1]
    assert "as it was" in server.stop() and read_participants(RESULTS) == before


def test_one_who_comes_back_finishes_and_is_withdrawn(server, dtamer, refused, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    study = TEACH + 'minutes = 0.004\ndebrief = "Bye"'
    server.desk("ann", study).reach("Teach")
    server.stop(signal.SIGINT)
    ann = server.desk("ann", study)
    assert ann.title == "Welcome back"
    ann.reach("Teach").go_on()
    server.until(lambda: "Bye" in ann.ask()[1])
    assert "Next: dtamer report" in server.stop()
    assert "finished already" in dtamer("study", "study.toml", "--participant", "ann")
    assert "no participant Ann" in refused("study", "study.toml", "--withdraw", "Ann")
    assert "Deleted" in dtamer("study", "study.toml", "--withdraw", "ann")
    assert not list(RESULTS.iterdir())
