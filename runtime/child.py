"""The one way to run a module of ours in a child process, and to talk with it.

A child is a fresh interpreter: nothing is forked or pickled, and the user's script is not imported
again. Packets go both ways on its standard streams. Each is a message, which is a dict that JSON
can hold, and any bytes that go with it, such as a picture.

Each end passes what it hears to a function, on a thread of its own, and then None at the end:

    heard = SimpleQueue()                          heard = SimpleQueue()
    child = Child("dtamer.x.y", heard.put)         parent = Parent(heard.put)
    child.send({"do": "this"})                     while packet := heard.get():
    message, data = heard.get()                        parent.send({"did": "that"}, data)
    child.close(seconds=1)

Of a `Child`'s methods only `close` waits, so from asyncio call that by `asyncio.to_thread`.
"""

import json
import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from queue import Queue
from typing import IO, Any, NamedTuple

Message = dict[str, Any]

MARK = b"\x1e"  # begins a packet's line; any other line was printed


class Packet(NamedTuple):
    message: Message
    data: bytes = b""


class Newest(Queue[Packet | None]):
    """A queue in which each packet replaces the last."""

    def _init(self, maxsize: int) -> None:
        self.queue = deque(maxlen=1)


class Child:
    """The parent's end. `hear` gets its None once the process has ended.

    With `newest_only`, a packet replaces any that is still waiting to be sent. What a child prints
    goes to our standard error, unless it is `quiet`. Then its last line is kept for `cause`, and
    it must send only short packets, as they share a pipe with its prints.
    """

    def __init__(
        self,
        module: str,
        hear: Callable[[Packet | None], object],
        environment: Mapping[str, str] = os.environ,
        *,
        newest_only: bool = False,
        quiet: bool = False,
    ) -> None:
        self._outgoing = Newest() if newest_only else Queue[Packet | None]()
        self._printed = deque[str](maxlen=1 if quiet else 0)
        path = os.pathsep.join(os.path.abspath(folder) for folder in sys.path)
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if quiet else None,
            env={**environment, "PYTHONPATH": path},
            process_group=0,  # Ctrl-C is for the parent, which ends its children in good order
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        _start_thread(self._listen, process.stdout, hear)
        _start_thread(self._speak, process.stdin)

    @property
    def status(self) -> int | None:
        """Its exit status, once `hear` has had its None or `close` has returned."""
        return self._process.returncode

    @property
    def cause(self) -> str:
        """Why it ended: "signal 9", "status 1", or the last line that it printed."""
        status, last_line = self.status or 0, "".join(self._printed)[:200]
        return f"signal {-status}" if status < 0 else last_line or f"status {status}"

    def send(self, message: Message, data: bytes = b"") -> None:
        """This never waits or fails, whatever has become of the process."""
        self._outgoing.put(Packet(message, data))

    def stop(self) -> None:
        """Ask it to end: it hears None, after all that was sent."""
        self._outgoing.put(None)

    def kill(self) -> None:
        self.stop()
        self._process.kill()

    def close(self, seconds: float = 0.0) -> None:
        """Ask it to end, and kill it if it has not in that time."""
        self.stop()
        try:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(seconds)
        finally:
            self._process.kill()
            self._process.wait()

    def _listen(self, pipe: IO[bytes], hear: Callable[[Packet | None], object]) -> None:
        with pipe, suppress(RuntimeError):  # which `hear` raises if its asyncio loop has closed
            for packet in _read(pipe, self._printed.append):
                hear(packet)
            self._process.wait()
            hear(None)

    def _speak(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:  # if it has died, `_listen` says so
            while packet := self._outgoing.get():
                _write(pipe, packet)
            pipe.write(MARK + b"\n")  # closing is not enough: a task's fork may hold the pipe open


class Parent:
    """The child's end. `hear` gets its None when the parent asks the child to end, or dies.

    It takes the standard streams for itself, so that code which prints or asks cannot come between.
    """

    def __init__(self, hear: Callable[[Packet | None], object]) -> None:
        down, self._up = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        _start_thread(self._listen, down, hear)

    def send(self, message: Message, data: bytes = b"") -> None:
        """Call this from one thread. It waits while the pipe is full, and never fails."""
        with suppress(OSError):  # if the parent has died, `_listen` says so
            _write(self._up, Packet(message, data))

    def _listen(self, pipe: IO[bytes], hear: Callable[[Packet | None], object]) -> None:
        try:
            for packet in _read(pipe):
                hear(packet)
        finally:
            hear(None)


def _write(pipe: IO[bytes], packet: Packet) -> None:
    """The first newline ends any line that was left half printed."""
    pipe.write(b"\n" + MARK + json.dumps([packet.message, len(packet.data)]).encode() + b"\n")
    pipe.write(packet.data)
    pipe.flush()


def _read(pipe: IO[bytes], printed: Callable[[str], object] = print) -> Iterator[Packet]:
    """Until a bare MARK, or a packet that a death has cut short."""
    for line in pipe:
        if not line.startswith(MARK):
            if text := line.decode(errors="replace").strip():
                printed(text)
            continue
        try:
            message, size = json.loads(line.removeprefix(MARK))
        except ValueError:
            return
        if len(data := pipe.read(size)) < size:
            return
        yield Packet(message, data)


def _start_thread(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, name="dtamer-pipe", daemon=True).start()
