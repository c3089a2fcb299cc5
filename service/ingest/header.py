"""Where a sheet's data begins, and what its columns are called."""

from collections import Counter
from itertools import accumulate, pairwise

import numpy as np

from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError, quoted
from tempocast.service.ingest.kinds import Kind, kind_of, may_be_time
from tempocast.service.ingest.names import unique_names
from tempocast.service.ingest.table import Sheet, Table
from tempocast.service.ingest.vocabulary import names_time

_VALUES = (Kind.NUMBER, Kind.MISSING)


def with_header(sheet: Sheet, context: Context) -> Table:
    top = _Top(sheet)
    if not any(map(any, top.rows)):
        raise IngestError("The file is empty. Send a table with a column of times and a column of values.")
    header, start = top.locate(context)
    names, annotations = top.names(header, start)
    columns = {
        name: cells.select(slice(start, None))
        for name, cells in zip(unique_names(names, sheet.origin), sheet.columns, strict=True)
    }
    whole = Table(sheet.origin, columns)
    skipped = np.array([row for row in range(start) if row != header and any(top.rows[row])], dtype=int)
    for rows, reason in (
        (skipped[skipped < header], "above the header"),
        (skipped[skipped > header], "above the data"),
    ):
        if len(rows):
            context.leave_out(whole.places(rows), reason)
    table = Table(sheet.origin, columns, lambda row: row + start + 1, annotations=annotations)
    if sheet.fields is not None and header >= 0:
        _check_no_extra_fields(table, count := int(sheet.fields[header]))
        short = np.flatnonzero(sheet.fields[start:] < count)
        if (short := short[sheet.fields[start:][short] > 1]).size:
            context.notes.append(f"The last columns of {table.places(short)} are absent, and were read as empty.")
    return table


def holds_series(sheet: Sheet) -> bool:
    top = _Top(sheet)
    timed = [
        row
        for row, kinds in zip(top.rows, top.kinds, strict=True)
        if Kind.NUMBER in kinds and any(map(may_be_time, row))
    ]
    return len(timed) >= 3 or top.period_row(2) is not None


def _check_no_extra_fields(table: Table, count: int) -> None:
    """Fields beyond the header mean that a separator stands unquoted in a value, and has shifted the rest."""
    for name, cells in list(table.columns.items())[count:]:
        for row in np.flatnonzero(cells.filled)[:1000].tolist():
            if any(
                kind_of(other.at([row])[0]) in (Kind.TIME, Kind.NUMBER)
                for other in list(table.columns.values())[:count]
            ):
                mark = quoted([table.origin.separator or ""])
                raise table.bad_cell(
                    name, row, f"lies beyond the header's {count} fields. Put values that hold {mark} in quotes."
                )


