"""Within-subjects studies, each condition's settings and questionnaires, at the desk."""

import textwrap
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pygame
import pytest

from dtamer.runtime.activities.teach import Sitting
from dtamer.runtime.agent.actor import Actor
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox, Rules, Step, Watcher
from dtamer.runtime.display.status import Status
from dtamer.runtime.display.window.screen import SIZE
from dtamer.runtime.display.window.view import draw_scene
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.errors import InputError
from dtamer.runtime.formats import checksum
from dtamer.runtime.learners.interface import Choice
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.study import markdown, toml
from dtamer.runtime.study.enrolment import assign, enrol
from dtamer.runtime.study.participants import read_participants
from dtamer.runtime.study.parts import introduce, job_of, parts_of
from dtamer.runtime.study.protocol import read_protocol
from dtamer.runtime.study.questions import MAX_ANSWER, Question
from dtamer.runtime.tasks import open_task

FORMATS = Path(__file__).parents[2] / "formats"
REHEARSE = "study", "study.toml", "--feedback", "simulated", "--headless"


@pytest.mark.parametrize(("names", "round_"), [("ab", 2), ("abc", 6), ("abcd", 4), ("abcde", 10)])
def test_a_round_balances_each_place_and_what_comes_before(names, round_):
    for first in (1, 1 + round_):
        orders = [assign(names, "within", 3, first + k) for k in range(round_)]
        assert all(sorted(order) == list(names) for order in orders)
        places = Counter(pair for order in orders for pair in enumerate(order))
        follows = Counter(pair for order in orders for pair in pairwise(order))
        assert len(places) == len(names) ** 2 and len(set(places.values())) == 1
        assert len(follows) == len(names) * (len(names) - 1) and len(set(follows.values())) == 1


@pytest.mark.slow
def test_each_participant_teaches_every_condition_by_its_own_rules(
    kept, dtamer, short_games, monkeypatch
):
    monkeypatch.chdir(kept("within-v2"))
    said = dtamer(*REHEARSE, "--participant", "P2", "--accept-change")
    assert [line.strip() for line in said.splitlines() if line.startswith("  ")] == [
        *("Consent", "Welcome", "Play by hand"),
        *("Teach (1 of 2)", "Questions", "Teach (2 of 2)", "Questions", "Questions", "Thank you"),
    ]
    old, new = read_participants(Path("study-rehearsal"))
    assert old.conditions == new.conditions[::-1]
    for person in old, new:
        assert person.is_complete() and person.consent["text"] == "May we **record** your presses?"
        asked = [(each.question, each.order) for each in person.answers]
        assert asked == [("hard", 1), ("hard", 2), ("best", 0), ("why", 0)]
        assert person.answers[0].value in range(1, 8)
        seeds, found = set(), {}
        for path, order in person.runs():
            with Run(path) as run:
                labels = run.settings["study"]
                assert (labels["order"], labels["condition"]) == (order, person.condition(order))
                if order:
                    seeds.add(run.settings["agent"]["seed"])
                    rules = labels["guidance"], labels["show_score"]
                    found[labels["condition"]] = run.end.steps, *rules
        assert found == {"plain": (36, False, True), "slow": (18, True, False)} and len(seeds) == 2


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("guidance = true", "", "conditions"),
        ('design = "within"', "", "design"),
        ("[1, 7]", "[1, 5]", "questionnaires"),
    ],
)
def test_what_is_measured_cannot_change_once_begun(old, new, changed, kept, refused, monkeypatch):
    monkeypatch.chdir(kept("within-v2"))
    Path("study.toml").write_text(Path("study.toml").read_text().replace(old, new))
    assert f"was begun ({changed})" in refused(*REHEARSE)


@pytest.mark.slow
def test_questions_cannot_change_places_once_begun(tmp_path):
    def begin(*names):
        lines = [f"questionnaires.q.questions.{name}.text = '?'" for name in names]
        (path := tmp_path / "study.toml").write_text("\n".join(['task = "CartPole-v1"', *lines]))
        return enrol(read_protocol(path), tmp_path / "results", "P1").number

    assert begin("hard", "fun") == begin("hard", "fun")
    with pytest.raises(InputError, match="the order of the questions"):
        begin("fun", "hard")


