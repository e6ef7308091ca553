"""Add the files that this release writes to the ones that every later release must open.

    python tests/formats/make.py

Run it after a new format version or a new learner. It leaves the files that exist as they are.
"""

import json
import shutil
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper

from dtamer.runtime import Agent
from dtamer.runtime.activities import teach as session
from dtamer.runtime.encoders import encoder, preprocess
from dtamer.runtime.learners import LEARNERS, find_learner
from dtamer.runtime.storage import agentfile
from dtamer.runtime.storage.runlog import format as runformat
from dtamer.runtime.tasks import open_task
from dtamer.trainer.encoders import checkpoint
from dtamer.trainer.encoders.autoencoder import Autoencoder

HERE = Path(__file__).parent
TASK = "dtamer/Catch-v0"


def miniature_encoder() -> bytes:
    """The mean of each of 4×4 squares of both frames."""
    size, stack = preprocess.SIZE, preprocess.STACK
    square, features = [size // 4] * 2, 16 * stack
    graph = helper.make_graph(
        [
            helper.make_node("Cast", ["frames"], ["floats"], to=TensorProto.FLOAT),
            helper.make_node(
                "AveragePool", ["floats"], ["means"], kernel_shape=square, strides=square
            ),
            helper.make_node("Flatten", ["means"], ["flat"]),
            helper.make_node("Sub", ["flat", "centre"], ["centred"]),
            helper.make_node("Div", ["centred", "spread"], ["features"]),
        ],
        "miniature",
        [helper.make_tensor_value_info("frames", TensorProto.UINT8, ["n", stack, size, size])],
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, ["n", features])],
        [
            numpy_helper.from_array(np.full(features, 35, np.float32), "centre"),
            numpy_helper.from_array(np.full(features, 10, np.float32), "spread"),
        ],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    info = {
        "kind": "encoder",
        "version": encoder.FORMAT_VERSION,
        "task": TASK,
        "frame_shape": [size, size],
        "crop": None,
        "size": size,
        "grey": preprocess.GREY,
        "stack": stack,
        "features": features,
        "arch": "miniature",
        "made": {"command": "python tests/formats/make.py"},
    }
    helper.set_model_props(model, {encoder.METADATA_KEY: json.dumps(info)})
    return model.SerializeToString()


def keep_checkpoint(path: Path) -> None:
    """Each weight is a window on one short list of numbers, which keeps the file small."""
    torch.manual_seed(0)
    model, numbers = Autoencoder("compact"), torch.randn(2000) / 20
    weights = {
        name: numbers.as_strided(value.shape, [1] * value.ndim, offset)
        for offset, (name, value) in enumerate(model.state_dict().items())
    }
    model.load_state_dict(weights, assign=True)
    examples = (torch.arange(500) % 23).byte().as_strided((2, 2, 160, 160), (5, 3, 2, 1))
    info = {"task": TASK, "frame_shape": (160, 160), "crop": None, "made": {}}
    checkpoint.Checkpoint(model, info, examples).save(path)
    path.with_suffix(".json").write_text(json.dumps(model(examples)[0].tolist()) + "\n")


def deflate(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def predictions(path: Path) -> list[float]:
    agent = Agent.load(path)
    agent.learning = False
    agent.new_episode()
    agent.act(np.tri(160, dtype=np.uint8) * 40, 0.0)
    return agent.choice.values.tolist()


def main() -> None:
    model = HERE / f"encoder-v{encoder.FORMAT_VERSION}.onnx"
    if not model.exists():
        model.write_bytes(miniature_encoder())
    if not (kept := HERE / f"checkpoint-v{checkpoint.FORMAT_VERSION}.pt").exists():
        keep_checkpoint(kept)
    for learner in LEARNERS:
        file = HERE / f"agent-v{agentfile.FORMAT_VERSION}-{learner}.npz"
        run = HERE / f"run-v{runformat.FORMAT_VERSION}-{learner}"
        if file.exists() and run.exists():
            continue
        fresh = HERE / "fresh"
        minutes = 0.05 if getattr(find_learner(learner), "sees_pixels", False) else 0.1
        with closing(open_task(TASK, 0)) as task:
            agent = Agent(model, task.spec.actions, learner=learner)
            session.teach(fresh, task, agent, session.Sitting(minutes, ["simulated"], True))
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


if __name__ == "__main__":
    main()
