import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from dtamer.runtime import InputError
from dtamer.runtime.activities import teach
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.study.enrolment import enrol
from dtamer.runtime.study.protocol import read_protocol
from dtamer.runtime.study.rehearsal import rehearse

CATCH = 'task = "dtamer/Catch-v0"\n'
SHORT = CATCH + "practice_minutes = 0.05\nminutes = 0.1\n"
TWO = '[conditions.alpha]\nlearner = "paper"\n[conditions.beta]\nlearner = "paper"\ndelay = "gamma"'
ASKED = "[questionnaires.q.questions.a]\n"
REHEARSE = "study", "study.toml", "--feedback", "simulated", "--headless"
PAGES = ["Welcome", "Play by hand", "Practise teaching", "Teach", "Thank you"]
ACCEPT = "--accept-change"  # the kept studies had `paper` with other settings
FIRST = Path("study-rehearsal/participant-001")


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text, encoding="utf-8"):
        (path := Path("study.toml")).write_bytes(text.encode(encoding))
        return path

    return write


def pages(said):
    return [line.strip() for line in said.splitlines() if line.startswith("  ")]


@pytest.mark.slow
def test_the_defaults_are_the_papers_protocol(study, documented):
    default = read_protocol(study(CATCH))
    manual = read_protocol(study(documented("studies.md", "toml")[0]))
    for protocol in default, manual:
        assert (protocol.games, protocol.practice_minutes, protocol.minutes) == (2, 10, 15)
    assert [each.learner for each in default.agents.values()] == ["judged"]
    assert (manual.agents["gamma"].learner, manual.conditions["gamma"].delay) == ("paper", "gamma")


@pytest.mark.slow
def test_a_rehearsal_takes_each_condition_through_every_phase(study, dtamer, short_games):
    study(SHORT + TWO)
    said = dtamer(*REHEARSE)
    assert pages(said) == PAGES * 2
    assert "alpha" not in said and "beta" not in said
    delays = {}
    for folder in Path("study-rehearsal").iterdir():
        assert {path.name for path in folder.iterdir()} == {
            "participant.json",
            "play-1",
            "teaching",
        }
        with Run(folder / "play-1") as play, Run(folder / "teaching") as teaching:
            assert len(play.games()) == 2
            assert teaching.end.steps == 120 and len(teaching.sittings()) == 1
            delays[teaching.settings["study"]["condition"]] = teaching.settings["agent"]["delay"]
    assert delays == {"alpha": None, "beta": "gamma"}
    assert pages(dtamer(*REHEARSE)) == ["has finished already."] * 2
    assert not Path("study-results").exists()


@pytest.mark.slow
@pytest.mark.parametrize("left_at", PAGES[:4])
def test_one_who_leaves_at_a_page_comes_back_to_it(left_at, study, dtamer, short_games):
    protocol = read_protocol(study(SHORT))
    participant = enrol(protocol, FIRST.parent, "P1")
    assert left_at in rehearse(protocol, participant, teach.Sitting(1, ["simulated"], True))
    again = pages(dtamer(*REHEARSE, "--participant", "P1"))
    assert again == PAGES[PAGES.index(left_at) :]


