"""examples/ros2_base.py against a mock rosbridge, written from ROSBRIDGE_PROTOCOL.md.

The sockets are real. The example's clock, and so the robot's, moves only when a test turns it.
"""

import asyncio
import base64
import io
import json
import random
import signal
import socket
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from types import NoneType

import pytest
from aiohttp import WSMsgType, web
from click.testing import CliRunner
from PIL import Image

from dtamer.cli.main import main
from dtamer.runtime import Agent, InputError
from dtamer.runtime.control.events import Kind
from dtamer.runtime.feedback.web.server import running
from dtamer.runtime.tasks import factory, open_task
from dtamer.runtime.tasks.options import Options
from dtamer.runtime.userscode import import_file

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[4] / "examples" / "ros2_base.py"
CAMERA, IMAGE = "/camera/image_raw/compressed", "sensor_msgs/msg/CompressedImage"
ZERO, FORWARD, LEFT = (0, 0), (0.15, 0), (0, 0.6)


def until(condition):
    deadline = time.perf_counter() + 60
    while not condition():
        assert time.perf_counter() < deadline
        time.sleep(0.002)


class Bridge:
    """While `stalled` it reads nothing, and while `down` it lets no one connect."""

    def __init__(self):
        self.now, self.skew = 100.0, 1.7e9
        self.stalled = self.down = self.filming = False
        self.twists, self.stamps, self.faults = [], [], []
        self.subscriber = None
        Image.new("RGB", (64, 48), (200, 0, 0)).save(file := io.BytesIO(), "JPEG")
        self.jpeg = base64.b64encode(file.getvalue()).decode()

    async def serve(self, request):
        if self.down:
            raise web.HTTPServiceUnavailable
        await (link := web.WebSocketResponse(autoping=False)).prepare(request)
        self.transport, advertised = request.transport, {}
        async for frame in link:
            while self.stalled:
                await asyncio.sleep(0.002)
            if self.down:
                break
            if frame.type == WSMsgType.PING:
                await link.pong(frame.data)
                continue
            match message := json.loads(frame.data):
                case {"op": "advertise", "topic": topic, "type": kind}:
                    advertised[topic] = kind
                case {"op": "subscribe", "topic": topic} if topic == CAMERA:
                    self.faults += [message] * (message["type"] != IMAGE)
                    self.subscriber = link
                case {"op": "publish", "topic": "/cmd_vel", "msg": twist} if advertised:
                    if advertised["/cmd_vel"] == "geometry_msgs/msg/TwistStamped":
                        stamp, twist = twist["header"]["stamp"], twist["twist"]
                        self.stamps.append(stamp["sec"] + stamp["nanosec"] / 1e9)
                    self.twists.append((twist["linear"]["x"], twist["angular"]["z"]))
                case _:
                    self.faults.append(message)
        return link

    async def publish(self, age=0.0):
        sec, part = divmod(self.now + self.skew - age, 1)
        header = {"stamp": {"sec": int(sec), "nanosec": int(part * 1e9)}, "frame_id": "camera"}
        image = {"header": header, "format": "jpeg", "data": self.jpeg}
        await self.subscriber.send_json({"op": "publish", "topic": CAMERA, "msg": image})

    async def film(self):
        while self.filming:
            await asyncio.sleep(0.01)
            with suppress(AttributeError, ConnectionError):  # no one has subscribed
                await self.publish()

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    def drop(self):
        self.down, self.stalled, self.subscriber = True, False, None
        self.loop.call_soon_threadsafe(self.transport.abort)


