"""The page in Chromium, in real time, through a proxy that stalls and resets its connections."""

import asyncio
import re
import resource
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
from selenium.webdriver import ActionChains, Keys

from dtamer.runtime import Axes
from dtamer.runtime.control.clock import RealClock
from dtamer.runtime.control.events import Kind
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.feedback.web import server
from dtamer.runtime.storage.runlog import Run

pytestmark = pytest.mark.slow

PORTRAIT, LANDSCAPE, SMALL = (360, 640), (640, 360), (320, 480)
SHOWN_BUTTONS = """[...document.querySelectorAll('button')].filter(button => button.offsetWidth)
    .map(button => [button.id || button.textContent, button.getBoundingClientRect().toJSON()])"""


class Proxy:
    """Between the browser and one port on loopback. What is `stalled`, up or down, is held back."""

    def __init__(self):
        self.target, self.stalled, self.refusing = None, (), False
        self._writers, self._loop = set(), asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(
            asyncio.start_server(self._join, "127.0.0.1", 0)
        )
        self.port = self._server.sockets[0].getsockname()[1]
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()

    def reset(self):
        """What was held back is never delivered."""
        asyncio.run_coroutine_threadsafe(self._reset(), self._loop).result()

    def close(self):
        async def finish():
            self._server.close()
            await self._reset()
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(finish(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _reset(self):
        while self._writers:
            writer = self._writers.pop()
            if not writer.is_closing():
                at_once = socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                writer.get_extra_info("socket").setsockopt(*at_once)
                writer.transport.abort()

    async def _join(self, reader, writer):
        self._writers.add(writer)
        with suppress(OSError, asyncio.CancelledError):
            if not self.refusing:
                far_reader, far = await asyncio.open_connection("127.0.0.1", self.target)
                self._writers.add(far)
                await asyncio.gather(
                    self._pass("up", reader, far), self._pass("down", far_reader, writer)
                )
        writer.close()

    async def _pass(self, way, reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                while way in self.stalled:
                    await asyncio.sleep(0.005)
                if not writer.is_closing():
                    writer.write(data)
        writer.close()


def until(condition):
    deadline = time.perf_counter() + 30
    while not condition():
        assert time.perf_counter() < deadline, "still waiting"
        time.sleep(0.01)


class Phone:
    """A hand on the page, with the rig's loop on a thread, or with a real `dtamer train`."""

    def __init__(self, rig, hand):
        self.rig, self.hand, self.proxy = rig, hand, Proxy()
        rig.stack.callback(self.proxy.close)
        rig.inbox.clock = RealClock()
        self.turn(PORTRAIT)
        rig.stack.callback(self.turn, PORTRAIT)

    def __getattr__(self, name):
        return getattr(self.hand, name)

    def start(self, host="127.0.0.1"):
        rig = self.rig
        rig.open("web")
        loop = threading.Thread(
            target=Loop(rig.agent, rig.robot, rig.inbox, [*rig.sources, rig]).run
        )
        rig.poll = lambda: None
        loop.start()
        rig.stack.callback(loop.join)
        rig.stack.callback(rig.inbox.put, Kind.QUIT, "test")
        self.visit(rig.url, host)

    def train(self, *args):
        """Return the process and its address. Its limits are wide, as WebHand's are."""
        code = (
            "from dtamer.runtime.feedback.web import link, remote, stream\n"
            "remote.STALE_SECONDS = link.HUNG_SECONDS = stream.LOST_SECONDS = 3\n"
            "from dtamer.cli.main import main; main()"
        )
        command = [sys.executable, "-c", code, "train", "--feedback", "web", "--headless", *args]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        process = self.rig.stack.enter_context(subprocess.Popen(command, **options))
        self.rig.stack.callback(process.kill)
        return process, next(url for line in process.stdout for url in re.findall(r"http\S+", line))

    def visit(self, url, host="127.0.0.1"):
        self.proxy.target = urlsplit(url).port
        self.browser.get(urlsplit(url)._replace(netloc=f"{host}:{self.proxy.port}").geturl())
        self.box("#stop")
        until(lambda: self.ask("sights.length"))

    def turn(self, size):
        metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 2, "mobile": True}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    @property
    def text(self):
        return " ".join(self.ask("document.body.innerText").split())

    def reads(self, words):
        try:
            until(lambda: words in self.text)
        except AssertionError:
            pytest.fail(f"{words!r} is not in {self.text!r}")

    def type(self, *keys):
        ActionChains(self.browser, 0).send_keys(*keys).perform()

    def buttons(self):
        return dict(self.ask(SHOWN_BUTTONS))

    def heard(self, *kinds):
        return [event for event in self.rig.events if event.kind in kinds]


@pytest.fixture
def phone(rig, web_hand, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Phone(rig, web_hand)


def overlap(a, b):
    return all(
        a[low] < b[high] and b[low] < a[high] for low, high in [("x", "right"), ("y", "bottom")]
    )


def test_presses_count_once_at_their_own_time_however_the_link_breaks(phone, rig):
    rig.use(["idle", "left", "right"], robot=True)  # so the page's lag is not allowed for
    phone.start()
    proxy, places = phone.proxy, {1: phone.middle("#good"), -1: phone.middle("#bad")}
    # Someone else releases each stop at once, so that the clock runs and times can be told apart.
    rig.poll = lambda: rig.sources[0].stopped and rig.inbox.put(Kind.STOP, "test", 0)
    made = []

    def press(count):
        for _ in range(count):
            before, value = rig.inbox.clock.now(), 1 if len(made) % 3 else -1
            phone.tap(places[value])
            made.append((value, before, rig.inbox.clock.now()))

    for stalled in (["up"], ["down"], ["up", "down"]):  # the press is lost, or its answer is
        press(1)
        proxy.stalled = stalled
        press(3)
        phone.reads("presses waiting")
        proxy.refusing = True
        proxy.reset()
        press(2)
        proxy.stalled, proxy.refusing = (), False
        press(1)
        until(lambda: "waiting" not in phone.text and len(phone.heard(Kind.PRESS)) >= len(made))
        phone.box("#good")
    phone.reads("Bad 7 Good 14")
    for event, (value, before, after) in zip(phone.heard(Kind.PRESS), made, strict=True):
        assert event.value == value and before - 0.05 < event.t < after + 0.05
    assert not re.search("press(es)? lost", phone.text)


def test_a_press_too_late_to_use_is_shown_as_lost_for_a_while(phone):
    phone.limit(late=0.3)
    phone.start()
    phone.proxy.stalled = ["up"]
    phone.press("good")
    phone.reads("1 press waiting")
    phone.proxy.stalled = ()
    phone.reads("1 press lost")
    phone.ask("refusedUntil += 1e6")  # the test's clock, however slow this machine is
    phone.limit(late=30)
    phone.press("bad")
    phone.reads("Bad 1 Good 0")
    assert "1 press lost" in phone.text and len(phone.heard(Kind.PRESS)) == 1
    phone.ask("refusedUntil -= 1e6 + REFUSED_MS")
    until(lambda: "lost" not in phone.text)


@pytest.mark.parametrize("way", ["up", "down"])  # the presses are held up, or their answers are
def test_presses_that_are_waiting_outlast_a_reload_and_count_once(way, phone, rig):
    phone.start()
    phone.proxy.stalled = [way]
    for button in ("good", "bad", "good"):
        phone.press(button)
    made_by = rig.inbox.clock.now()
    phone.reads("3 presses waiting")
    phone.proxy.refusing = True
    phone.proxy.reset()
    phone.proxy.stalled = ()
    phone.ask("void (window.WebSocket = class { close() {} })")  # this page is cut off for good
    phone.proxy.refusing = False
    phone.browser.refresh()
    phone.reads("Bad 1 Good 2")
    until(lambda: not phone.ask("localStorage.length"))
    assert [event.t <= made_by for event in phone.heard(Kind.PRESS)] == [True] * 3


def test_a_page_too_many_is_told_so_and_shows_its_press_as_lost(phone, rig, monkeypatch):
    phone.start()
    good = phone.middle("#good")
    monkeypatch.setattr(server, "MAX_PAGES", 0)
    phone.browser.refresh()
    phone.tap(good)
    phone.reads("Too many pages 0 pages are open: close one.")
    phone.reads("1 press lost")
    monkeypatch.setattr(server, "MAX_PAGES", 1)
    phone.reads("Release the stop to go on")
    assert not phone.heard(Kind.PRESS)


def test_a_slow_phone_draws_only_the_newest_picture(phone, rig):
    phone.start()
    slow = "jpeg => new Promise(done => window.finish = () => done(decode(jpeg)))"
    phone.ask(f"void (window.decode = createImageBitmap, window.createImageBitmap = {slow})")
    until(lambda: phone.ask("window.finish && state.t > sights.at(-1).t + 0.5"))
    newest = phone.ask("state.t")
    for _ in range(2):  # the one that it had begun, and one more
        drawn = phone.ask("(finish(), sights.at(-1).t)")
        until(lambda drawn=drawn: phone.ask("sights.at(-1).t") > drawn)
    assert phone.ask("sights.at(-1).t") >= newest


def test_the_keyboard_alone_works_it(phone, rig):
    rig.use(["idle", "left", "up", "fire", "wave"], robot=True)
    phone.start()
    phone.type("r")
    phone.reads("Doing")
    rig.events.clear()

    def tab_to(name):
        while not phone.ask(f"document.activeElement.innerText.startsWith('{name}')"):
            phone.type(Keys.TAB)

    phone.type(Keys.LEFT, Keys.ENTER, Keys.UP)
    ActionChains(phone.browser, 0).key_down(Keys.SHIFT).send_keys(Keys.UP).perform()
    ActionChains(phone.browser, 0).key_up(Keys.SHIFT).perform()
    tab_to("wave")
    phone.type(Keys.ENTER)
    tab_to("Good")
    phone.type(Keys.SPACE, Keys.SPACE, Keys.ENTER, "s")
    phone.reads("Stopped")
    phone.type("r")
    phone.reads("Doing")
    phone.ask("dispatchEvent(new Event('blur'))")
    phone.reads("Stopped")
    assert [value for kind, value in rig.said if kind == Kind.GUIDE] == [1, -1, 3, -1, 2, -1, 4, -1]
    others = [said for said in rig.said if said[0] != Kind.GUIDE]
    assert others[:4] == [("press", 1), ("pause", 1), ("pause", 0), ("press", 1)]
    assert others[4:] == [(Kind.STOP, 1), (Kind.STOP, 0), (Kind.STOP, 1)]


def test_undo_and_pause_in_a_stall_are_dropped_and_shown_so(phone):
    phone.start()
    phone.press("good")
    phone.reads("Good 1")
    phone.limit(stale=0.3)
    phone.proxy.stalled = ["up", "down"]
    phone.press("undo")
    phone.press("pause")
    phone.reads("Undo, Pause waiting")
    phone.proxy.stalled = ()
    phone.reads("Undo, Pause dropped")
    assert "Good 1" in phone.text and not phone.heard(Kind.UNDO, Kind.PAUSE)


def test_a_lost_link_is_told_in_plain_words_and_mends_itself(phone, rig):
    phone.start()
    undo = phone.middle("#undo")
    phone.limit(lost=0.3)
    until(lambda: rig.steps)
    time.sleep(0.3)  # for the page to learn the limit
    phone.proxy.stalled = ["up", "down"]
    phone.reads("No connection Check the Wi-Fi")
    until(lambda: not rig.robot.moving)
    phone.tap(undo)
    phone.reads("Undo dropped")
    phone.limit(lost=30)
    phone.proxy.stalled = ()
    phone.reads("Stopped (the phone page lost its link) Release the stop to go on.")
    phone.press("release")
    until(lambda: rig.robot.moving)
    assert not phone.heard(Kind.UNDO)


def test_a_hung_loop_is_shown_and_takes_no_stale_command_when_it_wakes(phone, rig):
    phone.start()
    phone.box("#good")
    hung, woken = threading.Event(), threading.Event()
    rig.stack.callback(woken.set)
    rig.poll = lambda: (hung.set(), woken.wait())
    hung.wait()
    phone.press("undo")
    phone.press("good")
    phone.limit(hung=0.3, stale=0.3)
    phone.reads("The agent is not answering")
    phone.press("pause")
    phone.reads("Pause dropped · 1 press waiting · Undo waiting")
    assert "Doing" not in phone.text and "Good 0" in phone.text
    woken.set()
    phone.reads("Good 1")
    phone.reads("Pause, Undo dropped")
    phone.reads("Doing")
    assert rig.said == [("press", 1)]


def test_a_second_finger_registers_while_an_action_is_held(phone, rig):
    phone.start()
    phone.hold(2)
    for button, words in [("good", "Good 1"), ("undo", "Good 0"), ("explore", "Exploring off")]:
        phone.press(button)
        phone.reads(words)
    phone.hold(1)
    phone.reads("Guided: left")
    phone.let_go(1)
    phone.reads("Guided: right")
    phone.press("pause")
    phone.reads("Paused")
    phone.let_go(2)
    until(lambda: len(rig.said) == 9)
    assert rig.said[:4] == [("guide", 2), ("press", 1), ("undo", 1), ("explore", 0)]
    assert rig.said[-2:] == [("pause", 1), ("guide", -1)]


def test_two_fingers_guide_two_axes(phone, rig):
    rig.use(Axes({"lift": (-2, 2), "grip": (0, 1)}))
    phone.start()
    phone.hold(1)
    phone.hold(4)
    phone.reads("Guided: lift=-2, grip=1")
    phone.let_go(1)
    phone.reads("Guided: lift=0, grip=1")
    phone.let_go(4)


def test_exploring_shows_its_state(phone, rig):
    phone.start()
    for state in ("on", "off"):
        phone.reads(f"Exploring {state}")
        assert rig.agent.explore == (state == "on")
        phone.press("explore")


def test_a_double_tap_on_a_toggle_counts_once(phone, rig):
    phone.start()
    time.sleep(0.3)  # or the first tap's stamp is from before the page connected
    for button in ("explore", "pause", "good"):
        place, start = phone.middle(f"#{button}"), time.time()
        for phone.hand.stamp in (start - 0.2, start):
            phone.tap(place)
    phone.reads("Good 2")
    assert rig.said == [("explore", 0), ("pause", 1), ("press", 1), ("press", 1)]


def test_a_second_tap_on_release_does_not_end_the_run(phone, rig):
    phone.start()
    phone.press("pause")
    phone.press("stop")
    release = phone.middle("#release")
    phone.tap(release)
    until(lambda: "Release" not in phone.text)
    phone.tap(release)
    phone.press("pause")
    phone.reads("Doing")
    assert rig.said == [("pause", 1), (Kind.STOP, 1), (Kind.STOP, 0), ("pause", 0)]


@pytest.mark.parametrize(
    "actions",
    [
        ["stay", "left", "right"],
        [f"action {k}" for k in range(32)],
        [f"turn the left wrist by {k} degrees" for k in range(18)],
        ["rest", "raise the left arm as far as it goes, and then open its gripper slowly " * 2],
        Axes({f"joint_{k}": (-1, 1) for k in range(32)}),
    ],
    ids=["3", "32", "long names", "a sentence", "32 axes"],
)
def test_every_action_is_in_reach_and_end_has_a_place_of_its_own(actions, phone, rig):
    rig.use(actions)
    phone.start()
    for width, height in (PORTRAIT, LANDSCAPE, SMALL):
        phone.turn((width, height))
        phone.ask("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        screens = [phone.buttons()]
        while re.search(r"More (\d+)/(?!\1 )", text := phone.text):
            phone.press("more")
            until(lambda: re.findall(r"More \S+", text)[0] not in phone.text)
            screens.append(phone.buttons())
        clipped = "b => b.scrollHeight > b.clientHeight + 1 || b.scrollWidth > b.clientWidth + 1"
        assert not phone.ask(f"[...document.querySelectorAll('button, #guides')].some({clipped})")
        assert len(screens) == 1 or not (len(rig.robot.spec.actions.guides) == 32 and width == 360)
        assert min(map(phone.box("main").get, ("width", "height"))) >= height / 4
        for kind, value, words in [(Kind.PAUSE, 0, "Paused"), (Kind.STOP, 1, "Stopped")]:
            rig.inbox.put(kind, "test", value)
            phone.reads(words)
            screens.append(phone.buttons())
        assert set(rig.robot.spec.actions.guides) <= set().union(*screens)
        end = screens[-1]["quit"]
        for screen in screens:
            for name, box in screen.items():
                assert min(box["x"], box["y"], width - box["right"], height - box["bottom"]) >= 0
                assert box["width"] >= 44 and box["height"] >= 32
                assert [other for other in screen if overlap(box, screen[other])] == [name]
                assert box == end if name == "quit" else not overlap(box, end)
        rig.inbox.put(Kind.STOP, "test", 0)
        rig.inbox.put(Kind.PAUSE, "test")
        phone.box("#faster")


@pytest.mark.parametrize("skew", [1.7e12, -180_000])
def test_an_event_stamped_on_another_clock_is_timed_by_the_pages_own(skew, phone, rig):
    phone.start()
    skewed = f"{{get: () => performance.now() + {skew}}}"
    phone.ask(f"void Object.defineProperty(Event.prototype, 'timeStamp', {skewed})")
    before = rig.inbox.clock.now()
    phone.press("good")
    phone.reads("Good 1")
    assert phone.heard(Kind.PRESS)[0].t > before - 0.05
    time.sleep(0.2)  # a stamp from the future would make the next beats seem late
    phone.press("undo")
    phone.reads("Good 0")


def test_over_plain_http_the_page_works_and_says_that_it_cannot_keep_the_screen_on(phone):
    phone.start("robot.test")
    assert not phone.ask("isSecureContext")
    phone.reads("Keep the screen on")
    phone.press("good")
    phone.reads("Good 1")


def test_a_game_waits_for_the_page_is_saved_resumes_with_its_counts_and_is_killed(phone):
    process, url = phone.train("--env", "dtamer/Catch-v0", "--out", "run")
    time.sleep(0.7)
    phone.visit(url)
    for button in ("good", "bad", "good", "bad", "undo", "pause", "quit"):
        phone.press(button)
    phone.reads("The run is saved It is saved in run.")
    assert process.wait(30) == 0
    with Run("run") as run:
        pauses = [(step, row.value) for step, row in run.events() if row.kind == Kind.PAUSE]
    assert pauses[:2] == [(0, 1), (0, 0)] and pauses[2][0] > 0

    process, url = phone.train("--resume", "run")
    phone.visit(url)
    phone.reads("Bad 1 Good 2")
    phone.press("undo")
    phone.reads("Bad 1 Good 1")
    process.kill()
    phone.reads("If it was killed, go on with dtamer train --resume run.")
    assert "saved" not in phone.text


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_is_named_on_the_page_with_its_remedy(phone):
    """A limit on the size of the process's files stands in for the disk."""
    process, url = phone.train("--env", "dtamer/Catch-v0", "--out", "run")
    phone.visit(url)
    phone.reads("left")
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, 1))
    phone.press("good")
    phone.reads("The run has failed cannot write run")
    phone.reads("free some disk space, then go on with dtamer train --resume")
    assert process.wait(30) == 1


def test_the_end_is_shown_though_a_press_is_still_unanswered(phone):
    process, url = phone.train("--env", "dtamer/Catch-v0", "--out", "run")
    phone.visit(url)
    phone.reads("left")
    phone.proxy.stalled = ["up"]
    phone.press("good")
    process.terminate()
    phone.reads("The run is saved")
    phone.reads("1 press lost")


def test_a_switch_shows_what_the_agent_sees_and_how_it_leans(phone):
    phone.start()
    phone.reads("Places off")
    until(lambda: phone.ask("document.querySelector('canvas').width") != 300)
    plain = phone.ask("document.querySelector('canvas').width")
    phone.press("places")
    phone.reads("Places on")
    phone.reads("%")
    until(lambda: phone.ask("document.querySelector('canvas').width") > plain)


def test_it_says_when_the_agent_is_lost(phone, monkeypatch):
    phone.start()
    phone.reads("Places off")
    assert phone.ask("document.querySelector('#warning').offsetHeight") == 0
    monkeypatch.setattr("dtamer.runtime.Agent.lost", True)
    phone.reads("Lost: ")


def test_the_page_of_a_tour_goes_on_to_teaching_by_itself(phone, tmp_path):
    (tmp_path / "robot.py").write_text(
        "import numpy as np\n"
        "class make:\n"
        "    actions = 'stay', 'go'\n"
        "    def camera(self): return np.random.randint(0, 256, (48, 64), np.uint8)\n"
        "    def apply(self, action): pass\n"
        "    def stop(self): pass\n"
    )
    phone.visit(phone.train("--env", "robot.py")[1])
    phone.press("release")
    phone.reads("Doing: stay")
    assert "Carry or drive it round" in phone.text and "left" in phone.text
    phone.press("pause")
    phone.press("quit")
    phone.reads("Press good or bad")
    assert "Release the stop" in phone.text
