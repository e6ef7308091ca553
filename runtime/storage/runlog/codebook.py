"""Writing CSV tables with a codebook of their columns, whose words are in codebook.toml."""

import csv
import io
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from dtamer.runtime.storage.files import atomic_write

WORDS = tomllib.loads(files(__package__).joinpath("codebook.toml").read_text("utf-8"))

Rows = Iterable[Iterable[object]]


class Column(NamedTuple):
    column: str
    type: str
    meaning: str
    unit: str = ""
    values: str = ""
    empty: str = "Never empty"
    questionnaire: str = ""  # with `question`, for what the column holds in that question's rows
    question: str = ""


class Table(NamedTuple):
    columns: Sequence[Column]
    rows: Rows
    questions: Sequence[Column] = ()


def column(table: str, key: str, **blanks: str) -> Column:
    """The table's own entry, or else the shared one, with its {blanks} filled in."""
    entry = {"column": key} | (WORDS[table].get(key) or WORDS["shared"][key])
    return Column(**{field: text.format(**blanks) for field, text in entry.items()})


def write_tables(folder: Path, tables: Mapping[str, Table]) -> list[Path]:
    """Each as NAME.csv, and then codebook.csv."""
    entries = []
    for name, (columns, rows, questions) in tables.items():
        _write(folder / f"{name}.csv", [each.column for each in columns], rows)
        entries += [(f"{name}.csv", *each) for each in (*columns, *questions)]
    _write(folder / "codebook.csv", ["table", *Column._fields], entries)
    return [folder / f"{name}.csv" for name in (*tables, "codebook")]


def _write(path: Path, header: Iterable[str], rows: Rows) -> None:
    """Excel takes the file for UTF-8 by its byte-order mark, and runs no text as a formula."""
    with atomic_write(path) as file:
        text = io.TextIOWrapper(file, "utf-8-sig", "backslashreplace", newline="")
        writer = csv.writer(text)
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)
        text.detach()


def _cell(value: object) -> object:
    if isinstance(value, str):
        # Spreadsheets read 007 as 7, 1-2 as a date and =A1 as a formula, but '007 as text.
        return value if not value or value[0].isalpha() else f"'{value}"
    if isinstance(value, bool):
        return int(value)
    return round(value, 9) if isinstance(value, float) else value
