"""Simulated people who watch Atari Bowling: three with fixed opinions, and one who adapts."""

import statistics
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from dtamer.runtime.feedback.simulated.trainer import Trainer, Wish

AIMING, ROLLING, RETURNING = 0, 5, 6  # 1 to 4 are the wind-up; a held button skips AIMING
PIN_ROWS = (14, 17, 11, 20, 14, 8, 23, 17, 11, 5)  # in the bowler's rows, 1 to 28
HALFWAY_X = 75
HEAD_PIN_X = 112  # from here on, pins deflect the ball
LANE_END_X = 135
SETTLED_X = 94  # when the returning ball passes this, the last pin has fallen
FIRST_BALL_PRESSES = (-3, -3, -3, -2, -2, -2, -1, -1, 1, 2, 4)  # by pins knocked down


@dataclass(frozen=True)
class Lane:
    phase: int
    row: int
    ball_x: int
    ball_y: int
    pins: tuple[int, ...]  # the row of each standing pin

    @classmethod
    def from_ram(cls, ram: Sequence[int]) -> Self:
        pins = tuple(row for row, x in zip(PIN_ROWS, ram[57:67], strict=True) if x != 255)
        return cls(int(ram[13]), int(ram[40]), int(ram[30]), int(ram[41]), pins)


