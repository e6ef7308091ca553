"""A camera's first minutes: a person shows a robot its room, and an encoder is made of that."""

import re
import shlex
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from dtamer.cli.main import main
from dtamer.runtime import Axes, InputError
from dtamer.runtime.activities import new_encoder
from dtamer.runtime.control.events import Kind
from dtamer.runtime.storage.runlog import Run
from dtamer.trainer import first_encoder
from dtamer.trainer.encoders.pretrain import Trained

pytestmark = pytest.mark.slow

TRAIN = ["train", "--env", "robot.py:make", "--feedback", "terminal", "--headless"]
TRAIN += ["--minutes", "0.005"]
NO_BACKBONE = "the backbone cannot be downloaded: fetch it"


@pytest.fixture
def room(bench, monkeypatch):
    """The bench with no encoder. Its camera pans."""
    shutil.rmtree("encoders")
    wall = np.kron(bench.robot.rng.integers(0, 4, (3, 8, 3)) * 70, np.ones((16, 16, 1), int))
    bench.speed, bench.pretrained = 1, []

    def look():
        view = np.roll(wall, bench.speed * len(bench.steps), 1)[:, :64]
        return (view + bench.robot.rng.integers(0, 20, view.shape)).astype(np.uint8)

    def on_step(step):
        bench.steps.append(step)
        if len(bench.steps) % 100 == 1:
            bench.robot.await_read()

    def open_sources(*arguments, **options):
        bench.before_teaching = [*bench.robot.calls]
        return bench.open(*arguments, **options)

    def pretrain(footage, *arguments):
        bench.pretrained.append(len(footage.frames))
        raise InputError(NO_BACKBONE)

    bench.robot.on_read, bench.on_step = look, on_step
    monkeypatch.setattr("dtamer.runtime.activities.teach.open_sources", open_sources)
    bench.pretrain = first_encoder.pretrain
    monkeypatch.setattr(first_encoder, "SECONDS", 0.5)
    monkeypatch.setattr(first_encoder, "pretrain", pretrain)
    return bench


def commands(said):
    return [shlex.split(line) for line in re.findall(r"^  dtamer (.*)", said, re.MULTILINE)]


def encoder_of(run):
    with Run(Path(run)) as opened:
        return opened.described_agent()["encoder"]


def test_a_tour_gives_the_encoder_of_this_run_and_of_later_ones(room, dtamer, monkeypatch):
    def pretrain(*arguments):
        assert room.robot.stopped.is_set()
        room.trained = room.pretrain(*arguments)
        return room.trained

    monkeypatch.setattr(first_encoder, "pretrain", pretrain)
    room.script = {450: room.send(Kind.GUIDE, 1), 452: room.send(Kind.QUIT)}  # still held
    said = dtamer(*TRAIN)
    assert "Wrote recordings/robot-1: 451 frames" in said and room.trained.summary in said
    assert room.before_teaching.count("apply") == 2 and "apply" in room.robot.calls[-5:]
    assert "recordings" not in dtamer(*TRAIN)
    assert encoder_of("runs/robot-1") == encoder_of("runs/robot-2") == "robot.onnx"


@pytest.mark.parametrize("actions", [("idle", "left", "right"), Axes({"lift": (1.0, 2.0)})])
@pytest.mark.parametrize("flags", [[], ["--idle", "none", "--rate", 5]])
@pytest.mark.parametrize("command", [TRAIN, ["record", "--env", "robot.py", "--by-hand"]])
def test_only_the_persons_actions_are_applied(command, flags, actions, room, dtamer):
    def still():
        assert room.robot.stopped.is_set()
        room.tour = [*applied]
        room.send(Kind.QUIT)()

    room.robot.actions, applied = actions, []
    room.robot.on_apply = applied.append
    room.script = {10: room.send(Kind.GUIDE, 2), 15: room.send(Kind.GUIDE, -1), 30: still}
    dtamer(*command, *flags)
    wanted = pytest.approx([1, 1.025, 1.05, 1.075, 1.1]) if "lift" in actions else ["right"] * 5
    assert [np.ravel(action)[0] for action in room.tour] == wanted


