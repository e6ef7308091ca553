"""Teach several runs in real time, each in a process that is killed as test_crash.py plans."""

import json
import multiprocessing
import os
import random
import signal
import sqlite3
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from dtamer.runtime import Agent
from dtamer.runtime.activities import teach as session
from dtamer.runtime.control.events import Kind, Watcher
from dtamer.runtime.storage.runlog import Run, recorder
from dtamer.runtime.tasks import open_task

CATCH = "dtamer/Catch-v0"
ENCODER = Path(__file__).parents[2] / "formats" / "encoder-v1.onnx"


class Person(Watcher):
    """Presses at random, and notes each press at the instant when the window would show it."""

    def __init__(self, inbox, plan, note, arm):
        self.inbox, self.note, self.arm = inbox, note, arm
        self.rng, self.steps_left = random.Random(plan["seed"]), plan["steps"]

    def on_step(self, step):
        if self.rng.random() < 0.4:
            self.inbox.put(Kind.PRESS, "keyboard", self.rng.uniform(-1, 1))
        if self.rng.random() < 0.05:
            self.inbox.put(Kind.UNDO, "keyboard")
        self.steps_left -= 1
        if self.steps_left == 0:
            self.arm()

    def on_event(self, event):
        if event.kind == Kind.PRESS:
            self.note(event.value)


def victim(plan, killer):
    notes = os.open(plan["notes"], os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    countdown, armed = plan["calls"], plan["place"] == "creation"

    def note(value):
        os.write(notes, f"{json.dumps([time.perf_counter(), value])}\n".encode())

    def arm():
        nonlocal armed
        armed = True
        if plan["place"] == "anywhere":
            killer.send(None)

    def trap(*places):
        nonlocal countdown
        if armed and plan["place"] in places and (countdown := countdown - 1) < 0:
            note(None)
            os.kill(os.getpid(), signal.SIGKILL)

    def trapped(function, *places):
        return lambda *args, **options: (trap(*places), function(*args, **options))[1]

    def connect(*args, real=sqlite3.connect, **options):
        database = real(*args, **options)
        database.set_trace_callback(lambda statement: trap("commit", "creation"))
        return database

    sqlite3.connect = connect
    np.lib.format.write_array = trapped(np.lib.format.write_array, "save", "creation")
    os.fsync = trapped(os.fsync, "rename", "creation")  # just before the rename, or just after
    recorder.SAVE_STEPS, recorder.SAVE_SECONDS = 12, 0
    session.open_sources = lambda _, inbox, *a, **k: nullcontext([Person(inbox, plan, note, arm)])
    path, sitting = Path(plan["run"]), session.Sitting(1, ["keyboard"], True)
    if path.exists():
        session.resume(Run(path), sitting)
    else:
        task = open_task(CATCH, 0)
        session.teach(path, task, Agent(ENCODER, task.spec.actions, 0, plan["learner"]), sitting)


def main():
    open_task(CATCH, 0).close()  # import once for all
    context, waiting, processes = multiprocessing.get_context("fork"), {}, []
    for plan in json.loads(sys.argv[1]):
        ours, theirs = context.Pipe()
        processes.append(process := context.Process(target=victim, args=(plan, theirs)))
        process.start()
        theirs.close()
        if plan["place"] == "anywhere":
            waiting[ours] = plan, process
    while waiting:
        for pipe in multiprocessing.connection.wait(waiting):
            plan, process = waiting.pop(pipe)
            time.sleep(plan["seconds"])
            killed = time.perf_counter()
            process.kill()
            process.join()
            with open(plan["notes"], "a") as notes:
                print(json.dumps([killed, None]), file=notes)
    for process in processes:
        process.join()
        assert process.exitcode == -signal.SIGKILL


if __name__ == "__main__":
    main()
