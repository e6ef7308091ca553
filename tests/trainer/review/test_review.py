"""dtamer review, in a real browser."""

import base64
import io
import re
import shlex
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait

from dtamer.runtime import Agent
from dtamer.runtime.control.progress import Progress
from dtamer.runtime.storage.runlog import Recorder, Run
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
        return seen, 123881.25 * (self.age % 25 == 1), self.age % 25 == 0, False, {}
"""
GAUGE = """
import gymnasium, numpy as np

class make(gymnasium.Env):
    '''It is drawn as bright as its state, which depends on the seed and the actions.'''

    observation_space = gymnasium.spaces.Dict(level=gymnasium.spaces.Box(0, 255, (1,)))
    action_space, render_mode = gymnasium.spaces.Discrete(2), "rgb_array"

    def simulated_trainer(self, observation, action): return 2 * int(action) - 1
    def render(self): return np.full((30, 40, 3), self.level, np.uint8)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.age, self.level = 0, self.np_random.integers(250)
        return {"level": np.float32([self.level])}, {}

    def step(self, action):
        self.age += 1
        self.level = (self.level + 40 + 70 * int(action)) % 250
        return {"level": np.float32([self.level])}, -1, self.age >= 5, False, {}
"""
CONTRARY = """
class Contrary(Simple):
    def act(self, *arguments, **named):
        return 1, np.array([1.0, 0.0])
