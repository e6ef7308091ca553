"""Play and a study in a real window, with keys from xdotool."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial

import pytest

from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.study.participants import read_participants

pytestmark = pytest.mark.slow

PATIENCE_SECONDS = 60
QUICK = "from dtamer.runtime.feedback import window; window.DEAF_SECONDS = 0; "
QUICK += "from dtamer.runtime.tasks import catch; catch.FALL = 130; "


@pytest.fixture
def window(xvfb, tmp_path):
    """Start dtamer, and give a function that types keys until a condition holds."""
    env = os.environ | {"DISPLAY": xvfb, "SDL_VIDEODRIVER": "x11"}

    def xdotool(command):
        subprocess.run(["xdotool", *command.split()], env=env, check=True, timeout=60)

    def press(keys, until=lambda: True):
        deadline = time.perf_counter() + PATIENCE_SECONDS
        xdotool(keys)
        while not until():
            assert time.perf_counter() < deadline, f"still typing {keys}"
            xdotool(keys)

    @contextmanager
    def start(arguments, prelude=""):
        command = [sys.executable, "-c", f"{prelude}from dtamer.cli.main import main; main()"]
        with subprocess.Popen([*command, *arguments.split()], cwd=tmp_path, env=env) as process:
            try:
                xdotool("search --sync --onlyvisible --name ^dtamer:")
                xdotool("mousemove 640 400")  # with no window manager, keys follow the pointer
                yield press
                assert process.wait(PATIENCE_SECONDS) == 0
            finally:
                process.kill()

    return start


def applied(path):
    if not path.exists():
        return set()
    with Run(path) as run:
        return {run.settings["actions"][row.applied] for _, row in run.steps()}


def test_a_person_plays(window, tmp_path):
    out = tmp_path / "run"
    with window("play --env dtamer/Catch-v0 --out run") as press:
        press("sleep 0.1", until=lambda: applied(out))
        press("key Left sleep 0.1", until=lambda: "left" in applied(out))
        assert "right" not in applied(out)
        press("key 3 sleep 0.1", until=lambda: "right" in applied(out))
        press("key Escape")
    with Run(out) as run:
        assert run.sittings()[-1]["reason"] == "quit by keyboard"


def test_a_participant_goes_through_the_phases_and_can_only_press(window, tmp_path, capfd):
    (tmp_path / "study.toml").write_text(
        'task = "dtamer/Catch-v0"\npractice_minutes = 0.005\n[conditions.secret]\n'
    )
    folder = tmp_path / "study-results/participant-001"
    with window("study study.toml --participant P1", QUICK) as press:
        press("key Return sleep 0.1", until=lambda: applied(folder / "teaching"))
        press("key Up 2 e Down Escape")
    with Run(folder / "play-1") as run:
        assert len(run.games()) == 2
    with Run(folder / "teaching") as run:
        events = [(row.kind, row.value) for _, row in run.events() if row.source == "keyboard"]
    assert events == [("press", 1), ("press", -1), ("quit", 0)]
    said = capfd.readouterr().out
    assert "run the same command again" in said and "secret" not in said


def test_a_participant_consents_and_answers_in_the_window(window, tmp_path):
    (tmp_path / "study.toml").write_text(
        'task = "dtamer/Catch-v0"\nconsent = "May we?"\ngames = 0\n[questionnaires.q]\n'
        'when = "before"\nquestions.a = {text = "?", scale = [1, 7]}\nquestions.b = {text = "?"}\n'
        'questions.c = {text = "?", optional = true}'
    )
    (shown := tmp_path / "shown").touch()
    telling = "send = window.Helper.send; window.Helper.send = lambda self, message, *picture: "
    telling += "(send(self, message, *picture), open('shown', 'a').write(str(message))); "

    def comes(words):
        """Keys that came before their page are typed again, but not so soon as to hit the next."""
        deadline = time.perf_counter() + 5
        while words not in shown.read_text() and time.perf_counter() < deadline:
            time.sleep(0.01)
        return words in shown.read_text()

    with window("study study.toml --participant P1", QUICK + telling) as press:
        for keys, words in [
            ("Shift_L", "May we"),
            ("Return", "I agree"),
            ("BackSpace Down Return", "Welcome"),
            ("Return", "Please answer"),
            ("Return", "1 of 3"),
            ("BackSpace Return Up Up Return", "2 of 3"),  # it cannot be skipped
            ("BackSpace BackSpace o x BackSpace k Return", "3 of 3"),
            ("Return", "Practise"),
        ]:
            press(f"sleep 0.05 key {keys}", until=partial(comes, words))
        press("key Escape")
    [person] = read_participants(tmp_path / "study-results")
    assert [each.value for each in person.answers] == [6, "ok", None] and person.consent
