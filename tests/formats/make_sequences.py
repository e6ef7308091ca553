"""Add agents and runs to acting/, each with the actions that this release has it take.

    python tests/formats/make_sequences.py judged episodic

The folder's name for each has the format's version, and files that exist are left as they are.
"""

import json
import os
import shutil
import sys
import tempfile
from multiprocessing import Process
from pathlib import Path

import numpy as np
from make import deflate
from sequences import RATE, actions_of, picture, vector

from dtamer.runtime import Agent, teach
from dtamer.runtime.storage.agentfile import FORMAT_VERSION
from dtamer.runtime.storage.runlog import recorder
from dtamer.trainer.data.collect import Footage
from dtamer.trainer.encoders.default.pretrain import pretrain_default
from dtamer.trainer.export.encoder import export

HERE = Path(__file__).parent / "acting"
ACTIONS = HERE / "actions.json"
CAR = {"env": "MountainCar-v0", "feedback": "simulated", "rate": RATE}


def places(folder):
    frames = np.stack([picture(step) for step in range(300)])
    footage = Footage(frames, np.zeros(len(frames), np.int64), None)
    export(pretrain_default(footage, 60, 0, folder / "places.pt", {}), folder / "places.onnx")
    return folder / "places.onnx"


def taught(encoder, learner, by_outcomes, seconds=70):
    """The yellow square's height says which action is good or, by outcomes, whether all is well."""
    agent, due = Agent(encoder, ["stay", "left", "right"], 0, learner, rate=RATE), {}
    for step in range(seconds * RATE):
        action, height = agent.act(picture(step), step / RATE), np.sin(step / 7)
        if step % 11 == 0:
            due[step + 5] = height > 0 if by_outcomes else action == 1 + round(height)
        if step in due:
            agent.feedback(1 if due[step] else -1, step / RATE)
    return agent


def crash(out, learner):
    """Die 200 steps after the agent's second save, with the log's last rows in its -wal file."""
    add, recorder.SAVE_SECONDS = recorder.Recorder.add, 0

    def add_or_die(self, *row):
        add(self, *row)
        while self.position.steps == 1400:
            if self._writer.committed == self.position and not self._writer.saving:
                os._exit(1)

    recorder.Recorder.add = add_or_die
    teach(**CAR, learner=learner, out=out)


def keep(kept, path, observe, source=None):
    for name in ("lock", "log.sqlite-shm"):
        if path.is_dir():
            (path / name).unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as folder:  # as reading a crashed run leaves a file in it
        copy = (shutil.copytree if path.is_dir() else shutil.copy)(path, Path(folder, path.name))
        kept[path.name] = actions_of(Agent.load(Path(copy, source or "")), observe)
    for file in path.glob("*.npz") if path.is_dir() else [path]:
        deflate(file)


def main(learners, folder):
    HERE.mkdir(exist_ok=True)
    kept = json.loads(ACTIONS.read_text()) if ACTIONS.exists() else {}
    grey = HERE.parent / "encoder-v1.onnx"
    encoders = {"general": "general", "places": places(folder), "grey": grey}
    for learner in learners:
        stem = f"v{FORMAT_VERSION}-{learner}"
        for name, encoder in encoders.items():
            if not (path := HERE / f"{stem}-{name}.npz").exists():
                taught(encoder, learner, learner == "episodic").save(path)
                keep(kept, path, picture)
        if not (path := HERE / f"{stem}-from").exists():
            teach(**CAR, minutes=0.5, learner=learner, out=folder / learner)
            teach(**CAR, minutes=0.5, start_from=folder / learner, out=path)
            keep(kept, path, vector)
        if not (path := HERE / f"{stem}-crashed").exists():
            (child := Process(target=crash, args=(path, learner))).start()
            child.join()
            keep(kept, path, vector)
    ACTIONS.write_text(json.dumps(kept, indent=0, sort_keys=True) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:], Path(scratch))
