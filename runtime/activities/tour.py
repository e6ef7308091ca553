"""The person as host: they show a robot its room, by the sources with which they will teach it."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from dtamer.runtime.activities.defaults import Say
from dtamer.runtime.activities.folders import default_recording
from dtamer.runtime.activities.games import confirm_game
from dtamer.runtime.activities.new_encoder import GENERAL, Host
from dtamer.runtime.activities.record import BY_HAND, record
from dtamer.runtime.activities.teach import Sitting
from dtamer.runtime.control.events import Event, Kind, Step, Watcher
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.window import open_window
from dtamer.runtime.storage.recording import Recording
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.sdl import window_is_invisible

SECONDS, ENOUGH_SECONDS = 90.0, 20.0  # or longer, if that would be fewer than ENOUGH_FRAMES
ENOUGH_FRAMES = 120
ENDS = {"keyboard": "Esc", "terminal": "Esc", "gamepad": "button A", "web": "Pause, then End"}
WAIT = "Learning the room", "This takes a minute or two. The robot stays stopped."


class Tour(Host, Watcher):
    """Its window stays open for teaching. A new one would take the focus, and perhaps an R."""

    def __init__(
        self, sitting: Sitting, say: Say, lesson: ExitStack, frames: bool, demos: Sequence[Path]
    ) -> None:
        self._sitting, self._say, self._lesson, self._demos = sitting, say, lesson, demos
        self._seconds, self._interrupted, self.keeps_frames = 0.0, False, frames
        self._allowed: bool | None = sitting.virtual or sitting.unattended or None

    def allows_play(self, task: Task) -> bool:
        if self._allowed is None and not task.spec.robot:
            self._allowed = confirm_game(task.name)
            if not self._allowed:
                self._say(f"{task.name} might drive hardware, so it is not played at random.")
                self._say("If it is only a game, --unattended allows that.")
        return bool(self._allowed) and not task.spec.robot

    @contextmanager
    def show_round(self, task: Task) -> Iterator[Path | None]:
        folder = default_recording(task.name)
        try:
            yield self._demos[0] if self._demos else self._record(task, folder)
        finally:
            if not self.keeps_frames and folder.exists():
                shutil.rmtree(folder)
                self._say(f"Deleted {folder}, as no frames are to be kept.")

    def _record(self, task: Task, folder: Path) -> Path | None:
        """The recording, unless nobody is there or it shows too little."""
        names = [name for name in self._sitting.feedback if name.partition(":")[0] != "simulated"]
        if not names or (names == ["keyboard"] and window_is_invisible()):
            return None
        window = None
        if not self._sitting.headless:
            with suppress(InputError):  # which the keyboard, if it was named, will raise again
                window = self._lesson.enter_context(open_window(task.name))
        task.select("image")
        recording = Recording(folder, task)
        enough = max(ENOUGH_SECONDS, ENOUGH_FRAMES / task.spec.pace.rate)
        keys = " or ".join(sorted({ENDS.get(name.partition(":")[0], "good") for name in names}))
        advice = f"{BY_HAND} To finish, or to skip in the first {enough:.0f} s: {keys}."
        self._say(f"{task.name} has no encoder yet: show it the room. It will not move by itself.")
        until = "" if self.keeps_frames else " until the encoder is made"
        self._say(f"{folder} will keep the frames{until}, which may show people.")
        sources = [*names, "keyboard"] if window else names
        minutes = max(SECONDS, 1.5 * enough) / 60
        record(recording, task, sources, minutes, 0, [self], advice, self._sitting.unattended)
        if recording.saved:
            self._say(f"Wrote {folder}: {recording.saved:,} frames.")
        if self._interrupted:
            raise KeyboardInterrupt
        if self._seconds < enough or not recording.changed:
            cause = "That was skipped" if self._seconds < enough else "The view never changed"
            self._say(f"{cause}. With --encoder {GENERAL}, you are not asked to show the room.")
            return None
        if window:
            window.send({"phase": 0, "page": WAIT})
        return folder

    def on_step(self, step: Step) -> None:
        self._seconds = step.t

    def on_event(self, event: Event) -> None:
        self._interrupted |= event.kind == Kind.QUIT and event.source.startswith("SIG")
