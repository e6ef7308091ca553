"""A fast stand-in for Bowling under the packaged encoder, for tuning. outcomes.py teaches it.

The bowler and the ball move by the game's rules, written out here. Only the fall of the pins is
emulated, once for each way of hitting them. The features are of the encoder's families, at about
its scales, and come from the state and not from pixels.
"""

import math
import random
import statistics
from functools import cache

import numpy as np
from ale_py import ALEInterface, LoggerMode, roms

from dtamer.runtime.feedback.simulated.bowling import AIMING, PIN_ROWS, RETURNING, ROLLING, Lane

NOOP, BOWL, UP, DOWN = range(4)
ALL = tuple(range(10))
HAND_OVER = 105  # the ball's column from which the emulator takes it
TIMERS, TICK = 5, 4  # how the pins fall also depends on a timer, which moves every TICK steps
BODY = 6.3  # rows from where the bowler lets go of the ball to their middle
WIND_UP = {1: (20, 7), 2: (14, 2), 3: (18, 2), 4: (32, 0), 5: (33, 0)}  # the ball's x and rise
POSES = (0.07, -0.8), (-0.18, -0.56), (0.62, -0.29), (0.62, 0), *[(-0.05, 0.31)] * 3  # size, x
_RACKS: dict[tuple[int, ...], object] = {}  # the emulator's state once it has left these pins


@cache
def console() -> ALEInterface:
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ALEInterface()
    ale.setInt("frame_skip", 4)
    ale.setFloat("repeat_action_probability", 0)
    ale.loadROM(roms.get_rom_path("bowling"))
    return ale


def press(action: int) -> Lane:
    console().act(console().getMinimalActionSet()[action])
    return Lane.from_ram(console().getRAM())


@cache
def approach(pins: tuple[int, ...], timer: int) -> object:
    """The emulator's state with a straight ball about to reach these pins."""
    if pins == ALL:
        console().reset_game()
    else:
        console().restoreState(_RACKS[pins])
    for _ in range(TICK * timer):
        press(NOOP)
    while (lane := press(BOWL)).phase != ROLLING or lane.ball_x < HAND_OVER:
        pass
    return console().cloneState()


@cache
def left_standing(pins: tuple[int, ...], timer: int, y: int, curve: int, wait: int) -> tuple:
    console().restoreState(approach(pins, timer))
    console().setRAM(41, y)
    lane = Lane.from_ram(console().getRAM())
    while lane.phase != RETURNING or lane.ball_x > HAND_OVER:
        lane = press(curve if lane.ball_x >= HAND_OVER + wait else NOOP)
    left = tuple(pin for pin in ALL if console().getRAM()[57 + pin] != 255)
    if pins == ALL:
        _RACKS.setdefault(left, console().cloneState())
    return left


class Alley:
    """One game. `rolls` has the pins that each ball has knocked down."""

    def __init__(self, seed: float) -> None:
        self.rolls: list[int] = []
        self.pins, self._tick = ALL, random.Random(seed).randrange(TICK * TIMERS)
        self._step_up()
        self._before = self._places()

    @property
    def lane(self) -> Lane:
        rows = tuple(PIN_ROWS[pin] for pin in self.pins)
        return Lane(self.phase, self.row, self.x, self.y, rows)

    @property
    def score(self) -> int | None:
        """None until the game is over. The console's own score stops at 240."""
        rolls, total = self.rolls, 0
        for _ in range(10):
            counted = 3 if 10 in (sum(rolls[:1]), sum(rolls[:2])) else 2
            if len(rolls) < counted:
                return None
            total, rolls = total + sum(rolls[:counted]), rolls[1 if rolls[0] == 10 else 2 :]
        return min(total, 240)

    def features(self) -> np.ndarray:
        row, y, x, pins = places = self._places()
        moves = (places - self._before) * (abs(places[2] - self._before[2]) < 10)
        moves = moves * [2, 5, 1.5, 5] / (1 + abs(moves * [2, 5, 1.5, 5])) * [6, 3.1, 1.85, 2]
        offsets = [math.tanh(gap / 3.85) for gap in (row + BODY - y, row + BODY - pins, y - pins)]
        absolute = [row / 7.5, y / 8.7, x / 36, pins / 5.8, len(self.pins) / 25]
        beside = 3.5 * math.tanh((x - 24) / 13)
        return np.float32([*POSES[self.phase], *absolute, *moves, *np.multiply(offsets, 2), beside])

    def step(self, action: int) -> None:
        self._before, self._tick = self._places(), self._tick + 1
        winds_up = 0 < self.phase < ROLLING and self._tick % TICK == 0
        if self.phase == AIMING:
            self.row = min(max(self.row + (self._held == UP) - (self._held == DOWN), 1), 28)
            self.y, self._held = self.row + 11, action
        elif self.phase == ROLLING:
            self._roll(action)
        elif self.phase == RETURNING:
            self.x, self.y = self.x - 4 * (self.y == 1), max(self.y - 4, 1)
            if self.x < 6:
                self.rolls.append(len(self._rack) - len(self.pins))
                self.pins = self.pins if self._rack == ALL and self.pins else ALL
                self._step_up()
        if (self.phase == AIMING and action == BOWL) or winds_up:
            self.phase += 1
            self.x, self.y = WIND_UP[self.phase][0], self.row + WIND_UP[self.phase][1]

    def _step_up(self) -> None:
        self.phase, self.row, self.x, self.y, self._rack = AIMING, 1, 15, 12, self.pins
        self._held = self.curve = self._curved_at = NOOP

    def _roll(self, action: int) -> None:
        """The game reads the stick, and moves a curving ball, at every other step."""
        self.x += 2
        if self.curve and self.x % 4 == 1:
            self.y = min(max(self.y + (1 if self.curve == UP else -1), 1), 28)
        elif not self.curve and action in (UP, DOWN) and self.x % 4 == 3:
            self.curve, self._curved_at = action, self.x - 2
        if self.x == HAND_OVER:
            self._entry = self.y
        elif self.x == 121:
            timer, wait = self._tick // TICK % TIMERS, max(self._curved_at - HAND_OVER, 0)
            self.pins = left_standing(self.pins, timer, self._entry, self.curve, wait)
        elif self.x > 139:
            self.phase, self.x = RETURNING, 140

    def _places(self) -> np.ndarray:
        pins = statistics.fmean(PIN_ROWS[pin] for pin in self.pins or ALL)
        return np.array([self.row, self.y, self.x, pins])
