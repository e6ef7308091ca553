"""Tasks that are odd as users' are. Each runs, or its message leads to one that does."""

import os
import re
import shlex
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from dtamer.runtime import InputError
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.options import Options, parse_env_args

BASE = """
import gymnasium as gym
import numpy as np

class Dot(gym.Env):
    metadata = {"render_modes": ["rgb_array"]}
    observation_space = gym.spaces.Box(0, 9, (1,))
    action_space = gym.spaces.Discrete(2)
    x = 0

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        return np.float32([self.x]), {}

    def step(self, action):
        self.x = (self.x + 1) % 9
        return np.float32([self.x]), 1.0, self.x == 0, False, {}

    def render(self):
        return np.uint8(255 * (np.mgrid[:20, :20][1] == self.x))

"""
OLD_GYM = {
    "gym/__init__.py": "from gym import envs, spaces\nclass Env: pass\n"
    "def register(name, *_): envs.registry[name] = name",
    "gym/envs.py": "registry = {}",
    "gym/spaces.py": "class Box:\n    def __init__(self, *_): pass\nDiscrete = Box",
}
TRAIN = "train", "--minutes", 0.005, "--rate", 100, "--env"
BOTH = pytest.mark.parametrize("name", ["mine:Odd-v0", "mine.py:Odd"])


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write mine.py with a class Odd of these lines, and return the number of the last."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")

    def forget():
        gymnasium.registry.pop("Odd-v0", None)
        for module in ("mine", "gym", "gym.envs", "gym.spaces"):
            sys.modules.pop(module, None)

    def write(*lines, base=BASE):
        forget()
        code = base + "class Odd(Dot):\n" + "".join(f"    {line}\n" for line in lines)
        Path("mine.py").write_text(code + 'gym.register("Odd-v0", Odd)\n')
        return code.count("\n")

    yield write
    forget()


OLD_API = (
    "metadata = {'render.modes': ['human', 'rgb_array']}",
    "def __init__(self): pass",
    "def reset(self): self.x = self.np_random.integers(9); return np.float32([self.x])",
    "def step(self, action): seen, reward, done, *_ = Dot.step(self, 0); return seen, 1, done, {}",
    "def render(self, mode='human'): return Dot.render(self) if mode == 'rgb_array' else None",
)


@BOTH
def test_the_old_interface_runs_and_repeats_under_a_seed(name, write):
    write(*OLD_API)
    starts = []
    for seed in (1, 1, 2):
        task = open_task(name, seed, Options(observe="both"))
        task.reset()
        starts.append(x := int(task.observe()["sensors"][0]))
        assert task.observe()["image"][0].argmax() == x
        assert [task.apply(0).done for _ in range(9 - x)] == [False] * (8 - x) + [True]
    assert starts[0] == starts[1] != starts[2]
    assert "takes no seed" in task.notes[0]


@pytest.mark.slow
@BOTH
def test_the_remedy_for_the_old_package_works(name, write, dtamer, refused):
    Path("gym").mkdir()
    for file, code in OLD_GYM.items():
        Path(file).write_text(code)
    write(*OLD_API, base=BASE.replace("gymnasium as gym", "gym"))
    [remedy] = re.findall("old gym package: in its code, write (.*)", refused(*TRAIN, name))
    write(*OLD_API, base=BASE.replace("import gymnasium as gym", remedy))
    assert "Wrote" in dtamer(*TRAIN, name)


@pytest.mark.slow
@BOTH
@pytest.mark.parametrize("method", ["__init__", "reset", "step", "render", "get_action_meanings"])
def test_an_exception_is_one_line_with_its_place(name, method, write, refused):
    line = write(f"def {method}(self, *_, **__): raise TypeError('two\\nlines')")
    said = refused(*TRAIN, name)
    assert "TypeError: two lines" in said and f"line {line} of mine.py" in said


@BOTH
@pytest.mark.parametrize("fault", ["def (", "import no_such_package", "1 / 0"])
def test_a_file_that_fails_as_it_loads_is_named_with_its_line(name, fault, write, refused):
    line = write(fault)
    assert f"line {line} of mine.py" in refused(*TRAIN, name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("def reset(self, **_): pass", "reset in mine.py:Odd returned nothing"),
        ("def step(self, action): return 1, 2", "return observation, reward, terminated"),
        ("def step(self, action): return [0], np.nan, 0, 0, {}", "give one finite number"),
        ("observation_space = (1,)", "has no observation_space"),
    ],
)
def test_a_wrong_answer_is_named(fault, cause, write, refused):
    write(fault)
    assert cause in refused(*TRAIN, "mine.py:Odd")


