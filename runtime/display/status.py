"""How a run stands, in the words that a terminal or a phone shows."""

import math
from collections.abc import Sequence

from dtamer.runtime.control.events import Event, Inbox, Kind, Step, Watcher


class Status(Watcher):
    """Follows the loop, so it tells only what the agent has taken in. Any thread may read it."""

    def __init__(self, inbox: Inbox, actions: Sequence[str], until: float, teaching: bool) -> None:
        self.actions, self.teaching = list(actions), teaching
        self.presses_only = inbox.presses_only
        self._clock, self._until = inbox.clock, until
        self.step: Step | None = None
        self.good = self.bad = 0
        self.paused = self.stopped = False
        self.notice = (0, "")  # how many there have been, and the last
        self._lost: str | None = None
        self._last_score: float | None = None
        self._presses: list[float] = []

    def on_step(self, step: Step) -> None:
        self.step = step
        if step.done:
            self._last_score = step.score

    def on_event(self, event: Event) -> None:
        match event.kind:
            case Kind.PRESS:
                self._presses.append(event.value)
                self._count(event.value, +1)
                self._say("Good" if event.value > 0 else "Bad")
            case Kind.IGNORED:
                self._say("Too many presses" if self.teaching else "Not learning")
            case Kind.UNDO:
                if event.value and self._presses:  # a resumed run has presses from before
                    self._count(self._presses.pop(), -1)
                self._say("Undone" if event.value else "Nothing to undo")
            case Kind.EXPLORE:
                self._say("Exploring is on" if event.value else "Exploring is off")
            case Kind.PAUSE:
                self.paused = bool(event.value)
            case Kind.STOP:
                self.stopped = bool(event.value)
                self._lost = self._lost if self.stopped else None
            case Kind.LOST if event.value:
                self._lost = event.source

    @property
    def doing(self) -> str:
        step = self.step
        if self.stopped:
            return f"Stopped ({self._lost} was lost)" if self._lost else "Stopped"
        if self.paused:
            return "Paused"
        if step is None:
            return "Starting"
        if step.stale:
            return "No picture"
        how = "Guided" if step.guided else "Exploring" if step.choice.exploring else "Doing"
        return f"{how}: {self.actions[step.applied]}"

    @property
    def score(self) -> str:
        """Empty for a task that has never scored, as a robot does not."""
        now = self.step.score if self.step else 0.0
        if self._last_score is None:
            return f"score {now:.4g}" if now else ""
        return f"score {now:.4g}, last {self._last_score:.4g}"

    @property
    def time_left(self) -> str:
        if math.isinf(self._until):
            return ""
        minutes, seconds = divmod(math.ceil(max(0.0, self._until - self._clock.now())), 60)
        return f"{minutes}:{seconds:02} left"

    def _count(self, value: float, change: int) -> None:
        if value > 0:
            self.good += change
        else:
            self.bad += change

    def _say(self, text: str) -> None:
        self.notice = (self.notice[0] + 1, text)
