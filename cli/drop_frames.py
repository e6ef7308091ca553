"""dtamer drop-frames"""

from pathlib import Path

import click

from dtamer.cli.options import PATH
from dtamer.cli.output import say


@click.command("drop-frames")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=PATH)
def command(paths: tuple[Path, ...]) -> None:
    """Delete the pictures that runs have kept, for good.

    Each PATH is a run, or a folder with runs anywhere under it, such as a study's results. Their
    steps, presses and agents stay.
    """
    from dtamer.runtime.storage.runlog.drop import drop_frames
    from dtamer.runtime.storage.runlog.format import LOG

    for path in paths:
        for log in sorted(path.rglob(LOG)) or [path / LOG]:
            drop_frames(log.parent)
            say(f"{log.parent} now has no frames. Its log takes {log.stat().st_size / 1e6:.1f} MB.")
    say("Reviews, recordings, replays and checkpoints have pictures of their own, which stay.")
