import asyncio
import http.client
import io
import json
import math
import socket
import time
import tomllib
from contextlib import closing, nullcontext, redirect_stdout, suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import cv2
import ifaddr
import numpy as np
import pytest
import websocket
from aiohttp.test_utils import make_mocked_request
from aiohttp.web import HTTPForbidden

from dtamer.runtime import InputError
from dtamer.runtime.control.events import Kind
from dtamer.runtime.display.status import Status
from dtamer.runtime.feedback import web
from dtamer.runtime.feedback.web import link as links
from dtamer.runtime.feedback.web import remote, server, stream


def link(rig, url=None, **options):
    address = (url or rig.url).replace("http", "ws").replace("/?", "/link?")
    options |= {"timeout": 30, "http_no_proxy": ["127.0.0.1"]}
    return rig.stack.enter_context(closing(websocket.create_connection(address, **options)))


def message(say, at=0.0):
    return json.dumps({"say": say, "at": at})


def get(url):
    parts = urlsplit(url)
    with closing(http.client.HTTPConnection(parts.netloc, timeout=30)) as connection:
        connection.request("GET", f"{parts.path}?{parts.query}")
        response = connection.getresponse()
        return response.status, response.read().decode()


def test_it_serves_on_loopback_and_the_qr_code_holds_the_address(rig, capsys):
    """OpenCV misses about one sound code in a hundred, so it reads that of a fixed address."""
    rig.open("web")
    assert urlsplit(rig.url).hostname == "127.0.0.1"
    capsys.readouterr()
    web._announce([rig.url])
    assert capsys.readouterr().out in rig.printed
    web._announce([url := "http://127.0.0.1:8000/?token=0123456789abcdefghijkl"])
    rows = [row for row in capsys.readouterr().out.splitlines() if row.startswith("█")]
    light = [[char in half for char in row] for row in rows for half in ("█▀", "█▄")]
    picture = np.pad(np.kron(light, np.full((8, 8), 255)), 32, constant_values=255)
    assert cv2.QRCodeDetector().detectAndDecode(picture.astype(np.uint8))[0] == url


def test_a_terminal_that_is_not_utf_8_gets_the_code_and_the_address_too(rig):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "latin-1")) as screen:
        rig.open("web")
    code, _, rest = screen.buffer.getvalue().partition(b"Open ")
    assert len(code.splitlines()) == 33 and get(rest.split()[0].decode())[0] == 200


def test_on_every_network_it_offers_the_addresses_that_a_phone_can_reach(monkeypatch):
    addresses = ["127.0.0.1", "169.254.3.4", ("fe80::1", 0, 2), "192.168.1.7"]
    card = ifaddr.Adapter("wlan0", "wlan0", [ifaddr.IP(ip, 24, "wlan0") for ip in addresses])
    monkeypatch.setattr(ifaddr, "get_adapters", lambda: [card])
    assert web.reachable(web.EVERYWHERE) == ["192.168.1.7"]


def test_the_page_and_the_link_need_the_token_and_the_link_its_own_origin(rig):
    rig.open("web")
    status, page = get(rig.url)
    assert status == 200 and "STOP" in page and "://" not in page
    base = rig.url.partition("?")[0]
    for url in (f"{base}?", f"{base}?token=", rig.url[:-1], f"{base}?token=%C3%A9"):
        assert get(url)[0] == 403
        with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
            link(rig, url)
    for origin in ({"origin": "http://127.0.0.1:1"}, {"origin": "null"}, {"suppress_origin": True}):
        with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
            link(rig, **origin)


@pytest.mark.parametrize(
    ("host", "origin", "same"),
    [
        ("lab.test:443", "https://lab.test", True),
        ("Lab.test:80", "http://lab.test", True),
        ("[::1]:443", "https://[::1]", True),
        ("lab.test", "https://lab.test:443", True),
        ("lab.test:443", "http://lab.test", False),
        ("lab.test:8443", "https://lab.test", False),
        ("lab.test", "https://lab.test:8443", False),
    ],
)
def test_a_proxy_may_add_the_usual_port(host, origin, same):
    request = make_mocked_request("GET", "/link", {"Host": host, "Origin": origin})
    with nullcontext() if same else pytest.raises(HTTPForbidden):
        stream.check_origin(request)


