"""How a run stands. The window, the status line and the phone page are all drawn from this."""

import math
from collections.abc import Sequence
from time import perf_counter

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dtamer.runtime.agent.actor import Actor, StillActor
from dtamer.runtime.control.events import UNFOCUSED, Event, Inbox, Kind, Rules, Step, Watcher
from dtamer.runtime.control.progress import Progress, Sign
from dtamer.runtime.display.picture import Picture, draw_sight
from dtamer.runtime.specs import Frame
from dtamer.runtime.tasks.interface import Task, View

# The key that is held for each guide: digits, then the letters that are not commands.
GUIDE_KEYS = "1234567890abcdfghijklmnoptuvwxyz"
KEY_WORDS = {"bowl": "fire", "forward": "up"}  # for play by hand
SHARPNESS = 4.0  # of the shares
GOOD, BAD, UNDONE, NOTHING_TO_UNDO = "Good", "Bad", "Undone", "Nothing to undo"
FLASH_SECONDS = {GOOD: 0.3, BAD: 0.3}  # any other notice is shown for a second
# What a person is asked to do, for each way of teaching.
WAYS = {
    "actions": "Press good or bad for each action, as soon as you see it.",
    "outcomes": "Wait to see how things turn out, then press good or bad.",
}
SAVED = "The run is saved. This is its best, with learning and exploring off."
# What a person is told while the agent is lost. Each fits a status line of 80 columns.
LOST_ROBOT = "Lost: check the lens and light, or take it back"
LOST_GAME = "Lost: pretrain its encoder on pictures like this"
LOST_IN_STUDY = "Lost: the agent does not know this view"
NO_PICTURE, WAITING = "No picture", "Waiting: unknown view"
GUIDED, BEST, EXPLORING, DOING = "Guided", "Its best", "Exploring", "Doing"
LOSSES = {
    "keyboard": "the window stopped answering",
    "web": "the phone page lost its link",
    "gamepad": "a gamepad was disconnected",
    "terminal": "the terminal stopped answering",
}


