"""Teach an agent on 640x480 footage at 10 frames a second, for speed.py and arm.sh.

    python benchmarks/filmed.py FOLDER [--footage VIDEO] [--encoder FILE] [--minutes 5]

It writes clip.mp4 and agent.npz into FOLDER. With no footage, the clip pans across photographs.
With no encoder, one is pretrained on the clip. The footage plays on whatever the agent does, so
this gives an agent to time and to compare, and says nothing about control.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import av
import gymnasium
import numpy as np
from PIL import Image
from skimage import data

from dtamer.runtime.activities.defaults import new_agent, open_to_teach
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox, Watcher
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.feedback.simulated import Simulated
from dtamer.runtime.storage.agentfile import save_snapshot
from dtamer.runtime.tasks.options import Options

HEIGHT, WIDTH, RATE = 480, 640, 10
CLIP_FRAMES = 1200  # at most
PHOTOGRAPHS = "astronaut", "chelsea", "coffee", "rocket"  # scikit-image's; CC0 or public domain
DTAMER = [sys.executable, "-c", "from dtamer.cli.main import main; main()"]


class Film(gymnasium.Env):
    """A game is one showing of the clip."""

    observation_space = gymnasium.spaces.Box(0, 255, (HEIGHT, WIDTH, 3), np.uint8)
    action_space, teach_rate = gymnasium.spaces.Discrete(4), RATE

    def __init__(self, clip: str) -> None:
        self._clip = clip

    def get_action_meanings(self) -> list[str]:
        return ["stop", "forward", "left", "right"]

    def reset(self, *, seed: int | None = None, options: None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._frames = decode(self._clip)
        self.frame = next(self._frames)
        return self.frame, {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        if (frame := next(self._frames, None)) is not None:
            self.frame = frame
        return self.frame, 0.0, False, frame is None, {}


def towards_the_light(film: Film) -> list[str]:
    """What the simulated trainer wants: to head for the brightest third of the picture."""
    thirds = np.array_split(film.frame[::16, ::16], 3, axis=1)
    return [("left", "forward", "right")[np.argmax([third.mean() for third in thirds])]]


def decode(video: str) -> Iterator[np.ndarray]:
    with av.open(video) as file:
        for frame in file.decode(video=0):
            yield frame.to_ndarray(width=WIDTH, height=HEIGHT, format="rgb24")


def pan() -> Iterator[np.ndarray]:
    """A view that wanders over the photographs, which hang side by side."""
    pictures = (Image.fromarray(getattr(data, name)()) for name in PHOTOGRAPHS)
    wall = np.hstack([picture.resize((WIDTH, HEIGHT * 4 // 3)) for picture in pictures])
    leeway = np.subtract(wall.shape[:2], (HEIGHT, WIDTH))
    for step in range(CLIP_FRAMES):
        top, left = (leeway * (1 + np.sin(step / np.array([17, 47]))) / 2).astype(int)
        yield wall[top : top + HEIGHT, left : left + WIDTH].copy()


def write_clip(clip: Path, footage: str | None) -> None:
    with av.open(str(clip), "w") as file:
        stream = file.add_stream("libx264", RATE, {"preset": "ultrafast"})
        stream.height, stream.width = HEIGHT, WIDTH
        for frame in islice(decode(footage) if footage else pan(), CLIP_FRAMES):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        file.mux(stream.encode())


def pretrain(clip: Path) -> str:
    checkpoint, encoder = clip.with_suffix(".pt"), clip.with_suffix(".onnx")
    pretraining = ["pretrain", "--frames", clip, "--out", checkpoint]
    for command in (pretraining, ["export", checkpoint, "--out", encoder]):
        subprocess.run([*DTAMER, *command], check=True, stdout=subprocess.DEVNULL)
    return str(encoder)


def teach(
    folder: Path,
    footage: str | None,
    encoder: str | None,
    minutes: float,
    watchers: Sequence[Watcher] = (),
) -> Path:
    """Return the agent's file. It has the default learner."""
    folder.mkdir(parents=True, exist_ok=True)
    write_clip(clip := folder / "clip.mp4", footage)
    inbox, options = Inbox(VirtualClock()), Options("image")
    with open_to_teach(Film(str(clip)), encoder or pretrain(clip), 0, options) as (task, found):
        agent = new_agent(task, found, 0)
        trainer = Simulated(inbox, task, 0, wish=towards_the_light)
        Loop(agent, task, inbox, [trainer, *watchers]).run(60 * minutes)
    save_snapshot(agent.snapshot(), saved := folder / "agent.npz")
    return saved


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--footage", metavar="VIDEO", help="of any size")
    parser.add_argument("--encoder", help="one for 640x480 frames, or general")
    parser.add_argument("--minutes", type=float, default=5, help="of teaching")
    teach(**vars(parser.parse_args()))
