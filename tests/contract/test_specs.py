"""Every task keeps to its specs, and every learner and command serves every task that it takes."""

import csv
import json
import runpy
import shlex
import shutil
from contextlib import closing
from itertools import cycle, product
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from PIL.ImageSequence import Iterator

from dtamer.runtime import Agent, InputError
from dtamer.runtime.activities.defaults import new_agent
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.feedback.window import open_window
from dtamer.runtime.learners import LEARNERS
from dtamer.runtime.specs import check_frame, check_vector, same_action
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.options import Options

pytestmark = pytest.mark.slow

TESTS = Path(__file__).parents[1]
ZOO, ENCODER = TESTS / "contract/zoo.py", TESTS / "formats/encoder-v2.onnx"
SPACES = runpy.run_path(str(ZOO))
# Each kind of observation and of action, and each way of observing, comes at least once.
OBSERVED = [(name, None) for name in SPACES["OBSERVATIONS"]] + [("dict", "state"), ("dict", "both")]
CASES = [(*seen, actions) for seen, actions in zip(OBSERVED, cycle(SPACES["ACTIONS"]))]
TASKS = {
    f"{observations}, {observe}, {actions}": (
        f"{ZOO}:make",
        Options(observe, env_args={"observations": observations, "actions": actions}),
    )
    for observations, observe, actions in CASES
} | {
    "Bowling": ("ALE/Bowling-v5", Options(repeat=2, actions="bowl,up,noop")),
    "Bowling's RAM": ("ALE/Bowling-v5", Options("state", env_args={"obs_type": "ram"})),
    "Catch": ("dtamer/Catch-v0", Options(idle="right")),
    "CartPole": ("CartPole-v1", Options("both", idle="none", rate=3)),
    "Pendulum": ("Pendulum-v1", Options("state", rate=0.2)),
    "FrozenLake": ("FrozenLake-v1", Options("state", rate=100, env_args={"is_slippery": False})),
    "Blackjack": ("Blackjack-v1", Options("state")),
}


def check_observation(observation, spec):
    parts = observation if spec.kind == "both" else {"image": observation, "sensors": observation}
    if spec.image:
        check_frame(parts["image"])
    if spec.sensors:
        assert (
            check_vector(parts["sensors"], "it", len(spec.sensors)).dtype == parts["sensors"].dtype
        )
    return np.concatenate([np.ravel(part) for part in parts.values()]).tolist()


@pytest.mark.parametrize(("name", "options"), TASKS.values(), ids=TASKS)
def test_a_task_keeps_to_its_specs_and_its_options_open_it_again(name, options):
    films = []
    for _ in range(2):
        with closing(open_task(name, 3, options)) as task:
            spec, rng, options = task.spec, np.random.default_rng(0), task.options
            assert Options.read(json.loads(json.dumps(options.given()))) == options
            json.dumps(task.settings)
            task.reset()
            films.append([])
            guided = [spec.actions.guide([guide]) for guide in range(len(spec.actions.guides))]
            for action in [spec.actions.rest, spec.actions.sample(rng), *guided[:5]]:
                films[-1].append(check_observation(task.observe(), spec.observation))
                outcome = task.apply(spec.actions.check(action), film=True)
                assert same_action(outcome.applied, action)
                for view in outcome.views:
                    assert view.shape == (len(spec.observation.sensors),) or check_frame(view).size
                assert np.array_equal(outcome.views[-1], task.show())
                if outcome.done:
                    task.reset()
    assert films[0] == films[1] and any(seen != films[0][0] for seen in films[0])


def teach(agent, task, steps, rate):
    task.reset()
    taken = []
    for step in steps:
        action = agent.act(task.observe(), step / rate)
        assert same_action(task.spec.actions.check(action), action)
        assert type(action) is int or action.dtype == np.float32
        assert np.isfinite(agent.choice.values).all()
        assert len(agent.choice.values) == len(task.spec.actions.names)
        if step % 5 == 0:
            agent.override(action := task.spec.actions.guide([1]), guided=step % 10 == 0)
        if task.apply(action).done:
            task.reset()
            agent.new_episode()
        if step % 3 == 0:
            agent.feedback((-1) ** step, (step + 0.9) / rate)
        if step % 13 == 12:
            assert agent.undo()
        taken.append([np.ravel(action).tolist(), agent.choice.values.tolist()])
    return taken