class Status(Watcher):
    """Follows the loop, so it tells only what the agent has taken in. Any thread may read it.

    `until` is the clock's reading at the end, and `scores` are of earlier games.
    """

    def __init__(
        self, inbox: Inbox, task: Task, agent: Actor, until: float, scores: Sequence[float] = ()
    ) -> None:
        self.task, self.actions, self.robot = task.name, task.spec.actions, task.spec.robot
        self.guides, self.rate = self.actions.guides, task.spec.pace.rate
        self.teaching, self.may_explore = bool(agent.learning), bool(agent.explore)
        self.in_study = inbox.rules is not None
        self.goal = task.spec.goal if self.teaching else ""
        self.best = False  # whether teaching has made way for a showing of its best
        self.recall(Progress(), scores, ())
        self.begin(agent)
        self.ways: Sequence[str] = ()  # of teaching, which the window's `first_page` offers
        self.keys_teach = True  # whether the window's keys do
        self.games = 0  # to be played by hand in the window
        self.may_guide, self.show_score, self.show_predictions = inbox.rules or Rules(guidance=True)
        self.touring = isinstance(agent, StillActor)
        if isinstance(agent, StillActor):
            self.way, self.show_predictions = agent.advice, False
        self.paced = not (self.robot or self.in_study)  # whether a person may change the rate
        self.has_sight = agent.sight is not None and not self.in_study
        self.sighted = False  # whether the picture is the agent's own, with its places
        self._clock, self._until = inbox.clock, until
        self._view: View | None = None
        self.step: Step | None = None
        self.applied: int | list[float] | None = None  # in that step
        self.shares: list[float] = []  # of its choice, for each named action, if they may be shown
        self.game_score = 0.0  # of the game that is being played
        self.picture: Frame | None = None  # if `shows` is set
        self.paused = self.stopped = False
        self.notice = (0, "")  # how many there have been, and the last
        self.noticed_at = -math.inf  # in wall time, which goes on during a pause
        self.loss = ""  # that has stopped it
        self._draw = Picture(task.spec.observation.sensors)

    def recall(self, progress: Progress, scores: Sequence[float], presses: Sequence[float]) -> None:
        """Go on from a run's finished games and standing presses. The loop feeds `progress`."""
        self.progress, self.scores = progress, list(scores)
        self._presses = [GOOD if value > 0 else BAD for value in presses]

    def begin(self, agent: Actor) -> None:
        """In a study, the way of teaching could give the condition away."""
        self._agent, self.first_page = agent, False
        self.way = WAYS.get(agent.teach_by or "", "") if self.teaching and not self.in_study else ""

    def show_result(self, until: float, rate: float) -> None:
        """Teaching is over and saved, and the agent plays on."""
        self.teaching, self.best, self.way, self._until, self.rate = False, True, SAVED, until, rate

    def on_step(self, step: Step) -> None:
        self.step, self.applied = step, np.asarray(step.applied).tolist()
        if self.show_predictions and not (self.actions.continuous or self.games):
            self.shares = shares(step.choice.values).tolist()
        self.game_score = 0.0 if step.done else step.score
        if step.done:
            self.scores.append(step.score)
        if self.sighted:
            self._redraw()

    def on_view(self, view: View, t: float, opening: bool) -> None:
        self._view = view
        if not (self.sighted and self.step):
            self._redraw()

    def on_event(self, event: Event) -> None:
        match event.kind:
            case Kind.PRESS:
                self._presses.append(GOOD if event.value > 0 else BAD)
                self._say(self._presses[-1])
            case Kind.IGNORED | Kind.UNDO if self.best:
                self._say("Not learning while it shows its best")
            case Kind.IGNORED:
                self._say("Too many presses" if self.teaching else "Not learning")
            case Kind.BEST:
                self.best = bool(event.value)
                self._say("Showing its best" if self.best else "Learning again")
            case Kind.UNDO:
                if event.value and self._presses:
                    self._presses.pop()
                self._say(UNDONE if event.value else NOTHING_TO_UNDO)
            case Kind.EXPLORE:
                self.may_explore = bool(event.value)
                self._say("Exploring is on" if event.value else "Exploring is off")
            case Kind.RATE:
                self.rate = event.value
                self._say(self.pace)
            case Kind.PLACES:
                sight, self.sighted = self._agent.sight, self.has_sight and not self.sighted
                if sight is None or (self.sighted and not sight.places.size + sight.attention.size):
                    self._say("It has no places to show")
                self._redraw()
            case Kind.PAUSE:
                self.paused = bool(event.value)
            case Kind.STOP:
                self.stopped = bool(event.value)
                self.loss *= self.stopped
            case Kind.LOST if event.value:
                self.loss = describe_loss(event)

    @property
    def good(self) -> int:
        return self._presses.count(GOOD)

    @property
    def bad(self) -> int:
        return self._presses.count(BAD)

    @property
    def sign(self) -> Sign | None:
        """A study has its own instructions, to which no advice may add."""
        if not (self.teaching and self.show_predictions):
            return None
        return self.progress.sign._replace(advice="") if self.in_study else self.progress.sign

    @property
    def progress_line(self) -> str:
        return describe_progress(sign) if (sign := self.sign) else ""

    @property
    def advice(self) -> str:
        return f"{sign.advice}." if (sign := self.sign) and sign.advice else ""

    @property
    def game(self) -> int:
        return len(self.scores) + 1

    @property
    def flash(self) -> str:
        """The last notice, while the window shows it."""
        text = self.notice[1]
        return text if perf_counter() - self.noticed_at < FLASH_SECONDS.get(text, 1.0) else ""

    @property
    def mode(self) -> str:
        """How the last action came about. In a study, exploring would show the condition."""
        if (step := self.step) is None:
            return DOING
        modes = {NO_PICTURE: step.stale, WAITING: step.waiting, GUIDED: step.guided}
        modes |= {BEST: self.best, EXPLORING: step.choice.exploring and not self.in_study}
        return next((mode for mode, holds in modes.items() if holds), DOING)

    @property
    def doing(self) -> str:
        if self.stopped:
            return f"Stopped ({self.loss})" if self.loss else "Stopped"
        if self.paused:
            return "Paused"
        if self.step is None:
            return "Press Enter in the window" if self.first_page else "Starting"
        if (mode := self.mode) in (NO_PICTURE, WAITING):
            return mode
        return f"{mode}: {'nothing' if self.applied is None else self.actions.label(self.applied)}"

    @property
    def warning(self) -> str:
        """Empty unless the agent is lost."""
        if not (self.step and self.step.lost):
            return ""
        return LOST_ROBOT if self.robot else LOST_IN_STUDY if self.in_study else LOST_GAME

    @property
    def score(self) -> str:
        """Empty for a task that has never scored, as a robot does not."""
        if not self.show_score:
            return ""
        now, *last = map(short, [self.step.score if self.step else 0.0, *self.scores[-1:]])
        return f"score {now}, last {last[0]}" if last else f"score {now}" * (now != "0")

    @property
    def leaning(self) -> str:
        """The three named actions with the largest shares of the last choice, while `sighted`."""
        pairs = zip(self.shares if self.sighted else (), self.actions.names, strict=False)
        return ", ".join(f"{name} {share:.0%}" for share, name in sorted(pairs, reverse=True)[:3])

    @property
    def pace(self) -> str:
        """Nothing in a study, where it could give the condition away."""
        return "" if self.in_study else f"{self.rate:g} a second"

    @property
    def time_left(self) -> str:
        if math.isinf(self._until):
            return ""
        minutes, seconds = divmod(math.ceil(max(0.0, self._until - self._clock.now())), 60)
        return f"{minutes}:{seconds:02} left"

    def _redraw(self) -> None:
        if self.sighted and self.step and (sight := self._agent.sight):
            self.picture = draw_sight(self.step.image, *sight)
        elif self._view is not None:
            self.picture = self._draw(self._view)

    def _say(self, text: str) -> None:
        self.notice, self.noticed_at = (self.notice[0] + 1, text), perf_counter()


