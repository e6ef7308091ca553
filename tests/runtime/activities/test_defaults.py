"""The one rule for the task, the encoder and the learner, as a table."""

import json
import os
import shutil
from pathlib import Path

import gymnasium
import pytest
from click.testing import CliRunner
from gymnasium.envs.registration import EnvSpec

from dtamer.cli.main import main
from dtamer.runtime import Agent, Axes, InputError
from dtamer.runtime.activities import new_encoder
from dtamer.runtime.activities.defaults import Choices
from dtamer.runtime.activities.games import is_game, note_game
from dtamer.runtime.activities.lesson import open_lesson
from dtamer.runtime.activities.teach import Sitting
from dtamer.runtime.activities.trust import open_named
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.tasks.options import Options

pytestmark = pytest.mark.slow

FORMATS = Path(__file__).parents[2] / "formats"
BOWLING, CATCH, GAME = "ALE/Bowling-v5", "dtamer/Catch-v0", "game.py:make"
NOBODY = Sitting(feedback=["simulated"], headless=True)
TASKS = """
import gymnasium, numpy as np

SIDE, PAPER, INK, WAY = 32, (20, 30, 90), (240, 220, 60), None

def draw(y, x, side=SIDE):
    frame = np.full((side, side, 3), PAPER, np.uint8)
    frame[y : y + 4, x : x + 4] = INK
    return frame

class make(gymnasium.Env):
    action_space, teach_by = gymnasium.spaces.Discrete(2), WAY
    observation_space = gymnasium.spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)
    def __init__(self, speed=1): self.speed = speed
    def reset(self, seed=None, options=None):
        self.y, self.x = 0, 14
        return draw(self.y, self.x), {}
    def step(self, action):
        self.y, self.x = self.y + self.speed, (self.x + 2 * action - 1) % 28
        return draw(self.y, self.x), 0, self.y > 26, False, {}

class robot:
    actions, teach_by = ["stay", "go"], WAY
    def camera(self): return draw(9, 9)
    def apply(self, action): raise AssertionError("it was moved")
    def stop(self): pass

class sensing(robot):
    def sensors(self): return [0.5]
"""
INVERTED = "(20, 30, 90), (240, 220, 60)", "(235, 225, 165), (15, 35, 195)"
SHOE = "return draw(9, 9)", "return np.maximum(draw(9, 9), draw(20, 2) * np.uint8([0, 1, 0]))"
LARGER, BY_OUTCOMES = ("WAY = 32", "WAY = 48"), ("60), None", '60), "outcomes"')