# An Atari game takes a second to open, and looks to a learner like any other.
@pytest.mark.parametrize(
    ("task_id", "learner"),
    [
        pair
        for pair in product(TASKS, LEARNERS)
        if "Bowling" not in pair[0] or pair[1] == "episodic"
    ],
)
def test_a_learner_serves_a_task_or_says_so_at_once(task_id, learner, tmp_path):
    name, options = TASKS[task_id]
    with closing(open_task(name, 0, options)) as task, closing(open_task(name, 0, options)) as twin:
        encoder, rate = ENCODER if task.spec.observation.image else "vector", task.spec.pace.rate
        if task.spec.actions.continuous and learner == "linear":
            with pytest.raises(InputError, match=r"only named actions.*choose the learner .*paper"):
                new_agent(task, encoder, 0, learner)
            return
        agent = Agent(encoder, task.spec.actions, learner=learner, rate=rate)
        agent.save(tmp_path / "agent.npz")  # before it has seen anything
        loaded = Agent.load(tmp_path / "agent.npz")
        assert teach(loaded, twin, range(14), rate) == teach(agent, task, range(14), rate)
        agent.save(tmp_path / "agent.npz")
        loaded = Agent.load(tmp_path / "agent.npz")
        assert teach(loaded, twin, range(14, 24), rate) == teach(agent, task, range(14, 24), rate)


def arrays(run):
    return {name: a.tobytes() for name, a in Agent.load(run).learner.state().items()}


@pytest.fixture
def one_window(monkeypatch):
    """The commands share it, as a study's phases do, which saves starting it for each."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with open_window("test"):
        yield


@pytest.mark.usefixtures("one_window")
@pytest.mark.parametrize(("observations", "observe", "actions"), CASES[1:])
def test_every_command_serves_it(observations, observe, actions, dtamer, tmp_path, monkeypatch):
    for activity in ("deploy", "play", "teach"):
        monkeypatch.setattr(f"dtamer.runtime.activities.{activity}.RealClock", VirtualClock)
    shutil.copy(ZOO, tmp_path)
    kind = observe or ("image" if observations in ("channels first", "floats", "dict") else "state")
    task = ["--env", "zoo.py", "--rate", 2, "--repeat", 3, "--between-games", 1]
    task += ["--env-arg", f"observations={observations}", "--env-arg", f"actions={actions}"]
    how = [
        "--feedback",
        "simulated",
        "--minutes",
        0.15,
        *(["--observe", observe] if observe else []),
    ]
    said = dtamer("train", *task, *how, *["--encoder", ENCODER] * (kind != "state"), "--out", "run")
    assert ("the picture" in said, "the state vector" in said) == (kind != "state", kind != "image")
    dtamer("train", "--resume", "run", "--minutes", 0.05, "--headless")
    found = json.loads(dtamer("inspect", "run", "--json", "--csv", "tables"))
    assert (found["observe"], found["steps"], found["games"]) == (kind, 16, 4)
    assert found["presses"] > 2
    with open("tables/steps.csv", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    with Run("run") as run:
        last = [row for _, row in run.steps()][-1]
        states = [np.float32(rows[-1][f"state {name}"]) for name in run.sensors]
        assert states == last.inputs(found["agent"]["features"])[1].tolist()
        assert rows[-1]["applied"].lstrip("'") == run.actions.label(last.applied)

    dtamer("replay", "run", "--out", "again")
    assert arrays("again") == arrays("run")
    Agent.load("run").save("agent.npz")
    scores = [
        json.loads(dtamer("evaluate", path, "--json"))["scores"] for path in ("run", "agent.npz")
    ]
    assert scores[0] == scores[1] and len(scores[0]) == 10
    dtamer("evaluate", "run", "--games", 2, "--video", "game.gif")
    with Image.open("game.gif") as film:
        assert sum(frame.info["duration"] for frame in Iterator(film)) == pytest.approx(
            2333, rel=0.05
        )
    assert "Ran 8 steps" in dtamer("run", "agent.npz", "--minutes", 0.1)
    idle = ["--idle", 0] * actions.endswith("discrete")  # or it would wait for a key
    assert "Scores: " in dtamer("play", *task, *idle, "--games", 1)


def test_another_files_encoder_is_not_borrowed_and_the_advice_makes_one(dtamer, refused, tmp_path):
    for name in ("zoo.py", "other.py"):
        shutil.copy(ZOO, tmp_path / name)
    flags = "--env-arg", "observations=dict", "--feedback", "simulated", "--headless"
    flags += "--minutes", 0.005
    picture = "--env", "zoo.py", *flags, "--observe", "image", "--crop", "0,9,0,20"
    line = refused("train", *picture, "--encoder", "general")
    advised = shlex.split(line.partition("run dtamer ")[2].partition(", then")[0])
    dtamer(*advised, "--minutes", 0.005)
    dtamer("export")
    assert json.loads(dtamer("inspect", "encoders/zoo.onnx", "--json"))["crop"] == [0, 9, 0, 20]
    assert "Observing the picture" in dtamer("train", "--env", "zoo.py", *flags)
    assert "Observing the state" in dtamer("train", "--env", "other.py", *flags)
