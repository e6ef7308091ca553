"""Set dtamer beside the paper's network in eager torch, on Bowling and a camera, on one core each.

    python benchmarks/speed.py [--encoder FILE] [--minutes 15] [--only act teach ...]
    python benchmarks/speed.py --only camera [--footage VIDEO] [--camera-encoder FILE]

Each side runs in a process of its own, and times are CPU time. Both get the same lesson: the frames
and presses of one run with the simulated trainer. Left out, the encoder is pretrained first, and
gets its default learner. filmed.py has the camera's lesson. Needs Linux and the dev extra.
"""

import argparse
import os
import platform
import pty
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache
from importlib.metadata import version
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is not compiled each start

import contender
import filmed
import numpy as np
import psutil
import torch
from contest import Lesson, Row, contend, faster, megabytes, take_turns, verdict
from install_size import installed_bytes

from dtamer.runtime import Agent
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.encoders.preprocess import preprocess
from dtamer.runtime.feedback.simulated import Simulated
from dtamer.runtime.feedback.terminal import ANSWER, QUESTION
from dtamer.runtime.specs import USUAL_RATE
from dtamer.runtime.tasks import DEFAULT_TASK, open_task
from dtamer.trainer.encoders.autoencoder import Autoencoder
from dtamer.trainer.encoders.checkpoint import Checkpoint
from dtamer.trainer.export.encoder import export

START_ROUNDS = 3
CPU_SECONDS = 40  # which takes in a save of the agent
TORCH_STEPS = 400  # its steps all cost the same and its memory only grows, so few flatter it
# By default glibc hands torch's activations back to the kernel after each frame, and faults them in
# again for the next. This stops that.
KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
DTAMER = [sys.executable, "-c", "from dtamer.cli.main import main; main()"]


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
    eager, kept, tuned, fast, alone, equal = take_turns(sides, lesson)
    yield faster("`Agent.act`, learning off", eager, fast, 100)
    yield faster("The same, with `--teach-by actions`", eager, alone, 100)
    yield faster("The same, the paper's network on both sides", eager, equal)
    yield faster("The same, torch with malloc tuned", kept, fast)
    yield faster("The same, torch with malloc and network tuned", tuned, fast)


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
    slow, _ = contend("paced", "torch", lesson, TORCH_STEPS // 2, USUAL_RATE)
    fast, _ = contend("paced", ours, lesson, round(CPU_SECONDS * USUAL_RATE), USUAL_RATE)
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
        began, before = time.perf_counter(), sum(train.cpu_times()[:2])
        while time.perf_counter() < began + CPU_SECONDS:
            show()
        return (sum(train.cpu_times()[:2]) - before) / (time.perf_counter() - began)
    finally:
        train.kill()
        train.wait()
        os.close(ours)


def camera_rows(
    folder: Path, footage: str | None, encoder: str | None, minutes: float
) -> Iterator[Row]:
    """The share of a core and the memory are those of a taught agent that goes on learning."""
    lesson, seconds = folder / "filmed", min(CPU_SECONDS, 60 * minutes)
    with lesson.open("wb") as file:
        ours = filmed.teach(folder, footage, encoder, minutes, [Lesson(file, seconds)])
    sides = [("torch", {}), ("torch", KEEP_MEMORY), ("tuned", KEEP_MEMORY), (ours, {})]
    eager, kept, tuned, fast = take_turns(sides, lesson)
    yield faster("`Agent.act` on a 640×480 camera, learning off", eager, fast, 30)
    yield faster("The same, torch with malloc tuned", kept, fast)
    yield faster("The same, torch with malloc and network tuned", tuned, fast)
    steps = round(seconds * filmed.RATE)
    busy, large = contend("paced", "torch", lesson, steps // 4, filmed.RATE)
    share, small = contend("paced", ours, lesson, steps, filmed.RATE)
    what = f"Share of a core at {filmed.RATE} camera frames a second, the agent alone"
    target = verdict("under 3%", share < 0.03)
    yield what, f"{busy:.0%}", f"{share:.1%}", f"{busy / share:.3g}×", target
    target = verdict("under 120 MB", small < 120e6)
    yield "Its peak memory", megabytes(large), megabytes(small), f"{large / small:.3g}×", target


def disk_rows() -> Iterator[Row]:
    large = installed_bytes("torch", "numpy", "gymnasium", "pygame-ce")
    small = installed_bytes("dtamer")
    target = verdict("under 250 MB", small < 250e6)
    yield "Install on disk", megabytes(large), megabytes(small), f"{large / small:.3g}×", target


def main() -> None:
    parts = ["act", "teach", "long", "start", "cpu", "disk", "camera"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--encoder", help="one for Bowling")
    parser.add_argument("--footage", metavar="VIDEO", help="left out: photographs, panned across")
    parser.add_argument("--camera-encoder", help="one for 640x480 frames, or general")
    parser.add_argument("--minutes", type=float, default=15, help="the length of the lesson")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # the child processes inherit it
    versions = (f"{name} {version(name)}" for name in ("torch", "onnxruntime", "numpy"))
    print(f"{platform.machine()}, Python {platform.python_version()}", *versions, sep=", ")
    print("\n| | Eager torch | dtamer | Ratio | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        lesson = Path(folder, "lesson")
        encoder = cache(lambda: args.encoder or pretrain(folder))  # only if a part needs it

        @cache
        def taught() -> tuple[Path, Agent]:
            return lesson, record(lesson, args.minutes, encoder())

        rows: dict[str, Callable[[], Iterator[Row]]] = {
            "act": lambda: act_rows(*taught()),
            "teach": lambda: teach_rows(taught()[0], args.minutes, encoder()),
            "long": lambda: long_rows(taught()[0], args.minutes, encoder()),
            "start": lambda: start_rows(encoder()),
            "cpu": lambda: cpu_rows(*taught(), args.minutes, encoder()),
            "disk": disk_rows,
            "camera": lambda: camera_rows(
                Path(folder), args.footage, args.camera_encoder, args.minutes
            ),
        }
        for part in args.only:
            for row in rows[part]():
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
