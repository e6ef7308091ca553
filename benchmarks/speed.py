"""Set dtamer beside the paper's network in eager torch, on Bowling, on one core each.

    python benchmarks/speed.py [--encoder FILE] [--minutes 15] [--only act teach ...]

Each side runs in a process of its own, and times are CPU time. Both get the same lesson: the frames
and presses of one run with the simulated trainer. Left out, the encoder is pretrained first, and
gets its default learner. Needs Linux and the dev extra.
"""

import argparse
import json
import os
import platform
import pty
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from importlib.metadata import distribution, version
from importlib.resources import files
from pathlib import Path
from statistics import median
from typing import IO

from dtamer.runtime.encoders.preprocess import preprocess

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is not compiled each start

import contender
import numpy as np
import psutil
import torch
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from dtamer.runtime import Agent
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Event, Inbox, Kind, Step, Watcher
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.feedback.simulated import Simulated
from dtamer.runtime.feedback.terminal import ANSWER, QUESTION
from dtamer.runtime.specs import USUAL_RATE
from dtamer.runtime.tasks import DEFAULT_TASK, open_task
from dtamer.trainer.encoders.autoencoder import Autoencoder
from dtamer.trainer.encoders.checkpoint import Checkpoint
from dtamer.trainer.export.encoder import export

ACT_ROUNDS, ACT_STEPS, START_ROUNDS = 21, 200, 3
CPU_SECONDS = 40  # which takes in a save of the agent
TORCH_STEPS = 400  # its steps all cost the same and its memory only grows, so few flatter it
# By default glibc hands torch's activations back to the kernel after each frame, and faults them in
# again for the next. This stops that.
KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
DTAMER = [sys.executable, "-c", "from dtamer.cli.main import main; main()"]

Row = tuple[str, str, str, str, str]  # what, torch, dtamer, ratio, target


