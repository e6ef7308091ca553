"""A run as CSV tables."""

import csv
import io
from collections.abc import Iterable, Iterator
from pathlib import Path

from dtamer.runtime.storage.files import atomic_write
from dtamer.runtime.storage.runlog.reader import Run

STEPS = "step", "t", "game", "chosen", "applied", "guided", "exploring", "reward", "score", "done"
PRESSES = "press", "after_step", "t", "value", "source", "undone"
GAMES = "game", "step", "t", "score"


def write_tables(run: Run, folder: Path) -> list[Path]:
    tables = {
        folder / "steps.csv": (STEPS, _steps(run)),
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
        return value if value[:1].isalpha() or not value else f"'{value}"
    if isinstance(value, bool):
        return int(value)
    return round(value, 9) if isinstance(value, float) else value


def _steps(run: Run) -> Iterator[tuple[object, ...]]:
    names, game = run.settings["actions"], 1
    for number, row in run.steps():
        yield number, row.t, game, names[row.chosen], names[row.applied], *row[4:]
        game += bool(row.done)
