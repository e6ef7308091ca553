"""How the time and memory of `train --demos` grow with ten times the demonstrations.

    python benchmarks/loading.py [KIND ...] [--steps 900]

Each figure is of a whole command, in a process of its own, that teaches for a moment afterwards.
This needs the demos extra, and Linux.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import av
import numpy as np
import pyarrow
import pyarrow.parquet
from PIL import Image

CAR = """
import gymnasium, numpy as np
class make(gymnasium.Env):
    action_space = gymnasium.spaces.Box(-1, 1, (2,))
    observation_space = gymnasium.spaces.Box(0, 255, (120, 160, 3), "u1")
    def reset(self, **_): return np.zeros(self.observation_space.shape, "u1"), {}
    def step(self, action): return self.reset()[0], 0, False, False, {}
    def simulated_trainer(self, observation, action): return 0
"""
# getrusage would give this process's peak, which a child inherits.
MEASURED = """
import atexit, time
peak = lambda: open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]
atexit.register(lambda: print(time.process_time(), peak()))
from dtamer.cli.main import main
main()
"""
SHAPE, EPISODE = (120, 160, 3), 300
ANGLES = np.sin(np.arange(EPISODE) / 10)
LINES = abs(np.arange(SHAPE[1]) - 80 - 60 * ANGLES[:, None]) < 8
FRAMES = np.uint8(200) * np.broadcast_to(LINES[:, None, :, None], (EPISODE, *SHAPE))
ACTIONS = np.c_[ANGLES, np.full(EPISODE, 0.3)]


def write_npz(path: Path, episodes: int) -> None:
    frames = np.broadcast_to(FRAMES[0], (episodes * EPISODE, *SHAPE))
    with path.open("wb") as file:
        np.savez_compressed(file, observations=frames, actions=np.tile(ACTIONS, (episodes, 1)))


def write_tub(path: Path, episodes: int) -> None:
    (path / "images").mkdir(parents=True)
    for step, frame in enumerate(FRAMES):
        Image.fromarray(frame).save(path / f"images/{step}.jpg")
    names = [f"catalog_{episode}.catalog" for episode in range(episodes)]
    records = [
        {"cam/image_array": f"{step}.jpg", "user/angle": angle, "user/throttle": throttle}
        for step, (angle, throttle) in enumerate(ACTIONS)
    ]
    for name in names:
        (path / name).write_text("\n".join(map(json.dumps, records)))
    (path / "manifest.json").write_text(
        "\n" * 4 + json.dumps({"paths": names, "deleted_indexes": []})
    )


def write_lerobot(path: Path, episodes: int) -> None:
    """Version 3, with all episodes in one table and one video."""
    for folder in ("data", "meta/episodes"):
        (path / folder).mkdir(parents=True)
    with av.open(path / "top.mp4", "w") as video:
        stream = video.add_stream("mpeg4", 20)
        stream.height, stream.width = SHAPE[:2]
        for step in range(episodes * EPISODE):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(FRAMES[step % EPISODE])))
        video.mux(stream.encode())
    episode, step = np.divmod(np.arange(episodes * EPISODE), EPISODE)
    rows = {"episode_index": episode, "timestamp": step / 20, "action": ACTIONS[step].tolist()}
    numbers = np.arange(episodes)
    places = {"episode_index": numbers, "videos/top/from_timestamp": numbers * EPISODE / 20}
    places |= {f"videos/top/{name}_index": 0 * numbers for name in ("chunk", "file")}
    for folder, table in ("data", rows), ("meta/episodes", places):
        pyarrow.parquet.write_table(pyarrow.table(table), path / folder / "file.parquet")
    info = {"codebase_version": "v3.0", "fps": 20, "video_path": "top.mp4"}
    info["features"] = {"top": {"dtype": "video", "shape": SHAPE}}
    (path / "meta/info.json").write_text(json.dumps(info))


KINDS = {"npz": write_npz, "tub": write_tub, "lerobot": write_lerobot}


def load(kind: str, steps: int) -> tuple[float, float]:
    """The seconds of CPU time, and the peak of resident memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "car.py").write_text(CAR)
        KINDS[kind](Path(folder, "shown"), steps // EPISODE)
        flags = "--env car.py:make --demos shown --encoder general"
        flags += " --feedback simulated --headless --minutes 0.01"
        command = [sys.executable, "-c", MEASURED, "train", *flags.split()]
        *_, seconds, kilobytes = subprocess.check_output(command, cwd=folder).split()
    return float(seconds), int(kilobytes) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", default=list(KINDS), help=" ".join(KINDS))
    parser.add_argument("--steps", type=int, default=900)
    args = parser.parse_args()
    for kind in args.kinds:
        (seconds, memory), (longer, more) = (load(kind, n * args.steps) for n in (1, 10))
        print(
            f"{kind:8}{seconds:.1f} s, then {longer:.1f} s: {longer / seconds:.1f} times | "
            f"{memory:.0f} MB, then {more:.0f} MB: {more / memory:.2f} times",
            flush=True,
        )


if __name__ == "__main__":
    main()
