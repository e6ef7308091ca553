"""Compare a short run with a long one: time a step, memory, size on disk and time to resume.

    python benchmarks/long_run.py [--learner NAME] [--env ID] [--minutes 15 150]

Each run is taught by the task's simulated trainer, in virtual time, in a process of its own.
That process ends as in a crash, and `dtamer train --resume` then takes one more step. Unix only.
"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from dtamer.runtime.activities.defaults import new_agent, open_to_teach
from dtamer.runtime.activities.teach import Sitting, teach
from dtamer.runtime.control.events import Step, Watcher
from dtamer.runtime.specs import USUAL_RATE
from dtamer.runtime.tasks import DEFAULT_TASK
from dtamer.runtime.tasks.options import Options

TIMED_STEPS = 6000  # the last five minutes
RSS_BYTES = 1 if sys.platform == "darwin" else 1024


class Meter(Watcher):
    """Times whole turns of the loop: task, trainer, agent and log. Also the agent's part."""

    def __init__(self, steps: int, results: Connection) -> None:
        self._left, self._results = steps, results
        self._times: list[float] = []
        self._parts: list[float] = []
        self._part = 0.0

    def timed(self, method: Callable) -> Callable:
        def call(*args):
            start = time.perf_counter()
            result = method(*args)
            self._part += time.perf_counter() - start
            return result

        return call

    def on_step(self, step: Step) -> None:
        self._left -= 1
        if self._left <= TIMED_STEPS:
            self._times.append(time.perf_counter())
            self._parts.append(self._part * 1000)
        self._part = 0.0
        if not self._left:
            turns = np.diff(self._times) * 1000
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_BYTES
            self._results.send(
                (turns.mean(), *np.percentile([turns, self._parts[1:]], 99, 1), peak)
            )
            os._exit(0)


def teach_and_crash(run: Path, env: str, learner: str, minutes: float, results: Connection) -> None:
    with open_to_teach(env, None, 0, Options()) as (task, encoder):
        agent = new_agent(task, encoder, 0, learner)
        meter = Meter(round(minutes * 60 * USUAL_RATE), results)
        agent.act, agent.feedback = meter.timed(agent.act), meter.timed(agent.feedback)
        teach(run, task, agent, Sitting(minutes, ["simulated"], True), [meter])


def measure(env: str, learner: str, minutes: float) -> dict[str, float]:
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder:
        run, (ours, theirs) = Path(folder, "run"), context.Pipe()
        process = context.Process(target=teach_and_crash, args=(run, env, learner, minutes, theirs))
        process.start()
        theirs.close()
        mean, slow, slow_agent, peak = ours.recv()
        process.join()
        program = [sys.executable, "-c", "from dtamer.cli.main import main; main()"]
        start = time.perf_counter()
        with subprocess.Popen(
            [*program, "train", "--resume", run, "--minutes", "0.0005"], stdout=subprocess.PIPE
        ) as resumed:
            assert resumed.stdout and resumed.stdout.readline(), "the run did not resume"
            seconds = time.perf_counter() - start  # it prints that line at its first step
            resumed.stdout.read()
            usage = os.wait4(resumed.pid, 0)[2]
        return {
            "Mean step, last 5 minutes (ms)": mean,
            "99th percentile of those (ms)": slow,
            "The same, for the agent with its updates alone (ms)": slow_agent,
            "Peak resident memory (MB)": peak / 1e6,
            "Log a quarter hour (MB)": (run / "log.sqlite").stat().st_size / 1e6 * 15 / minutes,
            "Agent file (MB)": (run / "agent.npz").stat().st_size / 1e6,
            "Resume after a crash, to the first step (s)": seconds,
            "Peak resident memory of the resume (MB)": usage.ru_maxrss * RSS_BYTES / 1e6,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--env", default=DEFAULT_TASK)
    parser.add_argument("--learner", help="left out: the default")
    parser.add_argument("--minutes", type=float, nargs="+", default=[15, 150])
    args = parser.parse_args()
    columns = [measure(args.env, args.learner, minutes) for minutes in args.minutes]
    print("| |", *(f"{minutes:g} minutes |" for minutes in args.minutes))
    print("|---" * (1 + len(columns)) + "|")
    for name in columns[0]:
        print(f"| {name} |", *(f"{column[name]:.3g} |" for column in columns))


if __name__ == "__main__":
    main()