MORTAL = """
import os, signal, time
class Mortal(Simple):
    def act(self, state, t, learn, explore):
        if t >= float(os.environ.get("DIE_AT", "inf")):
            time.sleep(1)  # the log promises what is a second old
            os.kill(os.getpid(), signal.SIGKILL)
        return super().act(state, t, learn, explore)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("second", "phase"), [(2, "Practise teaching"), (4, "Teach")])
def test_a_killed_study_goes_on_in_its_phase(second, phase, study, my_learner, dtamer, monkeypatch):
    my_learner(MORTAL)
    study(SHORT + 'games = 0\n[conditions.mine]\nlearner = "my_learner:Mortal"')
    with monkeypatch.context() as patch:
        patch.setenv("DIE_AT", str(second))
        command = [sys.executable, "-c", "from dtamer.cli.main import main; main()", *REHEARSE]
        assert subprocess.run(command).returncode == -signal.SIGKILL
    assert pages(dtamer(*REHEARSE)) == PAGES[PAGES.index(phase) :]
    with Run(FIRST / "teaching") as run:
        assert run.end.steps == 120
        assert len(run.sittings()) == 1 + (phase == "Teach")
    assert not (FIRST / ".practice").exists()


def test_conditions_come_in_shuffled_rounds_and_a_withdrawal_is_replaced(study):
    protocol = read_protocol(study(CATCH + "[conditions.a]\n[conditions.b]\n[conditions.c]"))
    people = [enrol(protocol, Path("results"), f"P{number}") for number in range(12)]
    rounds = [[person.condition(1) for person in people[at : at + 3]] for at in range(0, 12, 3)]
    assert all(sorted(dealt) == ["a", "b", "c"] for dealt in rounds)
    assert any(dealt != rounds[0] for dealt in rounds)
    shutil.rmtree(people[4].folder)
    assert enrol(protocol, Path("results"), "new").conditions == people[4].conditions
    assert enrol(protocol, Path("results"), " P7 ") == people[7]


def test_one_who_dropped_out_at_a_desk_leaves_their_place_and_keeps_their_record(study):
    protocol = read_protocol(study(CATCH + "close_at = 2\n[conditions.a]\n[conditions.b]"))
    ann, bob = (enrol(protocol, FIRST.parent, id) for id in ("ann", "bob"))
    with pytest.raises(InputError, match="closed at 2"):
        enrol(protocol, FIRST.parent, "cat")
    ann.done = ["teaching"]
    ann.save()
    for each in ann, bob:
        os.utime(each.folder / "participant.json", (0, 0))
    cat = enrol(protocol, FIRST.parent, "cat")
    assert (cat.number, cat.conditions) == (3, bob.conditions)
    assert enrol(protocol, FIRST.parent, "bob") == bob


def test_an_id_is_text_and_never_a_path(study):
    protocol, results = read_protocol(study(CATCH)), Path("results")
    for number, name in enumerate(["../x", "CON", "007", "Zoë"], 1):
        person = enrol(protocol, results, name)
        assert (person.id, person.folder) == (name, results / f"participant-00{number}")
    assert enrol(protocol, results, "Zoe\u0308") == person
    for name, cause in [("con", "CON already"), (" ", "1 to 100"), ("a\nb", "printable")]:
        with pytest.raises(InputError, match=cause):
            enrol(protocol, results, name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be", "cp1252"])
def test_the_file_as_notepad_saves_it(encoding, study):
    text = CATCH + 'instructions = "Grüß dich, “Zoë”"\n[conditions."früh"]\n'
    mark = "\ufeff" * encoding.startswith("utf-16")
    protocol = read_protocol(study(mark + text.replace("\n", "\r\n"), encoding))
    assert (protocol.instructions, *protocol.conditions) == ("Grüß dich, “Zoë”", "früh")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1250", "Naciśnij „dobrze”, gdy robot się zbliża."),
        ("cp1251", "Нажмите хорошо"),
        ("cp1252", "Pulse «bien» cuando le guste lo que hace. ¿Está listo? Así enseñará."),
        ("cp1253", "Πατήστε καλό"),
        ("cp1254", "Robot yaklaştığında iyi tuşuna basın."),  # noqa: RUF001
        ("cp1251", "Привет"),
        ("cp1250", "Děkujeme"),
        ("cp932", "良いと思ったら押してください"),
    ],
)
def test_a_code_page_is_read_as_typed_and_named(encoding, words, study, dtamer):
    study(f'{SHORT}games = 0\ninstructions = "{words}"\n', encoding)
    said = dtamer(*REHEARSE)
    assert f'save it as UTF-8: instructions = "{words}"\n' in said


@pytest.mark.parametrize(("encoding", "words"), [("cp1252", "très bien"), ("cp1251", "Да")])
def test_words_too_few_to_tell_their_code_page_are_refused(encoding, words, study, refused):
    study(f'{SHORT}debrief = "{words}"\n', encoding)
    assert "code page is unclear" in refused(*REHEARSE)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("minuts = 5", "no key 'minuts': did you mean minutes?"),
        ("[conditions.a]\nlerner = 'paper'", "no key 'lerner' in condition 'a'"),
        ("[conditions.a]\nminutes = 5", "move it above"),
        ("learner = 'paper'", "move it under"),
        ("minutes = 7,5", "not TOML"),
        ("seed\xa0= 7", "column 5 has a no-break space (U+00A0)"),
        ("seed = 7\u200b", "has a zero width space"),
        ("instructions = “Press”", "has a left double quotation mark"),
        ("minutes = nan", "minutes is nan"),
        ("games = true", "write a whole number"),
        ("rate = 0", "0.2 to 100"),
        ('rate = "fast"', "rate is 'fast': write a number"),
        ('idle = "rest"', "no action 'rest'"),
        ("crop = [0, 9]", "TOP,BOTTOM,LEFT,RIGHT"),
        ("crop = [0, 9, 0, 9]\nencoder = 'catch'", "another crop"),
        ("between-games = 1", "did you mean between_games"),
        ("env_args = {day = 2026-01-01}", "cannot be saved"),
        ("version = 3", "newer dtamer"),
        ("encoder = 'bowling'", "made for ALE/Bowling-v5"),
        ("design = 'mixed'", 'write "between" or "within"'),
        ("max_participants = 0", "write 1 to 200"),
        ("id_parameter = 'a b'", "write one word"),
        ("redirect = 'javascript:alert(1)'", "begins with https://"),
        ("[conditions.a]\nrate = 0", "0.2 to 100"),
        ("[conditions.a]\nguidance = 'yes'", "write true or false"),
        ("show_score = false", "move it under"),
        ("[questionnaires.q]", "1 to 100 questions"),
        ("[questionnaires.q]\nwhen = 'later'", 'write "before", "each" or "after"'),
        ("[questionnaires.q]\nquestions.a = 'Why?'", "not a table"),
        (ASKED + "scale = [1, 7]", "no text in question 'a' of 'q'"),
        (ASKED + "text = '?'\nscale = [7, 1]", "as in [1, 7]"),
        (ASKED + "text = '?'\nchoices = []", "'a' has nothing to pick"),
        (ASKED + "text = '?'\nends = ['a', 'b']", "needs a scale"),
        (ASKED + "text = '?'\nchoices = ['a', 'a']", "different texts"),
        (ASKED + "text = '?'\nchoices = [[], 'a']", "different texts"),
        (ASKED + "text = '?'\nseed = 1", "move it above"),
        ("[questionnaires.q]\nquestions = ['Why?']", "write each under a name"),
        ("[conditions.rate0.5]", "a name with a dot in quotes"),
        ("[conditions.a]\nteach_by = 'outcomes'\nlearner = 'paper'", "takes the learner episodic"),
        ("[conditions]\nlearner = 'paper'", "not a table: write 1 to 100 conditions, each under"),
        (ASKED + "txet = '?'", "no key 'txet' in question 'a' of 'q': did you mean text?"),
        (ASKED + "text = '?'\nscale = [1, 2]\nchoices = ['a', 'b']", "'q', there are both"),
        ("[questionnaires.q]\nquestions.''.text = '?'", "is no name: use 1 to 60 letters"),
        ("idle = true", "idle is True: write text in quotes"),
        ("id_parameter = 'part'", "none of page, part"),
        ("close_at = 0", "write 1 to 999"),
        ("consent = '![a](gone.png)'", "gone.png, which is no file in the study's folder"),
        ("debrief = '[us](www.example.org)'", "begins with https://"),
        ("debrief = '![a](http://example.org/a.png)'", "cannot show"),
        ("debrief = '[a](study.toml)'", "must not see"),
        ("debrief = '[a](Study.TOML)'", "must not see"),
        (ASKED + "text = '[a](study-results/accepted.json)'", "must not see"),
        ("[conditions]", "1 to 100 conditions"),
        ("[conditions.a]\n[conditions.b]\nlearner = 'papr'", "no learner 'papr'"),
        ("[conditions.a]\n[conditions.b]\ndelay = 'soon'", "delay 'soon'"),
    ],
)
def test_a_mistake_is_named_before_anyone_is_enrolled(text, cause, study, refused):
    study(CATCH + text)
    assert cause in refused(*REHEARSE)
    assert not FIRST.parent.exists()


def test_other_refusals(study, refused, robot):
    assert "no study file" in refused(*REHEARSE)
    study(f'task = "{robot}"')
    assert "write games = 0" in refused(*REHEARSE)
    study(CATCH)
    assert "give --participant" in refused("study", "study.toml")
    assert "needs the window" in refused("study", "study.toml", "--participant", "P", "--headless")
    assert not list(Path().glob("study-*"))


def test_a_kept_study_goes_on(kept, dtamer, monkeypatch):
    monkeypatch.chdir(kept("study-v1"))
    assert pages(dtamer(*REHEARSE, "--participant", "Zoë", ACCEPT)) == ["Teach", "Thank you"]
    with Run(FIRST / "teaching") as run:
        assert run.settings["agent"]["delay"] == "gamma"


def test_a_begun_study_refuses_a_changed_file_and_a_bad_record(kept, refused, monkeypatch):
    monkeypatch.chdir(kept("study-v1"))
    toml, record = Path("study.toml"), FIRST / "participant.json"
    good = json.loads(record.read_text())
    toml.write_text(toml.read_text().replace("games = 1", "games = 3"))
    assert "was begun (games)" in refused(*REHEARSE)
    for text, cause in [
        ("", "cut short"),
        ("[]", "damaged"),
        (json.dumps(good | {"condition": "other"}), "damaged"),
        (json.dumps(good | {"version": 4}), "newer dtamer"),
    ]:
        record.write_text(text)
        assert cause in refused(*REHEARSE)
        assert record.read_text() == text


def test_a_kept_study_with_options_goes_on(kept, dtamer, refused, monkeypatch):
    monkeypatch.chdir(kept("study-v2"))
    assert pages(dtamer(*REHEARSE, "--participant", "Zoë", ACCEPT)) == ["Teach", "Thank you"]
    with Run(FIRST / "teaching") as run:
        assert (run.actions.names[1], run.end.steps, run.settings["repeat"]) == ("go left", 30, 2)
    toml = Path("study.toml")
    toml.write_text(toml.read_text().replace("rate = 10", "rate = 5"))
    assert "was begun (options)" in refused(*REHEARSE)


def test_a_study_takes_every_option_of_a_task(dtamer):
    Path("study.toml").write_text(
        'task = "MountainCar-v0"\nobserve = "state"\nactions = ["left", "right"]\nidle = "none"\n'
        "rate = 2\nrepeat = 4\nbetween_games = 1.5\ngames = 1\npractice_minutes = 0\n"
        "minutes = 0.1\n[env_args]\nmax_episode_steps = 12\n"
    )
    dtamer(*REHEARSE)
    with Run(FIRST / "play-1") as played, Run(FIRST / "teaching") as taught:
        assert [game.score for game in played.games()] == [-12]
        assert [row.t for _, row in taught.steps()] == [0, 0.5, 1, 3, 3.5, 4]
        assert (taught.actions.idle, taught.settings["agent"]["encoder"]) == (None, "vector")


@pytest.mark.slow
def test_a_participants_run_keeps_its_rules_under_train_resume(study, dtamer, refused, monkeypatch):
    study(SHORT + "games = 0\n" + TWO)
    dtamer(*REHEARSE, "--participant", "P1")
    inboxes, make = [], teach.Inbox
    monkeypatch.setattr(teach, "Inbox", lambda *a: inboxes.append(make(*a)) or inboxes[-1])
    said = dtamer("train", "--resume", FIRST / "teaching", "--minutes", 0.01)
    assert inboxes[0].rules == (False, True, True) and "paper" not in said
    assert "pace and learner are fixed" in refused(
        "train", "--resume", FIRST / "teaching", "--rate", 5
    )