class Judge(Trainer):
    """Waits to see the pins fall, as the paper's trainers tended to, and scolds dawdling."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._last = Lane(RETURNING, 1, 0, 0, PIN_ROWS)
        self._aim_start = self._glance_time = self._last_fall = 0.0
        self._glance_row = 1
        self._rack: tuple[int, ...] = PIN_ROWS
        self._curved = False

    def wish(self, game: Any) -> Wish:
        """Line up with the pins that stand, and bowl straight."""
        lane = Lane.from_ram(game.ale.getRAM())
        if lane.phase != AIMING:
            return ["noop", "bowl"]
        off = statistics.fmean(lane.pins or PIN_ROWS) - lane.row
        return ["bowl"] if abs(off) <= 3 else ["up" if off > 0 else "down"]

    def look(self, game: Any, t: float) -> None:
        self.watch(Lane.from_ram(game.ale.getRAM()), t)

    def watch(self, lane: Lane, t: float) -> None:
        last, self._last, self._now = self._last, lane, t
        if lane.phase == AIMING:
            self._watch_aim(lane, just_began=last.phase != AIMING)
        elif lane.phase == ROLLING:
            self._watch_roll(lane, last)
        elif lane.phase == RETURNING:
            if lane.pins != last.pins:
                self._last_fall = t
            if last.ball_x > SETTLED_X >= lane.ball_x:
                knocked = len(self._rack) - len(lane.pins)
                self._react(self._last_fall, self.on_pins(len(self._rack), knocked))
        elif last.phase in (AIMING, RETURNING):
            self._rack, self._curved = lane.pins, False
            self._react(t, self.on_throw(lane))

    def rows_off(self, row: float, lane: Lane) -> float:
        return abs(row - statistics.fmean(lane.pins or PIN_ROWS))

    # Each on_* method returns a signed number of presses.

    def on_aim(self, rows_closer: float, seconds: float) -> int:
        return -1 if seconds > 2.3 else 0

    def on_throw(self, lane: Lane) -> int:
        return 0

    def on_curve(self, lane: Lane, direction: int) -> int:
        return 0

    def on_straight(self, lane: Lane) -> int:
        return 0

    def on_pins(self, before: int, knocked: int) -> int:
        if before == 10:
            return FIRST_BALL_PRESSES[knocked]
        return 3 if knocked == before else 1 if 2 * knocked >= before else -2

    def _watch_aim(self, lane: Lane, just_began: bool) -> None:
        t = self._now
        if just_began:
            self._aim_start, self._glance_time, self._glance_row = t, t, lane.row
        elif t - self._glance_time >= 0.8:
            closer = self.rows_off(self._glance_row, lane) - self.rows_off(lane.row, lane)
            self._react(t, self.on_aim(closer, t - self._aim_start))
            self._glance_time, self._glance_row = t, lane.row

    def _watch_roll(self, lane: Lane, last: Lane) -> None:
        if lane.ball_x < HEAD_PIN_X and last.phase == ROLLING and not self._curved:
            if lane.ball_y != last.ball_y:
                self._curved = True
                direction = 1 if lane.ball_y > last.ball_y else -1
                self._react(self._now, self.on_curve(lane, direction))
            elif last.ball_x < HALFWAY_X <= lane.ball_x:
                self._react(self._now, self.on_straight(lane))
        if lane.pins != last.pins or last.ball_x < LANE_END_X <= lane.ball_x:
            self._last_fall = self._now


class Novice(Judge):
    """Also has the obvious opinions: line up with the pins, and do not curve away from them."""

    def on_aim(self, rows_closer: float, seconds: float) -> int:
        if rows_closer >= 2 and seconds < 4:
            return 1
        return -1 if rows_closer <= -2 else super().on_aim(rows_closer, seconds)

    def on_throw(self, lane: Lane) -> int:
        return 1 if self.rows_off(lane.row, lane) <= 3 else -1

    def on_curve(self, lane: Lane, direction: int) -> int:
        arrives_at = lane.ball_y + direction * (122 - lane.ball_x) / 4
        return -1 if self.rows_off(arrives_at, lane) > 7 else 0


class Coach(Novice):
    """Knows a recipe for a full rack: throw from just below the middle, and curve up late."""

    delay = 0.5

    def on_throw(self, lane: Lane) -> int:
        if len(lane.pins) < 10:
            return super().on_throw(lane)
        off = abs(lane.row - 12)
        return 2 if off <= 1 else 1 if off <= 3 else -1 if off <= 7 else -2

    def on_curve(self, lane: Lane, direction: int) -> int:
        if len(lane.pins) < 10:
            return super().on_curve(lane, direction)
        return 2 if direction > 0 and lane.ball_x >= 100 else -2

    def on_straight(self, lane: Lane) -> int:
        return 1 if self.rows_off(lane.row, lane) <= 3 else 0


class Standard:
    """What a person has come to expect of some part of play, on a scale from 0 to 1."""

    recent = 5  # tries that it follows
    relent = 0.03  # the most that it falls after one
    least, enough = 0.55, 0.7  # it stays between these, so good play goes on being praised

    def __init__(self) -> None:
        self.level = self.least
        self._tries: deque[float] = deque(maxlen=self.recent)

    def judge(self, quality: float) -> int:
        """+1 for a try that beats it, and else −1."""
        verdict = 1 if quality > self.level + 1e-9 else -1
        self._tries.append(quality)
        level = max(statistics.fmean(self._tries), self.level - self.relent, self.least)
        self.level = min(level, self.enough)
        return verdict


class Adaptive(Novice):
    """Praises what beats the agent's recent play, and presses in bursts all through a ball.

    Its numbers were fitted to people's presses a minute, and their share of praise at each score.
    """

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._aim, self._first_ball, self._second_ball = Standard(), Standard(), Standard()

    def on_aim(self, rows_closer: float, seconds: float) -> int:
        """Presses harder the longer that the bowler dawdles, until the ball is thrown."""
        if seconds > 2.3 and rows_closer < 2:
            return -min(int(seconds / 2), 2)
        return super().on_aim(rows_closer, seconds)

    def on_throw(self, lane: Lane) -> int:
        return self._on_style(2 * self._aim.judge(max(1 - self._wide(lane) / 20, 0)))

    def on_curve(self, lane: Lane, direction: int) -> int:
        return self._on_style(2 * super().on_curve(lane, direction) or 1)

    def on_straight(self, lane: Lane) -> int:
        return self._on_style(3 if self._wide(lane) <= 7 else -3)

    def on_pins(self, before: int, knocked: int) -> int:
        if before == 10:
            return self._first_ball.judge(knocked / 10) * (5 if knocked in (0, 10) else 4)
        verdict = self._second_ball.judge(knocked / before)
        return 4 if verdict > 0 else -2

    def _on_style(self, presses: int) -> int:
        """While the first balls are good, it has come round to however they are thrown."""
        return max(presses, 2) if self._first_ball.level >= Standard.enough else presses

    def _wide(self, lane: Lane) -> float:
        """Rows from the pins that stand, or from the middle, which is always good enough."""
        return min(self.rows_off(lane.row, lane), abs(lane.row - PIN_ROWS[0]))
