"""dtamer export RUN|AGENT, and what the file does with dtamer and without."""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import onnxruntime
import pytest

from dtamer.runtime import Agent, Axes
from dtamer.runtime.activities.taught import open_taught
from dtamer.runtime.agent.exported import Exported
from dtamer.runtime.learners import LEARNERS
from dtamer.runtime.learners.settings import defaults_of, ranges_of
from dtamer.runtime.tasks.options import Options
from dtamer.trainer.encoders.checkpoint import load_checkpoint
from dtamer.trainer.export import heads
from dtamer.trainer.export.encoder import export

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]
FORMATS, EXAMPLES = ROOT / "tests/formats", ROOT / "examples"
NAMES, AXES = ["stay", "left", "right"], Axes({"lift": (-2.0, 2.0), "grip": (0.0, 1.0)})
CATCH = ["--env", "dtamer/Catch-v0", "--headless", "--feedback", "simulated", "--out", "run"]


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    path = tmp_path_factory.mktemp("places") / "places.onnx"
    export(load_checkpoint(FORMATS / "checkpoint-v2.pt"), path)
    return path


def observations(kind, seed, count):
    """A red square that jumps about, and numbers that say where it is."""
    for y, x in np.random.default_rng(seed).integers(0, 28, (count, 2)):
        frame, numbers = np.full((32, 32, 3), 90, np.uint8), np.float32([x * 1e4, 7, y * 1e-3])
        frame[y : y + 4, x : x + 4] = 220, 30, 30
        both = {"image": frame, "sensors": numbers}
        yield {"image": frame, "state": numbers, "both": both}[kind], x > 13


def taught(kind, encoder, actions, learner, settings=None):
    """To take the last action, or lift, when the square is on the right."""
    encoder = "vector" if kind == "state" else encoder
    delay = None if "delay" in (settings or {}) else "uniform:0.2,0.8"
    agent = Agent(encoder, actions, learner=learner, delay=delay, rate=1, settings=settings)
    for t, (seen, right) in enumerate(observations(kind, 0, 150)):
        agent.act(seen, t)
        agent.override(action := agent.spec.sample(np.random.default_rng(t)))
        went = action[0] > 0 if agent.spec.continuous else action == 2
        agent.feedback(1 if went == right else -1, t + 0.9)
    agent.save("agent.npz")
    agent.learning = False
    agent.new_episode()
    return agent


@pytest.mark.parametrize(
    "kind, grey, actions, learner",
    [
        *[
            (kind, False, actions, learner)
            for kind in ("image", "state", "both")
            for actions, learner in [(NAMES, "judged"), (AXES, "judged"), (NAMES, "paper")]
        ],
        ("state", False, AXES, "paper"),
        ("both", False, NAMES, "deep-coach"),
        ("state", False, AXES, "deep-coach"),
        ("state", False, NAMES, "linear"),
        ("image", False, NAMES, "linear"),
        ("both", False, NAMES, "linear"),
        ("image", True, NAMES, "judged"),
    ],
)
def test_onnxruntime_alone_takes_the_agents_actions(kind, grey, actions, learner, places, dtamer):
    agent = taught(kind, FORMATS / "encoder-v1.onnx" if grey else places, actions, learner)
    assert "60 generated observations" in dtamer("export", "agent.npz")
    policy = onnxruntime.InferenceSession("policies/agent.onnx")
    info = json.loads(policy.get_modelmeta().custom_metadata_map["dtamer"])
    assert info["actions"] == list(actions) and info["rate"] == 1
    memory, taken = np.zeros(policy.get_inputs()[-1].shape, np.float32), []
    for t, (seen, _) in enumerate(observations(kind, 1, 40), 200):
        inputs = {"observation": seen}
        if kind == "both":
            inputs = {"observation": seen["image"], "sensors": seen["sensors"]}
        action, memory = policy.run(["action", "next_memory"], inputs | {"memory": memory})
        np.testing.assert_allclose(action, agent.act(seen, t), atol=5e-3)
        taken.append(action)
    # These two do not learn the lesson, and rest on export's own check of the head's values.
    assert grey or agent.sees_pixels or len(np.unique(taken, axis=0)) > 1


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_policy_is_right_with_every_setting_changed(learner, dtamer):
    """Export refuses a file that differs from its agent."""
    kind = LEARNERS[learner]
    numbers = {key: np.array(defaults_of(kind)[key]) for key in ranges_of(kind)}
    settings = {key: (0.7 * value).astype(value.dtype) for key, value in numbers.items()}
    for actions in [NAMES, AXES][: 1 + kind.continuous]:
        assert taught("state", None, actions, learner, settings).changed
        assert "60 generated observations" in dtamer("export", "agent.npz")