class Lesson(Watcher):
    """Writes each step, with the presses before it, as contender.read expects."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._presses: list[tuple[float, float]] = []

    def on_event(self, event: Event) -> None:
        if event.kind == Kind.PRESS:
            self._presses.append((float(event.value), float(event.t)))

    def on_step(self, step: Step) -> None:
        packed = zlib.compress(step.observation.tobytes(), 1)
        header = json.dumps([len(packed), float(step.t), self._presses, bool(step.done)])
        self._file.write(f"{header}\n".encode() + packed)
        self._presses = []


def pretrain(folder: str) -> str:
    for command in (["pretrain"], ["export"]):
        subprocess.run(DTAMER + command, cwd=folder, check=True, capture_output=True)
    return str(Path(folder, "encoders/bowling.onnx"))


def record(lesson: Path, minutes: float, encoder: str) -> Agent:
    """Teach an agent into a lesson file. Given the lesson, the same seed does the same again."""
    agent, inbox = contender.make(encoder), Inbox(VirtualClock())
    with closing(open_task(DEFAULT_TASK, 0)) as task, lesson.open("wb") as file:
        Loop(agent, task, inbox, [Simulated(inbox, task, 0), Lesson(file)]).run(60 * minutes)
    return agent


def act_rows(lesson: Path, taught: Agent) -> Iterator[Row]:
    ours, judged, paper = (lesson.with_name(f"{name}.npz") for name in ("ours", "judged", "paper"))
    taught.save(ours)
    paper_agent(taught, lesson).save(paper)
    Agent(taught.encoder, taught.actions, learner="judged").save(judged)  # a lesson adds no cost
    sides = [("torch", {}), ("torch", KEEP_MEMORY), ("tuned", KEEP_MEMORY)]
    sides += [(ours, {}), (judged, {}), (paper, {})]
    with ExitStack() as stack:
        players = [
            stack.enter_context(launch("act", side, lesson, ACT_STEPS, **env))
            for side, env in sides
        ]
        rounds = [[take_turn(player) for player in players] for _ in range(1 + ACT_ROUNDS)]
        for player in players:
            player.communicate()
    eager, kept, tuned, fast, alone, equal = zip(*rounds[1:], strict=True)  # the first warms up
    yield faster("`Agent.act`, learning off", eager, fast, 100)
    yield faster("The same, with `--teach-by actions`", eager, alone, 100)
    yield faster("The same, the paper's network on both sides", eager, equal)
    yield faster("The same, torch with malloc tuned", kept, fast)
    yield faster("The same, torch with malloc and network tuned", tuned, fast)


def take_turn(player: subprocess.Popen) -> float:
    assert player.stdin and player.stdout
    print(file=player.stdin, flush=True)
    return float(player.stdout.readline())


def paper_agent(like: Agent, lesson: Path) -> Agent:
    """dtamer with the baseline's architecture: the paper's encoder, untrained, and its head."""
    torch.manual_seed(0)
    path = lesson.with_name("paper.onnx")
    grey = np.stack(
        [preprocess(moment[0], like.encoder.crop) for moment in contender.read(str(lesson), 4)]
    )
    info = {name: like.encoder.info[name] for name in ("task", "frame_shape", "crop", "made")}
    stacks = torch.from_numpy(grey.reshape(2, 2, *grey.shape[1:]))
    export(Checkpoint(Autoencoder().eval(), info, stacks), path)
    return Agent(path, like.actions, learner="paper")


def teach_rows(lesson: Path, minutes: float, encoder: str) -> Iterator[Row]:
    slow, large = contend("teach", "torch", lesson, TORCH_STEPS)
    kept, _ = contend("teach", "torch", lesson, TORCH_STEPS, **KEEP_MEMORY)
    fast, small = contend("teach", encoder, lesson, round(minutes * 60 * USUAL_RATE))
    yield faster("Mean step while teaching", [slow], [fast], 30)
    yield faster("The same, torch with malloc tuned", [kept], [fast])
    target = verdict("a quarter", small <= large / 4)
    what = f"Peak memory after {minutes:g} min of teaching"
    yield what, megabytes(large), megabytes(small), f"{large / small:.3g}×", target


def long_rows(lesson: Path, minutes: float, encoder: str) -> Iterator[Row]:
    first, *_, last = contend("long", encoder, lesson, round(minutes * 60 * USUAL_RATE))
    times = f"{first * 1000:.3g} ms, then {last * 1000:.3g} ms"
    yield (
        "Mean step in the first and the last of ten lessons",
        "",
        times,
        f"{last / first:.2f}×",
        "",
    )


def start_rows(encoder: str) -> Iterator[Row]:
    rounds = [
        [contend("start", side)[0] for side in ("torch", encoder)] for _ in range(1 + START_ROUNDS)
    ]
    slow, fast = zip(*rounds[1:], strict=True)  # the first round fills the disk cache
    yield faster("Process start to first action", slow, fast, 10)


def cpu_rows(lesson: Path, taught: Agent, minutes: float, encoder: str) -> Iterator[Row]:
    taught.save(ours := lesson.with_name("taught.npz"))
    [slow] = contend("paced", "torch", lesson, TORCH_STEPS // 2)
    [fast] = contend("paced", ours, lesson, round(CPU_SECONDS * USUAL_RATE))
    what = "Share of a core at 20 steps a second, the agent alone"
    yield (
        what,
        f"{slow:.0%}",
        f"{fast:.1%}",
        f"{slow / fast:.3g}×",
        verdict("under 5%", fast < 0.05),
    )
    share = train_share(lesson.with_name("run"), DEFAULT_TASK, encoder, minutes)
    yield "The same, all of `dtamer train`, with the emulator", "", f"{share:.1%}", "", ""


def train_share(run: Path, task: str, encoder: str, minutes: float) -> float:
    """Teach at full speed, as a full head costs the most. Then go on in real time, and measure."""
    command = [*DTAMER, "train", "--headless", "--feedback", "simulated"]
    first = ["--env", task, "--encoder", encoder, "--out", str(run), "--minutes", str(minutes)]
    subprocess.run(command + first, check=True, capture_output=True)
    command += ["--resume", str(run), "--feedback", "terminal"]
    ours, theirs = pty.openpty()
    train = psutil.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)

    def show() -> bytes:
        if QUESTION.encode() in (text := os.read(ours, 4096)):
            os.write(ours, ANSWER.encode())  # as a real terminal does
        return text

    try:
        while b" left" not in show():  # the status line, so it has started
            pass
        began, before = time.monotonic(), sum(train.cpu_times()[:2])
        while time.monotonic() < began + CPU_SECONDS:
            show()
        return (sum(train.cpu_times()[:2]) - before) / (time.monotonic() - began)
    finally:
        train.kill()
        train.wait()
        os.close(ours)


def disk_rows() -> Iterator[Row]:
    large = installed_bytes("torch", "numpy", "gymnasium", "pygame-ce")
    small = installed_bytes("dtamer")
    target = verdict("under 250 MB", small < 250e6)
    yield "Install on disk", megabytes(large), megabytes(small), f"{large / small:.3g}×", target


def installed_bytes(*names: str) -> int:
    """The disk blocks of these packages and all that they require, without extras."""
    waiting, seen, paths = list(names), set(), set()
    while waiting:
        if (name := canonicalize_name(waiting.pop())) not in seen:
            seen.add(name)
            package = distribution(name)
            paths |= {Path(str(file.locate())) for file in package.files or ()}
            for need in map(Requirement, package.requires or ()):
                if need.marker is None or need.marker.evaluate({"extra": ""}):
                    waiting.append(need.name)
    if "dtamer" in seen:  # an editable install does not list its files
        for part in ("cli", "models", "runtime", "trainer"):
            paths |= set(Path(str(files(f"dtamer.{part}"))).rglob("*"))
    return sum(path.stat().st_blocks * 512 for path in paths if path.exists())


def launch(*args: str | Path | int, **env: str) -> subprocess.Popen:
    command, pipe = [sys.executable, contender.__file__, *map(str, args)], subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=os.environ | env)


def contend(*args: str | Path | int, **env: str) -> list[float]:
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


def main() -> None:
    parts = ["act", "teach", "long", "start", "cpu", "disk"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--encoder", help="one for Bowling")
    parser.add_argument("--minutes", type=float, default=15, help="the length of the lesson")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # the child processes inherit it
    versions = (f"{name} {version(name)}" for name in ("torch", "onnxruntime", "numpy"))
    print(f"{platform.machine()}, Python {platform.python_version()}", *versions, sep=", ")
    print("\n| | Eager torch | dtamer | Ratio | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        lesson = Path(folder, "lesson")
        encoder = args.encoder or pretrain(folder)
        taught = record(lesson, args.minutes, encoder)
        rows: dict[str, Callable[[], Iterator[Row]]] = {
            "act": lambda: act_rows(lesson, taught),
            "teach": lambda: teach_rows(lesson, args.minutes, encoder),
            "long": lambda: long_rows(lesson, args.minutes, encoder),
            "start": lambda: start_rows(encoder),
            "cpu": lambda: cpu_rows(lesson, taught, args.minutes, encoder),
            "disk": disk_rows,
        }
        for part in args.only:
            for row in rows[part]():
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
