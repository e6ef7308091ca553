"""A process of its own for what needs SDL, so that a task's pygame cannot touch it.

A helper is a fresh interpreter that runs one of our modules: nothing is forked or pickled, and the
user's script is not imported again. Messages are lines of JSON on its standard streams. One that
goes down may be followed by a picture's bytes, and replaces any that is still waiting.
"""

import ctypes
import json
import math
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Any

import numpy as np

from dtamer.runtime.control.clock import RealClock
from dtamer.runtime.control.events import Inbox, Kind, Watcher
from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import Frame
from dtamer.runtime.tasks.sdl import window_environment

Message = dict[str, Any]

START_SECONDS, EXIT_SECONDS = 60.0, 1.0
TURN_SECONDS = 0.005  # SDL does not say when a key went down, so this is the error of its time
PULSE_SECONDS = 0.2  # between a helper's signs of life
# Of silence: until a robot is stopped, until a game is, and until the command ends.
ROBOT_SECONDS, GAME_SECONDS, GIVE_UP_SECONDS = 1.0, 3.0, 10.0
MARK = b"\x1e"  # begins a message; any other line is a library's or a traceback's
PR_SET_PDEATHSIG = 1


class Helper:
    """The parent's end. No call but `wait` blocks, whatever has become of the process."""

    def __init__(self, name: str, module: str) -> None:
        self.name = name
        self._incoming: SimpleQueue[Message] = SimpleQueue()
        self._outgoing = _Newest()
        self._last_words = ""
        self._silence, self._asked_at = 0.0, time.monotonic()
        self._ended = False
        path = os.pathsep.join(os.path.abspath(folder) for folder in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=window_environment() | {"PYTHONPATH": path},
            process_group=0,  # Ctrl-C is for the parent, which ends its helpers when it has saved
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        for work, pipe in ((self._read, self._process.stdout), (self._write, self._process.stdin)):
            threading.Thread(target=work, args=[pipe], name="dtamer-helper", daemon=True).start()

    def send(self, message: Message, picture: Frame | None = None) -> None:
        self._outgoing.put((message, picture))

    def wait(self) -> Message:
        """Its first message, which says that it is ready, or why not."""
        try:
            message = self._incoming.get(timeout=START_SECONDS)
        except Empty:
            message = {"ended": f"it did not answer in {START_SECONDS:g} s"}
        if "ended" in message:
            raise InputError(f"{self.name} could not start ({message['ended']}): try again")
        return message

    def receive(self) -> list[Message]:
        """What it has said since the last call. Once all that is given, its end is an error."""
        now, messages = time.monotonic(), []
        # Time in which this process stood still is not the helper's silence.
        self._silence += min(now - self._asked_at, PULSE_SECONDS)
        self._asked_at = now
        if self._ended:
            raise InputError(f"{self.name} has died ({self._last_words})")
        if self._silence > GIVE_UP_SECONDS:
            raise InputError(f"{self.name} has not answered for {GIVE_UP_SECONDS:g} s")
        for _ in range(self._incoming.qsize()):
            messages.append(message := self._incoming.get())
            self._silence, self._ended = 0.0, "ended" in message
        return messages

    def is_silent(self, seconds: float) -> bool:
        return self._ended or self._silence > seconds

    def close(self) -> None:
        self._outgoing.put(_END)
        try:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(EXIT_SECONDS)
        finally:
            self._process.kill()
            self._process.wait()

    def _read(self, pipe: IO[bytes]) -> None:
        said = ""
        with pipe:
            for line in pipe:
                if line.startswith(MARK) and line.endswith(b"\n"):
                    self._incoming.put(json.loads(line[len(MARK) :]))
                else:
                    said = line.decode(errors="replace").strip() or said
        status = self._process.wait()
        self._last_words = f"signal {-status}" if status < 0 else said[:200] or f"status {status}"
        self._incoming.put({"ended": self._last_words})

    def _write(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:  # if it has died, `_read` says so
            while (item := self._outgoing.take(None)) is not _END:
                message, picture = item
                pipe.write(json.dumps([message, np.shape(picture)]).encode() + b"\n")
                if picture is not None:
                    pipe.write(np.ascontiguousarray(picture).data)
                pipe.flush()
            pipe.write(b"\n")  # a task's forked worker may hold the pipe open


class Relay(Watcher):
    """Passes a helper's events on, each at its own time, and stops the task if it falls silent."""

    restless = True

    def __init__(self, helper: Helper, inbox: Inbox, source: str, robot: bool) -> None:
        self.helper, self._inbox, self._source = helper, inbox, source
        self._patience, self._lost = ROBOT_SECONDS if robot else GAME_SECONDS, False
        self._reading = self._stood_at = inbox.clock.now()

    def poll(self) -> None:
        messages = self.helper.receive()
        reading, now = self._inbox.clock.now(), time.monotonic()
        if reading == self._reading:  # as in a pause
            self._stood_at = reading
        self._reading = reading
        for message in messages:
            if "kind" in message and self.is_current(message):
                t = max(reading - max(now - message["t"], 0.0), self._stood_at)
                point = message["point"] and np.array(message["point"], np.float32)
                self._inbox.put(Kind(message["kind"]), self._source, message["value"], t, point)
        if self.helper.is_silent(self._patience) != self._lost:
            self._lost = not self._lost
            self._inbox.put(Kind.LOST, self._source, float(self._lost))

    def is_current(self, message: Message) -> bool:
        return True


class Parent:
    """The helper's end. It ends the process if the parent has gone, even if that is stuck."""

    def __init__(self) -> None:
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        # Its times are time.monotonic's, which all processes share.
        self.inbox = Inbox(RealClock(time.monotonic()))
        self.inbox.clock.set_paused(False)
        self._incoming, self._pulse_at = _Newest(), 0.0
        threading.Thread(target=self._read, daemon=True).start()

    def say(self, **message: Any) -> None:
        os.write(sys.stdout.fileno(), b"\n" + MARK + json.dumps(message).encode() + b"\n")

    def forward(self, **labels: Any) -> None:
        """Send up what is in the inbox."""
        for event in self.inbox.drain():
            point = None if event.point is None else event.point.tolist()
            self.say(kind=event.kind, t=event.t, value=event.value, point=point, **labels)

    def first(self) -> Message:
        """What the parent opens with. Answer it before listening for more."""
        if (item := self._incoming.take(None)) is _END:
            sys.exit()
        return item[0]

    def listen(self) -> tuple[Message, Frame | None] | None:
        """The newest message, if one comes. Call this often: it is the helper's sign of life."""
        if (now := time.monotonic()) >= self._pulse_at:
            self._pulse_at = now + PULSE_SECONDS
            self.say()
        if (item := self._incoming.take(TURN_SECONDS)) is _END:
            sys.exit()
        return item

    def _read(self) -> None:
        pipe = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
        try:
            while line := pipe.readline().strip():
                message, shape = json.loads(line)
                pixels = np.frombuffer(pipe.read(math.prod(shape) if shape else 0), np.uint8)
                self._incoming.put((message, pixels.reshape(shape) if shape else None))
        finally:
            self._incoming.put(_END)
            time.sleep(EXIT_SECONDS)
            os._exit(1)


_END: Any = object()


class _Newest:
    """A queue of one item, in which the new replaces the old."""

    def __init__(self) -> None:
        self._item: Any = None
        self._changed = threading.Condition()

    def put(self, item: Any) -> None:
        with self._changed:
            self._item = item
            self._changed.notify()

    def take(self, seconds: float | None) -> Any:
        with self._changed:
            self._changed.wait_for(lambda: self._item is not None, seconds)
            item, self._item = self._item, None
        return item