def test_one_page_too_many_is_refused(rig, monkeypatch):
    monkeypatch.setattr(stream, "GIVE_UP_SECONDS", 60)
    rig.open("web")
    for _ in range(server.MAX_PAGES):
        link(rig)
    with pytest.raises(websocket.WebSocketBadStatusException, match="503"):
        link(rig)


BAD_MESSAGES = [
    message("good") + " " * stream.MAX_MESSAGE_BYTES,
    *("{", "[]", '{"say": "good"}', '{"say": "good", "at": NaN}', '{"say": [], "at": 0}'),
    *(message(say) for say in ("better", 3, 0.5, True)),
    *(f'{{"say": 1, "at": 0, {more}}}' for more in ('"n": "1"', '"from": NaN', '"held": [3]')),
    *(f'{{"say": "good", "at": 0, "seen": {seen}}}' for seen in ("NaN", "null")),
]


@pytest.mark.parametrize("text", BAD_MESSAGES, ids=range(len(BAD_MESSAGES)))
def test_a_bad_message_teaches_nothing_and_stops_the_robot(rig, monkeypatch, text):
    monkeypatch.setattr(stream, "LOST_SECONDS", 60)
    rig.open("web")
    page = link(rig)
    page.send(message("beat"))
    page.send(text)
    rig.run(iter([lambda: (Kind.STOP, 1) in rig.said]))
    assert rig.said == [("lost", 1), (Kind.STOP, 1)]


def test_a_flood_is_cut_off(rig, monkeypatch):
    monkeypatch.setattr(stream, "LOST_SECONDS", 60)
    for module in (remote, links, stream):
        monkeypatch.setattr(module, "perf_counter", lambda: 0.0)
    rig.open("web")
    page = link(rig)
    with suppress(OSError):
        for _ in range(3 * stream.MAX_RATE):
            page.send(message("good"))
    rig.run(iter([lambda: (Kind.STOP, 1) in rig.said]))
    assert rig.said == [("press", 1)] * stream.MAX_RATE + [("lost", 1), (Kind.STOP, 1)]


def test_a_page_that_falls_silent_stops_the_robot_and_is_still_heard(rig, monkeypatch):
    monkeypatch.setattr(stream, "LOST_SECONDS", 0.05)
    rig.open("web")
    page = link(rig)

    def script():
        page.send(message("undo"))
        yield lambda: (Kind.STOP, 1) in rig.said
        assert not rig.robot.moving
        page.send(message("good"))
        yield rig.hears(Kind.PRESS, 1)

    rig.run(script())
    assert ("lost", 1) in rig.said


def test_a_client_of_the_first_release_still_works(rig, monkeypatch):
    monkeypatch.setattr(stream, "LOST_SECONDS", 60)
    monkeypatch.setattr(remote, "STALE_SECONDS", 60)
    monkeypatch.setattr(remote, "PULSE_SECONDS", 0)  # or virtual time outruns the state
    rig.open("web")
    page = link(rig)

    def script():
        for say in ("beat", "good", "good", 2):
            page.send(message(say))
        yield lambda: rig.steps and rig.steps[-1].guided
        time.sleep(0.05)  # for the report to reach the server's thread
        page.send(message("beat"))
        replies = []
        while sum(isinstance(reply, str) for reply in replies) < 2:
            replies.append(page.recv())
        assert any(reply[:2] == b"\xff\xd8" for reply in replies)  # a JPEG
        released = {"actions": ["idle", "left", "right"], "teaching": True, "presses_only": False}
        released |= {"paused": False, "stopped": False, "good": 2, "bad": 0, "notice": [2, "Good"]}
        released |= {"doing": "Guided: right", "score": "", "time_left": ""}
        assert released.items() <= json.loads(replies[-1]).items()

    rig.run(script())


def test_every_file_of_the_page_is_packaged():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())
    patterns = ["*.py", *project["tool"]["setuptools"]["package-data"]["*"]]
    names = [file for file in Path(web.__file__).parent.iterdir() if file.is_file()]
    assert names and all(any(map(file.match, patterns)) for file in names)


