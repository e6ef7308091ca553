"""Nothing that a user made is replaced unasked, and a suggested command works as printed."""

import json
import os
import shlex
from pathlib import Path

import pytest

from dtamer.runtime import Agent, errors
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.storage.files import free_name, newest_first

FORMATS = Path(__file__).parents[1] / "formats"
CATCH = "--env", "dtamer/Catch-v0"
TRAIN = "train", "--feedback", "simulated", "--headless", "--minutes", 0.01


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.slow
def test_the_default_chain_keeps_what_is_there_and_takes_the_newest(dtamer):
    for name in ("checkpoints/catch.pt", "checkpoints/catch.pt.png", "encoders/catch-2.onnx"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("mine")
        os.utime(name, (10**9, 10**9))
    before = files()
    said = dtamer("pretrain", *CATCH, "--minutes", 0.002) + dtamer("export")
    dtamer(*TRAIN)
    assert before.items() <= files().items() and "Replaced" not in said
    assert f"Read {Path('checkpoints/catch-2.pt')}" in said
    run = json.loads(dtamer("inspect", "runs/catch-1", "--json"))
    assert run["agent"]["encoder_sha256"] == Encoder.open("encoders/catch-2-2.onnx").sha256
    assert not list(Path().rglob(".*"))
    said = dtamer("pretrain", *CATCH, "--minutes", 0.002, "--out", "checkpoints/catch.pt")
    assert f"Replaced {Path('checkpoints/catch.pt')}, {Path('checkpoints/catch.pt.png')}." in said


@pytest.mark.parametrize(
    ("command", "replaced"),
    [
        (["export", FORMATS / "checkpoint-v2.pt", "--out", "a.onnx"], "a.onnx"),
        (["evaluate", "agent.npz", "--games", 1, "--video", "a.gif"], "a.gif"),
        (
            ["inspect", "run-v1-paper", "--csv", "."],
            "steps.csv, presses.csv, games.csv, codebook.csv",
        ),
    ],
)
def test_a_named_place_says_what_it_replaced(command, replaced, dtamer, kept, short_games):
    kept("run-v1-paper")
    Agent("catch", ["stay", "left", "right"]).save("agent.npz")
    assert "Replaced" not in dtamer(*command)
    assert f"Replaced {replaced}.\n" in dtamer(*command)


@pytest.mark.slow
def test_a_report_takes_a_free_name_unless_given_one(dtamer, kept):
    run = kept("run-v1-paper")
    Path("report").mkdir()
    Path("report/index.html").write_text("mine")
    assert f"Wrote {Path('report-2/index.html')}" in dtamer("report", run)
    assert Path("report/index.html").read_text() == "mine"
    assert f"Replaced {Path('report/index.html')}.\n" in dtamer("report", run, "--out", "report")


def test_a_checkpoint_never_replaces_its_own_frames(refused):
    Path("a.npy").write_text("mine")
    assert "would replace a.npy" in refused("pretrain", "--frames", "a.npy", "--out", "./a.npy")


def test_two_commands_at_once_get_two_names(tmp_path):
    with free_name(tmp_path / "a.pt") as first, free_name(tmp_path / "a.pt") as second:
        assert (first.name, second.name) == ("a.pt", "a-2.pt")
    assert not list(tmp_path.iterdir())


def test_the_newest_on_a_disk_with_a_coarse_clock(tmp_path):
    names = ["a-10.pt", "a-9.pt", "a.pt", "older-100.pt"]
    for name in [*names, "._a.pt"]:
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (10**9, 10**9 - 2 * name.startswith("older")))
    assert [path.name for path in newest_first(tmp_path, ".pt")] == names


@pytest.mark.skipif(os.name == "nt", reason="it reads the command as a POSIX shell does")
@pytest.mark.parametrize("name", ["-dash", "Zoë's run & $more"])
def test_a_suggested_command_can_be_typed(name, dtamer, short_games):
    suggested = dtamer(*TRAIN, *CATCH, f"--out={name}").partition("Next: dtamer ")[2]
    assert "Mean:" in dtamer(*shlex.split(suggested), "--games", 1)


def test_a_command_for_windows_has_double_quotes(monkeypatch):
    monkeypatch.setattr(errors, "WINDOWS", True)
    words = [r"C:\runs\a-1", "my run", "R&D", "left,right", ".[video]"]
    assert errors.command_line(words) == r'C:\runs\a-1 "my run" "R&D" "left,right" ".[video]"'