@pytest.mark.parametrize(
    ("speed", "ends", "cause", "frames"),
    [
        (1, 300, "That was skipped", []),
        (0, 500, "The view never changed", []),
        (1, 9000, NO_BACKBONE, [1800]),
    ],
)
def test_with_no_encoder_from_it_general_is_taught(speed, ends, cause, frames, room, dtamer):
    room.speed, room.script = speed, {ends: room.send(Kind.QUIT)}
    said = dtamer(*TRAIN)
    assert cause in said and room.pretrained == frames and encoder_of("runs/robot-1") == "general"
    assert "apply" not in room.before_teaching and list(Path("recordings/robot-1").glob("*.npy"))
    kept = [["pretrain", "--frames", "recordings/robot-1"], ["export"]]
    assert (commands(said) == kept) if frames else (commands(said)[0][0] == "record")


def test_a_slow_robot_is_shown_round_for_longer(room, dtamer):
    dtamer(*TRAIN, "--rate", 1)
    assert room.pretrained == [180]


def test_ctrl_c_ends_the_command_and_keeps_the_frames(room):
    room.script = {450: lambda: signal.raise_signal(signal.SIGINT)}
    result = CliRunner().invoke(main, TRAIN)
    assert result.exit_code == 1 and "Wrote recordings/robot-1: 449 frames" in result.output
    assert not room.pretrained and not Path("runs").exists()


@pytest.mark.parametrize("ends", ["well", "failing", "by Ctrl-C"])
def test_with_no_frames_only_the_encoder_is_left_of_it(ends, room, monkeypatch):
    def pretrain(*arguments):
        for file in (checkpoint := arguments[5]), (picture := Path(f"{checkpoint}.png")):
            file.touch()
        if ends == "failing":
            raise InputError(NO_BACKBONE)
        return Trained(None, picture, "", None)

    general = Path(__file__).parents[4] / "models/general.onnx"
    monkeypatch.setattr(first_encoder, "pretrain", pretrain)
    monkeypatch.setattr(first_encoder, "export", lambda _, out: shutil.copy(general, out))
    interrupt = ends == "by Ctrl-C" and (lambda: signal.raise_signal(signal.SIGINT))
    room.script = {450: interrupt or room.send(Kind.QUIT)}
    said = CliRunner().invoke(main, [*TRAIN, "--no-frames"]).output
    assert "Deleted recordings/robot-1" in said
    left = [*Path().glob("recordings/*"), *Path().glob("checkpoints/*"), *Path().glob("encoders/*")]
    assert left == [Path("encoders/robot.onnx")] * (ends == "well")


def test_a_simulated_trainer_shows_nothing(room, dtamer):
    said = dtamer(*[word.replace("terminal", "simulated") for word in TRAIN])
    assert len(commands(said)) == 3 and not Path("recordings").exists()


def test_with_no_torch_the_three_commands_make_the_next_runs_encoder(room, dtamer, monkeypatch):
    monkeypatch.setattr(new_encoder, "TRAINER_NEEDS", ["not_installed"])
    monkeypatch.setattr("dtamer.cli.pretrain.MINUTES", {"places": 0.01})
    record, *rest = commands(dtamer(*TRAIN, "--rate", 2))
    assert encoder_of("runs/robot-1") == "general" and not Path("recordings").exists()
    room.robot.calls.clear()
    assert "240 frames" in dtamer(*record) and "apply" not in room.robot.calls
    for command in rest:
        dtamer(*command)
    assert "Read encoder encoders/robot-1.onnx" in dtamer(*TRAIN, "--rate", 2)


def test_a_tour_with_a_crop_is_cropped_once(room, refused):
    room.script = {450: room.send(Kind.QUIT)}
    assert "--crop needs an encoder" in refused(*TRAIN, "--crop", "8,40,8,56")
    assert room.pretrained == [449]
