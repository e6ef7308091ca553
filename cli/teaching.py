"""What the commands that write a run print."""

import os
import shlex
import subprocess
from pathlib import Path

import click

from dtamer.runtime.events import Event, Kind, Step, Watcher
from dtamer.runtime.runlog import Run
from dtamer.runtime.session import Sitting


class Progress(Watcher):
    """Says what is taught once that has begun and, if there is no window, how it goes."""

    def __init__(self, read: str, task: str, learner: str, sitting: Sitting, out: Path) -> None:
        self._opening = (
            f"Read {read}.\nTeaching {task} to learner {learner} for {sitting.minutes:.4g} min "
            f"({', '.join(sitting.feedback)}) into {click.format_filename(out)}."
        )
        self._virtual, self._presses, self._last_game = sitting.virtual, 0, ""
        self._minute: int | None = None

    def on_step(self, step: Step) -> None:
        minute = int(step.t / 60)
        if self._minute is None:
            click.echo(click.format_filename(self._opening))
        elif minute > self._minute and self._virtual:
            click.echo(f"  minute {minute}: {self._presses} presses{self._last_game}")
            self._presses = 0
        self._minute = minute
        if step.done:
            self._last_game = f", last game {step.score:g}"

    def on_event(self, event: Event) -> None:
        self._presses += event.kind == Kind.PRESS


def print_outcome(path: Path) -> None:
    with Run(path) as run:
        games, presses, sittings = run.games(), run.presses(), run.sittings()
    name = click.format_filename(path)
    last_game = f", the last scoring {games[-1].score:g}" if games else ""
    click.echo(
        f"Wrote {name}: {run.seconds / 60:.1f} minutes, {run.end.steps} steps, "
        f"{len(presses)} presses; games finished: {len(games)}{last_game}."
    )
    typed = subprocess.list2cmdline([name]) if os.name == "nt" else shlex.quote(name)
    if sittings and sittings[-1]["reason"] != "finished":
        click.echo(f"To go on: dtamer train --resume {typed}")
    click.echo(f"Next: dtamer evaluate {typed}")
