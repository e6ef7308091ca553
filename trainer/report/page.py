"""The report as one HTML page, which runs no script and loads no other file."""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import jinja2

from dtamer.trainer.report import data, questionnaires
from dtamer.trainer.report.answers import Asked, read_answers
from dtamer.trainer.report.drawing import Picture
from dtamer.trainer.report.figures import score_figures
from dtamer.trainer.report.ranking import Standing, standings
from dtamer.trainer.report.records import Record, Role, people_in
from dtamer.trainer.report.results import Results, in_order
from dtamer.trainer.report.studies import Study
from dtamer.trainer.report.tables import Table, ranking_tables, score_tables


@dataclass(frozen=True)
class Section:
    title: str
    folder: str  # of its files, within the report's: empty, or ending in /
    blocks: list[Picture | Table]


@dataclass(frozen=True)
class TaskSection(Section):
    results: Results
    standings: list[Standing]


@dataclass(frozen=True)
class StudySection(Section):
    study: Study
    records: list[Record]
    questions: list[Asked]
    warnings: list[str]


def task_sections(records: Sequence[Record]) -> Iterator[TaskSection]:
    for task, folder in _folders({record.task for record in records}, ""):
        results = Results([record for record in records if record.task == task])
        found = list(standings(results))
        rankings = [each.ranking for each in found if each.ranking and each.is_contest]
        blocks: list[Picture | Table] = [*ranking_tables(rankings, "", "Among", "Runs")]
        blocks += [*score_figures(results, rankings), *score_tables(results)]
        yield TaskSection(task, folder, _filled(blocks), results, found)


def study_sections(records: Sequence[Record]) -> Iterator[StudySection]:
    studies = {record.study: record.source for record in records if record.source}
    for name, folder in _folders(studies, "study-"):
        own = [record for record in records if record.study == name]
        questions = read_answers(studies[name], own)
        blocks, warnings = questionnaires.summarise(questions)
        if questions and all(record.simulated for record in own):
            warnings.insert(0, "This is a rehearsal: its answers were drawn at random.")
        yield StudySection(name, folder, _filled(blocks), studies[name], own, questions, warnings)


def render(
    records: Sequence[Record],
    notes: Sequence[str],
    tasks: Sequence[TaskSection],
    studies: Sequence[StudySection],
) -> bytes:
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
    return page.encode(errors="backslashreplace")


def _folders(names: Iterable[str], prefix: str) -> Iterator[tuple[str, str]]:
    """If there are several, each has a subfolder."""
    for number, name in enumerate(ordered := in_order(names), 1):
        slug = "-".join([f"{prefix}{number}", *re.findall(r"[A-Za-z0-9]+", name)])[:60]
        yield name, f"{slug}/" if len(ordered) > 1 else ""


def _filled(blocks: Iterable[Picture | Table]) -> list[Picture | Table]:
    return [block for block in blocks if isinstance(block, Picture) or block.rows]


def _source(records: Sequence[Record]) -> dict[str, object]:
    """What the page says of a study, or with no name, of the runs outside any."""
    people = people_in(records)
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