@pytest.mark.parametrize("version", ["study-v1", "study-v2", "study-v3"])
def test_kept_results_are_listed_and_left_as_they_are(version, kept):
    results = kept(version) / "study-rehearsal"
    before = {path: path.read_bytes() for path in results.rglob("*") if path.is_file()}
    [person] = read_participants(results)
    assert (person.id, person.conditions, person.answers) == ("Zoë", ["early"], [])
    assert person.runs() == [(person.folder / "play-1", 0)] and person.condition(0) == "early"
    assert not person.is_complete()
    assert before == {path: path.read_bytes() for path in results.rglob("*") if path.is_file()}


def begin(folder, text):
    (path := folder / "study.toml").write_text(text)
    protocol = read_protocol(path)
    person = enrol(protocol, folder / "study-rehearsal", "P1")
    return protocol, person, {part.name: part for part in parts_of(protocol, person)}


@pytest.mark.parametrize(
    ("ways", "words"),
    [
        (["actions"], "as soon and as often"),
        (["outcomes"] * 2, "wait to see"),
        (["actions", "outcomes"], "like what you see"),
    ],
)
def test_the_usual_instructions_fit_the_way_of_teaching(ways, words, tmp_path):
    lines = [f'conditions.c{number}.teach_by = "{way}"' for number, way in enumerate(ways)]
    *_, parts = begin(tmp_path, "\n".join(['task = "dtamer/Catch-v0"', *lines]))
    assert words in parts["welcome"].text


@pytest.mark.slow
def test_a_part_that_goes_on_says_so(tmp_path, short_games):
    protocol, person, parts = begin(tmp_path, 'task = "dtamer/Catch-v0"')
    assert "knowing nothing" in introduce(protocol, person, parts["teaching"])
    for name, less in [("play", {"games": 1}), ("teaching", {"minutes": 0.01})]:
        job = replace(job_of(protocol, person, parts[name]), **less)
        job.perform(Sitting(1, ["simulated"], True))
    assert "from where you were" in introduce(protocol, person, parts["teaching"])
    assert "Play 1 more game " in introduce(protocol, person, parts["play"])
    seen = []
    job_of(protocol, person, parts["play"]).perform(
        Sitting(1, ["simulated"], True, source=lambda _, s: seen.append([*s.scores]) or Watcher())
    )
    assert [len(scores) for scores in seen] == [1]  # so it is game 2


FILMED = """
import numpy as np
class make:
    actions = ["idle", "go"]
    def __init__(self, url): assert "hunter2" in url
    def camera(self): return np.random.randint(0, 255, (64, 64, 3), np.uint8)
    def apply(self, action): pass
    def stop(self): pass
"""


@pytest.mark.slow
@pytest.mark.parametrize(("line", "kept"), [("", False), ("keep_frames = true", True)])
def test_a_study_keeps_no_password_and_frames_only_if_it_asks(line, kept, dtamer, tmp_path):
    Path("filmed.py").write_text(FILMED)
    text = f'task = "filmed.py:make"\nencoder = "general"\ngames = 0\n{line}\n'
    text += 'env_args.url = "rtsp://me:hunter2@cam"'
    for minutes in 0.002, 0.004:  # the second goes on
        protocol, person, parts = begin(tmp_path, text)
        job = replace(job_of(protocol, person, parts["teaching"]), minutes=minutes)
        job.perform(Sitting(1, [], True, unattended=True))
    with Run(job.out) as run:
        assert bool(run.settings.get("frames")) == kept and len(run.sittings()) == 2
    assert not [p for p in person.folder.rglob("*.*") if b"hunter2" in p.read_bytes()]


@pytest.mark.slow
def test_the_manuals_studies_can_be_read(documented, tmp_path):
    protocols = []
    for text in documented("studies.md", "toml")[1:]:
        (path := tmp_path / "study.toml").write_text(text)
        protocols.append(read_protocol(path))
    assert protocols[0].conditions["guided"].rules.guidance
    assert [*protocols[1].questionnaires["effort"].questions] == ["hard", "hand", "more"]
    assert protocols[2].id_parameter == "PROLIFIC_PID"


