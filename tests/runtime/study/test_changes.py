"""Studies that were begun with another learner or encoder than today's.

The `half-` ones were left by earlier releases: see tests/formats/make_half_done.py.
"""

import csv
import json
import shutil
import sys
from pathlib import Path

import onnx
import pytest

from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.learners.paper import Paper, Settings
from dtamer.runtime.storage.legacy.study import ONCE_PACKAGED
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.study.participants import read_participants
from dtamer.runtime.study.protocol import read_protocol
from dtamer.trainer.report.records import read_records
from dtamer.trainer.report.results import Results

REHEARSE = "study", "study.toml", "--feedback", "simulated", "--headless", "--participant"
ACCEPT = "--accept-change"
STUDY, RESULTS = Path("study.toml"), Path("study-rehearsal")
SHORT = "games = 0\npractice_minutes = 0\nminutes = 0.01\n"
GREY = ONCE_PACKAGED["catch-grey"]


@pytest.fixture
def enter(kept, dtamer, refused, monkeypatch):
    return lambda name: monkeypatch.chdir(kept(name))


def contents():
    return {path: path.read_bytes() for path in RESULTS.rglob("*") if path.is_file()}


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def agents(id):
    [person] = (each for each in read_participants(RESULTS) if each.id == id)
    return {condition: run.settings["agent"] for condition, run in person.teachings()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "change", "learners"),
    [
        ("half-grey-v1", "(in condition 'default', kernel gives way to judged)", {"judged"}),
        ("half-default-v2", "(in condition 'default', dual gives way to judged)", {"judged"}),
        (
            "half-named-v2",
            "to episodic; in condition 'same', judged was version 1, and is 2)",
            {"episodic", "judged"},
        ),
        ("study-v1", "in condition 'early', paper had replay_presses 8, and has 32", {"paper"}),
        ("within-v2", "in condition 'slow', paper had replay_presses 8, and has 32", {"paper"}),
    ],
)
def test_a_change_is_refused_until_it_is_accepted_once(
    name, change, learners, enter, dtamer, refused
):
    enter(name)
    before, line = contents(), refused(*REHEARSE, "new")
    assert change in line and f"commit e147752, or add {ACCEPT}" in line
    assert contents() == before
    assert change.strip("()") in dtamer(*REHEARSE, "new", ACCEPT)
    assert contents().items() >= before.items()
    assert "From now on" not in dtamer(*REHEARSE, "next")
    taught = agents("new") | agents("next")
    for condition, agent in taught.items():
        promised = read_participants(RESULTS)[-1].protocol["conditions"][condition]
        assert agent["learner_settings"] == promised["learner_settings"]
    assert {agent["learner"] for agent in taught.values()} == learners


@pytest.mark.slow
@pytest.mark.parametrize("name", ["half-grey-v1", "half-default-v2", "half-named-v2"])
def test_one_who_is_half_way_goes_on_with_every_step_and_press(name, enter, dtamer):
    enter(name)
    person = read_participants(RESULTS)[-1]
    with Run(person.folder / "teaching") as run:
        steps, presses = run.end.steps, run.presses()
    assert steps == 120 and presses and not person.is_complete()
    dtamer(*REHEARSE, person.id, ACCEPT)
    with Run(person.folder / "teaching") as run:
        assert run.learners() in (["kernel", "episodic"], ["dual", "judged"])
        assert run.end.steps == 240 and run.presses()[: len(presses)] == presses
    after = read_participants(RESULTS)[-1]
    assert after.is_complete() and after.protocol == person.protocol


@pytest.mark.slow
@pytest.mark.parametrize("named", ["", "catch", "catch-grey"])
def test_the_grey_encoder_is_taken_from_the_runs(named, enter, dtamer):
    enter("half-grey-v1")
    edit(STUDY, "games", f'encoder = "{named}"\ngames')
    dtamer(*REHEARSE, "new", ACCEPT)
    assert agents("new")["default"]["encoder_sha256"] == GREY