# The files in encoders/, oldest first; an edit to game.py; what is asked; and what is taken.
TABLE = {
    "nothing": ([], None, {}, (BOWLING, "bowling", "episodic")),
    "a packaged one's task": ([], None, {"env": CATCH}, (CATCH, "catch", "judged")),
    "a packaged name": ([], None, {"encoder": "catch"}, (CATCH, "catch", "judged")),
    "another id of the game": ([], None, {"env": "Bowling-v4"}, (BOWLING, "bowling", "episodic")),
    "the way": ([], None, {"teach_by": "actions"}, (BOWLING, "bowling", "judged")),
    "the learner": ([], None, {"learner": "paper"}, (BOWLING, "bowling", "paper")),
    "the task's way on any encoder": (
        [], None, {"encoder": "general"}, (BOWLING, "general", "episodic")
    ),
    "the last export": (["game"], None, {}, (GAME, "game.onnx", "judged")),
    "the newest of two": (["game", "again"], None, {}, (GAME, "again.onnx", "judged")),
    "the one named": (
        ["game", "again"], None, {"encoder": "encoders/game.onnx"}, (GAME, "game.onnx", "judged")
    ),
    "a task's attribute": (["game"], BY_OUTCOMES, {}, (GAME, "game.onnx", "episodic")),
    "the flag over that": (
        ["game"], BY_OUTCOMES, {"teach_by": "actions"}, (GAME, "game.onnx", "judged")
    ),
    "another spelling": (
        ["game"], None, {"env": "./encoders/../game.py"}, (GAME, "game.onnx", "judged")
    ),
    "colours that have changed": (["game"], INVERTED, {}, (GAME, "general", "judged")),
    "a size that has changed": (["game"], LARGER, {}, (GAME, "general", "judged")),
    "other arguments": (["game"], None, {"env_args": {"speed": 2}}, (GAME, "general", "judged")),
    "another file": (["game"], None, {"env": "maze.py"}, ("maze.py:make", "general", "judged")),
    "a namesake": (["game"], None, {"env": "b/game.py"}, ("b/game.py:make", "general", "judged")),
    "a state, before loose footage": (
        ["loose"], None, {"env": "CartPole-v1"}, ("CartPole-v1", "vector", "judged")
    ),
    "a game takes no loose footage": (["loose"], None, {"env": GAME}, (GAME, "general", "judged")),
    "a robot does": (
        ["loose", "game"], None, {"env": "game.py:robot"}, ("game.py:robot", "loose.onnx", "judged")
    ),
    "if it fits": (
        ["loose"], INVERTED, {"env": "game.py:robot"}, ("game.py:robot", "general", "judged")
    ),
    "as it does with a small new thing in view": (
        ["loose"], SHOE, {"env": "game.py:robot"}, ("game.py:robot", "loose.onnx", "judged")
    ),
    "and it has no state": (
        ["loose"],
        BY_OUTCOMES,
        {"env": "game.py:sensing"},
        ("game.py:sensing", "vector", "episodic"),
    ),
    "or is to observe both": (
        ["loose"],
        None,
        {"env": "game.py:sensing", "observe": "both"},
        ("game.py:sensing", "loose.onnx", "judged"),
    ),
    "a policy is passed over": (["game", "policy"], None, {}, (GAME, "game.onnx", "judged")),
    "and so is a damaged file": (["game", "cut"], None, {}, (GAME, "game.onnx", "judged")),
}  # fmt: skip


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The folder of the files that TABLE names."""
    folder = tmp_path_factory.mktemp("made")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        Path("game.py").write_text(TASKS)
        for command in (
            "pretrain --env game.py --minutes 0.03 --out game.pt",
            "export game.pt --out game.onnx",
            "record --env game.py --minutes 0.3 --out frames",
            "pretrain --frames frames --minutes 0.03 --out loose.pt",
            "export loose.pt --out loose.onnx",
        ):
            Path("frames/recording.json").unlink(missing_ok=True)  # which names the task
            result = CliRunner().invoke(main, command.split())
            assert result.exit_code == 0, result.output
    shutil.copy(folder / "game.onnx", folder / "again.onnx")
    shutil.copy(FORMATS / "policy-v2.onnx", folder / "policy.onnx")
    (folder / "cut.onnx").write_bytes((folder / "game.onnx").read_bytes()[:500])
    return folder


def lay_out(made, exported, edit):
    for file in map(Path, ("game.py", "maze.py", "b/game.py")):
        file.parent.mkdir(exist_ok=True)
        file.write_text(TASKS.replace(*edit) if edit else TASKS)
    with open_named(GAME, 0, Options()):  # as pretraining in this folder would have
        Path("encoders").mkdir()
    for age, name in enumerate(exported):
        os.utime(shutil.copy(made / f"{name}.onnx", "encoders"), (age, age))


@pytest.mark.parametrize(("exported", "edit", "asked", "taken"), TABLE.values(), ids=TABLE)
def test_the_rule(exported, edit, asked, taken, made, tmp_path, monkeypatch):
    """With no trainer installed, so that `general` stands for a new encoder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(new_encoder, "TRAINER_NEEDS", ["not_installed"])
    lay_out(made, exported, edit)
    asked, said = dict(asked), []
    options = Options(asked.pop("observe", None), env_args=asked.pop("env_args", {}))
    env = asked.pop("env", None)
    with open_lesson(env, options, NOBODY, said.append, Choices.read(**asked)) as (task, agent, *_):
        assert (task.name, agent.encoder_name, agent.settings["learner"]) == taken
    assert ("does not fit" in "".join(said)) == (edit in (INVERTED, LARGER))