@pytest.mark.slow
def test_a_study_keeps_the_packaged_encoder_that_it_began_with(dtamer, monkeypatch):
    study = 'task = "dtamer/Catch-v0"\ngames = 0\npractice_minutes = 0\nminutes = 0.01'
    Path("study.toml").write_text(study)
    usual = Encoder.open
    old = Encoder(usual("catch").data[: -checksum.SIZE], "catch")  # another file that fits
    with monkeypatch.context() as release:
        release.setattr(Encoder, "open", lambda name: old if name == "catch" else usual(name))
        dtamer(*REHEARSE, "--participant", "P1")
    dtamer(*REHEARSE, "--participant", "P2")
    with Run("study-rehearsal/participant-002/teaching") as run:
        assert run.encoder().sha256 == old.sha256 != usual("catch").sha256


@pytest.mark.parametrize("hidden", ["show_score", "show_predictions"])
def test_what_a_condition_hides_leaves_no_trace_in_the_window(hidden):
    def drawn(rules, number):
        task = open_task("dtamer/Catch-v0", 0)
        status = Status(Inbox(VirtualClock(), rules), task, Actor(task.spec.actions), 60)
        values, score = ([number, 0, 0], 0) if hidden == "show_predictions" else ([0] * 3, number)
        status.on_step(Step(0, None, None, None, Choice(0, values), 0, False, 0, score, False))
        draw_scene(canvas := pygame.Surface(SIZE), status, None, True)
        return pygame.image.tobytes(canvas, "RGB"), status.score

    assert drawn(Rules(), 1) != drawn(Rules(), -1)
    assert drawn(Rules(**{hidden: False}), 1) == drawn(Rules(**{hidden: False}), -1)


def test_the_rate_is_shown_only_outside_a_study():
    task = open_task("dtamer/Catch-v0", 0)
    for rules, shown in [(None, "20 a second"), (Rules(), "")]:
        status = Status(Inbox(VirtualClock(), rules), task, Actor(task.spec.actions), 60)
        assert status.pace == shown


def test_only_what_was_offered_is_an_answer():
    scale, text = Question(text="?", scale=[-1, 1]), Question(text="?", optional=True)
    assert [scale.read("0"), text.read(" "), text.read("=1\r\n2 ")] == [-1, None, "=1\n2"]
    for question, given in [(scale, ""), (scale, "3"), (scale, "-1"), (text, "x" * 2 * MAX_ANSWER)]:
        with pytest.raises(ValueError, match="not an answer"):
            question.read(given)


def test_markdown_for_a_report_and_for_a_browser():
    text = "# Hi\n\n- **a** <b>\n- [ask](https://lab.example)\n\n1. x\n2. [y](javascript:z)"
    assert markdown.plain("**a** <b> [ask](https://lab.example)") == "a <b> ask"
    page = markdown.html(text)
    assert '<h1 dir="auto">' in page and "<strong>a</strong> &lt;b&gt;" in page
    assert page.count("href") == 1 and 'target="_blank"' in page


def test_markdown_as_people_type_it():
    text = "Be **kind**:\n\n- a\n- b\n"
    for indent in ("    ", "\t"):
        assert markdown.html(textwrap.indent(text, indent)) == markdown.html(text)
        beside_its_quotes = textwrap.indent(text, indent).lstrip()
        assert markdown.html(beside_its_quotes) == markdown.html(text)
    assert markdown.html("- a\n  - b").count("<ul") == 2
    assert "<pre" not in markdown.html("One.\n\n    Two.")
    for choice in ("> 65", "- none", "# 4", "*", "18."):
        assert markdown.plain(choice) == choice


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('consent = """\nPaid 5\\* a game\n"""', "line 2 has a backslash.*write it twice"),
        ('[questionnaires.q]\r\nquestions.a = { text = "?",\r\n}', "line 2 ends within"),
        ("[conditions.no score]", "line 1 has a name with a space"),
        ("[conditions.geführt]", "or an accent: put it in quotes"),
        ("guidance = True", "write true or false"),
        ('consent = "One\ntwo"', "line 1 does not close its quotes"),
        ('consent = "Press "good" now"', "in 'single quotes'"),
        ("[conditions.a]\n[conditions.a]", "not TOML .Cannot declare"),
    ],
)
def test_slips_in_long_texts_and_questions_are_named(text, advice):
    with pytest.raises(InputError, match=advice):
        toml.parse(text)
