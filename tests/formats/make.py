"""Add the files that this release writes to the ones that every later release must open.

    python tests/formats/make.py

Run it after a new learner, or a new version of one or of a format. It leaves the files that exist
as they are.
"""

import json
import shutil
import zipfile
from contextlib import closing, nullcontext
from pathlib import Path

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper

from dtamer.runtime import Agent
from dtamer.runtime.activities import teach as session
from dtamer.runtime.activities.defaults import new_agent, open_to_teach
from dtamer.runtime.activities.record import record
from dtamer.runtime.agent import exported
from dtamer.runtime.control.events import Kind, Watcher
from dtamer.runtime.encoders import encoder
from dtamer.runtime.learners import LEARNERS, find_learner
from dtamer.runtime.storage import agentfile, recording
from dtamer.runtime.storage.runlog import format as runformat
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.options import Options
from dtamer.trainer.data.collect import Footage
from dtamer.trainer.encoders import checkpoint
from dtamer.trainer.encoders.default import train
from dtamer.trainer.encoders.default.backbone import Backbone, load_backbone
from dtamer.trainer.encoders.default.pretrain import pretrain_default
from dtamer.trainer.encoders.default.settings import Settings
from dtamer.trainer.export.policy import export_taught

HERE = Path(__file__).parent
TASK = "dtamer/Catch-v0"