class Phone:
    """Its clock is 5000 s ahead of the wall's, and its quickest message takes 10 ms."""

    def __init__(self, rig):
        self.wall, self.ahead, self.inbox, self.feed = 0.0, 5000, rig.inbox, links.Feed()
        for module in (remote, links, stream):
            rig.monkeypatch.setattr(module, "perf_counter", lambda: self.wall)
        status = Status(self.inbox, rig.robot, rig.agent, 60)
        self.remote = remote.Remote(self.feed.told, self.feed.take, self.inbox, status)
        self.inbox.clock.set_paused(False)
        self.wait(10)
        self.connect()

    def connect(self, name="mine"):
        self.stream = stream.Stream(make_mocked_request("GET", f"/link?page={name}"))
        self.stream.join(self.feed)
        self.say("beat", self.wall - 0.01, **{"from": 1})

    def wait(self, seconds):
        for _ in range(round(seconds * 20)):
            self.wall += 0.05
            self.inbox.clock.nap(self.inbox.clock.now() + 0.05, 0.05)
            self.remote.poll()

    def say(self, what, made, **more):
        self.stream._hear({"say": what, "at": 1000 * (made + self.ahead), **more})
        self.remote.poll()
        events = self.inbox.drain()
        for event in events:
            self.remote.on_event(event)
        return events

    def answers(self, name="mine"):
        self.remote.poll()
        return [*self.feed.page(name).answers]


def test_a_late_press_keeps_the_time_at_which_it_was_made(rig):
    phone = Phone(rig)
    phone.wait(3)
    assert phone.say("good", made=10.5)[0].t == pytest.approx(10.51)
    assert phone.say("bad", made=99)[0].t == pytest.approx(13)  # and never one to come


def test_a_page_that_says_what_it_showed_is_spared_the_links_delay(rig):
    phone = Phone(rig)
    phone.wait(3)
    assert phone.say("good", 12.5, seen=12.1, age=100)[0].t == pytest.approx(12.2)
    assert phone.say("good", 12.5, seen=99, age=0)[0].t == pytest.approx(12.51)
    assert not phone.say("good", 12.5, seen=2.9, age=0)
    phone.remote._status.robot = True  # which the person watches, and not its picture
    assert phone.say("good", 12.5, seen=12.1, age=100)[0].t == pytest.approx(12.51)


def test_it_keeps_it_when_the_clock_has_been_stopped_since(rig):
    phone = Phone(rig)
    phone.wait(1)
    phone.inbox.clock.set_paused(True)
    phone.wait(4)
    phone.connect()
    assert phone.say("good", made=10.5)[0].t == pytest.approx(10.51)
    assert phone.say("good", made=13)[0].t == pytest.approx(11)
    phone.wait(600)
    assert phone.say("good", made=10.5, seen=10.4, age=50)[0].t == pytest.approx(10.45)


def test_a_late_message_may_press_stop_or_let_go_and_nothing_else(rig):
    phone = Phone(rig)
    phone.wait(3)
    heard = [event for say in (1, -1, *remote.BUTTONS) for event in phone.say(say, 11)]
    said = [(event.kind, event.value) for event in heard]
    assert said == [("guide", -1), ("press", 1), ("press", -1), (Kind.STOP, 1)]


def test_a_numbered_press_counts_once_and_is_answered_on_any_connection(rig):
    phone = Phone(rig)
    assert len(phone.say("good", 9.99, n=1)) == 1
    phone.wait(11)
    phone.connect()
    assert not phone.say("good", 9.99, n=1) and not phone.say("bad", 10.5, n=2)
    assert len(phone.say("bad", 11.5, n=3)) == 1
    assert dict(phone.answers()) == {1: True, 2: False, 3: True}
    phone.connect("reloaded")
    assert not phone.say("bad", 0, n=3, page="mine", seen=20)
    assert len(phone.say("bad", 0, n=4, page="mine", seen=20)) == 1
    assert phone.answers("reloaded") == [(3, True), (4, True)]
    phone.connect("another")
    assert len(phone.say("good", phone.wall, n=1)) == 1


def test_a_press_is_answered_only_once_it_is_on_disk(rig):
    phone, written = Phone(rig), []
    phone.remote.on_logging(Path("run"), lambda: lambda: bool(written))
    assert phone.say("good", 9.99, n=1) and not phone.answers()
    written.append(True)
    assert phone.answers() == [(1, True)]


