"""The window, as the loop sees it: scenes go down to its process, and keys come back."""

import itertools
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from dtamer.runtime.child import Message
from dtamer.runtime.control.events import Inbox, Kind
from dtamer.runtime.display.status import BAD, GOOD, Status
from dtamer.runtime.display.window.scene import Scene, scene_of
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.helper import Helper, Relay

SOURCE, PROGRAM = "keyboard", "dtamer.runtime.feedback.window_process"
NOTICE_SECONDS = {GOOD: 0.3, BAD: 0.3}  # any other is shown for a second
WITHOUT_A_WINDOW = (
    ", or add --headless and, to teach, --feedback terminal, web, gamepad or simulated"
)
UNSEEN = "The window cannot be seen, as SDL_VIDEODRIVER is {}: unset that to show it."

_open: list[Helper] = []
_phases = itertools.count(1)  # one window may serve several, and a key belongs to just one


@contextmanager
def open_window(title: str, otherwise: str = WITHOUT_A_WINDOW) -> Iterator[Helper]:
    """Within another `open_window` it gives the same window, and leaves that open."""
    if _open:
        yield _open[0]
        return
    with closing(Helper("the window", PROGRAM)) as helper:
        helper.send({"title": title})
        if "refused" in (answer := helper.wait()):
            raise InputError(
                f"there is no display for the window ({answer['refused']}): "
                f"run this on a desktop{otherwise}"
            )
        if answer["invisible"]:
            print(UNSEEN.format(answer["invisible"]), flush=True)
        _open.append(helper)
        try:
            yield helper
        finally:
            _open.clear()


class Window(Relay):
    """Sends the status whenever that changes. Put it after the status.

    Its keys teach if `teaching`. With `games`, they play that many by hand.
    """

    def __init__(
        self, helper: Helper, inbox: Inbox, status: Status, teaching: bool, games: int = 0
    ) -> None:
        super().__init__(helper, inbox, SOURCE, status.robot)
        self.status, status.shows = status, True
        self.notice = ""  # the status's notice, while it is shown
        self._teaching, self._games, self._phase = teaching, games, next(_phases)
        self._notices, self._notice_ends = 0, 0.0  # in wall time, which goes on during a pause
        self._scene: Scene | None = None  # as last sent
        self._picture = status.picture

    def poll(self) -> None:
        super().poll()
        now, status = time.perf_counter(), self.status
        if status.notice[0] > self._notices:
            self._notices, self.notice = status.notice
            self._notice_ends = now + NOTICE_SECONDS.get(self.notice, 1.0)
        elif now >= self._notice_ends:
            self.notice = ""
        scene = scene_of(status, self.notice, self._teaching, self._games)
        if scene != self._scene or status.picture is not self._picture:
            self._scene, self._picture = scene, status.picture
            self.helper.send({"phase": self._phase, "scene": scene.as_json()}, self._picture)

    def is_current(self, message: Message) -> bool:
        return message["phase"] == self._phase or message["kind"] == Kind.QUIT