def describe_progress(sign: Sign) -> str:
    """Empty until there is something to tell."""
    level = "" if sign.level is None else f" {sign.level:.0%}"
    evidence = describe_evidence(sign)
    return f"Progress{level}: {evidence}".removesuffix(": ") * bool(level or evidence)


def describe_evidence(sign: Sign) -> str:
    foreseen = f"foresaw {sign.foreseen} of {sign.presses} press{'es' * (sign.presses > 1)}"
    takeovers = f"{sign.takeovers} takeover{'s' * (sign.takeovers != 1)}"
    return ", ".join([foreseen] * bool(sign.presses) + [takeovers] * bool(sign.takeovers))


def describe_loss(event: Event) -> str:
    if event.value == UNFOCUSED:
        return f"the {'window' if event.source == 'keyboard' else event.source} lost the focus"
    return LOSSES.get(event.source, f"{event.source} was lost")


def short(score: float) -> str:
    return f"{score:.4g}" if abs(score) < 1000 else f"{score:.0f}"


def shares(values: ArrayLike) -> NDArray[np.float64]:
    """A learner's values for the named actions, as shares that a person can read.

    Chances stay as they are. Others become softmax(4 v / max(1, |v|)), so small ones share alike.
    """
    finite = np.nan_to_num(np.asarray(values, float))
    if finite.min() >= 0 and abs(finite.sum() - 1) < 1e-6:
        return finite
    weights = np.exp(SHARPNESS * finite / max(1.0, np.abs(finite).max()))
    return weights / weights.sum()


def key_words(actions: Sequence[str]) -> list[str]:
    """Each action's name or, if no other has that, the word of the key that plays it by hand."""
    return [name if KEY_WORDS.get(name, name) in actions else KEY_WORDS[name] for name in actions]