@pytest.mark.slow
@pytest.mark.parametrize("named", ["", "catch-grey"])
def test_an_encoder_that_no_run_holds_is_a_change(named, enter, dtamer, refused):
    enter("half-grey-v1")
    shutil.rmtree(RESULTS / "participant-001/teaching")
    edit(RESULTS / "participant-001/participant.json", "kernel", "linear")
    edit(STUDY, "games", f'encoder = "{named}"\nconditions.default.learner = "linear"\ngames')
    assert "an encoder that no run holds gives way to catch" in refused(*REHEARSE, "P1")
    dtamer(*REHEARSE, "P1", ACCEPT)
    assert agents("P1")["default"]["encoder_sha256"] == Encoder.open("catch").sha256


@pytest.mark.parametrize(
    ("name", "old", "new", "key"),
    [
        ("half-grey-v1", "games", 'encoder = "general"\ngames', "encoder"),
        ("half-grey-v1", "dtamer/Catch-v0", "CartPole-v1", "task"),
        ("half-named-v2", '"judged"', '"paper"', "conditions"),
        ("study-v3", 'learner = "paper"\ndelay', "delay", "conditions"),
    ],
)
def test_an_edit_cannot_be_accepted(name, old, new, key, enter, refused):
    enter(name)
    edit(STUDY, old, new)
    before = contents()
    assert f"was begun ({key})" in refused(*REHEARSE, "new", ACCEPT)
    assert contents() == before


@pytest.mark.slow
def test_a_condition_of_a_retired_learner_may_name_another(enter, dtamer, refused):
    enter("half-named-v2")
    edit(STUDY, 'learner = "kernel"', 'learner = "paper"')
    assert "kernel gives way to paper" in refused(*REHEARSE, "new")
    dtamer(*REHEARSE, "new", ACCEPT)
    assert {agent["learner"] for agent in agents("new").values()} == {"paper", "judged"}


@pytest.mark.slow
def test_an_older_study_whose_learners_are_the_same_goes_on_unasked(dtamer):
    """A record of version 2 does not say that `linear` had today's settings."""
    learners = {"a": "linear", "c": "linear"}
    lines = [f'conditions.{name}.learner = "{each}"' for name, each in learners.items()]
    STUDY.write_text(f'task = "dtamer/Catch-v0"\n{SHORT}' + "\n".join(lines))
    protocol = {
        **{"task": "dtamer/Catch-v0", "games": 0, "practice_minutes": 0, "minutes": 0.01},
        **{"seed": 0, "encoder": Encoder.open("catch").sha256},
        "conditions": {name: {"learner": each, "delay": None} for name, each in learners.items()},
    }
    record = {"kind": "participant", "version": 2, "id": "P1", "number": 1, "protocol": protocol}
    (folder := RESULTS / "participant-001").mkdir(parents=True)
    record |= {"conditions": ["a"], "answers": []}
    (folder / "participant.json").write_text(json.dumps(record))
    assert "Thank you" in dtamer(*REHEARSE, "P1")


@pytest.mark.slow
def test_newcomers_to_an_older_study_get_its_task_as_it_was_read(enter, dtamer):
    enter("study-v2")
    for id in ("Zoë", "new"):  # the first's record is then of today's version
        dtamer(*REHEARSE, id, ACCEPT)
    assert (
        read_protocol(STUDY, RESULTS).options.literal and not read_protocol(STUDY).options.literal
    )


def test_todays_kept_study_goes_on_unasked_with_the_defaults_that_it_had(
    enter, dtamer, monkeypatch
):
    then = Settings(step_size=1e-3, adam=True, tanh=False, replay_presses=2)
    monkeypatch.setattr(Paper, "defaults", then)
    enter("study-v3")
    assert "Thank you" in dtamer(*REHEARSE, "Zoë")


@pytest.mark.slow
def test_each_new_version_of_a_learner_must_be_accepted(my_learner, dtamer, refused):
    my_learner("\nclass Mine(Simple):\n    version = 3\n")
    STUDY.write_text(f'task = "MountainCar-v0"\n{SHORT}conditions.a.learner = "my_learner:Mine"')
    dtamer(*REHEARSE, "P1")
    for sys.modules["my_learner"].Mine.version in (4, 5):
        line = refused(*REHEARSE, "new")
        assert "my_learner:Mine was version 3" in line and "commit" not in line
        dtamer(*REHEARSE, "new", ACCEPT)