"""
HOSTILE = "<b>&<!--<script>"
SNAPSHOT = """const video = document.querySelector('video');
const canvas = document.createElement('canvas');
if (video.seeking || video.readyState < 2) return null;
canvas.getContext('2d').drawImage(video, 0, 0, 300, 150);
return canvas.toDataURL();"""


def teach_clock(dtamer, *flags):
    Path("clock.py").write_text(CLOCK)
    encoder = Path(__file__).parents[2] / "formats/encoder-v2.onnx"
    task = ["--env", "clock.py", "--actions", "left=0,right=1", "--encoder", encoder]
    dtamer("train", *task, "--feedback", "simulated", "--headless", *flags, "--out", "run")


@pytest.fixture
def clock(dtamer):
    teach_clock(dtamer, "--rate", 2, "--minutes", 1)


def brightness(browser):
    shot = WebDriverWait(browser, 30, 0.02).until(lambda _: browser.execute_script(SNAPSHOT))
    picture = np.array(Image.open(io.BytesIO(base64.b64decode(shot.partition(",")[2]))))
    return picture[..., :3].mean()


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
        step = credit["first"] + np.searchsorted(np.cumsum(credit["shares"]), 0.5)
        assert 0.2 < presses[index]["t"] - step / 2 < 1.2
        assert f"step {step + 1} of 120" in find("#when").text
        assert f"was credited to steps {credit['first'] + 1} to" in find("#credit").text
        assert brightness(browser) == pytest.approx(step % 10 * 25, abs=8)
    before = find("#when").text
    find("#play").click()
    WebDriverWait(browser, 30).until(lambda _: find("#when").text != before)
    assert not browser.execute_script("return performance.getEntriesByType('resource').length")
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    assert not browser.get_log("browser")


def test_a_fast_runs_frames_its_scores_and_a_uniform_credit_are_shown_truly(dtamer, browser):
    teach_clock(dtamer, "--rate", 100, "--minutes", 0.05, "--delay", "uniform:0.2,1")
    dtamer("review", "run")
    with Run("run") as run:
        pressed = run.presses()[-1].t
    find = visit(browser, "run.html")
    browser.find_elements("css selector", "#presses button")[-1].send_keys(Keys.ENTER)
    first = int(re.search(r"step (\d+)", find("#when").text)[1]) - 1
    assert pressed - first / 100 == pytest.approx(0.6, abs=0.02)
    for step in range(first, first + 7):
        assert find("#when").text.endswith(f"step {step + 1} of 300, score 123881.25")
        assert brightness(browser) == pytest.approx(step % 10 * 25, abs=8)
        find("body").send_keys(Keys.ARROW_RIGHT)


def test_a_replay_says_what_is_the_first_runs_until_it_is_taught_on(clock, dtamer, browser):
    dtamer("replay", "run", "--learner", "paper", "--out", "again")
    dtamer("train", "--resume", "again", "--minutes", 0.1)
    dtamer("review", "again")
    find = visit(browser, "again.html")
    assert "The whole first run" in find("body").text and "This is a replay" in find("#notes").text
    for step, borrowed in (119, True), (120, False):
        browser.execute_script(f"go({step})")
        assert ("first run" in find("#doing").text) == borrowed
        assert ("the first run's score" in find("#when").text) == borrowed


def test_the_action_that_it_would_take_is_marked_though_another_has_more_share(
    dtamer, my_learner, browser
):
    my_learner(CONTRARY)
    teach_clock(dtamer, "--rate", 2, "--minutes", 0.2, "--learner", "my_learner:Contrary")
    dtamer("review", "run")
    visit(browser, "run.html")
    rows = [row.text for row in browser.find_elements("css selector", "#choice tr")]
    assert rows[1:] == ["left 100% 100%", "right 0% chosen 0% chosen"]


def teach_gauge(dtamer, code=GAUGE):
    Path("gauge.py").write_text(code)
    task = "--env", "gauge.py", "--rate", 2, "--feedback", "simulated", "--headless"
    dtamer("train", *task, "--minutes", 0.2, "--out", "first")
    dtamer("train", "--from", "first", *task[2:], "--minutes", 0.2, "--seed", 5, "--out", HOSTILE)
    dtamer("train", "--resume", HOSTILE, "--minutes", 0.2)


def test_a_state_task_has_a_film_named_plots_and_commands_that_go_back(dtamer, browser):
    teach_gauge(dtamer)
    assert "film" not in dtamer("review", HOSTILE, "--out", "page.html")
    with Run(HOSTILE) as run:
        levels = [row.inputs(0)[1][0] for _, row in run.steps()]
    find = visit(browser, "page.html")
    assert browser.execute_script("return story.sensors") == ["level"]
    assert find("#plots").is_displayed() and find("#progress").is_displayed()
    for keys, step in (Keys.RIGHT * 7, 7), (Keys.END, 47), (Keys.LEFT * 16, 31):
        find("#moment").send_keys(keys)
        assert brightness(browser) == pytest.approx(levels[step], abs=8)
    for flag, steps in ("until", 31), ("since", 17):
        said = dtamer(*shlex.split(find(f"#{flag}").text)[1:])
        assert f" {steps} steps" in said
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    assert not browser.get_log("browser")


def test_a_long_runs_film_leaves_out_steps(dtamer, browser, monkeypatch):
    teach_gauge(dtamer)
    monkeypatch.setattr("dtamer.trainer.review.film.MAX_DRAWN", 10)
    assert "the film has one step in 5.\nWrote" in dtamer("review", HOSTILE, "--out", "page.html")
    with Run(HOSTILE) as run:
        levels = [row.inputs(0)[1][0] for _, row in run.steps()]
    visit(browser, "page.html")
    for step in 0, 4, 25, 28, 47:
        browser.execute_script(f"go({step})")
        assert brightness(browser) == pytest.approx(levels[step - step % 5], abs=8)


@pytest.mark.slow
def test_a_film_shows_only_what_happened_and_runs_only_a_known_game(dtamer, monkeypatch, tmp_path):
    teach_gauge(dtamer)
    Path("gauge.py").write_text(GAUGE.replace("self.age += 1", "self.age += 2"))
    assert "The film ends at step 3," in dtamer("review", HOSTILE)
    Path("gauge.py").write_text(GAUGE + "open('ran', 'w').close()")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "a stranger"))
    assert "add --env gauge.py:make" in dtamer("review", HOSTILE) and not Path("ran").exists()
    assert "film" not in dtamer("review", HOSTILE, "--env", "gauge.py") and Path("ran").exists()
    Path("ran").unlink()  # it is now named, but only the stranger's log says that it is a game
    assert "might drive hardware" in dtamer("review", HOSTILE) and not Path("ran").exists()
    with closing(sqlite3.connect(Path(HOSTILE, "log.sqlite"))) as log, log:
        log.execute("UPDATE run SET settings = json_set(settings, '$.task_settings.robot', 1)")
    assert "it is a robot's" in dtamer("review", HOSTILE, "--env", "gauge.py")


@pytest.mark.slow
def test_progress_is_what_was_shown_while_it_was_taught(dtamer, monkeypatch):
    live, shown = Progress(), []
    monkeypatch.setattr(Recorder, "on_step", spy(Recorder.on_step, live.on_step, shown, live))
    monkeypatch.setattr(Recorder, "on_event", spy(Recorder.on_event, live.on_event, [], live))
    teach_clock(dtamer, "--rate", 2, "--minutes", 0.5)
    with Run("run") as run:
        signs = tell(run)["signs"]
    assert len({sign["level"] for sign in signs}) > 3
    for sign in signs:
        then = shown[sign.pop("step")]
        assert sign == pytest.approx(then._asdict(), abs=1e-3)


def spy(method, watcher, shown, live):
    def both(self, happening):
        method(self, happening)
        watcher(happening)
        shown.append(live.sign)

    return both


@pytest.mark.slow
def test_then_is_the_agent_as_it_was_and_now_as_it_is(clock):
    with Run("run") as run:
        steps, rows = tell(run)["steps"], [row for _, row in run.steps()]
    assert steps["then"][0][:2] == [50, 50]
    player = Agent.load("run").player()
    for row, then, now in zip(rows, steps["then"], steps["now"], strict=True):
        assert then[-1] == row.chosen and (row.exploring or then[row.chosen] == max(then))
        assert now[-1] == player.act_on_features(*row.inputs(24), row.t) and now[now[-1]] > 50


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
