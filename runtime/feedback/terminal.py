"""Keys read from the terminal itself, which works over SSH and with no desktop."""

import math
import os
import re
import select
import subprocess
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from time import perf_counter

from dtamer.runtime.control.events import UNFOCUSED, Inbox, Kind, Watcher
from dtamer.runtime.display.status import GUIDE_KEYS, Status
from dtamer.runtime.display.statusline import send

SOURCE = "terminal"
ESCAPE = "\x1b"
STOP_KEYS = "s", "\n", "\r"  # every layout has Enter
KEYS = {"+": "good", "=": "good", "-": "bad", "[": "slower", "]": "faster", "?": "best"}
KEYS |= {"r": "release", " ": "pause", "e": "explore", "q": "quit", ESCAPE: "quit"}
KEYS |= {"\x1b[A": "good", "\x1bOA": "good", "\x1b[B": "bad", "\x1bOB": "bad"}  # the arrows
KEYS |= {"\x7f": "undo", "\b": "undo", "\x1b[6~": "slower", "\x1b[5~": "faster"}  # Page keys
KEY = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1bO[@-~]|.", re.DOTALL)
UNFINISHED = re.compile(r"\x1b(\[[0-?]{0,16}|O)?\Z")
ESCAPE_SECONDS = 0.3  # an Esc with nothing after it for this long is the key, not an arrow's start

# A broken SSH link can stay open for minutes, so the terminal is asked whether it is still there.
QUESTION, ANSWER = "\x1b[5n", "\x1b[0n"  # the device status report of ECMA-48
# tmux and screen would answer in the terminal's place, so a robot's question is passed through.
THROUGH = {"TMUX": f"\x1bPtmux;\x1b{QUESTION}\x1b\\", "STY": f"\x1bP{QUESTION}\x1b\\"}
REPORT_FOCUS, NO_REPORTS, FOCUS_OUT = "\x1b[?1004h", "\x1b[?1004l", "\x1b[O"
ASK_SECONDS, LOST_SECONDS = 0.25, 1.0

FIRST_REPEAT = (0.15, 0.8)  # seconds from a key going down to its first repeat, on usual desktops
LATER_REPEATS = 0.1  # seconds between the rest, at most
SLACK = 0.25  # a network may space them this far


class Repeats:
    """Passes each key on with its time, but not the repeats of a held one.

    A terminal never says when a key comes up. So a key that may be the first repeat is kept back
    for LATER_REPEATS, to see whether more follow.
    """

    def __init__(self) -> None:
        self._key, self._when = "", -math.inf
        self._held = False
        self._pending: list[tuple[str, float]] = []

    def add(self, key: str, now: float, t: float) -> list[tuple[str, float]]:
        """`now` is the wall clock, and `t` the time to pass on with the key."""
        gap = now - self._when if key == self._key else math.inf
        self._key, self._when = key, now
        earlier, self._pending = self._pending, []
        self._held = gap < SLACK if self._held else bool(earlier) and 0 < gap < LATER_REPEATS
        if self._held:
            return []
        if FIRST_REPEAT[0] <= gap <= FIRST_REPEAT[1]:
            self._pending = [(key, t)]
            return earlier
        return [*earlier, (key, t)]

    def due(self, now: float) -> list[tuple[str, float]]:
        if now - self._when < LATER_REPEATS:
            return []
        keys, self._pending = self._pending, []
        return keys