def test_a_new_study_cannot_name_what_is_retired(refused):
    for line, cause in [
        ("conditions.a.learner = 'kernel'", "kernel"),
        ("encoder = 'catch-grey'", "catch-grey"),
    ]:
        STUDY.write_text(f'task = "dtamer/Catch-v0"\n{SHORT}{line}')
        assert cause in refused(*REHEARSE, "P1", ACCEPT)


@pytest.mark.slow
def test_the_report_keeps_the_two_apart(enter, dtamer):
    enter("half-default-v2")
    for id in ("P2", "P3"):
        dtamer(*REHEARSE, id, ACCEPT)
    dtamer("report", STUDY)
    with open("report/runs.csv", encoding="utf-8-sig") as file:
        labels = [row["Condition"] for row in csv.DictReader(file)]
    assert len(set(labels)) == 3 and all(label.startswith("default") for label in labels)


def test_train_does_not_move_a_participant_to_another_learner(enter, refused):
    enter("half-default-v2")
    before, run = contents(), min(RESULTS.glob("*/teaching"))
    assert "by dtamer study" in refused("train", "--resume", run)
    assert {path: data for path, data in contents().items() if path.name != "lock"} == before


@pytest.mark.slow
@pytest.mark.parametrize("named", ["", "encoders/cam.onnx"])
def test_a_study_whose_encoder_kept_a_password_goes_on(named, dtamer, monkeypatch):
    model = onnx.load(Path(__file__).parents[3] / "models/catch.onnx")
    info = Encoder.open("catch").info
    info["made"]["footage"] = "rtsp://me:hunter2@cam"
    onnx.helper.set_model_props(model, {"dtamer": json.dumps(info)})
    Path("encoders").mkdir()
    onnx.save(model, "encoders/cam.onnx")
    STUDY.write_text(f'task = "dtamer/Catch-v0"\nencoder = "{named}"\n{SHORT}')
    with monkeypatch.context() as earlier:
        earlier.setattr("dtamer.runtime.encoders.encoder.without_secrets", lambda value: value)
        dtamer(*REHEARSE, "P1")
    for id in "P2", "P3":
        assert "Thank you" in dtamer(*REHEARSE, id)
    holders = {path.parts[1] for path, data in contents().items() if b"hunter2" in data}
    assert holders == {"participant-001"}
    assert len(Results(read_records([RESULTS])[0]).conditions) == 1


def test_a_conditions_settings_reach_its_runs_and_cannot_be_edited(dtamer, refused):
    STUDY.write_text(f'{SHORT}task = "dtamer/Catch-v0"\n[conditions.small]\nsettings.hiden = 8\n')
    assert "no setting 'hiden'" in refused(*REHEARSE, "P1") and not RESULTS.exists()
    edit(STUDY, "hiden", "hidden")
    dtamer(*REHEARSE, "P1")
    assert agents("P1")["small"]["changed_settings"] == {"hidden": 8}
    for old, new in ("hidden = 8", "hidden = 9"), ("settings.hidden = 9", ""):
        edit(STUDY, old, new)
        assert "has changed since" in refused(*REHEARSE, "P2", ACCEPT)


@pytest.mark.parametrize("mistake", ["settings.hiden = 8", 'learner = "papr"', 'delay = "soon"'])
def test_a_mistake_in_any_condition_is_refused_before_pretraining(mistake, refused, monkeypatch):
    monkeypatch.setattr("dtamer.runtime.activities.defaults._default_encoder", None)
    STUDY.write_text(f'{SHORT}task = "dtamer/Catch-v0"\n[conditions.a]\n[conditions.b]\n{mistake}')
    assert any(word in refused(*REHEARSE, "P1") for word in ("'hiden'", "'papr'", "'soon'"))
