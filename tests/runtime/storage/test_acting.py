"""What a release stored takes the actions that it took then."""

import json
import runpy
import shutil
from pathlib import Path

import pytest

from dtamer.runtime import Agent

FORMATS = Path(__file__).parents[2] / "formats"
TAKEN = json.loads((FORMATS / "acting/actions.json").read_text())
SEQUENCES = runpy.run_path(str(FORMATS / "sequences.py"))


def copy_of(name, folder):
    kept = FORMATS / "acting" / name
    return Path((shutil.copytree if kept.is_dir() else shutil.copy)(kept, folder / name))


def actions_of(agent, name):
    return SEQUENCES["actions_of"](agent, SEQUENCES["picture" if ".npz" in name else "vector"])


@pytest.mark.parametrize("name", TAKEN)
def test_a_kept_agent_takes_the_same_actions_also_when_saved_again(name, tmp_path):
    path = copy_of(name, tmp_path)
    if name in ("v2-dual-crashed", "v2-kernel-crashed"):
        path /= "agent.npz"
    Agent.load(path).save(tmp_path / "again.npz")
    assert len(set(TAKEN[name])) > 1
    assert actions_of(Agent.load(path), name) == TAKEN[name]
    assert actions_of(Agent.load(tmp_path / "again.npz"), name) == TAKEN[name]
