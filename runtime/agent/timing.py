"""From the caller's clock to the learner's, which never goes back; and the limit on presses."""

from collections.abc import Mapping
from typing import Any

from dtamer.runtime.agent.checks import check_number, check_time
from dtamer.runtime.errors import InputError

MAX_PRESS_RATE = 50.0  # presses a second, or one a step if that is more; the rest are ignored
MAX_PRESS_BURST = 1000.0
BREAK_SECONDS = 60.0  # longer than any delay


class Timing:
    def __init__(self) -> None:
        self.last: float | None = None  # the last step's time, on the caller's clock
        self.offset = 0.0  # the learner's clock less the caller's
        self.may_restart = False  # whether the next step may be earlier than the last
        self._allowance = MAX_PRESS_BURST  # presses; a token bucket, which the steps refill

    def check(self, t: float | None) -> float:
        """The time of a step."""
        now = check_time(t)
        if self.last is not None and now < self.last and not self.may_restart:
            raise InputError(
                f"the clock ran backwards, from {self.last} to {now} s: use a monotonic one"
            )
        return now

    def step(self, now: float) -> bool:
        """Return whether the caller's clock has started again."""
        passed = 0.0 if self.last is None else now - self.last
        if passed < 0:
            self.offset -= passed
        elif self._allowance < MAX_PRESS_BURST:
            earned = max(passed * MAX_PRESS_RATE, 1.0)
            self._allowance = min(self._allowance + earned, MAX_PRESS_BURST)
        self.last, self.may_restart = now, False
        return passed < 0

    def admit_press(self) -> bool:
        admitted = self._allowance >= 1
        self._allowance -= admitted
        return admitted

    def take_break(self) -> None:
        """The caller's clock starts again at 0, and no later press reaches an earlier step."""
        if self.last is not None:
            self.offset += self.last + BREAK_SECONDS
        self.last = None

    def describe(self) -> dict[str, Any]:
        return {"last_time": self.last, "offset": self.offset, "allowance": self._allowance}

    def restore(self, header: Mapping[str, Any]) -> None:
        self.last = None if header["last_time"] is None else check_time(header["last_time"])
        self.offset = check_number(header["offset"], "the clock's offset")
        self._allowance = check_number(header["allowance"], "the allowance of presses")
        self.may_restart = True
