"""Grade the default encoder on real footage, and see whether it knows when it is lost.

    python benchmarks/footage.py CLIP.mp4 [CLIP.mp4 ...] [--encoder general]

Beside each clip is an .npz with `wanted`, an action for each frame or −1 for none, and the numbers
of the frames that are `taught` and `scored`, in order. An encoder is pretrained on the first, and
a simulated trainer teaches on them. The second are scored as they are, and at dusk. The footage
plays on whatever the agent does, so this measures seeing and learning, and not control.
"""

import argparse
import statistics
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import av
import gymnasium
import numpy as np
from filmed import pretrain

from dtamer.runtime.activities.defaults import new_agent, open_to_teach
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.feedback.simulated import Simulated
from dtamer.runtime.tasks.options import Options

RATE, MINUTES = 5, 10
PIECES, NOTICE = 20, 2 * RATE  # of each other clip; and the frames in which one must be noticed


@cache
def part(clip: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Its frames, and the action wanted in each."""
    with av.open(str(clip)) as file, np.load(clip.with_suffix(".npz")) as labels:
        frames = np.stack([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])
        return frames[labels[name]], labels["wanted"][labels[name]]


def dusk(frames: np.ndarray) -> np.ndarray:
    """Darker and redder, from a camera that has slipped sideways and down."""
    height, width = frames.shape[1:3]
    slipped = frames[:, (np.arange(height) - 3).clip(0)][:, :, (np.arange(width) - 3).clip(0)]
    return (slipped * np.array([0.7, 0.58, 0.45], np.float32)).astype(np.uint8)


class Replay(gymnasium.Env):
    teach_rate = RATE

    def __init__(self, clip: Path) -> None:
        self.frames, self.wanted = part(clip, "taught")
        self.observation_space = gymnasium.spaces.Box(0, 255, self.frames.shape[1:], np.uint8)
        self.action_space = gymnasium.spaces.Discrete(int(self.wanted.max()) + 1)

    def get_action_meanings(self) -> list[str]:
        return [f"choice {action}" for action in range(self.action_space.n)]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        self.at = 0
        return self.frames[0], {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.at += 1
        return self.frames[self.at], 0.0, False, self.at == len(self.frames) - 1, {}

    def wish(self) -> list[str] | None:
        return None if self.wanted[self.at] < 0 else [f"choice {self.wanted[self.at]}"]


def grade(agent: Agent, frames: np.ndarray, wanted: np.ndarray) -> float:
    """Each wanted action weighs the same. Chance is 0, and always doing what is wanted 1."""
    player = agent.player()
    taken = np.array([player.act(frame, 1e4 + step / RATE) for step, frame in enumerate(frames)])
    right = [(taken[wanted == action] == action).mean() for action in range(wanted.max() + 1)]
    return (sum(right) - 1) / (len(right) - 1)


def trial(clip: Path, encoder: str, seed: int) -> list[float]:
    inbox, (frames, wanted) = Inbox(VirtualClock()), part(clip, "scored")
    with open_to_teach(Replay(clip), encoder, seed, Options("image")) as (task, found):
        agent = new_agent(task, found, seed)
        trainer = Simulated(inbox, task, seed, wish=Replay.wish)
        Loop(agent, task, inbox, [trainer]).run(60 * MINUTES)
    return [grade(agent, each, wanted) for each in (frames, dusk(frames))]


def lost(encoder: Encoder, frames: Iterable[np.ndarray]) -> list[bool]:
    stream = encoder.bind()
    return [(stream.encode(frame), stream.lost)[1] for frame in frames]


def noticed(encoder: Encoder, own: np.ndarray, other: np.ndarray) -> float:
    """The share of cuts from its own clip to another that leave it lost within two seconds."""
    rng = np.random.default_rng(0)
    cuts = rng.integers((len(own) - 5, len(other) - NOTICE), size=(PIECES, 2))
    films = ([*own[a : a + 5], *other[b : b + NOTICE]] for a, b in cuts)
    return statistics.fmean(any(lost(encoder, film)[5:]) for film in films)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clips", nargs="+", type=Path)
    parser.add_argument("--encoder", help="for every clip, such as general; none is pretrained")
    parser.add_argument("--encoders", type=Path, default=Path("encoders/footage"))
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    args.encoders.mkdir(parents=True, exist_ok=True)
    for clip in args.clips:
        kept = args.encoders / f"{clip.stem}.onnx"
        if not (args.encoder or kept.exists()):
            np.save(frames := kept.with_suffix(".npy"), part(clip, "taught")[0])
            pretrain(frames)
            frames.unlink()
        seeds, name = (
            range(args.first_seed, args.first_seed + args.seeds),
            args.encoder or str(kept),
        )
        grades = np.array([trial(clip, name, seed) for seed in seeds])
        spread = f"{grades.mean(1).min():.2f} to {grades.mean(1).max():.2f}"
        line = "{:10} day {:.2f}, dusk {:.2f} ({})".format(clip.stem, *grades.mean(0), spread)
        if (encoder := Encoder.open(name)).info.get("novelty"):
            own = part(clip, "scored")[0]
            doubts = [statistics.fmean(lost(encoder, each)) for each in (own, dusk(own))]
            line += " | lost in its own: {:.1%} by day, {:.1%} at dusk | noticed:".format(*doubts)
            for other in (each for each in args.clips if each != clip):
                line += f" {other.stem} {noticed(encoder, own, part(other, 'scored')[0]):.0%}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
