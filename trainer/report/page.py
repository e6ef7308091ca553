"""The report as one HTML page, which runs no script and loads no other file."""

import base64
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from dtamer.runtime.storage.runlog.codebook import Table, column, write_tables
from dtamer.trainer.report import answers, data, figures
from dtamer.trainer.report.drawing import Picture
from dtamer.trainer.report.folder import PAGE, publishing
from dtamer.trainer.report.ranking import cautions
from dtamer.trainer.report.records import Record, Role
from dtamer.trainer.report.results import Results, in_order
from dtamer.trainer.report.standings import standings
from dtamer.trainer.report.studies import without_folders
from dtamer.trainer.report.tables import Tables, ranking_tables, rows, score_tables

Section = dict[str, Any]  # what page.html shows of a task, or of a study


def write_report(
    records: Sequence[Record], notes: Sequence[str], out: Path, say: Callable[[str], None] = print
) -> Path:
    """`say` is told what became of the files that were in `out`."""
    people = [each for one in {x.study: x for x in records}.values() for _, each in one.people]
    # Arrow's strings, which pandas prefers, cannot hold a path that is not valid Unicode.
    with pd.option_context("mode.string_storage", "python"), publishing(out, say, people) as draft:
        pages = jinja2.Environment(
            loader=jinja2.PackageLoader(__name__, "."), autoescape=True, trim_blocks=True
        )
        pages.filters.update(svg=_address, shown=_shown, dates=_dates)
        sections = {"studies": [*_studies(records, draft)], "tasks": [*_tasks(records, draft)]}
        _write_tables(draft, [*sections["tasks"], *sections["studies"]])
        values = {"records": records, "notes": notes, "today": datetime.now(UTC).date()}
        page = pages.get_template("page.html").render(sections | values, Role=Role)
        (draft / PAGE).write_bytes(page.encode(errors="backslashreplace"))
    return out / PAGE


def _tasks(records: Sequence[Record], out: Path) -> Iterator[Section]:
    for task, folder in _folders({record.task for record in records}, ""):
        results = Results([record for record in records if record.task == task])
        found = list(standings(results))
        off = {run: score for each in found for run, score in each.learning_off.items()}
        tables = ranking_tables([x.ranking for x in found if x.ranking], "", "Among", "Runs")
        tables |= score_tables(results, off)
        files = _write(out, folder, list(figures.score_figures(results, found)), tables)
        if outside := [record for record in results.records if not record.study]:
            place = "other-data" if any(record.study for record in records) else "data"
            names = data.write_data(outside, [], out / folder / place, results.labels)
            files["data"] = [f"{place}/{name}" for name in names]
        yield files | {"name": without_folders(task), "results": results, "standings": found}


def _studies(records: Sequence[Record], out: Path) -> Iterator[Section]:
    for name, folder in _folders({record.study for record in records} - {""}, "study-"):
        questions = answers.read_answers(own := [run for run in records if run.study == name])
        files = data.write_data(own, questions, out / folder / "data")
        scales = answers.rank_scales(questions)
        rankings = [ranking for _, ranking in scales]
        tables, people = answers.answer_tables(questions, rankings), dict(own[0].people)
        yield _write(out, folder, list(figures.scale_figures(scales)), tables) | {
            "name": name,
            "runs": own,
            "data": [f"data/{file}" for file in files],
            "participants": len({run.participant for run in own} | people.keys()),
            "finished": sum(each.is_complete() for each in people.values()),
            "simulated": all(run.simulated for run in own),
            "warnings": list(cautions(rankings, "answers")),
        }


def _write(out: Path, folder: str, pictures: Sequence[Picture], tables: Tables) -> Section:
    (out / folder).mkdir(exist_ok=True)
    for each in pictures:
        (out / folder / f"{each.name}.svg").write_bytes(each.svg)
        (out / folder / f"{each.name}.png").write_bytes(each.png)
    filled = {name: rows(table) for name, table in tables.items() if len(table)}
    return {"folder": folder, "figures": pictures, "tables": filled}


def _write_tables(out: Path, sections: Sequence[Section]) -> None:
    """A task and a study may share a folder, and so a codebook."""
    folders: dict[str, dict[str, Table]] = defaultdict(dict)
    for section in sections:
        for name, table in section["tables"].items():
            columns = [column(f"report-{name}", key) for key in table[0]]
            folders[section["folder"]][name] = Table(columns, map(dict.values, table))
    for folder, tables in folders.items():
        write_tables(out / folder, tables)


def _folders(names: Iterable[str], prefix: str) -> Iterator[tuple[str, str]]:
    """If there are several, each has a subfolder."""
    for number, name in enumerate(ordered := in_order(names), 1):
        words = re.findall(r"[A-Za-z0-9]+", without_folders(name))
        slug = "-".join([f"{prefix}{number}", *words])[:60]
        yield name, f"{slug}/" if len(ordered) > 1 else ""


def _dates(records: Iterable[Record]) -> str:
    days = sorted({day for record in records for day in record.days})
    return " to ".join(days if len(days) < 2 else [days[0], days[-1]])


def _shown(cell: object) -> str:
    """Two decimals, unless the number needs more."""
    if isinstance(cell, float):
        return f"{cell:.2f}" if round(cell, 2) == cell else f"{cell:g}"
    return "\N{EN DASH}" if cell is None else str(cell)


def _address(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
