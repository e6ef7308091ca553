"""Starting with one command, or with one call."""

import asyncio
import json
import re
import runpy
import threading
import time
from pathlib import Path

import gymnasium
import pytest
import websocket
from stable_baselines3.common.evaluation import evaluate_policy

from dtamer.runtime import InputError, teach
from dtamer.runtime.activities import new_encoder
from dtamer.runtime.feedback import web
from dtamer.runtime.feedback.web.remote import BEAT
from dtamer.runtime.storage.runlog import Run
from dtamer.trainer import first_encoder

ZOO = Path(__file__).parents[2] / "contract/zoo.py"
make = runpy.run_path(str(ZOO))["make"]
PICTURE = ["train", "--env", ZOO, "--env-arg", "observations=picture", "--minutes", 0.01]
PICTURE += ["--feedback", "simulated", "--headless"]
ROBOT = """
import numpy as np

class make:
    actions = ["stay", "go"]
    def camera(self): return np.random.default_rng().integers(0, 256, (48, 64, 3), np.uint8)
    def apply(self, action): print(action, file=open("moves", "a"))
    def stop(self): pass
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(first_encoder, "SECONDS", 0.5)


def frames(path):
    with Run(path) as run:
        return [kept.pixels.tobytes() for kept in run.frames()]


@pytest.mark.slow
def test_a_picture_gets_an_encoder_once_and_the_same_games_as_ever(dtamer):
    assert "Wrote encoders/zoo.onnx" in dtamer(*PICTURE)
    again = dtamer(*PICTURE)
    assert "Read encoder encoders/zoo.onnx" in again and "Pretraining" not in again
    assert frames("runs/zoo-1") == frames("runs/zoo-2")


@pytest.mark.parametrize("slip", [["--learner", "jugded"], ["--delay", "long"], ["--out", "."]])
def test_a_slip_is_refused_before_pretraining(slip, refused):
    refused(*PICTURE, *slip)
    assert not list(Path().iterdir())


def test_with_no_trainer_it_takes_the_general_encoder(dtamer, refused, monkeypatch):
    monkeypatch.setattr(new_encoder, "TRAINER_NEEDS", ["not_installed"])
    assert "Taking the general encoder" in dtamer(*PICTURE)
    assert [path.name for path in Path().iterdir()] == ["runs"]
    assert "pip install" in refused(*PICTURE, "--crop", "0,10,0,10")


@pytest.mark.slow
def test_with_no_backbone_it_says_so_and_takes_the_general_encoder(dtamer, refused, monkeypatch):
    def pretrain(*arguments):
        raise InputError("fetch the backbone")

    monkeypatch.setattr(first_encoder, "pretrain", pretrain)
    assert "fetch the backbone\nTaking the general encoder" in dtamer(*PICTURE)
    assert "--crop needs an encoder" in refused(*PICTURE, "--crop", "0,20,0,20")


@pytest.mark.slow
def test_a_robot_is_not_moved_to_pretrain(dtamer):
    Path("robot.py").write_text(ROBOT)
    said = dtamer("train", "--env", "robot.py", "--minutes", 0.0005, "--unattended")
    assert set(Path("moves").read_text().split()) == {"stay"}  # its untaught first choice
    assert "Taking the general encoder" in said and "dtamer record --env robot.py:make" in said


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Evaluation environment is not wrapped")
def test_an_object_is_taught_and_left_open_and_the_agent_passes_evaluate_policy(refused):
    env = make(actions="axis")
    env.close = lambda: pytest.fail("the caller's environment was closed")
    agent = teach(env, "simulated", 2, rate=2, idle=None, out="run")
    assert evaluate_policy(agent, env, 3)[0] == 12  # a point for each push to the right
    assert "that a program had made" in refused("evaluate", "run")
    assert "start_from" in refused("train", "--resume", "run")
    assert evaluate_policy(teach(env, "simulated", 0.02, start_from="run"), env, 3)[0] == 12


@pytest.mark.slow
def test_an_encoder_that_only_shares_an_objects_name_is_passed_over(dtamer):
    def encoder(env):
        return teach(env, "simulated", 0.01).encoder.info["frame_shape"]

    resized = gymnasium.wrappers.ResizeObservation(make("picture"), (24, 24))
    assert [encoder(make("picture")), encoder(resized), encoder(resized)] == [
        [20, 30],
        *[[24, 24]] * 2,
    ]
    assert len(list(Path("encoders").iterdir())) == 2
    assert "Bowling" in dtamer("train", "--feedback", "simulated", "--headless", "--minutes", 0.001)


def test_an_environment_with_an_id_has_its_own_names_and_takes_pythons_values():
    env = gymnasium.make("MountainCar-v0")
    agent = teach(env, "simulated", 0.01, actions=["right", "left"], idle="left", repeat=2)
    assert agent.actions == ["right", "left"] and Path("runs/mountaincar-1").is_dir()


@pytest.mark.parametrize(
    "env, arguments, words",
    [
        (gymnasium.Env, {}, "pass one environment"),
        (make, {}, "pass one environment"),
        ("CartPole-v1", {"feedback": []}, "pass feedback"),
        ("CartPole-v1", {"out": 3}, "as paths"),
        (7, {}, "pass one environment"),
        (gymnasium.make_vec("CartPole-v1", 2), {}, "pass one environment"),
        ("CartPole-v1", {"speed": 3}, "has no argument speed"),
        ("CartPole-v1", {"minutes": 0}, "cannot teach for 0 minutes"),
        ("CartPole-v1", {"minutes": "5"}, "minutes"),
        ("CartPole-v1", {"seed": -1}, "seed"),
        (make(), {"env_args": {"steps": 3}}, "made already"),
    ],
)
def test_bad_input_writes_nothing(env, arguments, words):
    with pytest.raises(InputError, match=words):
        teach(env, **arguments)
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_the_phone_page_serves_while_a_notebooks_event_loop_runs(monkeypatch):
    def visit(url):
        origin = re.match(r"http://[^/]+", url)[0]
        link = websocket.create_connection(f"ws{url[4:]}".replace("/?", "/link?"), origin=origin)
        while True:
            link.send(json.dumps({"say": BEAT, "at": 1000 * time.perf_counter()}))
            while not isinstance(answer := link.recv(), str):
                pass
            if "ending" in json.loads(answer):
                return link.close()
            time.sleep(0.05)

    async def cell():
        return teach(make(), feedback="web", minutes=0.03)

    monkeypatch.setattr(
        web, "_announce", lambda urls: threading.Thread(target=visit, args=urls).start()
    )
    assert asyncio.run(cell()).has_acted
