"""The window, as the loop sees it: scenes go down to its process, and keys come back."""

import itertools
from collections.abc import Iterator
from contextlib import closing, contextmanager

from dtamer.runtime.child import Message
from dtamer.runtime.control.events import Event, Inbox, Kind
from dtamer.runtime.display.status import Status
from dtamer.runtime.display.window.scene import pack
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.helper import Helper, Relay
from dtamer.runtime.tasks.sdl import DRIVER, window_environment, window_is_invisible

SOURCE, PROGRAM = "keyboard", "dtamer.runtime.feedback.window_process"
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
        if window_is_invisible():
            print(UNSEEN.format(window_environment()[DRIVER]), flush=True)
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
        super().__init__(helper, inbox, SOURCE, status)
        status.shows, status.keys_teach, status.games = True, teaching, games
        self._phase = next(_phases)
        self._scene, self._picture = Message(), status.picture  # as last sent

    def poll(self) -> None:
        super().poll()
        self._show()

    def on_event(self, event: Event) -> None:
        self._show()  # at once, as a slow step could outlast the flash

    def _show(self) -> None:
        scene, picture = pack(self.status), self.status.picture
        if scene != self._scene or picture is not self._picture:
            self._scene, self._picture = scene, picture
            self.helper.send({"phase": self._phase, "scene": scene}, picture)

    def is_current(self, message: Message) -> bool:
        return message["phase"] == self._phase or message["kind"] == Kind.QUIT
