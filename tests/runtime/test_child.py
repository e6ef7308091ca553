"""Real child processes, which echo what they are sent."""

import asyncio
import signal
from contextlib import closing
from functools import partial
from queue import SimpleQueue

import pytest

from dtamer.runtime.child import Child, Newest, Packet

ECHO = """
import os, sys, time
from queue import SimpleQueue
from dtamer.runtime.child import MARK, Parent

print("half a line, before it listens", end="", flush=True)
heard = SimpleQueue()
parent = Parent(heard.put)
while packet := heard.get():
    print("a task's chatter", sys.stdin.read(), flush=True)
    match packet.message.get("do"):
        case "raise":
            raise OSError("no such luck")
        case "hang":
            time.sleep(600)
        case "die in mid-packet":
            parent._up.write(b"\\n" + MARK + b'[{}, 9]\\nfour')
            parent._up.flush()
            os._exit(3)
    parent.send(*packet)
"""


@pytest.fixture(autouse=True)
def echo(tmp_path, monkeypatch):
    (tmp_path / "echo.py").write_text(ECHO)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.slow
def test_packets_cross_whole_and_in_order_whatever_the_child_prints(capfd):
    sent = [Packet({"n": n, "text": "é\n\x1e"}, bytes(range(256)) * 1000 * n) for n in range(4)]
    heard = SimpleQueue()
    with closing(Child("echo", heard.put)) as child:
        for packet in sent:
            child.send(*packet)
        child.stop()
        child.send({"too": "late"})
        assert list(iter(heard.get, None)) == sent
    assert child.status == 0
    assert capfd.readouterr().err.count("a task's chatter") == 4


@pytest.mark.slow
def test_asyncio_can_talk_with_a_child():
    async def talk():
        heard = asyncio.Queue()
        hear = partial(asyncio.get_running_loop().call_soon_threadsafe, heard.put_nowait)
        with closing(Child("echo", hear)) as child:
            child.send({"n": 1}, b"x")
            answer = await heard.get()
            child.kill()
            return answer, await heard.get(), child.status

    assert asyncio.run(talk()) == (({"n": 1}, b"x"), None, -signal.SIGKILL)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("do", "quiet", "cause"),
    [("raise", True, "OSError: no such luck"), ("die in mid-packet", False, "status 3")],
)
def test_a_child_that_dies_gives_its_cause(do, quiet, cause):
    heard = SimpleQueue()
    with closing(Child("echo", heard.put, quiet=quiet)) as child:
        child.send({"do": do})
        assert heard.get() is None
        child.send({"to": "no one"})
        assert child.cause == cause


def test_a_child_that_hangs_is_killed():
    child = Child("echo", lambda packet: None)
    child.send({"do": "hang"})
    child.close(0.1)
    assert child.cause == "signal 9"


def test_a_queue_can_keep_only_the_newest():
    queue = Newest()
    for number in (1, 2):
        queue.put(Packet({"n": number}))
    assert queue.get().message == {"n": 2} and queue.empty()
