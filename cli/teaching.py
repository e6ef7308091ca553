"""What the commands that run the loop print."""

from pathlib import Path

from dtamer.cli.output import say
from dtamer.runtime.control.events import Step, Watcher
from dtamer.runtime.control.meter import Meter
from dtamer.runtime.errors import quote
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.recorder import command_for


class StepCount(Watcher):
    steps, last_game = 0, ""

    def on_step(self, step: Step) -> None:
        self.steps += 1
        if step.done:
            self.last_game = f", last game {step.score:.12g}"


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
