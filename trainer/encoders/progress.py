"""How far training has come, and whether it may go on."""

from threading import Event
from time import perf_counter
from typing import Self

from tqdm import tqdm

LAYOUT = "Training {percentage:3.0f}%|{bar}| {remaining} left"


class TrainingBar:
    """A progress bar for training that ends after `seconds`, or once `stop` is set."""

    def __init__(self, seconds: float, stop: Event | None = None) -> None:
        self._began, self._seconds, self._stop = perf_counter(), seconds, stop or Event()
        self.cut = False  # whether it has said to stop
        self._bar = tqdm(total=1, bar_format=LAYOUT, disable=None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._bar.close()

    def time_used(self) -> float:
        return min((perf_counter() - self._began) / self._seconds, 1)

    def go_on(self, done: float) -> bool:
        """Show the share that is done."""
        self._bar.update(done - self._bar.n)
        self.cut = self._stop.is_set() or self.time_used() >= 1
        return not self.cut
