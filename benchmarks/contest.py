"""Give each side of speed.py a lesson in a process of its own, and word the results as rows."""

import json
import math
import os
import subprocess
import sys
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import IO

import contender

from dtamer.runtime.control.events import Event, Kind, Step, Watcher

ACT_ROUNDS, ACT_STEPS = 21, 200

Row = tuple[str, str, str, str, str]  # what, torch, dtamer, ratio, target
Side = tuple[str | Path, dict[str, str]]  # as contender.py names it, and its environment variables


class Lesson(Watcher):
    """Writes each step of the first `seconds`, with the presses before it, for contender.read."""

    def __init__(self, file: IO[bytes], seconds: float = math.inf) -> None:
        self._file, self._seconds = file, seconds
        self._presses: list[tuple[float, float]] = []

    def on_event(self, event: Event) -> None:
        if event.kind == Kind.PRESS:
            self._presses.append((float(event.value), float(event.t)))

    def on_step(self, step: Step) -> None:
        if step.t < self._seconds:
            frame = step.observation
            packed = zlib.compress(frame.tobytes(), 1)
            header = [len(packed), frame.shape, float(step.t), self._presses, bool(step.done)]
            self._file.write(f"{json.dumps(header)}\n".encode() + packed)
        self._presses = []


def take_turns(sides: Sequence[Side], lesson: Path) -> list[Sequence[float]]:
    """For each side, the CPU seconds that acting took in each round."""
    with ExitStack() as stack:
        players = [
            stack.enter_context(launch("act", side, lesson, ACT_STEPS, **env))
            for side, env in sides
        ]
        rounds = [[take_turn(player) for player in players] for _ in range(1 + ACT_ROUNDS)]
        for player in players:
            player.communicate()
    return list(zip(*rounds[1:], strict=True))  # the first warms up


def take_turn(player: subprocess.Popen) -> float:
    assert player.stdin and player.stdout
    print(file=player.stdin, flush=True)
    return float(player.stdout.readline())


def launch(*args: str | Path | float, **env: str) -> subprocess.Popen:
    command, pipe = [sys.executable, contender.__file__, *map(str, args)], subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=os.environ | env)


def contend(*args: str | Path | float, **env: str) -> list[float]:
    return [float(word) for word in launch(*args, **env).communicate()[0].split()]


def faster(
    what: str, slow: Sequence[float], fast: Sequence[float], target: int | None = None
) -> Row:
    """The medians of rounds that took turns, and the range of their ratios."""
    ratios = [a / b for a, b in zip(slow, fast, strict=True)]
    spread = f" ({min(ratios):.3g} to {max(ratios):.3g})" if len(ratios) > 1 else ""
    goal = verdict(f"{target}×", median(ratios) >= target) if target else ""
    times = (f"{float(f'{median(side) * 1000:.3g}'):g} ms" for side in (slow, fast))
    return what, next(times), next(times), f"{median(ratios):.3g}×{spread}", goal


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else '**missed**'}"


def megabytes(size: float) -> str:
    return f"{size / 1e6:.0f} MB"
