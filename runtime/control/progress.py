"""How teaching goes, told from the person's own input and never from a score."""

import statistics
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from dtamer.runtime.control.events import Event, Kind, Step, Watcher

RECENT, LEAST = 40, 10  # verdicts: that make the level, and before there is one
FORESEEN = 20  # presses
BURST = 0.3  # seconds, within which a press that repeats the last is the same verdict
TAKEOVERS = 120.0  # seconds for which they are counted
RESTED = 1.0  # seconds after guiding, from which guiding again is another takeover
TREND, GAIN = 120.0, 0.05  # it has stopped improving if that many seconds gained less than this
GOOD, POOR = 0.8, 0.5  # levels

LEARNED = "It does as you want: more teaching adds little"
SETTLED = "It has stopped improving"
STUCK = "It is stuck"


class Sign(NamedTuple):
    level: float | None = None  # from 0 to 1, once there are enough verdicts
    foreseen: int = 0  # of the last `presses`; both are 0 with a learner that does not say
    presses: int = 0
    takeovers: int = 0  # in the last two minutes
    advice: str = ""


class Verdict(NamedTuple):
    t: float
    good: bool
    expected: float | None = None  # by the learner, from −1 to 1
    pressed: bool = True  # or else a takeover
    repeat: bool = False


class Progress(Watcher):
    """Its hints name only what the person can do: guide the agent, or slow the task."""

    def __init__(self, may_guide: bool = True, paced: bool = True) -> None:
        hints = ["guide it"] * may_guide + ["slow it down"] * paced
        self._hint = " or ".join(hints) or "praise each small gain"
        self._verdicts: deque[Verdict] = deque(maxlen=2000)
        self._now, self._guided = 0.0, -RESTED
        self.sign = Sign()

    def on_step(self, step: Step) -> None:
        self.step(step.t, step.guided)

    def on_event(self, event: Event) -> None:
        if event.kind == Kind.PRESS:
            self.press(event.t, event.value, (event.detail or {}).get("expected"))
        elif event.kind == Kind.UNDO and event.value:
            self.undo()

    def step(self, t: float, guided: bool) -> None:
        begins = guided and self._guided < self._now <= t and t >= self._guided + RESTED
        if begins:
            self._verdicts.append(Verdict(t, False, pressed=False))
        due, self._now = begins or t // 5 != self._now // 5, t
        self._guided = t if guided else self._guided
        if due:
            self._update()

    def press(self, t: float, value: float, expected: float | None) -> None:
        last, good = self._verdicts[-1] if self._verdicts else None, value > 0
        repeat = not value or (last is not None and last.good == good and t - last.t < BURST)
        self._verdicts.append(Verdict(t, good, expected, repeat=repeat))
        self._update()

    def undo(self) -> None:
        if presses := [verdict for verdict in self._verdicts if verdict.pressed]:
            self._verdicts.remove(presses[-1])
        self._update()

    def _update(self) -> None:
        verdicts = [verdict for verdict in self._verdicts if not verdict.repeat]
        foreseen = [
            each.expected * (1 if each.good else -1) > 0
            for each in verdicts[-5 * FORESEEN :]
            if each.expected is not None
        ][-FORESEEN:]
        takeovers = sum(not each.pressed and each.t > self._now - TAKEOVERS for each in verdicts)
        level = _level(verdicts)
        earlier = _level([each for each in verdicts if each.t < self._now - TREND])
        advice = ""
        if level is not None and earlier is not None and level < earlier + GAIN:
            advice = f"{STUCK if level < POOR else SETTLED}: {self._hint}"
            advice = LEARNED if level >= GOOD else advice
        self.sign = Sign(level, sum(foreseen), len(foreseen), takeovers, advice)


def _level(verdicts: Sequence[Verdict]) -> float | None:
    if len(verdicts) < LEAST:
        return None
    return statistics.fmean(each.good for each in verdicts[-RECENT:])