def test_an_encoder_that_no_longer_fits_is_made_again_once(made, dtamer, monkeypatch):
    monkeypatch.setattr("dtamer.trainer.first_encoder.SECONDS", 1.0)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    lay_out(made, ["game"], INVERTED)
    assert "Wrote encoders/game-2.onnx" in dtamer("train", "--minutes", 0.001, "--unattended")
    assert "Pretraining" not in dtamer("train", "--minutes", 0.001)
    assert (
        json.loads(dtamer("inspect", "runs/game-2", "--json"))["agent"]["encoder"] == "game-2.onnx"
    )


def test_testing_the_fit_leaves_the_game_as_it_was_made(made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lay_out(made, ["game"], ("self.y, self.x = 0, 14", "self.y, self.x, self.begun = 0, 14, True"))
    with open_lesson(None, Options(), NOBODY, print, Choices()) as (task, agent, *_):
        assert agent.encoder_name == "game.onnx" and not hasattr(task.env.unwrapped, "begun")


WIRED = "self.y, self.x = self.y +", "open('moved', 'w').close(); self.y, self.x = self.y +"


@pytest.mark.parametrize("exported", [[], ["game"]])
@pytest.mark.parametrize("answer", [None, "", "no", "y"])
def test_what_might_drive_hardware_is_played_at_random_only_if_the_person_says_so(
    exported, answer, made, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    lay_out(made, exported, WIRED)
    asked = []
    monkeypatch.setattr("builtins.input", lambda question: asked.append(question) or answer)
    for stream in ("stdin", "stdout"):
        monkeypatch.setattr(f"sys.{stream}.isatty", lambda: answer is not None)
    monkeypatch.setattr("dtamer.trainer.first_encoder.make_encoder", lambda task, *_: step(task))

    def step(task):
        task.reset(), task.apply(0)

    for _ in range(2):
        with open_lesson(GAME, Options(), Sitting(), print, Choices()) as (_, agent, *_):
            assert agent.encoder_name == ("game.onnx" if exported else "general")
    assert Path("moved").exists() == (answer == "y")
    assert len(asked) == {None: 0, "y": 1}.get(answer, 2)


def test_a_task_is_not_taken_for_a_game_by_the_spelling_of_its_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(gymnasium.registry, "Arm-v0", EnvSpec("Arm-v0", "my_lab.arm:Arm"))
    assert all(map(is_game, ["CartPole-v1", BOWLING, CATCH, "minigrid:MiniGrid-Empty-6x6-v0"]))
    assert not any(map(is_game, ["Arm-v0", "Arm", "my_lab:CartPole-v1", "gymnasium.py:make"]))
    note_game("Arm-v0")
    assert is_game("Arm-v0")


def test_a_packaged_encoder_serves_its_task_at_any_pace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open_lesson(CATCH, Options(repeat=8), NOBODY, print, Choices()) as (_, agent, *_):
        assert agent.encoder_name == "catch"


@pytest.mark.parametrize(("name", "learner"), [("bowling", "episodic"), ("catch", "judged")])
def test_a_name_and_a_copy_of_its_file_give_the_same_agent(name, learner, tmp_path):
    (copy := tmp_path / "copy.onnx").write_bytes((packaged := Encoder.open(name)).data)
    for source in name, copy:
        assert Agent(source, ["a", "b"]).settings["learner"] == learner
        assert Agent(source, ["a", "b"], teach_by="actions").settings["learner"] == "judged"
        assert Agent(source, Axes({"x": (0, 1)})).settings["learner"] == learner
        assert Agent(source, ["a", "b"], learner="paper").encoder.sha256 == packaged.sha256


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"teach_by": "outcome"}, "choose actions or outcomes"),
        ({"teach_by": "actions", "learner": "paper"}, "leave out one of the two"),
        ({"learner": "dual"}, "any more: leave it out, and give --teach-by"),
        ({"learner": "jugded"}, "choose from judged, episodic"),
    ],
)
def test_a_choice_that_cannot_be_met_is_refused(asked, words):
    with pytest.raises(InputError, match=words):
        Agent("vector", ["a", "b"], **asked)