def test_a_file_that_would_differ_is_not_written(places, refused, monkeypatch):
    taught("state", places, AXES, "judged")
    monkeypatch.setattr(heads, "CURVATURE", 0.4)
    assert "values differ from the agent's" in refused("export", "agent.npz", "--out", "a.onnx")
    assert not Path("a.onnx").exists()


@pytest.mark.parametrize("task", ["ALE/Bowling-v5", "dtamer/Catch-v0", "MountainCar-v0"])
def test_a_default_agent_is_exported(task, dtamer):
    dtamer("train", "--env", task, *CATCH[2:], "--minutes", 0.5)
    assert "600 logged steps" in dtamer("export", "run")


def test_the_remedy_for_ones_own_learner_gives_a_policy_that_scores_as_its_run_does(
    dtamer, refused, my_learner
):
    my_learner()
    dtamer("train", *CATCH, "--minutes", 0.5, "--learner", "my_learner:Simple")
    [replay] = re.findall(r"run dtamer (replay .*), and export that", refused("export", "run"))
    dtamer(*(words := shlex.split(replay)))
    assert "600 logged steps" in dtamer("export", words[-1], "--out", "policy.onnx")
    scores = [
        dtamer("evaluate", name, "--games", 1, "--json") for name in (words[-1], "policy.onnx")
    ]
    assert scores[0] == scores[1]
    assert "Ran 3 steps" in dtamer("run", "policy.onnx", "--headless", "--minutes", 0.0025)
    assert json.loads(dtamer("inspect", "policy.onnx", "--json"))["task"] == "dtamer/Catch-v0"


def test_the_kept_policy_acts_as_the_agent_that_it_came_from():
    agent, policy = Agent.load(FORMATS / "agent-v2-judged.npz"), FORMATS / "policy-v2.onnx"
    seen = {"image": np.tri(160, dtype=np.uint8) * 40, "sensors": [-0.1, 0.05, 0.2]}
    action = Exported.open(policy).act(seen, 0)
    assert action == pytest.approx(agent.player().act(seen, 0), abs=1e-4) and action.any()


