"""A table, as its CSV holds it and as the page lays it out."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

Row = Sequence[object]


@dataclass(frozen=True)
class Table:
    name: str  # of its file
    title: str
    caption: str
    columns: Sequence[str]
    rows: list[Row]  # None where there is no figure
    folded: bool = False
    headings: Sequence[str] = ()  # columns that the page shows above the rows that share them
    words: Sequence[str] = ()  # columns of one short word, which it lays out as numbers

    def kind(self, column: str) -> str:
        is_text = isinstance(self.rows[0][self.columns.index(column)], str)
        return "text" if is_text and column not in self.words else "number"

    def grouped(self) -> Iterator[tuple[dict[str, object], dict[str, object]]]:
        """The headings that begin at each row, and its cells, both by column."""
        above: dict[str, object] = {}
        for cells in self.rows:
            row, begun = dict(zip(self.columns, cells, strict=True)), dict[str, object]()
            for column in self.headings:
                if begun or row[column] != above.get(column):
                    begun[column] = row[column]
            yield begun, (above := row)


def tidy(rows: Iterable[Row]) -> list[Row]:
    return [[rounded(cell) if isinstance(cell, float) else cell for cell in row] for row in rows]


def rounded(number: float) -> float | None:
    """To two decimals, or more for a task whose scores are small."""
    return round(float(number), 2) if abs(number) >= 0.1 else significant(round(number, 9), 2)


def significant(number: float, digits: int) -> float | None:
    return None if math.isnan(number) else float(f"{number:.{digits}g}") + 0.0  # never -0
