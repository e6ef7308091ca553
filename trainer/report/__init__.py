"""Runs, studies and sweeps as one page, with its figures and tables beside it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from dtamer.runtime.storage.runlog.tables import write_csv
from dtamer.trainer.report import data
from dtamer.trainer.report.canvas import Picture
from dtamer.trainer.report.folder import PAGE, publishing
from dtamer.trainer.report.page import render
from dtamer.trainer.report.records import Record, people_in
from dtamer.trainer.report.sections import Section, study_sections, task_sections


def write_report(
    records: Sequence[Record], notes: Sequence[str], out: Path, say: Callable[[str], None] = print
) -> Path:
    """`say` is told what became of the files that were in `out`."""
    with publishing(out, say, people_in(records)) as draft:
        studies, tasks = study_sections(records), task_sections(records)
        for section in *tasks, *studies:
            _write(section, draft / section.folder)
        for each in studies:
            folder = draft / each.folder / data.FOLDER
            data.write_data(each.study, each.records, each.questions, folder)
        (draft / PAGE).write_bytes(render(records, notes, tasks, studies))
    return out / PAGE


def _write(section: Section, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for block in section.blocks:
        if isinstance(block, Picture):
            (folder / f"{block.name}.svg").write_bytes(block.svg)
            (folder / f"{block.name}.png").write_bytes(block.png)
        else:
            write_csv(folder / f"{block.name}.csv", block.columns, block.rows)