def test_a_file_of_the_wrong_kind_or_a_damaged_one_is_named(refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "runs/typo does not exist" in refused("export", "runs/typo")
    policy = shutil.copyfile(FORMATS / "policy-v2.onnx", Path("policy.onnx"))
    assert "is an exported policy, not an encoder" in refused("train", "--encoder", policy)
    assert "is an exported policy, not a checkpoint" in refused("export", policy)
    assert "is an encoder, which has no actions" in refused("run", FORMATS / "encoder-v2.onnx")
    data = bytearray(policy.read_bytes())
    data[len(data) // 2] ^= 1
    policy.write_bytes(data)
    assert "checksum does not match" in refused("run", policy)
    Agent("vector", NAMES).save("new.npz")
    assert "has never acted" in refused("export", "new.npz")


def run_without(modules, code, *arguments):
    block = f"import sys; sys.modules.update(dict.fromkeys({modules!r})); "
    return subprocess.check_output([sys.executable, "-c", block + code, *arguments], text=True)


def test_it_is_written_with_no_torch_and_played_with_no_dtamer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    agent = Agent("vector", ["left", "right"], idle=None, rate=1)
    for t, state in enumerate(np.random.default_rng(0).normal(0, 0.1, (200, 4))):
        agent.act(state, t)
        agent.override(int(state @ [0.1, 0.3, 3, 1] > 0), guided=True)
    agent.save("agent.npz")
    main = "from dtamer.cli.main import main; main()"
    run_without(["torch"], main, "export", "agent.npz", "--out", "policy.onnx")
    example = (EXAMPLES / "play_policy.py").read_text()
    score = run_without(["dtamer"], f"exec({example!r})", "policy.onnx", "CartPole-v1")
    assert float(score) > 200  # random play scores about 22


def test_the_python_example_keeps_to_the_actions_and_the_repeat_that_were_taught(dtamer):
    task = ["--env", "MountainCar-v0", "--actions", "right,left", "--idle", "none", "--repeat", 2]
    dtamer("train", *task, *CATCH[2:], "--minutes", 0.01, "--teach-by", "actions")
    agent = Agent.load("run")
    for t, state in enumerate(np.random.default_rng(0).normal([-0.5, 0], [0.3, 0.02], (200, 2))):
        agent.act(state, t)
        agent.override(int(state[1] < 0), guided=True)
    agent.save("agent.npz")
    dtamer("export", "agent.npz", "--out", "policy.onnx")
    [score] = json.loads(dtamer("evaluate", "policy.onnx", "--games", 1, "--json"))["scores"]
    command = [sys.executable, EXAMPLES / "play_policy.py", "policy.onnx", "MountainCar-v0"]
    assert float(subprocess.check_output(command)) == score > -200


WITH_NODE = pytest.mark.skipif(not (EXAMPLES / "node_modules").is_dir(), reason="npm install")
ZOO = ROOT / "tests/contract/zoo.py"
ODD = [
    ("vector", "axes", ["--actions", "last=3,second=1", "--repeat", 2]),
    ("discrete", "discrete", ["--actions", "c=3,a=1"]),
    ("channels first", "multidiscrete", ["--encoder", FORMATS / "encoder-v2.onnx"]),
    (
        "dict",
        "axis",
        ["--encoder", FORMATS / "encoder-v2.onnx", "--observe", "both", "--repeat", 5],
    ),
]


def played(dtamer, observations, actions, flags):
    """Export an agent of the zoo. Give the zoo, and a game's observations and own actions."""
    spaces = [f"--env-arg=observations={observations}", f"--env-arg=actions={actions}"]
    dtamer("train", "--env", f"{ZOO}:make", *CATCH[2:], "--minutes", 0.3, *spaces, *flags)
    dtamer("export", "run", "--out", "policy.onnx")
    agent, seen = Agent.load("run"), []
    with open_taught(agent, None, 0, Options(repeat=1)) as task:
        env = task.env.unwrapped
        task.reset()
        for _ in range(env.steps):
            seen.append(task.observe())
            task._observation = env.step(agent.predict(task._observation)[0])[0]
    taken, env.taken = env.taken, []
    return env, seen, taken


@pytest.mark.parametrize(("observations", "actions", "flags"), ODD)
def test_the_python_example_reads_a_task_as_predict_does(observations, actions, flags, dtamer):
    env, _, taken = played(dtamer, observations, actions, flags)
    with mock.patch("gymnasium.make", return_value=env):
        runpy.run_path(str(EXAMPLES / "play_policy.py"))["main"]("policy.onnx", "Zoo-v0")
    np.testing.assert_allclose(env.taken, taken, atol=5e-3)


def in_javascript(game):
    """The actions of the game, twice over."""
    lines = "".join(f"{json.dumps(seen, default=np.ndarray.tolist)}\n" for seen in game)
    # The flag skips optimising the WebAssembly, which takes longer than this game.
    command = ["node", "--liftoff-only", EXAMPLES / "play_policy.mjs", "policy.onnx"]
    taken = subprocess.check_output(command, input=f"{lines}\n{lines}", text=True)
    return np.loadtxt(taken.splitlines())


@WITH_NODE
def test_javascript_takes_the_agents_actions(places, dtamer):
    agent = taught("image", places, NAMES, "judged")
    dtamer("export", "agent.npz", "--out", "policy.onnx")
    game = [seen for seen, _ in observations("image", 1, 20)]
    expected = [agent.act(seen, t) for t, seen in enumerate(game, 200)]
    assert in_javascript(game).tolist() == expected * 2


@WITH_NODE
@pytest.mark.parametrize(("observations", "actions", "flags"), [*ODD[:2], ODD[3]])
def test_javascript_gives_the_tasks_own_actions(observations, actions, flags, dtamer):
    _, game, taken = played(dtamer, observations, actions, flags)
    np.testing.assert_allclose(in_javascript(game).ravel(), np.ravel(taken * 2), atol=5e-3)


@pytest.mark.parametrize("learner", ["judged", "episodic"])
@pytest.mark.parametrize(("actions", "idle"), [(NAMES, 1), (AXES, [0.5, 0.25])])
def test_the_bare_file_is_idle_on_a_sensor_that_is_no_number(learner, actions, idle, dtamer):
    agent = Agent("vector", actions, learner=learner, idle=idle, rate=1)
    for t, (seen, _) in enumerate([*observations("state", 0, 6)] * 20):
        agent.act(seen, t)
        agent.override(2 if actions is NAMES else [2, 1], guided=True)
    agent.save("agent.npz")
    dtamer("export", "agent.npz", "--out", "policy.onnx")
    session = onnxruntime.InferenceSession("policy.onnx")
    memory = np.zeros(session.get_inputs()[-1].shape, np.float32)
    for number in (seen[1], np.nan, np.inf, -np.inf):
        seen[1] = number
        action, memory = session.run(None, {"observation": seen, "memory": memory})
        assert np.array_equal(action, idle) != np.isfinite(number) and np.isfinite(memory).all()


@pytest.mark.parametrize(("actions", "nothing"), [(NAMES, 3), (AXES, [])])
def test_with_no_idle_action_the_bare_file_gives_none_on_such_a_sensor(actions, nothing, dtamer):
    agent = Agent("vector", actions, idle=None)
    agent.act([1, 2])
    agent.save("agent.npz")
    dtamer("export", "agent.npz", "--out", "policy.onnx")
    session = onnxruntime.InferenceSession("policy.onnx")
    memory = np.zeros(session.get_inputs()[-1].shape, np.float32)
    for number in (1, np.nan, np.inf, 1):
        inputs = {"observation": np.float32([number, 2]), "memory": memory}
        action, memory = session.run(None, inputs)
        assert np.array_equal(action, nothing) != np.isfinite(number)


@pytest.mark.parametrize(
    "kind, actions, learner",
    [
        *[("state", NAMES, learner) for learner in LEARNERS],
        *[("state", AXES, learner) for learner, kind in LEARNERS.items() if kind.continuous],
        ("both", AXES, "judged"),
    ],
)
def test_a_policy_gives_the_agents_rewards(kind, actions, learner, places, dtamer):
    agent = taught(kind, places, actions, learner)
    dtamer("export", "agent.npz", "--out", "policy.onnx")
    policy, rng, given = Exported.open("policy.onnx"), np.random.default_rng(0), []
    for t, (seen, _) in enumerate(observations(kind, 1, 10), 200):
        agent.act(seen, t), policy.act(seen)
        points = rng.uniform(-2.5, 2.5, (4, 2)) if actions is AXES else None
        given.append(policy.rewards(points))
        np.testing.assert_allclose(given[-1], agent.rewards(points), atol=5e-3)
        assert given[-1].dtype == np.float32
    assert np.ptp(given) > 0.05
