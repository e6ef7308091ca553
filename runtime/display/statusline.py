"""What a terminal shows of the loop: a live line at its foot, or else a commentary."""

import os
import select
from contextlib import suppress
from pathlib import Path
from time import perf_counter

from dtamer.runtime.control.events import UNFOCUSED, Event, Kind, Step, Watcher
from dtamer.runtime.control.progress import Progress
from dtamer.runtime.display.status import BAD, GOOD, Status, describe_loss, describe_progress

REDRAW_SECONDS, NOTICE_SECONDS = 0.2, 0.6
PLAIN, ERASE, ERASE_BELOW, UP = "\x1b[0m", "\x1b[K", "\x1b[J", "\x1b[A"
RED, GREEN, AMBER, INVERSE = "\x1b[1;97;41m", "\x1b[1;30;42m", "\x1b[1;30;43m", "\x1b[7m"
NOTICE_STYLES = {GOOD: GREEN, BAD: RED}
FOUND = "It knows the view again."


def send(terminal: int, text: str) -> None:
    """Write unless the terminal has gone or is not keeping up: neither may hold the loop."""
    with suppress(OSError):
        if select.select([], [terminal], [], 0)[1]:
            os.write(terminal, text.encode())


def tell(text: str) -> None:
    """Print any text, unless the terminal has gone. A path in it need not be valid Unicode."""
    if text:
        with suppress(OSError):
            print(text.encode(errors="replace").decode(), flush=True)


class Commentary(Watcher):
    """Where there is no status line, prints when the task is kept idle or goes on, and why."""

    def __init__(self, status: Status) -> None:
        self._status, self._way = status, ""  # as last printed
        self._stale = self._lost = False

    def poll(self) -> None:
        if self._status.way != self._way and not self._status.first_page:
            self._way = self._status.way
            tell(self._way)

    def on_step(self, step: Step) -> None:
        if step.stale != self._stale:
            lack = "picture or reading" if len(step.sensors) else "picture from the camera"
            tell(f"No fresh {lack}: idle." if step.stale else "Moving again.")
        if step.lost != self._lost and self._status.robot:
            later = "" if self._status.teaching else " It will go on by itself."
            tell(f"{self._status.warning}.{later}" if step.lost else FOUND)
        self._stale, self._lost = step.stale, step.lost

    def on_event(self, event: Event) -> None:
        if event.kind == Kind.LOST and event.value:
            remedy = "waiting for it" if event.source == "keyboard" else "reconnect it"
            remedy = "click it" if event.value == UNFOCUSED else remedy
            tell(f"{describe_loss(event).capitalize()}: {remedy}.")
        elif event.kind == Kind.LOST:
            tell("It is connected again.")
        elif event.kind == Kind.STOP:
            tell("Stopped, until the stop is released." if event.value else "Released.")


class Minutes(Watcher):
    """Where there is no status line, prints how teaching goes once a minute, and at the end."""

    def __init__(self, progress: Progress, start: float) -> None:
        self._progress, self._minute = progress, int(start / 60)
        self._presses, self._last_game = 0, ""

    def on_step(self, step: Step) -> None:
        if (minute := int(step.t / 60)) > self._minute:
            self._tell(f"minute {minute}: {self._presses} presses{self._last_game}")
            self._presses, self._minute = 0, minute
        if step.done:
            self._last_game = f", last game {step.score:.12g}"

    def on_event(self, event: Event) -> None:
        self._presses += event.kind == Kind.PRESS

    def on_saved(self, run: Path) -> None:
        if describe_progress(self._progress.sign):
            self._tell("the end")

    def _tell(self, when: str) -> None:
        sign = self._progress.sign
        tell(f"  {'. '.join(filter(None, (when, describe_progress(sign), sign.advice)))}")


class StatusLine(Watcher):
    """`release` names the key that releases the safety stop.

    The way of teaching stands above it and the progress below, as they do not fit in 80 columns.
    """

    def __init__(self, terminal: int, status: Status, release: str) -> None:
        self._terminal, self._status, self._release = terminal, status, release
        self._redraw_at = float("inf")  # not before the lines that a command prints as it starts
        self._shown = ""

    def on_step(self, step: Step) -> None:
        if not self._shown:
            self._redraw_at = 0.0

    def on_event(self, event: Event) -> None:
        self._redraw_at = 0.0
        if self._shown:
            self.poll()

    def poll(self) -> None:
        if (now := perf_counter()) < self._redraw_at:
            return
        self._redraw_at = now + REDRAW_SECONDS
        is_new = now - self._status.noticed_at < NOTICE_SECONDS
        line = self._compose(self._status.notice[1] if is_new else "")
        room, below = self._columns() - 1, (self._status.progress_line, self._status.advice)
        rows = [f"\r\n{ERASE_BELOW}{f' {row}'[:room]}" for row in below if row]
        if (line := f"{line}{ERASE}{''.join(rows) or ERASE_BELOW}{UP * len(rows)}") != self._shown:
            heading = f"{self._status.way}\n" if self._status.way and not self._shown else ""
            self._shown = line
            send(self._terminal, f"{heading}\r{line}\r")

    def close(self) -> None:
        if self._shown:
            send(self._terminal, f"\r{ERASE_BELOW}")

    def _compose(self, notice: str) -> str:
        """What matters most comes first, as a narrow terminal cuts the rest."""
        status = self._status
        doing = "".join(char for char in status.doing if char.isprintable())
        if status.stopped:
            doing += f": {self._release} releases"
        counts = f"good {status.good}, bad {status.bad}" if status.teaching else ""
        parts = [
            (f" {notice:4} ", NOTICE_STYLES.get(notice, INVERSE) if notice else ""),
            (f" {doing:20}", RED if status.stopped else AMBER if status.paused else ""),
            (status.warning and f" {status.warning} ", AMBER if status.warning else ""),
            *(
                (f" | {text}", "")
                for text in (counts, status.time_left, status.score, status.pace)
                if text
            ),
        ]
        line, room = "", self._columns() - 1
        for text, style in parts:
            line += f"{style}{text[:room]}{PLAIN}" if style else text[:room]
            room = max(0, room - len(text))
        return line

    def _columns(self) -> int:
        try:
            return os.get_terminal_size(self._terminal).columns or 80  # a serial line says 0
        except OSError:  # it has hung up
            return 80
