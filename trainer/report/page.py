"""The report as one HTML page, which runs no script and loads no other file."""

import base64
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import jinja2

from dtamer.trainer.report import data
from dtamer.trainer.report.canvas import Picture
from dtamer.trainer.report.records import Record, Role
from dtamer.trainer.report.results import in_order
from dtamer.trainer.report.sections import StudySection, TaskSection


class Source(NamedTuple):
    """A study, or with no name the runs outside any."""

    name: str
    dates: str
    participants: int
    finished: int
    runs: int
    simulated: bool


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
        title=", ".join(filter(None, names)) or ", ".join(task.title for task in tasks),
        dates=_dates(records),
        today=datetime.now(UTC).date(),
        sources=[_source([each for each in records if each.study == name]) for name in names],
        notes=notes,
        tasks=tasks,
        studies=studies,
        data=data,
    )
    return page.encode(errors="backslashreplace")


def _source(records: Sequence[Record]) -> Source:
    people = records[0].source.participants if records[0].source else []
    return Source(
        records[0].study,
        _dates(records),
        len({record.participant for record in records} | {each.id for each in people}),
        sum(each.is_complete() for each in people),
        sum(record.role != Role.PLAYED for record in records),
        all(record.simulated for record in records),
    )


def _dates(records: Sequence[Record]) -> str:
    days = sorted({day for record in records for day in record.days})
    return " to ".join(days if len(days) < 2 else [days[0], days[-1]])


def _shown(cell: object) -> str:
    """Two decimals, unless the number needs more."""
    if isinstance(cell, float):
        return f"{cell:.2f}" if round(cell, 2) == cell else f"{cell:g}"
    return "\N{EN DASH}" if cell is None else str(cell)


def _address(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
