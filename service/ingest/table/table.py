"""What every format becomes: columns of text, with or without their names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tempocast.service.errors import quoted
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.table.codes import Codes, Mask
from tempocast.service.ingest.table.column import Cells


@dataclass(frozen=True)
class Origin:
    format: str
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    timezone: str | None = None  # where the format itself names one


@dataclass(frozen=True)
class Sheet:
    """All rows of a text file or worksheet, titles and notes included."""

    origin: Origin
    columns: list[Cells]
    fields: Codes | None = None  # how many fields each row of a text file was written with

    @classmethod
    def of(cls, origin: Origin, rows: Sequence[Sequence[str]]) -> "Sheet":
        width = max(map(len, rows), default=0)
        columns = [Cells.of([row[i] if i < len(row) else "" for row in rows]) for i in range(width)]
        return cls(origin, columns, np.array([len(row) for row in rows]) if origin.separator else None)


@dataclass(frozen=True)
class Table:
    """Named columns, with the way back from a cell to its place in the file."""

    origin: Origin
    columns: dict[str, Cells]
    line: Callable[[int], int] = lambda row: row + 1
    heading: Callable[[str, int], str] = lambda name, row: name  # differs once period columns are stacked
    annotations: frozenset[str] = frozenset()  # columns that only qualify another

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def select(self, keep: Mask) -> "Table":
        if keep.all():
            return self
        count = int(keep.sum())
        rows = slice(count) if keep[:count].all() else keep
        dropped = np.flatnonzero(~keep)
        dropped -= np.arange(len(dropped))
        line, heading = self.line, self.heading  # not the table, whose columns may be large

        def source(row: int) -> int:
            return row + int(np.searchsorted(dropped, row, side="right"))

        columns = {name: cells.select(rows) for name, cells in self.columns.items()}
        kept = replace(self, columns=columns, line=lambda row: line(source(row)))
        return replace(kept, heading=lambda name, row: heading(name, source(row)))

    @property
    def unit(self) -> str:
        return "line" if self.origin.separator else "row"

    def places(self, rows: Codes) -> str:
        """Such as "lines 1-3, 40"."""
        runs = np.split(rows[:10_000], np.flatnonzero(np.diff(rows[:10_000]) != 1) + 1)[:10]
        ends = [(self.line(int(run[0])), self.line(int(run[-1]))) for run in runs]
        text = ", ".join(dict.fromkeys(str(low) if low == high else f"{low}-{high}" for low, high in ends))
        more = len(rows) - sum(map(len, runs))
        return f"{self.unit}{'s' if len(rows) > 1 else ''} {text}" + (f" and {more} more" if more else "")

    def bad_cell(self, name: str, row: int, problem: str, **fields: Any) -> IngestError:
        line, column, value = self.line(row), self.heading(name, row), self.columns[name].at([row])[0]
        message = f"{self.unit.capitalize()} {line}, column {quoted([column])}: {quoted([value])} {problem}"
        return IngestError(message, line=line, column=column, value=value[:200], **fields)