def miniature_encoder() -> bytes:
    """The mean colour of each quarter of the frame, and how it has changed. It suits any task."""
    node, floats = helper.make_node, TensorProto.FLOAT
    described = helper.make_tensor_value_info
    graph = helper.make_graph(
        [
            node("Cast", ["frames"], ["floats"], to=floats),
            node("Transpose", ["floats"], ["planes"], perm=[0, 3, 1, 2]),
            node("AveragePool", ["planes"], ["means"], kernel_shape=[6, 8], strides=[6, 8]),
            node("Flatten", ["means"], ["flat"]),
            node("Div", ["flat", "spread"], ["next_memory"]),
            node("Sub", ["next_memory", "memory"], ["change"]),
            node("Concat", ["next_memory", "change"], ["features"], axis=1),
        ],
        "miniature",
        [
            described("frames", TensorProto.UINT8, ["n", 12, 16, 3]),
            described("memory", floats, ["n", 12]),
        ],
        [described("features", floats, ["n", 24]), described("next_memory", floats, ["n", 12])],
        [numpy_helper.from_array(np.full(12, 128, np.float32), "spread")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    info = {"kind": "encoder", "version": encoder.FORMAT_VERSION, "task": None, "arch": "miniature"}
    info |= {"frame_shape": None, "crop": None, "size": [12, 16], "features": 24, "memory": 12}
    info |= {"made": {"command": "python tests/formats/make.py"}}
    helper.set_model_props(model, {encoder.METADATA_KEY: json.dumps(info)})
    return model.SerializeToString()


def narrow_backbone(folder, settings):
    """The real one's layers, with two channels of random weights in each."""
    real, weights = load_backbone(folder, settings).state_dict(), {}
    torch.manual_seed(0)
    for name, value in real.items():
        shape = (
            [2] if value.ndim == 1 else [2, {1: 1, 3: 3}.get(value.shape[1], 2), *value.shape[2:]]
        )
        weights[name] = torch.randn(shape) * (3 / np.prod(shape[1:])) ** 0.5
        if value.ndim == 1:
            weights[name] = torch.full(shape, 0.5)
    return Backbone(settings, **weights)


def keep_checkpoint(path: Path, camera: bool = False) -> None:
    """Two squares that circle in small frames, and the features of the second example.

    A camera pans over blocks behind them.
    """
    frames = np.full((100, 16, 16, 3), 90, np.uint8)
    if camera:
        wall = np.random.default_rng(0).integers(60, 160, (4, 30, 3)).repeat(4, 0).repeat(4, 1)
        frames = np.array([wall[:, step : step + 16] for step in range(100)])
        frames = np.random.default_rng(0).normal(frames, 2).astype(np.uint8)
    for step, frame in enumerate(frames):
        for colour, turn in (((220, 30, 30), step / 5), ((30, 60, 220), -step / 7)):
            y, x = round(7 + 6 * np.sin(turn)), round(7 + 6 * np.cos(turn))
            frame[y : y + 2, x : x + 2] = colour
    train.load_backbone = narrow_backbone
    footage = Footage(frames, np.zeros(100, np.int64), None)
    small = Settings(scene_pixels=32**2, components=4, hidden=8, scene=2)
    kept = pretrain_default(footage, 60, 0, path, {}, settings=small)
    deflate(path)
    memory = kept.model(kept.examples[:1], torch.zeros(1, kept.model.memory))[1]
    features = kept.model(kept.examples[1:2], memory)[0]
    path.with_suffix(".json").write_text(json.dumps(features[0].tolist()) + "\n")


def deflate(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def predictions(path: Path) -> list[float]:
    """test_formats.py asks the same of each kept file."""
    agent = Agent.load(path)
    agent.learning = False
    agent.new_episode()
    seen = {"image": np.tri(160, dtype=np.uint8) * 40} if agent.encoder else {}
    if agent.sensor_count:
        seen["sensors"] = np.linspace(-0.1, 0.2, agent.sensor_count)
    agent.act(seen, 0.0)
    return agent.choice.values.tolist()


class Teacher(Watcher):
    """Stands in for the feedback sources: presses in turn, guides once, and speeds the task up."""

    def open(self, names, inbox, *args, **options):
        self.inbox, self.steps = inbox, 0
        return nullcontext([self])

    def on_step(self, step):
        self.steps += 1
        if self.steps % 4 == 0:
            self.inbox.put(Kind.PRESS, "simulated", 1 if self.steps % 12 else -1)
        script = {5: (Kind.GUIDE, 1), 7: (Kind.GUIDE, -1), 9: (Kind.RATE, 1)}
        if self.steps in script:
            self.inbox.put(script[self.steps][0], "simulated", script[self.steps][1])


def teach_into(out: Path, learner: str, model: Path) -> None:
    """Axes from a picture and sensors if it can serve those, and else CartPole from its state."""
    if getattr(find_learner(learner), "continuous", False):
        env, named, options = "Pendulum-v1", model, Options(observe="both", rate=4, repeat=2)
    else:
        env, named, options = "CartPole-v1", "vector", Options(idle="none", rate=4)
    with open_to_teach(env, named, 0, options) as (task, found):
        session.open_sources = Teacher().open
        agent = new_agent(task, found, 0, learner)
        minutes = 0.3 if learner == "episodic" else 0.1  # until returns are complete
        session.teach(out, task, agent, session.Sitting(minutes, ["simulated"], True))


def keep_recording(out: Path) -> None:
    with closing(open_task(TASK, 0, Options(crop=(130, 154, 50, 110), rate=5))) as task:
        record(recording.Recording(out, task), task, [], 0.01, 0)


def main() -> None:
    model = HERE / f"encoder-v{encoder.FORMAT_VERSION}.onnx"
    if not model.exists():
        model.write_bytes(miniature_encoder())
    if not (kept := HERE / f"checkpoint-v{checkpoint.FORMAT_VERSION}.pt").exists():
        keep_checkpoint(kept)
        keep_checkpoint(kept.with_stem(f"{kept.stem}-camera"), camera=True)
    if not (kept := HERE / f"recording-v{recording.FORMAT_VERSION}").exists():
        keep_recording(kept)
    for learner in LEARNERS:
        name = learner if (version := LEARNERS[learner].version) == 1 else f"{version}-{learner}"
        file = HERE / f"agent-v{agentfile.FORMAT_VERSION}-{name}.npz"
        run = HERE / f"run-v{runformat.FORMAT_VERSION}-{name}"
        if file.exists() and run.exists():
            continue
        teach_into(fresh := HERE / "fresh", learner, model)
        (fresh / runformat.LOCK).unlink()
        deflate(fresh / runformat.AGENT)
        for source, copy, target in (
            (fresh / runformat.AGENT, shutil.copyfile, file),
            (fresh, shutil.copytree, run),
        ):
            if not target.exists():
                copy(source, target)
                target.with_suffix(".json").write_text(json.dumps(predictions(target)) + "\n")
        shutil.rmtree(fresh)
    if not (kept := HERE / f"policy-v{exported.FORMAT_VERSION}.onnx").exists():
        export_taught(HERE / "agent-v2-judged.npz", kept)


if __name__ == "__main__":
    main()