@BOTH
def test_a_task_that_cannot_be_asked_to_render_is_rendered(name, write):
    write("def __init__(self): pass")
    task = open_task(name, 0)
    task.reset()
    assert task.observe().shape == (20, 20)


@pytest.mark.slow
def test_frames_that_never_change_are_not_pretrained_on(write, dtamer, refused):
    write("def render(self): return np.zeros((20, 20, 3), np.uint8)")
    assert "Next" not in dtamer("record", "--env", "mine:Odd", "--minutes", 0.2, "--out", "black")
    for source in (["--env", "mine:Odd"], ["--frames", "black"]):
        for arch in ("places", "paper"):
            said = refused("pretrain", *source, "--arch", arch, "--minutes", 0.01)
            assert "the frames never change" in said
    assert not list(Path().rglob("*.pt"))
    assert "Wrote" in dtamer(*TRAIN, "mine:Odd", "--observe", "state")


@pytest.mark.slow
def test_a_board_of_bytes_is_said_to_be_a_picture_with_the_flag_for_numbers(write, dtamer):
    write(
        "observation_space = gym.spaces.Box(0, 2, (3, 3), np.uint8)",
        "def reset(self, **_): return np.eye(3, dtype=np.uint8), {}",
        "def step(self, action): return self.reset()[0], None, False, False, {}",
    )
    said = dtamer("record", "--env", "mine:Odd", "--minutes", 0.01)
    [flag] = re.findall("3×3 array is read as a grey picture; (.*) reads it as numbers", said)
    assert "state vector (9 numbers)" in dtamer(*TRAIN, "mine:Odd", *flag.split())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "frames"), [("BowlingNoFrameskip-v4", {1}), ("Bowling-v4", {2, 3, 4})]
)
def test_an_atari_swap_is_stated_with_the_flags_that_undo_it(name, frames):
    [note] = open_task(name, 0).notes
    assert f"{name} is opened as ALE/Bowling-v5" in note
    typed = shlex.split(note.partition("add ")[2])[1::2]
    task = open_task(name, 0, Options(env_args=parse_env_args(typed)))
    task.reset()
    counts = [task.apply(0) and task.env.unwrapped.ale.getFrameNumber() for _ in range(30)]
    assert set(np.diff(counts)) == frames
    assert not open_task("ALE/Bowling-v5", 0).notes


def test_a_time_limit_is_not_an_end_to_the_baselines():
    from dtamer.trainer.experiments.taskenv import TaskEnv

    for limit, last in ((5, (False, True)), (500, (True, False))):
        options = Options(observe="state", env_args={"max_episode_steps": limit})
        env = TaskEnv(open_task("CartPole-v1", 0, options))
        env.reset()
        while not any(ends := env.step(0)[2:4]):
            pass
        assert ends == last


@pytest.mark.parametrize("camera", ["def camera(self):", "@property\n    def camera(self):"])
@pytest.mark.parametrize("error", ["ValueError", "AttributeError"])
def test_a_camera_that_fails_on_import_gives_the_first_cause(camera, error, write):
    Path(f"driver{error}.py").write_text(
        f"try:\n    raise {error}('dtype size changed')\n"
        "except Exception as error:\n    raise ImportError('no driver') from error\n"
    )
    Path("bot.py").write_text(
        f"class make:\n    actions = 'ab', 'cd'\n    apply = stop = lambda *_: None\n"
        f"    {camera}\n        import driver{error}\n"
    )
    with pytest.raises(InputError, match=f"no driver.*dtype size changed.*line 4 of driver{error}"):
        open_task("bot.py", 0)


@pytest.mark.slow
@BOTH
def test_a_task_that_changes_folder_keeps_its_own_and_moves_nothing_of_ours(name, write, dtamer):
    Path("sprites").mkdir()
    Path("sprites/ball.txt").touch()
    step = ["def step(self, action):", "    open('ball.txt').close()", "    return super().step(0)"]
    write(*step, base=f"import os; os.chdir({os.path.abspath('sprites')!r})\n{BASE}")
    dtamer(*TRAIN, name, "--out", "run")
    dtamer("train", "--resume", "run", "--minutes", 0.005)
    assert os.listdir("sprites") == ["ball.txt"] and Path("run/agent.npz").exists()


@pytest.mark.slow
def test_sys_exit_in_a_task_is_named_with_its_line(write, refused):
    line = write("def step(self, action):", "    raise SystemExit")
    assert f"SystemExit: see line {line} of mine.py" in refused(*TRAIN, "mine.py:Odd")
