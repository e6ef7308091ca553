"""Whether an agent picks the same actions on two computers. arm.sh runs it on both.

    python same_actions.py record AGENT FILE.npz [CLIP]
    python same_actions.py compare AGENT FILE.npz

`record` plays a game of Catch, half of it at random so that the frames vary, and keeps the frames
with what the agent made of them. For a camera's agent it plays the start of filmed.py's CLIP
instead. `compare` shows the agent those frames, and fails on any other action.
"""

import platform
import sys
from collections.abc import Iterator
from itertools import islice

import numpy as np

from dtamer.runtime import Agent
from dtamer.runtime.tasks import open_task

STEPS, HOLD = 1200, 12
CAMERA_STEPS = 300  # each frame takes nearly a megabyte

Seen = tuple[np.ndarray, int, np.ndarray]  # a frame, the action and the features


def watch(agent: Agent, frame: np.ndarray, step: int) -> tuple[int, np.ndarray]:
    return agent.act(frame, step / agent.rate), agent.features.astype(float)


def play_catch(agent: Agent) -> Iterator[Seen]:
    task, rng = open_task("dtamer/Catch-v0", 1), np.random.default_rng(1)
    task.reset()
    for step in range(STEPS):
        if step % HOLD == 0:
            forced = task.spec.actions.sample(rng) if rng.random() < 0.5 else None
        frame = task.observe()
        action, features = watch(agent, frame, step)
        task.apply(action if forced is None else forced)
        yield frame, action, features


def play_clip(agent: Agent, clip: str) -> Iterator[Seen]:
    from filmed import decode  # which needs more than the base install

    for step, frame in enumerate(islice(decode(clip), CAMERA_STEPS)):
        yield frame, *watch(agent, frame, step)


def record(agent: Agent, path: str, clip: str | None = None) -> None:
    rows = play_clip(agent, clip) if clip else play_catch(agent)
    frames, actions, features = zip(*rows, strict=True)
    np.savez(path, frames=frames, actions=actions, features=features, machine=platform.machine())


def compare(agent: Agent, path: str) -> None:
    there = np.load(path)
    rows = [watch(agent, frame, step) for step, frame in enumerate(there["frames"])]
    actions, features = map(np.array, zip(*rows, strict=True))
    same, counts = int((actions == there["actions"]).sum()), np.bincount(actions)
    used = ", ".join(f"{name} {count}" for name, count in zip(agent.actions, counts, strict=False))
    print(
        f"{same} of {len(rows)} actions on {platform.machine()} are those of {there['machine']} "
        f"({used}). Features differ by {abs(features - there['features']).max():.1g} at most."
    )
    if same < len(rows):
        sys.exit("The actions differ.")
    if np.count_nonzero(counts) < 2:
        sys.exit("The agent only ever takes one action, so this shows nothing.")


if __name__ == "__main__":
    job, saved, *files = sys.argv[1:]
    player = Agent.load(saved)
    player.learning = False
    player.new_episode()
    {"record": record, "compare": compare}[job](player, *files)