def test_a_phone_whose_clock_stood_still_as_it_slept_is_timed_anew(rig):
    phone = Phone(rig)
    phone.wait(5)
    phone.ahead -= 4
    phone.connect()
    assert not phone.say("good", 14.5, n=1)  # made before the sleep, at 10.5
    assert phone.say("good", 14.99, n=2)[0].t == pytest.approx(15)
    assert phone.answers() == [(1, False), (2, True)]


@pytest.mark.parametrize(
    ("delay", "seconds_each", "least"), [(0.3, 0.001, 19), (0.02, 0.2, 3), (0.3, 0.1, 6)]
)
def test_pictures_fill_a_long_link_and_do_not_clog_a_slow_one(rig, delay, seconds_each, least):
    """A model of a link, in steps of 10 ms: 20 pictures a second are offered for 30 s."""
    phone, free_at, beat_at, lags = Phone(rig), 0.0, 0.0, []
    phone.connect("far&ahead")

    async def send_bytes(made):
        nonlocal free_at
        free_at = max(free_at, phone.wall) + seconds_each
        lags.append(free_at - made)

    async def send_json(news):
        nonlocal beat_at
        if "link" in news:
            beat_at = max(free_at, phone.wall) + delay + stream.BEAT_SECONDS

    async def run():
        nonlocal beat_at
        phone.stream._socket = SimpleNamespace(send_bytes=send_bytes, send_json=send_json)
        speaking = asyncio.create_task(phone.stream._speak())
        for tick in range(3000):
            await asyncio.sleep(0)
            phone.wall += 0.01
            if tick % 5 == 0:
                phone.feed.take({"state": {"t": tick}, "answers": []}, partial(float, phone.wall))
            if phone.wall >= beat_at:
                beat_at = math.inf
                phone.stream._hear({"say": "beat", "at": 1000 * (phone.wall + phone.ahead)})
        speaking.cancel()

    asyncio.run(run())
    assert len(lags) / 30 >= least and max(lags) < 0.7


@pytest.mark.parametrize("place", ["99999", "1:2:3", "1.2", "two words"])
def test_a_bad_address_gets_one_line(rig, place):
    with pytest.raises(InputError, match="web:HOST:PORT"):
        rig.open(f"web:{place}")


def test_a_port_in_use_gets_one_line(refused, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        source = f"web:127.0.0.1:{other.getsockname()[1]}"
        line = refused("train", "--env", "dtamer/Catch-v0", "--feedback", source, "--headless")
    assert "in use" in line and "another port" in line
    assert not list(tmp_path.iterdir())


@pytest.mark.browser
@pytest.mark.slow
def test_a_robot_waits_for_the_page_which_fits_a_phone_and_shows_the_view(rig, hands):
    name = "<img src=x onerror='document.title=1'>"
    rig.use(["idle", name, "right"], robot=True)
    [hand] = hands("web")
    middle = "[...$('canvas').getContext('2d').getImageData(80, 60, 1, 1).data].slice(0, 3)"

    def script():
        yield lambda: hand.shows("Stopped")
        assert not rig.robot.applied
        for button in ("good", "bad", "undo", "pause", "stop", "release"):
            box = hand.box(f"#{button}")
            assert min(box["width"], box["height"]) >= (100 if button in ("good", "bad") else 48)
            assert min(box["left"], box["top"], 360 - box["right"], 640 - box["bottom"]) >= 0
        hand.press("release")
        yield lambda: hand.ask(middle) == pytest.approx([200, 40, 90], abs=4)
        hand.hold(1)
        yield lambda: hand.ask("$('#doing').textContent") == f"Guided: {name}"
        hand.let_go(1)
        assert hand.ask("$('#guides button + button').textContent") == name
        assert hand.ask("[document.title, document.images.length]") == ["dtamer", 0]
        assert hand.ask("performance.getEntriesByType('resource').length") == 0

    hand.browser.get_log("browser")
    rig.run(script())
    assert hand.browser.get_log("browser") == []


@pytest.mark.browser
def test_with_learning_off_the_page_keeps_only_what_works(rig, hands):
    rig.agent.learning = False
    [hand] = hands("web")
    hand.box("#stop")
    shown = "[...document.querySelectorAll('button[id]')].filter(b => b.offsetWidth).map(b => b.id)"
    assert hand.ask(shown) == ["slower", "faster", "places", "pause", "stop"]
