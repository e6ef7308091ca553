"""Whether this computer holds 20 steps a second while it is taught."""

import platform
import time
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from dtamer.runtime.activities.defaults import new_agent
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.control.clock import Clock, RealClock, VirtualClock
from dtamer.runtime.control.events import Inbox, Kind, Step, Watcher
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.feedback.simulated import Simulated
from dtamer.runtime.specs import USUAL_RATE
from dtamer.runtime.storage.runlog import Recorder
from dtamer.runtime.storage.runlog.format import describe_task
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.interface import Task

TASK, ENCODER = "dtamer/Catch-v0", "catch"
STEP_SECONDS = 1 / USUAL_RATE
RUSHED_STEPS, RUSHED_SECONDS = 3600, 10.0  # at full speed, whichever comes first
PACED_SECONDS = 5.0
MIN_SHARE = 0.97  # of the steps that are due; any desktop drops one now and then


class _Stopwatch(Watcher):
    """Notes the wall time of each step, and ends the loop after `steps` or `seconds`."""

    def __init__(self, inbox: Inbox, steps: float, seconds: float) -> None:
        self.times: list[float] = []
        self._inbox, self._steps, self._seconds = inbox, steps, seconds

    def on_step(self, step: Step) -> None:
        self.times.append(time.perf_counter())
        if len(self.times) > self._steps or self.times[-1] - self.times[0] >= self._seconds:
            self._inbox.put(Kind.QUIT, "bench")


def bench() -> dict[str, Any]:
    """Teach the built-in task into a run that is thrown away: at full speed, then in real time."""
    with closing(open_task(TASK, 0)) as task, TemporaryDirectory() as folder:
        agent = new_agent(task, ENCODER, 0)
        recorder = Recorder.create(Path(folder, "run"), describe_task(task), agent)
        try:
            virtual = VirtualClock()
            rushed = _gaps(agent, task, recorder, virtual, RUSHED_STEPS, RUSHED_SECONDS)
            real, cpu = RealClock(virtual.now() + STEP_SECONDS), time.process_time()
            paced = _gaps(agent, task, recorder, real, np.inf, PACED_SECONDS)
            cpu = time.process_time() - cpu
        finally:
            recorder.release()
    rate, slow = float(1 / paced.mean()), float(np.percentile(rushed, 99))
    return {
        "holds": rate >= MIN_SHARE / STEP_SECONDS and slow < STEP_SECONDS,
        "steps_per_second": rate,
        "jitter_p99_ms": 1000 * float(np.percentile(abs(paced - STEP_SECONDS), 99)),
        "cpu_percent": 100 * cpu / float(paced.sum()),
        "step_mean_ms": 1000 * float(rushed.mean()),
        "step_p99_ms": 1000 * slow,
        "task": TASK,
        "learner": agent.settings["learner"],
        "machine": platform.machine(),
        "onnxruntime": version("onnxruntime"),
    }


def _gaps(
    agent: Agent, task: Task, recorder: Recorder, clock: Clock, steps: float, seconds: float
) -> np.ndarray:
    """The seconds from each step to the next, over one sitting."""
    inbox = Inbox(clock)
    stopwatch = _Stopwatch(inbox, steps, seconds)
    recorder.start(clock.now())
    Loop(agent, task, inbox, [recorder, Simulated(inbox, task, 0), stopwatch]).run()
    return np.diff(stopwatch.times)
