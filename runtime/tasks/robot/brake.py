"""Calling a robot's stop() so that a bus that fails or hangs cannot keep the motors on unseen."""

import inspect
import threading
from collections.abc import Callable

TRIES, RETRY_SECONDS = 30, 0.1
MAX_HANGING = 4  # calls; more would only queue on the same dead bus


class Brake:
    """Each call of `stop` has a thread of its own, so whoever asks for it never hangs."""

    def __init__(self, stop: Callable[[], object]) -> None:
        self._stop = stop
        self._room = threading.Semaphore(MAX_HANGING)
        self.error: BaseException | None = None  # the last that it raised

    def tap(self, returned: threading.Event | None = None) -> None:
        """Begin one call, and set `returned` if it ends well."""
        if self._room.acquire(blocking=False):
            threading.Thread(
                target=self._call, args=[returned], name="dtamer-stop", daemon=True
            ).start()

    def engage(self) -> bool:
        """Try for some seconds. True if a call that began after this one has returned.

        A call that is merely slow is waited for, and is joined by another only after a second.
        """
        returned, self.error = threading.Event(), None
        for attempt in range(TRIES):
            if attempt % 10 == 0 or self.error is not None:
                self.tap(returned)
            if returned.wait(RETRY_SECONDS):
                return True
        return False

    def _call(self, returned: threading.Event | None) -> None:
        try:
            if inspect.iscoroutine(result := self._stop()):
                result.close()
                raise TypeError("it gave a coroutine, which nothing will run")
        except BaseException as error:  # it is the user's code, and `engage` reports it
            self.error = error
        else:
            if returned is not None:
                returned.set()
        finally:
            self._room.release()
