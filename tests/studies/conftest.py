import re
import shutil
import sys
from pathlib import Path

import pytest

from dtamer.runtime.tasks import catch

ROOT = Path(__file__).parents[2]


@pytest.fixture
def short_games(monkeypatch):
    """A game of Catch takes 30 steps, in this process."""
    monkeypatch.setattr(catch, "FALL", 40)


@pytest.fixture
def kept(tmp_path):
    """Copy one of the folders that tests/formats/make_studies.py wrote."""
    return lambda name: shutil.copytree(ROOT / "tests/formats" / name, tmp_path / name)


@pytest.fixture
def documented():
    """The first block of docs/studies.md in this language."""
    page = (ROOT / "docs/studies.md").read_text("utf-8")
    return lambda language: re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1]


@pytest.fixture
def my_learner(tmp_path, monkeypatch, documented):
    """Write the manual's learner as my_learner.py, with more code after it."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield lambda more="": (tmp_path / "my_learner.py").write_text(documented("python") + more)
    sys.modules.pop("my_learner", None)


@pytest.fixture
def robot(tmp_path):
    """The name of a robot that fails if it is moved."""
    (tmp_path / "robot.py").write_text(
        "import numpy as np\n"
        "class make:\n"
        "    actions = ['idle', 'go']\n"
        "    def camera(self): return np.zeros((8, 8), np.uint8)\n"
        "    def apply(self, action): raise AssertionError\n"
        "    def stop(self): pass\n"
    )
    return "robot.py:make"
