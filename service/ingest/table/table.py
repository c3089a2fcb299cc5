"""Columns of text before the header is found (`Sheet`) and after (`Table`)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tempocast.service.errors import quoted
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.table.codes import Codes, Mask
from tempocast.service.ingest.table.column import TextColumn


@dataclass(frozen=True)
class SourceInfo:
    """The format and dialect of the file that a table came from."""

    format: str
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    timezone: str | None = None  # where the format itself names one


@dataclass(frozen=True)
class Sheet:
    """All rows of a text file or worksheet, titles and notes included."""

    source: SourceInfo
    columns: list[TextColumn]
    fields: Codes | None = None  # how many fields each row of a text file was written with

    @classmethod
    def of(cls, source: SourceInfo, rows: Sequence[Sequence[str]]) -> "Sheet":
        width = max(map(len, rows), default=0)
        columns = [TextColumn.of([row[i] if i < len(row) else "" for row in rows]) for i in range(width)]
        return cls(source, columns, np.array([len(row) for row in rows]) if source.separator else None)


@dataclass(frozen=True)
class Table:
    """Named columns of text, which can trace a cell back to its line and column in the file."""

    source: SourceInfo
    columns: dict[str, TextColumn]
    line: Callable[[int], int] = lambda row: row + 1
    source_column: Callable[[str, int], str] = lambda name, row: name  # differs once period columns are melted
    annotations: frozenset[str] = frozenset()  # columns of flags or remarks on another

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def select(self, keep: Mask) -> "Table":
        if keep.all():
            return self
        count = int(keep.sum())
        rows = slice(count) if keep[:count].all() else keep
        dropped = np.flatnonzero(~keep)
        dropped -= np.arange(len(dropped))
        line, source_column = self.line, self.source_column  # not the table, whose columns may be large

        def original_row(row: int) -> int:
            return row + int(np.searchsorted(dropped, row, side="right"))

        columns = {name: cells.select(rows) for name, cells in self.columns.items()}
        kept = replace(self, columns=columns, line=lambda row: line(original_row(row)))
        return replace(kept, source_column=lambda name, row: source_column(name, original_row(row)))

    @property
    def row_word(self) -> str:
        return "line" if self.source.separator else "row"

    def describe_rows(self, rows: Codes) -> str:
        """Where these rows are in the file, such as "lines 1-3, 40"."""
        runs = np.split(rows[:10_000], np.flatnonzero(np.diff(rows[:10_000]) != 1) + 1)[:10]
        ends = [(self.line(int(run[0])), self.line(int(run[-1]))) for run in runs]
        text = ", ".join(dict.fromkeys(str(low) if low == high else f"{low}-{high}" for low, high in ends))
        more = len(rows) - sum(map(len, runs))
        return f"{self.row_word}{'s' if len(rows) > 1 else ''} {text}" + (f" and {more} more" if more else "")

    def cell_error(self, name: str, row: int, problem: str, **facts: Any) -> IngestError:
        """An error that names a cell by its line, column and value."""
        line, column, value = self.line(row), self.source_column(name, row), self.columns[name].at([row])[0]
        message = f"{self.row_word.capitalize()} {line}, column {quoted([column])}: {quoted([value])} {problem}"
        return IngestError(message, line=line, column=column, value=value[:200], **facts)