@pytest.fixture
def bridge(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    bridge, app = Bridge(), web.Application()
    bridge.example = example = import_file(EXAMPLE)
    example.perf_counter = lambda: bridge.now
    example.CLOSE_SECONDS = 60
    monkeypatch.setattr(factory, "import_file", lambda path: example)
    app.add_routes([web.get("/", bridge.serve)])
    with socket.create_server(("127.0.0.1", 0)) as listener, running(app, listener) as bridge.loop:
        bridge.address = {"host": "127.0.0.1", "port": listener.getsockname()[1]}
        yield bridge
        bridge.stalled = False
    assert not bridge.faults


@pytest.fixture
def filmed(bridge):
    bridge.filming = True
    film = bridge.run(bridge.film())
    yield bridge
    bridge.filming = False
    film.result()


@pytest.fixture
def base(bridge, request):
    base = bridge.example.make(**bridge.address, **getattr(request, "param", {}))

    def see(seconds=0.05, age=0.0):
        """Time passes, and a frame comes."""
        bridge.now += seconds
        bridge.run(bridge.publish(age)).result()
        until(lambda: base.heard_at == bridge.now)
        return base.camera()

    base.see, base.settle = see, lambda: until(lambda: base.link and base.answered == base.sent)
    with closing(base):
        base.settle()
        yield base
        base.stop()


@pytest.mark.parametrize("skew", [1.7e9, -90.0])
def test_a_frame_is_aged_by_its_stamp_whatever_the_robots_clock_reads(skew, bridge, base):
    bridge.skew = skew
    frame, _ = base.see()
    assert frame.shape == (48, 64, 3) and frame[0, 0, 0] > 190 and base.camera() is None
    assert base.see(0.3, age=0.2) is not None
    for age in (0.3, 0.45):  # they fall behind
        assert base.see(0.2, age) is None and base.apply("forward") == "forward"
        base.settle()
    for _ in range(100):  # and are not taken for fresh just because they stay so
        assert base.see(0.1, age=0.55) is None and base.apply("forward") == "stop"
    base.settle()
    assert bridge.twists == [ZERO, FORWARD, FORWARD, *[ZERO] * 100]
    assert base.see() is not None and base.apply("left") == "left"


def test_clocks_that_drift_apart_do_not_stop_it(bridge, base):
    for _ in range(60):
        bridge.skew -= 0.03  # 500 parts in a million, for an hour
        assert base.see(60) is not None


@pytest.mark.parametrize("seed", range(5))
def test_after_a_stall_one_old_move_at_most_arrives_and_then_zeros(seed, bridge, base):
    """Frames keep coming, which makes it the harder case."""
    draw = random.Random(seed)
    for _ in range(3):
        base.settle()
        bridge.stalled, before = True, len(bridge.twists)
        for _ in range(draw.randrange(7, 40)):
            seen, taken = base.see(), base.apply(draw.choice(["forward", "left", "right"]))
        assert seen is None and taken == "stop"
        bridge.stalled = False
        base.settle()
        assert set(bridge.twists[before + 1 :]) == {ZERO}


def test_what_a_dropped_link_did_not_carry_is_not_sent_on_the_next(bridge, base):
    base.see()
    base.apply("forward")
    base.settle()
    bridge.drop()
    until(lambda: base.link is None)
    assert {base.apply("left") for _ in range(10)} == {"stop"}
    bridge.down = False
    base.settle()
    assert bridge.twists == [ZERO, FORWARD, ZERO]
    assert base.see() is not None and base.apply("left") == "left"
    base.settle()
    assert bridge.twists[-1] == LEFT


@pytest.mark.parametrize("base", [{"stamped": True}], indirect=True)
def test_a_stamped_twist_is_by_the_robots_clock(bridge, base):
    base.see()
    base.apply("forward")
    base.settle()
    assert bridge.twists[-1] == FORWARD
    assert bridge.stamps[-1] == pytest.approx(bridge.now + bridge.skew, abs=1e-3)


def test_a_last_stop_that_does_not_arrive_is_told(filmed, bench):
    task = open_task(str(EXAMPLE), 0, Options(env_args=filmed.address))
    task.apply(1)
    until(lambda: FORWARD in filmed.twists)
    filmed.stalled, filmed.example.CLOSE_SECONDS = True, 0
    with pytest.raises(InputError, match="may still be moving"):
        task.close()


@pytest.mark.parametrize("ending", ["quit", "SIGTERM", "exception", "stalled loop"])
def test_every_stop_of_a_command_sends_a_zero(ending, filmed, bench):
    def end():
        on(FORWARD)()
        if ending == "stalled loop":
            bench.now += 0.5
            until(lambda: filmed.twists[-1] == ZERO)
        if ending == "exception":
            raise ZeroDivisionError
        signal.raise_signal(signal.SIGTERM) if ending == "SIGTERM" else bench.send(Kind.QUIT)()

    def on(twist, *events):
        def act():
            until(lambda: opened[0].answered == opened[0].sent)
            assert filmed.twists[-1] == twist
            for event in events:
                bench.send(*event)()

        return act

    opened, make = [], filmed.example.make
    filmed.example.make = lambda **address: opened.append(make(**address)) or opened[0]
    Agent("encoders/any.onnx", ["stop", "forward", "left", "right"]).save("base.npz")
    go, release, pause = (Kind.GUIDE, 1), (Kind.STOP, 0), (Kind.PAUSE, 0)
    script = [on(ZERO, go), on(FORWARD, (Kind.STOP, 1)), on(ZERO, release), on(FORWARD, pause)]
    script += [on(ZERO, pause), on(FORWARD, (Kind.LOST, 1)), on(ZERO, release, go)]
    bench.script = dict(enumerate([*script, end], 1))
    address = [f"--env-arg={key}={value}" for key, value in filmed.address.items()]
    result = CliRunner().invoke(main, ["run", "base.npz", "--env", str(EXAMPLE), *address])
    assert isinstance(result.exception, ZeroDivisionError if ending == "exception" else NoneType)
    assert filmed.twists[0] == filmed.twists[-1] == ZERO
