"""When each decision is due."""

# What [ and ] step through, in decisions a second.
RATES = (0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 70, 100)


class Schedule:
    """Decisions fall on a grid, so that small delays do not add up."""

    def __init__(self, rate: float, start: float) -> None:
        self.rate = rate
        self.restart(start)

    @property
    def due(self) -> float:
        return self._origin + self._tick * (1 / self.rate)

    @property
    def period(self) -> float | None:
        """The seconds from the last decision to the next, or None if the grid has just moved."""
        return 1 / self.rate if self._tick else None

    def restart(self, due: float) -> None:
        self._origin, self._tick = due, 0

    def advance(self, decided: float, now: float) -> None:
        """After a stall, drop the missed steps instead of sending a burst of actions."""
        period = 1 / self.rate
        self._tick = round((max(decided + period, now) - self._origin) / period)

    def shift(self, faster: bool, now: float) -> None:
        """Go to the next of RATES. What is left of the present wait changes in proportion."""
        beyond = [rate for rate in RATES if (rate > self.rate if faster else rate < self.rate)]
        if beyond:
            rate, left = float(beyond[0 if faster else -1]), max(self.due - now, 0.0)
            self.restart(now + left * self.rate / rate)
            self.rate = rate
