"""Runs, studies and sweeps as one page, with its figures and tables beside it."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from dtamer.runtime.storage.runlog.tables import write_csv
from dtamer.trainer.report import data, page
from dtamer.trainer.report.drawing import Picture
from dtamer.trainer.report.folder import PAGE, publishing
from dtamer.trainer.report.records import Record, people_in


def write_report(
    records: Sequence[Record], notes: Sequence[str], out: Path, say: Callable[[str], None] = print
) -> Path:
    """`say` is told what became of the files that were in `out`."""
    # Arrow's strings, which pandas prefers, cannot hold a path that is not valid Unicode.
    plain_strings = pd.option_context("mode.string_storage", "python")
    with plain_strings, publishing(out, say, people_in(records)) as draft:
        studies, tasks = list(page.study_sections(records)), list(page.task_sections(records))
        for section in *tasks, *studies:
            _write(section, draft / section.folder)
        for each in studies:
            folder = draft / each.folder / data.FOLDER
            data.write_data(each.study, each.records, each.questions, folder)
        (draft / PAGE).write_bytes(page.render(records, notes, tasks, studies))
    return out / PAGE


def _write(section: page.Section, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for block in section.blocks:
        if isinstance(block, Picture):
            (folder / f"{block.name}.svg").write_bytes(block.svg)
            (folder / f"{block.name}.png").write_bytes(block.png)
        else:
            write_csv(folder / f"{block.name}.csv", block.frame, map(dict.values, block.rows))
