"""dtamer review, in a real browser."""

import base64
import io
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from selenium.webdriver.support.wait import WebDriverWait

from dtamer.runtime import Agent
from dtamer.runtime.storage.runlog import Run
from dtamer.trainer.review.story import tell

CLOCK = """
import gymnasium, numpy as np

class make(gymnasium.Env):
    '''Its picture's brightness tells the step. Its trainer praises "right", half a second late.'''

    observation_space = gymnasium.spaces.Box(0, 255, (30, 40, 3), np.uint8)
    action_space, age = gymnasium.spaces.Discrete(2), 0

    class simulated_trainer:
        def __init__(self, seed): self.due = []
        def look(self, game, t): self.due.append((t + 0.5, game.last * 2.0 - 1))
        def presses_until(self, t):
            while self.due and self.due[0][0] <= t:
                yield self.due.pop(0)

    def reset(self, seed=None, options=None):
        self.last = 0
        return np.full((30, 40, 3), self.age % 10 * 25, np.uint8), {}

    def step(self, action):
        self.age += 1
        seen, self.last = self.reset()[0], int(action)
        return seen, -1.0, self.age % 25 == 0, False, {}
"""
HOSTILE = "<b>&<!--<script>"
SNAPSHOT = """const video = document.querySelector('video');
const canvas = document.createElement('canvas');
if (video.seeking || video.readyState < 2) return null;
canvas.getContext('2d').drawImage(video, 0, 0, 300, 150);
return canvas.toDataURL();"""


@pytest.fixture
def clock(dtamer):
    Path("clock.py").write_text(CLOCK)
    encoder = Path(__file__).parents[2] / "formats/encoder-v2.onnx"
    task = ["--env", "clock.py", "--rate", 2, "--actions", "left=0,right=1", "--encoder", encoder]
    dtamer("train", *task, "--feedback", "simulated", "--headless", "--minutes", 1, "--out", "run")


def visit(browser, page):
    browser.get_log("browser")
    browser.get(Path(page).resolve().as_uri())
    return lambda selector: browser.find_element("css selector", selector)


def test_a_press_is_found_in_two_clicks_with_its_own_frame(clock, dtamer, browser):
    shutil.move("run", HOSTILE)
    dtamer("review", HOSTILE, "--out", "page.html")
    with Run(HOSTILE) as run:
        presses = tell(run)["presses"]
    find = visit(browser, "page.html")
    assert find("h1").text == f"{HOSTILE}: clock.py:make"
    find("[value=good]").click()
    buttons = browser.find_elements("css selector", "#presses button")
    shown = [index for index, button in enumerate(buttons) if button.is_displayed()]
    assert shown == [index for index, press in enumerate(presses) if press["value"] > 0]
    for index in shown[3], shown[-1], shown[len(shown) // 2]:
        buttons[index].click()
        credit = presses[index]["credit"]
        step = credit["first"] + np.argmax(credit["shares"])
        assert 0.2 < presses[index]["t"] - step / 2 < 1.2
        assert f"step {step + 1} of 120" in find("#when").text
        assert f"was credited to steps {credit['first'] + 1} to" in find("#credit").text
        shot = WebDriverWait(browser, 30).until(lambda _: browser.execute_script(SNAPSHOT))
        picture = np.array(Image.open(io.BytesIO(base64.b64decode(shot.partition(",")[2]))))
        assert picture[..., :3].mean() == pytest.approx(step % 10 * 25, abs=8)
    before = find("#when").text
    find("#play").click()
    WebDriverWait(browser, 30).until(lambda _: find("#when").text != before)
    assert not browser.execute_script("return performance.getEntriesByType('resource').length")
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    assert not browser.get_log("browser")


@pytest.mark.slow
def test_then_is_the_agent_as_it_was_and_now_as_it_is(clock):
    with Run("run") as run:
        steps, rows = tell(run)["steps"], [row for _, row in run.steps()]
    assert steps["then"][0] == [50, 50]
    for row, then in zip(rows, steps["then"], strict=True):
        assert row.exploring or then[row.chosen] == max(then)
    player = Agent.load("run").player()
    now = [player.act_on_features(*row.inputs(24), row.t) for row in rows]
    assert [shares[action] > 50 for shares, action in zip(steps["now"], now, strict=True)] == [
        1
    ] * 120


@pytest.mark.slow
def test_what_it_thought_is_read_from_the_log_with_no_learner(dtamer, my_learner):
    my_learner()
    task = "--env", "MountainCar-v0", "--feedback", "simulated", "--headless", "--minutes", 0.2
    dtamer("train", *task, "--learner", "my_learner:Simple", "--out", "run")
    with Run("run") as run:
        whole = tell(run)
        del sys.modules["my_learner"]
        bare = tell(run)
    assert bare["steps"]["then"] == whole["steps"]["then"]
    assert len({tuple(shares) for shares in bare["steps"]["then"]}) > 3
    assert "now" in whole["steps"] and "now" not in bare["steps"]
    assert "--import my_learner" in bare["notes"][-1]


@pytest.mark.parametrize(
    "name, words",
    [
        ("run-v1-kernel", "logged only the action chosen"),
        ("run-v1-linear", "sees pixels"),
        ("run-v2-kernel", "It would now"),
        ("run-v2-judged", "It would now"),
        ("play-v1", "0 presses"),
    ],
)
def test_every_kept_run_shows_what_it_has(name, words, kept, dtamer, browser):
    dtamer("review", kept(name))
    find = visit(browser, f"{name}.html")
    find("#whole").click()
    for button in browser.find_elements("css selector", "#presses button")[-1:]:
        button.click()
    assert words in find("body").text and not browser.get_log("browser")
