"""Runs, studies and sweeps as one page, with its figures and tables beside it."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from dtamer.trainer.report.folder import PAGE, publishing
from dtamer.trainer.report.page import write_page
from dtamer.trainer.report.records import Record, people_in


def write_report(
    records: Sequence[Record], notes: Sequence[str], out: Path, say: Callable[[str], None] = print
) -> Path:
    """`say` is told what became of the files that were in `out`."""
    # Arrow's strings, which pandas prefers, cannot hold a path that is not valid Unicode.
    plain_strings = pd.option_context("mode.string_storage", "python")
    with plain_strings, publishing(out, say, people_in(records)) as draft:
        write_page(records, notes, draft)
    return out / PAGE
