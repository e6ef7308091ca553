"""What `bowling` and `catch` name, today and for what an earlier release began."""

import json
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from dtamer.runtime import Agent, InputError, learners, teach
from dtamer.runtime.agent import core
from dtamer.runtime.encoders.encoder import FORMER, Encoder
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.study.enrolment import enrol
from dtamer.runtime.study.job import Job
from dtamer.runtime.study.participants import TEACHING
from dtamer.runtime.study.parts import parts_of
from dtamer.runtime.study.protocol import read_protocol
from dtamer.trainer.experiments import cluster, sweep

CATCH, ACTIONS = "dtamer/Catch-v0", ["stay", "left", "right"]
SIMULATED = "--feedback", "simulated", "--headless"
TRAIN = "train", "--env", CATCH, *SIMULATED, "--minutes", 0.01
SWEEP = "sweep", "--minutes", 0.01, "--env"
REHEARSE = "study", "study.toml", *SIMULATED
STUDY = "games = 0\npractice_minutes = 0\nminutes = 0.01\n"
CONDITIONS = """design = "within"
[conditions.usual]
[conditions.kernel]
learner = "kernel"
[conditions.paper]
learner = "paper"
"""
RELEASED = {
    "bowling": "2e4c4c9560118d397a84bf9d0949243dc7c3d29b7b7df658457237cc6230b9a5",
    "catch": "0295996045b4eea42ee5fb122b8e72e506c55a37d62cba0125ad6d12886eccb3",
}
OLD, NEW = RELEASED["catch"], Encoder.open("catch").sha256


@pytest.fixture
def last_release(monkeypatch):
    """Within it, the names give the grey files, and `judged` is the default where `dual` is."""
    usual = Encoder.open

    def open_then(name):
        return Encoder(usual(FORMER[name]).data, name) if name in FORMER else usual(name)

    def default_then(grey, continuous):
        return learners.default_learner(grey, continuous).replace("dual", "judged")

    def teach_then(*args, by_default, teach=sweep.teach, **settings):
        return teach(*args, **settings)

    @contextmanager
    def release():
        with monkeypatch.context() as patch:
            patch.setattr(Encoder, "open", open_then)
            patch.setattr(core, "default_learner", default_then)
            patch.setattr(sweep, "teach", teach_then)
            yield

    return release


@pytest.fixture(autouse=True)
def sweeps_in_this_process(monkeypatch):
    client = SimpleNamespace(nthreads=lambda: {"a": 1})
    monkeypatch.setattr(cluster, "connect", lambda *_: nullcontext(client))
    monkeypatch.setattr(cluster, "make_runs", lambda _, jobs: [jobs[out](out) for out in jobs])


def taught_with(path):
    with Run(path) as run:
        return run.settings["agent"]["learner"], run.settings["agent"]["encoder_sha256"]


def all_taught_with(folder):
    return sorted(taught_with(log.parent) for log in Path(folder).rglob("log.sqlite"))


@pytest.mark.parametrize("name", RELEASED)
def test_a_name_gives_the_places_encoder_but_kernel_keeps_the_released_one(name, dtamer, tmp_path):
    for source in name, Encoder.open(name):
        usual = Agent(source, ACTIONS)
        wanted = {"bowling": ("kernel", RELEASED[name]), "catch": ("dual", NEW)}[name]
        assert (usual.settings["learner"], usual.encoder.sha256) == wanted
        for learner, taken in ("dual", "dual"), ("paper", "paper"):
            agent = Agent(source, ACTIONS, learner=learner)
            assert (agent.settings["learner"], agent.encoder.info["arch"]) == (taken, "places")
        assert Agent(source, ACTIONS, learner="kernel").encoder.sha256 == RELEASED[name]
    assert Agent(f"{name}-grey", ACTIONS).settings["learner"] == "kernel"
    assert Agent(f"{name}-grey", ACTIONS, learner="paper").encoder.sha256 == RELEASED[name]
    assert "arch: places" in dtamer("inspect", name)
    assert RELEASED[name] in dtamer("inspect", f"{name}-grey")


def test_one_question_chooses_the_learner(dtamer, refused):
    assert Agent("bowling", ACTIONS, teach_by="actions").settings["learner"] == "judged"
    simulated = "train", "--env", "dtamer/Catch-v0", "--feedback", "simulated", "--headless"
    dtamer(*simulated, "--minutes", 0.01, "--teach-by", "outcomes", "--out", "run")
    assert taught_with("run") == ("episodic", NEW)
    for flag in ("--resume", "--from"):
        assert "--teach-by" in refused("train", flag, "run", "--teach-by", "actions")
    assert "teach by actions" in refused("train", "--env", "Pendulum-v1", "--teach-by", "outcomes")
    assert "leave out one" in refused(*simulated, "--teach-by", "actions", "--learner", "paper")
    agent = teach("dtamer/Catch-v0", "simulated", 0.01, teach_by="outcomes")
    assert agent.settings["learner"] == "episodic"
    with pytest.raises(InputError, match="choose actions or outcomes"):
        Agent("vector", ACTIONS, teach_by="outcome")


def test_a_file_is_itself_whatever_its_name(tmp_path):
    (tmp_path / "catch").write_bytes(Encoder.open("catch").data)
    Agent(tmp_path / "catch", ACTIONS, learner="kernel").save(tmp_path / "agent.npz")
    agent = Agent.load(tmp_path / "agent.npz")
    assert (agent.encoder.name, agent.encoder.sha256) == ("catch", NEW)


