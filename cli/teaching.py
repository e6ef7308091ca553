"""What the commands that run the loop print."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from dtamer.cli.output import say
from dtamer.runtime.activities.teach import Sitting
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.control.events import UNFOCUSED, Event, Kind, Step, Watcher
from dtamer.runtime.control.meter import Meter
from dtamer.runtime.display.status import WAYS, describe_loss
from dtamer.runtime.errors import quote
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.recorder import command_for


class Commentary(Watcher):
    """Prints `opening` as the loop begins, then says when the task is kept idle, and why."""

    def __init__(self, opening: str, feedback: Sequence[str]) -> None:
        self.steps, self.last_game = 0, ""
        self._opening, self._stale = opening, False
        # These have a status line, which says the same.
        self._quiet = "terminal" in feedback or ("gamepad" in feedback and os.isatty(1))

    def on_step(self, step: Step) -> None:
        self._open()
        if step.stale != self._stale and not self._quiet:
            lack = "picture or reading" if len(step.sensors) else "picture from the camera"
            say(f"No fresh {lack}: idle." if step.stale else "Moving again.")
        self.steps, self._stale = self.steps + 1, step.stale
        if step.done:
            self.last_game = f", last game {step.score:.12g}"

    def on_event(self, event: Event) -> None:
        self._open()
        if self._quiet:
            return
        if event.kind == Kind.LOST and event.value:
            remedy = "waiting for it" if event.source == "keyboard" else "reconnect it"
            remedy = "click it" if event.value == UNFOCUSED else remedy
            say(f"{describe_loss(event).capitalize()}: {remedy}.")
        elif event.kind == Kind.LOST:
            say("It is connected again.")
        elif event.kind == Kind.STOP:
            say("Stopped, until the stop is released." if event.value else "Released.")

    def _open(self) -> None:
        if self._opening:
            say(self._opening)
            self._opening = ""


class Progress(Commentary):
    """Says what is taught once that has begun and, if nobody is watching, how it goes."""

    def __init__(
        self, opening: str, task: str, agent: Agent | None, sitting: Sitting, out: Path
    ) -> None:
        pupil = f" to learner {agent.settings['learner']}" if agent else ""
        sources = ", ".join(sitting.feedback)
        opening += f"\nTeaching {task}{pupil} for {sitting.minutes:.4g} min ({sources}) into {out}."
        super().__init__(opening, sitting.feedback)
        if agent and agent.teach_by and not self._quiet:
            self._opening += f"\n{WAYS[agent.teach_by]}"
        self._virtual, self._presses, self._minute = sitting.virtual, 0, 0

    def on_step(self, step: Step) -> None:
        minute = int(step.t / 60)
        if self.steps and minute > self._minute and self._virtual:
            say(f"  minute {minute}: {self._presses} presses{self.last_game}")
            self._presses = 0
        self._minute = minute
        super().on_step(step)

    def on_event(self, event: Event) -> None:
        self._presses += event.kind == Kind.PRESS
        super().on_event(event)


def at_hand() -> tuple[str, ...]:
    """The source that gives a robot a stop key unasked. A service has no terminal."""
    return ("terminal",) * (os.name == "posix" and sys.stdin.isatty() and sys.stdout.isatty())


def print_outcome(path: Path, meter: Meter | None = None) -> None:
    with Run(path) as run:
        games, presses, sittings = run.games(), run.presses(), run.sittings()
    robot = run.settings["task_settings"].get("robot")
    last_game = f", the last scoring {games[-1].score:.12g}" if games else ""
    played = "" if robot else f"; games finished: {len(games)}{last_game}"
    say(
        f"Wrote {path}: {run.seconds / 60:.1f} minutes, {run.end.steps} steps, "
        f"{len(presses)} presses{played}."
    )
    for line in meter.report() if meter else ():
        say(line)
    dtamer = command_for(run.settings)
    if sittings and sittings[-1]["reason"] != "finished":
        say(f"To go on: {dtamer} train --resume {quote(path)}")
    say(f"To see what it made of your presses: {dtamer} review {quote(path)}")
    say(f"Next: {dtamer} {'run' if robot else 'evaluate'} {quote(path)}")
