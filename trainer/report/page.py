"""The report as one HTML page, which runs no script and loads no other file."""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import jinja2

from dtamer.runtime.storage.runlog.tables import write_csv
from dtamer.trainer.report import data, questionnaires
from dtamer.trainer.report.answers import read_answers
from dtamer.trainer.report.drawing import Picture
from dtamer.trainer.report.figures import score_figures
from dtamer.trainer.report.folder import PAGE
from dtamer.trainer.report.records import Record, Role
from dtamer.trainer.report.results import SOURCES, Results, in_order
from dtamer.trainer.report.standings import Standing, standings
from dtamer.trainer.report.tables import Table, ranking_tables, score_tables


class Section(NamedTuple):
    """Of a task, or of a study."""

    title: str
    folder: str  # of its files, within the report's: empty, or ending in /
    blocks: list[Picture | Table]
    warnings: list[str]
    standings: Sequence[Standing] = ()


def write_page(records: Sequence[Record], notes: Sequence[str], out: Path) -> None:
    """With its figures and tables beside it."""
    studies, tasks = list(_studies(records, out)), list(_tasks(records))
    for section in *tasks, *studies:
        _write(section, out / section.folder)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters.update(svg=_address, shown=_shown)
    environment.tests["picture"] = lambda block: isinstance(block, Picture)
    names = in_order({record.study for record in records})
    page = environment.get_template("page.html").render(
        title=", ".join(section.title for section in studies or tasks),
        dates=_dates(records),
        sources=[_source([each for each in records if each.study == name]) for name in names],
        notes=notes,
        tasks=tasks,
        studies=studies,
        today=datetime.now(UTC).date(),
        data=data,
    )
    (out / PAGE).write_bytes(page.encode(errors="backslashreplace"))


def _write(section: Section, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for block in section.blocks:
        if isinstance(block, Picture):
            (folder / f"{block.name}.svg").write_bytes(block.svg)
            (folder / f"{block.name}.png").write_bytes(block.png)
        elif block.rows:
            write_csv(folder / f"{block.name}.csv", block.frame, map(dict.values, block.rows))


def _tasks(records: Sequence[Record]) -> Iterator[Section]:
    for task, folder in _folders({record.task for record in records}, ""):
        results = Results([record for record in records if record.task == task])
        found = list(standings(results))
        off = {run: score for each in found for run, score in each.learning_off.items()}
        blocks: list[Picture | Table] = [
            *ranking_tables([each.ranking for each in found if each.ranking], "", "Among", "Runs"),
            *score_figures(results, found),
            *score_tables(results, off),
        ]
        yield Section(task, folder, blocks, list(_provenance(results)), found)


def _provenance(results: Results) -> Iterator[str]:
    simulated = [run.simulated for run in results.records if run.role == Role.TAUGHT]
    if any(simulated):
        people = f"By people: {simulated.count(False)}. The two are never pooled."
        rest = "No people taught." if all(simulated) else people
        yield f"Runs taught by simulated trainers: {sum(simulated)}. {rest}"
    if quoted := [f"{name}, {x} ({SOURCES[name]})." for name, x in results.published.items()]:
        yield f"Quoted, not measured here: {' '.join(quoted)}"


def _studies(records: Sequence[Record], out: Path) -> Iterator[Section]:
    """Each one's tables of data are written meanwhile."""
    for name, folder in _folders({record.study for record in records} - {""}, "study-"):
        own = [record for record in records if record.study == name]
        questions = read_answers(own)
        data.write_data(own, questions, out / folder / data.FOLDER)
        blocks, warnings = questionnaires.summarise(questions)
        if all(record.simulated for record in own):
            warnings.insert(0, "This is a rehearsal: its answers were drawn at random.")
        yield Section(name, folder, blocks, warnings)


def _folders(names: Iterable[str], prefix: str) -> Iterator[tuple[str, str]]:
    """If there are several, each has a subfolder."""
    for number, name in enumerate(ordered := in_order(names), 1):
        slug = "-".join([f"{prefix}{number}", *re.findall(r"[A-Za-z0-9]+", name)])[:60]
        yield name, f"{slug}/" if len(ordered) > 1 else ""


def _source(records: Sequence[Record]) -> dict[str, object]:
    """What the page says of a study, or with no name, of the runs outside any."""
    people = records[0].people
    return {
        "name": records[0].study,
        "dates": _dates(records),
        "participants": len({run.participant for run in records} | {each.id for each in people}),
        "finished": sum(each.is_complete() for each in people),
        "runs": sum(record.role != Role.PLAYED for record in records),
        "simulated": all(record.simulated for record in records),
    }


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
