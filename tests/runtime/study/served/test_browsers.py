"""The whole path in two Chromiums at once: a laptop with keys, and a phone with touch."""

import signal
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pytest
from selenium.common import WebDriverException
from selenium.webdriver import ActionChains, Keys

from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.study.participants import read_participants

STUDY = """
task = "dtamer/Catch-v0"
encoder = "catch"
id_parameter = "PROLIFIC_PID"
redirect = "http://127.0.0.1:PORT/declined?done={id}"
debrief = "ありがとう"
consent = "May we **record** you? <script>document.title = 1</script>"
games = 1
practice_minutes = 0.003
minutes = 60
idle = "none"  # so a game by hand waits for its player

[env_args]
max_episode_steps = 4

[questionnaires.last]
questions.hard = { text = "Hard?", scale = [1, 7], ends = ["No", "Yes"] }
questions.hand = { text = "Hand?", choices = ["Left", "Right"] }
questions.why = { text = "Why?" }
questions.age = { text = "Age?", scale = [1, 3], optional = true }
"""
# Each teaching that has begun has half a second to go, however long the test has taken over it.
ENDS_SOON = """
import functools
from dtamer.runtime.study import job, parts
end = functools.cache(lambda out: 60 - job.minutes_left(out, 60) + 0.01)
parts.Job = lambda out, *more, minutes, **rest: job.Job(out, *more, minutes=end(out), **rest)
"""
ODD = "<img src=x onerror=alert(1)>"


class Tab:
    def __init__(self, chrome, until):
        self.chrome, self.until = chrome, until

    def ask(self, expression):
        with suppress(WebDriverException):  # it may be between two pages
            return self.chrome.execute_script(
                f"return document.readyState == 'complete' && {expression}"
            )

    def reads(self, words):
        def text():
            return " ".join((self.ask("document.body.innerText") or "").split())

        with suppress(AssertionError):
            return self.until(lambda: words in text())
        raise AssertionError(f"{self.chrome.current_url} says {text()!r}")

    def click(self, selector):
        self.chrome.find_element("css selector", selector).click()

    def go_on(self, title):
        self.until(lambda: self.ask("$('#next') && document.title") == title)
        assert not self.ask("document.documentElement.scrollWidth > innerWidth")
        self.click("#next")

    def runs(self):
        self.until(lambda: self.ask("$('canvas') && $('#cover').hidden"))

    def insist(self, do, done):
        """A command that comes late is dropped, as on a busy machine, and is then given again."""

        def try_once():
            if self.ask(
                "state.answering && state.guides && !link.overdue(0).length"
            ) and not self.ask(done):
                with suppress(TypeError):  # its page has gone
                    do()
            return self.ask(done)

        self.until(try_once)

    def keys(self, *keys):
        ActionChains(self.chrome, 0).send_keys(*keys).perform()

    def touch(self, selector, seconds=0):
        box = self.ask(f"$('{selector}').getBoundingClientRect().toJSON()")
        point = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        self._touch("touchStart", [point])
        time.sleep(seconds)
        self._touch("touchEnd", [])

    def _touch(self, kind, points):
        touch = {"type": kind, "touchPoints": points}
        self.chrome.execute_cdp_cmd("Input.dispatchTouchEvent", touch)