@pytest.mark.parametrize("named", [(), ("--encoder", "catch")])
def test_train_resume_and_replay_follow_the_rule(named, dtamer, refused):
    dtamer(*TRAIN, *named, "--out", "usual")
    dtamer(*TRAIN, *named, "--learner", "kernel", "--out", "kernel")
    assert [taught_with("usual"), taught_with("kernel")] == [("dual", NEW), ("kernel", OLD)]
    dtamer("train", "--resume", "kernel", *named, "--minutes", 0.01)
    assert "its own --encoder" in refused("train", "--resume", "usual", "--encoder", "catch-grey")
    for out, (run, flags, expected) in enumerate(
        [
            ("usual", ["--learner", "kernel"], ("kernel", OLD if named else NEW)),
            ("kernel", ["--learner", "dual"], ("dual", NEW if named else OLD)),
            ("kernel", [], ("kernel", OLD)),
        ]
    ):
        dtamer("replay", run, *named, *flags, "--out", out)
        assert taught_with(str(out)) == expected


def test_teach_follows_the_rule(dtamer):
    assert teach(CATCH, "simulated", 0.01, learner="kernel").encoder.sha256 == OLD


def test_a_sweep_gives_each_learner_its_own(dtamer):
    both = *SWEEP, CATCH, "--learner", "kernel", "--learner", "dual"
    assert "catch-grey and catch" in dtamer(*both, "--seeds", 1)
    assert "2 finished already" in dtamer(*both, "--seeds", 2)
    assert all_taught_with("sweep") == [("dual", NEW)] * 2 + [("kernel", OLD)] * 2


def test_a_study_gives_each_condition_its_own_at_the_desk_and_served(dtamer):
    (path := Path("study.toml")).write_text(f'task = "{CATCH}"\n{STUDY}{CONDITIONS}')
    expected = [("dual", NEW), ("kernel", OLD), ("paper", NEW)]
    for name in "P1", "P2":
        dtamer(*REHEARSE, "--participant", name)
    assert all_taught_with("study-rehearsal") == sorted(expected * 2)
    protocol = read_protocol(path)
    person = enrol(protocol, Path("results"), "P")
    parts = [part for part in parts_of(protocol, person) if part.kind == TEACHING]
    sent = [json.dumps(Job.of(protocol, person, part).as_json()) for part in parts]
    jobs = [Job.from_json(json.loads(text)) for text in sent]
    assert sorted((job.learner, job.encoder.sha256) for job in jobs) == expected


@pytest.mark.parametrize("learner", ["kernel", "paper"])
def test_a_released_run_goes_on_with_its_encoder(learner, last_release, dtamer):
    with last_release():
        dtamer(*TRAIN, "--learner", learner, "--out", "run")
    dtamer("train", "--resume", "run", "--encoder", "catch", "--minutes", 0.01)
    dtamer("train", "--from", "run/agent.npz", *SIMULATED, "--minutes", 0.01, "--out", "more")
    dtamer("replay", "run", "--seed", 1, "--out", "again")
    assert all_taught_with(".") == [(learner, OLD)] * 3
    assert Agent.load("run").act(np.zeros((160, 160, 3), np.uint8)) in range(3)


@pytest.mark.parametrize(
    ("task", "named", "expected"),
    [
        (CATCH, [], [("kernel", OLD)]),
        (CATCH, ["--learner", "paper", "--learner", "kernel"], [("kernel", OLD), ("paper", OLD)]),
        ("MountainCar-v0", [], [("judged", None)]),
    ],
)
def test_a_released_sweep_goes_on_as_it_began(task, named, expected, last_release, dtamer):
    with last_release():
        dtamer(*SWEEP, task, *named, "--seeds", 1)
    for seeds in 2, 3:
        assert "that it began with" in dtamer(*SWEEP, task, *named, "--seeds", seeds)
        assert all_taught_with("sweep") == sorted(expected * seeds)


def test_a_learner_that_was_named_does_not_become_a_sweeps_default(dtamer):
    dtamer(*SWEEP, "MountainCar-v0", "--seeds", 1, "--learner", "judged")
    dtamer(*SWEEP, "MountainCar-v0", "--seeds", 1)
    assert all_taught_with("sweep") == [("dual", None), ("judged", None)]


@pytest.mark.parametrize("has_taught", [False, True])
@pytest.mark.parametrize(
    ("task", "usual", "encoder"), [(CATCH, "kernel", OLD), ("MountainCar-v0", "judged", None)]
)
def test_a_released_study_goes_on_as_it_began(
    task, usual, encoder, has_taught, last_release, dtamer, refused
):
    (path := Path("study.toml")).write_text(text := f'task = "{task}"\n{STUDY}{CONDITIONS}')
    with last_release():
        enrol(read_protocol(path), Path("study-rehearsal"), "P1")
        if has_taught:
            dtamer(*REHEARSE, "--participant", "P1")
    for name in "P2", "P1":
        dtamer(*REHEARSE, "--participant", name)
    expected = [(learner, encoder) for learner in (usual, "kernel", "paper")]
    assert all_taught_with("study-rehearsal") == sorted(expected * 2)
    for changed, key in [
        (f'encoder = "general"\n{text}', "encoder"),
        (text.replace("usual]", 'usual]\nlearner = "dual"'), "conditions"),
        (text.replace('learner = "paper"', ""), "conditions"),
    ]:
        path.write_text(changed)
        assert f"was begun ({key}" in refused(*REHEARSE)
