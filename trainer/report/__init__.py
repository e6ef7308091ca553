"""Runs, studies and sweeps as one page, with its figures and tables beside it."""

import base64
import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import jinja2

from dtamer.runtime.storage.files import atomic_write
from dtamer.runtime.storage.runlog.tables import write_csv
from dtamer.trainer.report.figures import draw_figures
from dtamer.trainer.report.records import Record
from dtamer.trainer.report.results import Results
from dtamer.trainer.report.tables import make_tables

PAGE = "index.html"


def write_report(records: Sequence[Record], notes: Sequence[str], out: Path) -> Path:
    """Each task has its own part of the page and, if there are several, its own subfolder."""
    tasks, parts = sorted({record.task for record in records}), []
    for number, task in enumerate(tasks, 1):
        slug = "-".join([str(number), *re.findall(r"[A-Za-z0-9]+", task)])[:60]
        folder = out / slug if len(tasks) > 1 else out
        results = Results([record for record in records if record.task == task])
        figures, tables = draw_figures(results), make_tables(results)
        for figure in figures:
            _write(folder / f"{figure.name}.svg", figure.svg)
            _write(folder / f"{figure.name}.png", figure.png)
        for table in tables:
            write_csv(folder / f"{table.name}.csv", table.columns, table.rows)
        parts.append((task, results, figures, tables))
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    template = environment.from_string(files(__name__).joinpath("page.html").read_text("utf-8"))
    _write(out / PAGE, template.render(parts=parts, notes=notes).encode(errors="backslashreplace"))
    return out / PAGE


def _write(path: Path, data: bytes) -> None:
    with atomic_write(path) as file:
        file.write(data)