@pytest.mark.timeout(600)
def test_two_participants_go_all_the_way_through_a_reload_and_a_restart(server, laptop, browser):
    server.start(STUDY.replace("PORT", "1"))
    server.stack.callback(browser.get, "about:blank")
    ann, bob = both = [Tab(chrome, server.until) for chrome in (laptop, browser)]
    laptop.get(server.url)
    laptop.find_element("id", "id").send_keys("ann", Keys.ENTER)
    browser.get(f"{server.url}?PROLIFIC_PID={quote(ODD)}")
    bob.reads("May we record you? <script>")
    for title in ("Consent", "Welcome", "Play by hand"):
        for tab in both:
            tab.go_on(title)
    played = "document.title == 'Practise teaching'"
    left = ActionChains(laptop, 0)
    ann.insist(lambda: left.key_down(Keys.LEFT).pause(0.3).key_up(Keys.LEFT).perform(), played)
    bob.insist(lambda: bob.touch("#guides button:nth-of-type(3)", 0.3), played)
    for tab in both:
        tab.go_on("Practise teaching")

    ann.go_on("Teach")
    ann.runs()
    ann.insist(lambda: ann.keys(Keys.SPACE), "state.paused")
    ann.keys(Keys.UP, Keys.UP, Keys.DOWN, Keys.BACKSPACE)
    ann.reads("Bad 0 Good 2")
    bob.go_on("Teach")
    bob.runs()
    bob.insist(lambda: bob.touch("#pause"), "state.paused")
    for button in ("#good", "#bad"):
        bob.touch(button)
    bob.reads("Paused")
    assert len(server.workers()) == 2
    bob.touch("#bad")
    browser.refresh()
    bob.reads("Bad 2 Good 1")

    # Presses made with no server outlast the page too.
    server.stop(signal.SIGTERM)
    ann.keys(Keys.DOWN)
    bob.touch("#good")
    browser.get("about:blank")
    server.patch = ENDS_SOON
    server.start(STUDY.replace("PORT", str(server.port)))
    browser.get(f"{server.url}?PROLIFIC_PID={quote(ODD)}")
    bob.go_on("Welcome back")
    bob.go_on("Teach")
    for tab, counts in [(ann, "Bad 1 Good 2"), (bob, "Bad 2 Good 2")]:
        tab.reads(counts)
        tab.reads("Paused")
    going = "(document.title == 'Questions' || !state.paused)"
    ann.insist(lambda: ann.keys(Keys.SPACE), going)
    bob.insist(lambda: bob.touch("#again"), going)

    for tab in both:
        tab.reads("Hard?")
        tab.click("[name=q1][value='6']")
        tab.click("[name=q2][value='1']")
        tab.click("[name=q4][value='0']")
        tab.click("[name=q4][value='']")
        tab.chrome.find_element("name", "q3").send_keys("=1 <b>é")
        tab.chrome.refresh()
        tab.go_on("Questions")
        tab.reads("ありがとう")
    ann.click("#redirect")
    server.until(lambda: laptop.current_url.endswith("/declined?done=ann"))

    people = {person.id: person for person in read_participants(Path("study-results"))}
    for id, action, values in [("ann", 1, [1, 1, -1]), (ODD, 2, [1, -1, -1, 1])]:
        person = people[id]
        assert [answer.value for answer in person.answers] == [7, "Right", "=1 <b>é", None]
        with Run(person.runs()[0].path) as played, Run(person.runs()[1].path) as taught:
            assert [row.applied for _, row in played.steps()] == [action] * 4
            assert [press.value for press in taught.presses() if not press.undone] == values
        assert person.is_complete() and not list(person.folder.glob(".*"))

    laptop.get(server.researchers_url)
    ann.reads(f"{ODD} default finished 2 2")
    ann.click("[name=ask][value=ann]")
    ann.reads("Withdraw ann?")
    ann.click(".grave")
    ann.reads("1 joined")
    bob.click("footer a")
    bob.reads("cannot be undone")
    bob.click("#withdraw")
    bob.reads("You have withdrawn")
    ann.reads("0 joined")
    assert not list(Path("study-results").iterdir())
    for chrome in (laptop, browser):
        errors = [entry for entry in chrome.get_log("browser") if entry["source"] != "network"]
        assert not errors


def test_a_new_page_takes_nothing_that_was_meant_for_the_last(server, browser):
    study = 'task = "dtamer/Catch-v0"\ngames = 0\n[questionnaires.q]\nwhen = "before"\n'
    server.start(study + 'questions.a = {text = "?", scale = [1, 3]}', DEAF_SECONDS=3600)
    server.stack.callback(browser.get, "about:blank")
    tab = Tab(browser, server.until)

    def opens(title):
        server.until(lambda: tab.ask("document.title") == title)

    def in_vain(selector):
        """Taps and keys that come too soon. Then the wait is ended, and the same tap counts."""
        tab.ask("addEventListener('click', e => window.took ||= e.target.closest('form, a'))")
        tab.touch(selector)
        tab.ask(f"$('{selector}').focus()")
        tab.keys(Keys.ENTER, Keys.SPACE, Keys.UP)
        assert not tab.ask("window.took") and tab.ask("root.className") == "deaf"
        tab.ask("deafen(-Infinity)")
        server.until(lambda: tab.ask("root.className") == "")
        tab.touch(selector)

    browser.get(server.url)
    for title, selector in [
        ("Consent", "#next"),
        ("Welcome", "#next"),
        ("Questions", "[name=q1]"),
    ]:
        opens(title)
        in_vain(selector)
    assert "participant=guest-" in browser.current_url
    tab.touch("footer a")
    opens("Withdraw from the study?")
    in_vain("#withdraw")
    opens("You have withdrawn")
