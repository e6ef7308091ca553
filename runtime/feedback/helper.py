"""A helper is a child process for what needs SDL, so that a task's pygame cannot touch it.

The window and the pads each have one. It is sent only the newest of what it is to show, and sends
back events, each with its time, and a heartbeat.
"""

import ctypes
import os
import signal
import sys
import time
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from dtamer.runtime.child import Child, Message, Newest, Packet, Parent
from dtamer.runtime.control.clock import RealClock
from dtamer.runtime.control.events import Inbox, Kind, Watcher
from dtamer.runtime.display.status import Status
from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import Frame
from dtamer.runtime.tasks.sdl import window_environment

START_SECONDS, EXIT_SECONDS = 60.0, 1.0
TURN_SECONDS = 0.005  # SDL does not say when a key went down, so this is the error of its time
HEARTBEAT_SECONDS = 0.2
# Of silence: until a robot is stopped, until a game is, and until the command ends.
ROBOT_SECONDS, GAME_SECONDS, GIVE_UP_SECONDS = 1.0, 3.0, 10.0
PR_SET_PDEATHSIG = 1


class Helper:
    """The loop's end. No call but `wait` and `close` blocks, whatever has become of the process."""

    def __init__(self, name: str, module: str) -> None:
        self.name = name
        self._incoming: SimpleQueue[Packet | None] = SimpleQueue()
        self._silence, self._asked_at = 0.0, time.perf_counter()
        self._ended = False
        self._child = Child(
            module, self._incoming.put, window_environment(), newest_only=True, quiet=True
        )

    def send(self, message: Message, picture: Frame | None = None) -> None:
        if picture is None:
            self._child.send(message)
        else:
            self._child.send(message | {"shape": picture.shape}, picture.tobytes())

    def wait(self) -> Message:
        """Its first message, which says that it is ready, or why not."""
        try:
            if packet := self._incoming.get(timeout=START_SECONDS):
                return packet.message
            cause = self._child.cause
        except Empty:
            cause = f"it did not answer in {START_SECONDS:g} s"
        raise InputError(f"{self.name} could not start ({cause}): try again")

    def receive(self) -> list[Message]:
        """What it has said since the last call. Once all that is given, its end is an error."""
        now = time.perf_counter()
        # Time in which this process stood still is not the helper's silence.
        self._silence += min(now - self._asked_at, HEARTBEAT_SECONDS)
        self._asked_at = now
        if self._ended:
            raise InputError(f"{self.name} has died ({self._child.cause})")
        if self._silence > GIVE_UP_SECONDS:
            raise InputError(f"{self.name} has not answered for {GIVE_UP_SECONDS:g} s")
        if packets := [self._incoming.get() for _ in range(self._incoming.qsize())]:
            self._silence, self._ended = 0.0, packets[-1] is None
        return [packet.message for packet in packets if packet]

    def is_silent(self, seconds: float) -> bool:
        return self._ended or self._silence > seconds

    def close(self) -> None:
        self._child.close(EXIT_SECONDS)


class Relay(Watcher):
    """Passes a helper's events on, each at its own time, and stops the task if it falls silent."""

    restless = True

    def __init__(self, helper: Helper, inbox: Inbox, source: str, status: Status) -> None:
        self.helper, self.status, self._inbox, self._source = helper, status, inbox, source
        self._patience, self._lost = ROBOT_SECONDS if status.robot else GAME_SECONDS, False
        self._reading = self._stood_at = inbox.clock.now()

    def poll(self) -> None:
        messages = self.helper.receive()
        reading, now = self._inbox.clock.now(), time.perf_counter()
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


class Uplink:
    """The helper's end. It ends the process when the loop's has gone, even if this one is stuck."""

    def __init__(self) -> None:
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        # Its times are time.perf_counter's, which all processes share.
        self.inbox = Inbox(RealClock(time.perf_counter()))
        self.inbox.clock.set_paused(False)
        self._incoming, self._heartbeat_at = Newest(), 0.0
        self._parent = Parent(self._hear)

    def say(self, **message: Any) -> None:
        self._parent.send(message)

    def forward(self, **labels: Any) -> None:
        """Send up what is in the inbox."""
        for event in self.inbox.drain():
            point = None if event.point is None else event.point.tolist()
            self.say(kind=event.kind, t=event.t, value=event.value, point=point, **labels)

    def first(self) -> Message:
        """What the loop's end opens with. Answer it before listening for more."""
        return self._take(None).message

    def listen(self) -> tuple[Message, Frame | None] | None:
        """The newest message, if one comes. Call this often, as it sends the heartbeat."""
        if (now := time.perf_counter()) >= self._heartbeat_at:
            self._heartbeat_at = now + HEARTBEAT_SECONDS
            self.say()
        try:
            message, data = self._take(TURN_SECONDS)
        except Empty:
            return None
        return message, np.frombuffer(data, np.uint8).reshape(message["shape"]) if data else None

    def _take(self, seconds: float | None) -> Packet:
        return self._incoming.get(timeout=seconds) or sys.exit()

    def _hear(self, packet: Packet | None) -> None:
        self._incoming.put(packet)
        if packet is None:
            time.sleep(EXIT_SECONDS)
            os._exit(1)