class Terminal(Watcher):
    def __init__(self, terminal: int, inbox: Inbox, guides: int, question: str) -> None:
        self._terminal, self._inbox, self._question = terminal, inbox, question
        self.wakes_on = terminal
        self._guides = {key: guide for guide, key in enumerate(GUIDE_KEYS[:guides])}
        self._repeats = Repeats()
        self._unfinished, self._read_at = "", 0.0
        self._guide: int | None = None
        self._guide_ends = self._asked_at = -math.inf
        self._waiting = False  # for an answer
        self._answers = question != QUESTION  # not every terminal does, but that one must
        self._lost = self._hung_up = False

    def poll(self) -> None:
        if self._hung_up:
            return
        now, was_lost = perf_counter(), self._lost
        for key in self._read(now):
            if key == ANSWER:
                self._answered()
            elif key == FOCUS_OUT:
                self._stop(Kind.LOST, UNFOCUSED)
            elif was_lost:  # there is no knowing when it was typed, so only ask again
                self._waiting = False
            else:
                self._typed(key if key.startswith(ESCAPE) else key.lower(), now)
        self._put(self._repeats.due(now))
        if self._guide is not None and now >= self._guide_ends:
            self._guide = None
            self._inbox.put(Kind.GUIDE, SOURCE, -1)
        if not self._waiting and now - self._asked_at >= ASK_SECONDS:
            self._waiting, self._asked_at = True, now
            send(self._terminal, self._question)
        elif self._waiting and self._answers and now - self._asked_at >= LOST_SECONDS:
            self._lose()

    def close(self) -> None:
        """Wait for an answer that is on its way, or the shell would get it as typing."""
        ends = perf_counter() + (LOST_SECONDS if self._answers else 0.0)
        while self._waiting and not (self._lost or self._hung_up):
            if not select.select([self._terminal], [], [], max(0.0, ends - perf_counter()))[0]:
                break
            self._waiting = ANSWER not in self._read(perf_counter())

    def _read(self, now: float) -> list[str]:
        if not select.select([self._terminal], [], [], 0)[0]:
            if not self._unfinished or now - self._read_at < ESCAPE_SECONDS:
                return []
            key, self._unfinished = self._unfinished, ""
            return [key]
        data = b""
        with suppress(OSError):
            data = os.read(self._terminal, 1024)
        if not data:
            self._hung_up, self.wakes_on = True, None  # it would now be ready for ever
            self._lose()
        text, self._read_at = self._unfinished + data.decode("latin-1"), now
        cut = unfinished.start() if (unfinished := UNFINISHED.search(text)) else len(text)
        self._unfinished = text[cut:]
        keys = pairwise([*KEY.findall(text[:cut]), ""])
        return [key for key, after in keys if key != ESCAPE or after == ANSWER]  # else it is Alt

    def _typed(self, key: str, now: float) -> None:
        if key in STOP_KEYS:
            self._stop(Kind.STOP, 1.0)
        elif key in self._guides:
            self._hold(self._guides[key], now)
        elif key in KEYS:
            self._put(self._repeats.add(key, now, self._inbox.clock.now()))

    def _stop(self, kind: Kind, value: float) -> None:
        self._put(self._repeats.due(math.inf))  # a release must not come after this
        self._inbox.put(kind, SOURCE, value)

    def _put(self, keys: list[tuple[str, float]]) -> None:
        for key, t in keys:
            self._inbox.push(KEYS[key], SOURCE, t)

    def _hold(self, action: int, now: float) -> None:
        """A key guides for as long as its repeats keep coming."""
        if action == self._guide:
            self._guide_ends = now + SLACK
        else:
            self._guide, self._guide_ends = action, now + FIRST_REPEAT[1]
            self._inbox.put(Kind.GUIDE, SOURCE, action)

    def _answered(self) -> None:
        self._waiting, self._answers = False, True
        if self._lost:
            self._lost = False
            self._inbox.put(Kind.LOST, SOURCE, 0.0)

    def _lose(self) -> None:
        if not self._lost:
            self._lost, self._guide = True, None
            self._stop(Kind.LOST, 1.0)


@contextmanager
def open_terminal(terminal: int, inbox: Inbox, status: Status) -> Iterator[Terminal]:
    earlier = termios.tcgetattr(terminal)
    inside = status.robot and os.environ.get("TERM", "").startswith(("tmux", "screen"))
    host = next((name for name in THROUGH if inside and name in os.environ), "")
    source = Terminal(terminal, inbox, len(status.guides), THROUGH.get(host, QUESTION))
    try:
        termios.tcsetattr(terminal, termios.TCSAFLUSH, _key_by_key(terminal))
        if host == "TMUX":
            _set_pane("allow-passthrough", "on")
        send(terminal, REPORT_FOCUS * status.robot + _help(status))
        yield source
    finally:
        send(terminal, NO_REPORTS * status.robot)
        source.close()
        if host == "TMUX":
            _set_pane("-u", "allow-passthrough")
        with suppress(termios.error):  # it has hung up
            termios.tcflush(terminal, termios.TCIFLUSH)
            termios.tcsetattr(terminal, termios.TCSANOW, earlier)


def _set_pane(*words: str) -> None:
    """Before version 3.3, tmux has no such option, and needs none."""
    with suppress(OSError):
        subprocess.run(["tmux", "set-option", "-p", *words], capture_output=True, check=False)


def _key_by_key(terminal: int) -> list:
    """Ctrl-C still quits, but Ctrl-Z, Ctrl-\\ and Ctrl-S would leave the motors running."""
    mode = termios.tcgetattr(terminal)
    mode[tty.IFLAG] &= ~termios.IXON
    mode[tty.LFLAG] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN)
    special = mode[tty.CC]
    special[termios.VMIN], special[termios.VTIME] = 1, 0
    special[termios.VSUSP] = special[termios.VQUIT] = os.fpathconf(terminal, "PC_VDISABLE")
    return mode


def _help(status: Status) -> str:
    lines = [
        "S or Enter: STOP   R: release   Space: pause   Q or Esc: quit"
        + "   [ ]: pace" * status.paced
    ]
    if status.teaching:
        explore = "" if status.in_study else "   E: exploring   ?: its best"
        lines.append(f"Up or +: good   Down or -: bad   Backspace: undo{explore}")
    if status.may_guide:
        guides = (f"{key} {name}" for key, name in zip(GUIDE_KEYS, status.guides, strict=False))
        lines.append("".join(filter(str.isprintable, f"Hold to guide: {', '.join(guides)}")))
    return "\n".join(lines) + "\n"
