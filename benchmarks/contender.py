"""One side of speed.py, in a process that loads only what that side needs.

    python contender.py start|act|teach|long|paced torch|tuned|ENCODER|AGENT.npz [LESSON STEPS]

It prints its figures on one line. LESSON is a file of steps that speed.py has recorded: for each, a
line of JSON and then the compressed frame. `paced` also takes the steps a second.
"""

import json
import sys
import time
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

ACTIONS = ["noop", "bowl", "up", "down"]
SHAPE = (210, 160, 3)
STEP_SECONDS, ROUND_SECONDS = 0.05, 0.15

Moment = tuple[np.ndarray, float, list[tuple[float, float]], bool]  # frame, t, presses, done


def make(side: str) -> Any:
    if side in ("torch", "tuned"):
        from torch_tamer import TorchTamer

        return TorchTamer(len(ACTIONS), tuned=side == "tuned")
    from dtamer.runtime import Agent

    return Agent.load(side) if side.endswith(".npz") else Agent(side, ACTIONS, seed=0)


def read(lesson: str, steps: int) -> Iterator[Moment]:
    """One step at a time, so that the lesson adds nothing to the peak memory."""
    with open(lesson, "rb") as file:
        for size, shape, t, presses, done in map(json.loads, islice(file, steps)):
            pixels = bytearray(zlib.decompress(file.read(size)))
            yield np.frombuffer(pixels, np.uint8).reshape(shape), t, presses, done


def step_seconds(agent: Any, moment: Moment) -> float:
    frame, t, presses, done = moment
    began = time.process_time()
    for value, pressed in presses:
        agent.feedback(value, pressed)
    agent.act(frame, t)
    if done:
        agent.new_episode()
    return time.process_time() - began


def peak_bytes() -> int:
    with open("/proc/self/status") as status:  # getrusage would count the parent's peak too
        return 1024 * int(next(line.split()[1] for line in status if line.startswith("VmHWM")))


def start(agent: Any) -> list[float]:
    """CPU seconds from the start of the process to the first action."""
    agent.act(np.zeros(SHAPE, np.uint8), 0.0)
    return [time.process_time()]


def act(agent: Any, lesson: str, steps: str) -> list[float]:
    """For each line of input, time a round with learning off, and print CPU seconds a call."""
    frames = [moment[0] for moment in islice(read(lesson, int(steps)), 0, None, 20)]
    agent.learning = False
    for _ in sys.stdin:
        calls, began = 0, time.process_time()
        while (spent := time.process_time() - began) < ROUND_SECONDS:
            for frame in frames:
                agent.act(frame, 1e6)
            calls += len(frames)
        print(spent / calls, flush=True)
    return []


def teach(agent: Any, lesson: str, steps: str) -> list[float]:
    """CPU seconds a step, and peak resident bytes."""
    seconds = [step_seconds(agent, moment) for moment in read(lesson, int(steps))]
    return [sum(seconds) / len(seconds), peak_bytes()]


def long(agent: Any, lesson: str, steps: str) -> list[float]:
    """CPU seconds a step, for each of ten times through the lesson."""
    means = []
    for start in np.arange(10) * int(steps) * STEP_SECONDS:
        seconds = [
            step_seconds(agent, (frame, start + t, [(h, start + at) for h, at in presses], done))
            for frame, t, presses, done in read(lesson, int(steps))
        ]
        means.append(sum(seconds) / len(seconds))
    return means


def paced(agent: Any, lesson: str, steps: str, rate: str) -> list[float]:
    """The share of a core that the agent alone takes in real time, and peak resident bytes."""
    began, seconds = time.perf_counter(), 0.0
    for step, moment in enumerate(read(lesson, int(steps)), 1):
        seconds += step_seconds(agent, moment)
        time.sleep(max(0.0, began + step / float(rate) - time.perf_counter()))
    return [seconds * float(rate) / step, peak_bytes()]


if __name__ == "__main__":
    job, side, *lesson = sys.argv[1:]
    jobs = {"start": start, "act": act, "teach": teach, "long": long, "paced": paced}
    print(*jobs[job](make(side), *lesson))