class _Top:
    """The first rows of a sheet. They are told apart by the anchor, the column most likely to hold the times."""

    def __init__(self, sheet: Sheet) -> None:
        height = min(len(sheet.columns[0]), max(30, min(150, 30_000 // len(sheet.columns)))) if sheet.columns else 0
        self.rows = list(zip(*(cells.at(range(height)) for cells in sheet.columns), strict=True))
        self.kinds = [[kind_of(text) for text in row] for row in self.rows]
        self.width = len(sheet.columns)

    def locate(self, context: Context) -> tuple[int, int]:
        """The row of names, or -1, and the first row of data."""
        if (line := context.given.header) is not None:
            if line > len(self.rows):
                raise IngestError(f"The header must be among the first {len(self.rows)} lines.", option="header")
            return line - 1, line
        extends_periods = context.extended and context.extended.shape == "column_per_period"
        if (header := self.period_row(1 if extends_periods else 2)) is not None:
            return header, header + 1
        anchor, matches, timed = self._anchor()
        if not matches:
            header = next(index for index, row in enumerate(self.rows) if any(row))
            return header, header + 1
        counts = [Counter(self.kinds[row][column] for row in matches) for column in range(self.width)]
        numeric = [
            column for column, count in enumerate(counts) if count[Kind.NUMBER] > count[Kind.TEXT] + count[Kind.TIME]
        ]
        used = [
            column for column, count in enumerate(counts) if count[Kind.BLANK] * 2 <= len(matches) or column in numeric
        ]
        start = self._first_run(set(matches), numeric, 3 if timed else 8)
        header = self._best_names(start, [column for column in used if column != anchor or not timed] or used)
        if header < 0:
            header = self._best_names(start, numeric[-1:] or used)
        while start - 1 > header and self._is_faulty_data(start - 1, anchor, numeric):
            start -= 1
        return header, start

    def period_row(self, least: int) -> int | None:
        """The row that has a time over each column of numbers."""
        for index, row in enumerate(self.rows[:60]):
            columns = [column for column, text in enumerate(row) if may_be_time(text)]
            periods = [row[column] for column in columns]
            if len(set(periods)) < max(least, len(periods)) or len(columns) <= 0.7 * (columns[-1] - columns[0]):
                continue
            below = self.kinds[index + 1 : index + 21]
            under = Counter(kinds[column] for kinds in below for column in columns)
            if under[Kind.TIME] or under[Kind.NUMBER] <= under[Kind.TEXT]:
                continue
            dated_rows = sum(
                any(map(may_be_time, other[: columns[0] + 1])) for other in self.rows[index + 1 : index + 21]
            )
            steps = [abs(int(b) - int(a)) for a, b in pairwise(periods) if a.isdecimal() and b.isdecimal()]
            if all(step <= 10 or (step >= 70 and len(periods[0]) > 4) for step in steps) and (
                len(periods) > 5 or dated_rows * 2 < len(below)
            ):
                return index
        return None

    def names(self, header: int, start: int) -> tuple[list[str], frozenset[str]]:
        """Names that are blank or repeated take in the rows around the header, as merged cells do."""
        if header < 0:
            return [""] * self.width, frozenset()
        own = [text.lstrip("# ") or text for text in self.rows[header]]
        above = list(
            accumulate(self.rows[header - 1] if header else [""] * self.width, lambda left, text: text or left)
        )
        below = [
            " ".join(filter(None, (row[column] for row in self.rows[header + 1 : start])))
            for column in range(self.width)
        ]
        twins: dict[str, list[int]] = {}
        for column, name in enumerate(own):
            twins.setdefault(name, []).append(column)
        repeated = [columns for name, columns in twins.items() if name and len(columns) > 1]
        grouped_from = min((same[0] for same in repeated if len({above[column] for column in same}) > 1), default=None)
        names, annotations = list(own), set()
        for name, columns in twins.items():
            use_below = len({below[column] for column in columns}) > 1
            for column in columns:
                use_above = bool(name) and grouped_from is not None and column >= grouped_from
                names[column] = " ".join(filter(None, (above[column] * use_above, name, below[column] * use_below)))
                if (
                    name
                    and below[column] != below[columns[0]]
                    and f"{below[column]} ".startswith(f"{below[columns[0]]} ".lstrip())
                ):
                    annotations.add(names[column])  # says all that its twin does, and more
        for column in twins.get("", []):
            names[column] = next((row[column] for row in self.rows[start - 1 : header : -1] if row[column]), "")
        return names, frozenset(annotations)

    def _anchor(self) -> tuple[int, list[int], bool]:
        """The anchor, the rows in which it holds what it should, and whether that is a time."""
        columns = range(min(self.width, 100))
        times = [[index for index, row in enumerate(self.rows) if may_be_time(row[column])] for column in columns]
        numbers = [
            [index for index, kinds in enumerate(self.kinds) if kinds[column] is Kind.NUMBER] for column in columns
        ]
        timed = max(map(len, times)) * 2 > max(map(len, numbers))
        found = times if timed else numbers
        anchor = max(columns, key=lambda column: len(found[column]))
        return anchor, found[anchor], timed

    def _first_run(self, matches: set[int], numeric: list[int], enough: int) -> int:
        """Notes above a table may hold times and numbers too, but a row of names soon follows them."""
        runs: list[list[int]] = [[]]
        seen = set()
        for index, (row, kinds) in enumerate(zip(self.rows, self.kinds, strict=True)):
            if index in matches:
                runs[-1].append(index)
            elif row not in seen and sum(kinds[column] is Kind.TEXT for column in numeric) * 2 >= max(len(numeric), 1):
                runs.append([])
                seen.add(row)
        return next((run for run in runs if len(run) >= enough), max(reversed(runs), key=len))[0]

    def _best_names(self, start: int, used: list[int]) -> int:
        full = [row for row in range(start) if sum(bool(self.rows[row][column]) for column in used) * 2 >= len(used)]
        if not full:
            return -1
        block = max((row for row in range(full[-1]) if not any(self.rows[row])), default=-1)

        def merit(row: int) -> tuple[bool, bool, bool, int, int]:
            dated = Kind.TIME in self.kinds[row]
            says_time = not dated and any(names_time(text) for text in self.rows[row][:100] if len(text) < 30)
            worded = any(self.kinds[row][column] is Kind.TEXT for column in used)
            distinct = len({self.rows[row][column] for column in used} - {""})
            return says_time, row > block, worded and not dated, distinct, row if says_time else -row

        return max(full, key=merit)

    def _is_faulty_data(self, row: int, anchor: int, numeric: list[int]) -> bool:
        """Such a row belongs to the data, to be named as a fault and not passed over as a heading."""
        label = self.rows[row][anchor]
        has_values = any(self.kinds[row][column] is Kind.NUMBER for column in numeric)
        return has_values and (self.kinds[row][anchor] in (Kind.BLANK, *_VALUES) or any(map(str.isdigit, label)))
