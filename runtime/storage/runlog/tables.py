"""A run as CSV tables."""

import csv
import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from dtamer.runtime.storage.files import atomic_write
from dtamer.runtime.storage.runlog.reader import Run

STEPS = "step", "t", "game", "chosen", "applied", "guided", "exploring", "reward", "score", "done"
PRESSES = "press", "after_step", "t", "value", "source", "undone", "latency"
GAMES = "game", "step", "t", "score", "cut"


def write_tables(run: Run, folder: Path) -> list[Path]:
    tables = {
        folder / "steps.csv": ([*STEPS, *more_columns(run)], step_rows(run)),
        folder / "presses.csv": (PRESSES, [(n, *row) for n, row in enumerate(run.presses(), 1)]),
        folder / "games.csv": (GAMES, [(n, *row) for n, row in enumerate(run.games(), 1)]),
    }
    for path, (columns, rows) in tables.items():
        write_csv(path, columns, rows)
    return list(tables)


def write_csv(path: Path, columns: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Excel takes the file for UTF-8 by its byte-order mark, and runs no text as a formula."""
    with atomic_write(path) as file:
        text = io.TextIOWrapper(file, "utf-8-sig", "backslashreplace", newline="")
        writer = csv.writer(text)
        writer.writerow(map(_cell, columns))
        writer.writerows(map(_cell, row) for row in rows)
        text.detach()


def _cell(value: object) -> object:
    if isinstance(value, str):
        # Spreadsheets read 007 as 7, 1-2 as a date and =A1 as a formula, but '007 as text.
        return value if not value or value[0].isalpha() else f"'{value}"
    if isinstance(value, bool):
        return int(value)
    return round(value, 9) if isinstance(value, float) else value


def more_columns(run: Run) -> list[str]:
    """A number for each axis, as chosen and as applied, and for each sensor."""
    axes = run.actions.names if run.actions.continuous else []
    sensors = run.sensors if run.settings["agent"] else []
    named = ("chosen", axes), ("applied", axes), ("state", sensors)
    return [f"{kind} {name}" for kind, names in named for name in names]


def step_rows(run: Run) -> Iterator[tuple[object, ...]]:
    actions, agent, game = run.actions, run.settings["agent"], 1
    for number, row in run.steps():
        vectors = [row.chosen, row.applied] if actions.continuous else []
        vectors.append(row.inputs(agent["features"] if agent else 0)[1])
        more = np.hstack(vectors)  # numpy writes a float32 in the fewest digits that keep it
        yield number, row.t, game, *map(actions.label, row[2:4]), *row[4:9], *more
        game += bool(row.done)
