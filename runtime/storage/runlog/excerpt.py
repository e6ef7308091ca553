"""The part of a log between two moments, as the log of a run that had only that part."""

import json
import math
from collections.abc import Iterator
from itertools import repeat

from dtamer.runtime.control.events import Kind
from dtamer.runtime.control.loop import SLACK
from dtamer.runtime.storage.runlog.format import END, NOVELTY, START, EventRow, Row, StepRow
from dtamer.runtime.storage.runlog.frames import Kept
from dtamer.runtime.storage.runlog.reader import Run

LASTING = START, END, NOVELTY, Kind.EXPLORE, Kind.BEST, Kind.RATE  # they hold for later steps
CUT = json.dumps({"reason": "replayed up to here"})


def excerpt(
    run: Run, framed: bool, since: float = 0.0, until: float = math.inf
) -> Iterator[tuple[Row, Kept | None]]:
    """Each row with its frame, on a clock that starts at `since` seconds.

    If `framed`, a step with no frame is left out, with what was pressed during it.
    """
    frames = run.frames() if run.has_frames else repeat(None)
    within, stopped = not since, False
    standing: list[bool] = []  # for each press, whether it was kept; its undo goes with it
    for row in run.rows():
        if _comes_after(row, until):
            if not stopped:
                yield EventRow(until - since, END, "dtamer", 0.0, CUT), None
            return
        frame, stopped = None, isinstance(row, EventRow) and row.kind == END
        if isinstance(row, StepRow):
            frame = next(frames)
            keep = within = row.t >= since - SLACK and not (framed and frame and frame.missing)
        elif row.kind == Kind.PRESS:
            standing.append(keep := within and (row.t >= since or not since))
        elif row.kind == Kind.UNDO and row.value and standing:
            keep = standing.pop()
        else:
            keep = within or row.kind in LASTING
        if keep:
            yield (row._replace(t=max(row.t - since, 0.0)) if since else row), frame


def _comes_after(row: Row, until: float) -> bool:
    """A loop that ends at `until` hears what happens at that moment, but begins nothing."""
    if isinstance(row, StepRow) or row.kind in (START, Kind.RATE):
        return row.t >= until - SLACK
    return row.t > until
