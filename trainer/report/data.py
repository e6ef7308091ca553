"""A whole study as four tidy tables: a row for each step, press, game and answer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from dtamer.runtime.storage.runlog import Run, tables
from dtamer.trainer.report.answers import Asked, condition_at
from dtamer.trainer.report.records import Record
from dtamer.trainer.report.results import natural

Row = Sequence[object]

WHOSE = "study", "participant", "condition", "order", "simulated"
ANSWERS = "questionnaire", "question", "kind", "answer", "skipped"


def write_data(records: Sequence[Record], questions: Sequence[Asked], folder: Path) -> None:
    """The rows of `dtamer inspect --csv`, streamed from one run after another."""
    records = sorted(records, key=lambda r: (natural(r.participant), r.order, natural(r.path.name)))
    sequences = {name: condition_at(0, each.conditions) for name, each in records[0].people}
    more = list(dict.fromkeys(name for record in records for name in record.columns))

    def rows(read: Callable[[Run], Iterable[Row]]) -> Iterator[Row]:
        for each in records:
            condition = each.condition or sequences.get(each.participant, "")
            whose = each.study, each.participant, condition, each.order, each.simulated
            name = each.hide(each.path.resolve().name)
            with Run(each.path) as run:
                yield from ((*whose, name, *row) for row in read(run))

    for name, columns, read in [
        ("steps.csv", [*tables.STEPS, *more], lambda run: _steps(run, more)),
        ("presses.csv", tables.PRESSES, lambda run: _numbered(run.presses())),
        ("games.csv", tables.GAMES, lambda run: _numbered(run.games())),
    ]:
        tables.write_csv(folder / name, [*WHOSE, "run", *columns], rows(read))
    study, simulated = records[0].study, all(record.simulated for record in records)
    answers = [
        (study, *whose, simulated, asked.questionnaire, asked.name, asked.kind, x, x is None)
        for asked in questions
        for *whose, x, _ in asked.replies
    ]
    answers.sort(key=lambda row: (natural(row[1]), row[3]))
    tables.write_csv(folder / "answers.csv", [*WHOSE, *ANSWERS], answers)


def _steps(run: Run, more: Sequence[str]) -> Iterator[Row]:
    """A game by hand has no state, and leaves those columns empty."""
    own, usual = tables.more_columns(run), len(tables.STEPS)
    for row in tables.step_rows(run):
        yield *row[:usual], *map(dict(zip(own, row[usual:], strict=True)).get, more)


def _numbered(rows: Iterable[Row]) -> Iterator[Row]:
    return ((number, *row) for number, row in enumerate(rows, 1))
