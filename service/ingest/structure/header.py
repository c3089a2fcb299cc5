"""Finding a sheet's header row, column names and first row of data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from tempocast.service.errors import quoted
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.parsing.keywords import ID_SUFFIXES, is_note, is_time_name, words
from tempocast.service.ingest.parsing.types import (
    CellType,
    infer_column_type,
    infer_type,
    is_month,
    may_be_time,
    period_columns,
)
from tempocast.service.ingest.table.names import unique_names
from tempocast.service.ingest.table.table import Sheet, Table

_DATA_TYPES = {CellType.TIME, CellType.NUMBER}
_MAX_TEXT = 1000  # characters of a cell; a heading may be repeated in the name of every column


def with_header(sheet: Sheet, context: ReadContext) -> Table:
    """The sheet's data as a table with named columns."""
    top = _TopRows(sheet)
    if not any(map(any, top.rows)):
        raise IngestError("The file is empty. Send a table with a column of times and a column of values.")
    header, start = top.locate(context)
    names, annotations = top.names(header, start)
    if sheet.source.separator == " " and sheet.fields is not None and header >= 0 and not is_time_name(names[0]):
        unnamed = np.median(sheet.fields[start:]) == sheet.fields[header] + 1  # as R writes a table's row names
        names, sheet = (["", *names[:-1]], replace(sheet, fields=None)) if unnamed else (names, sheet)
    data = (cells.select(slice(start, None)) for cells in sheet.columns)
    columns = dict(zip(unique_names(names, sheet.source), data, strict=True))
    for rows, reason in ((range(header), "above the header"), (range(header + 1, start), "above the data")):
        if skipped := [row for row in rows if any(top.rows[row])]:
            context.leave_out(Table(sheet.source, columns).describe_rows(np.array(skipped)), reason)
    table = Table(sheet.source, columns, lambda row: row + start + 1, annotations=annotations)
    if sheet.fields is None or header < 0:
        return table
    count, fields = int(sheet.fields[header]), sheet.fields[start:]
    _check_no_extra_fields(table, count)
    if (short := np.flatnonzero((fields < count) & (fields > 1))).size:
        context.notes.append(f"The last columns of {table.describe_rows(short)} are absent, and were read as empty.")
    return replace(table, annotations=annotations.union(list(columns)[count:]))


def holds_series(sheet: Sheet) -> bool:
    """Whether the sheet looks like a table of times and numbers."""
    top = _TopRows(sheet)
    timed = [row for row in top.rows if any(map(may_be_time, row)) and CellType.NUMBER in map(infer_type, row)]
    return len(timed) >= 3 or top.period_row(2) is not None


def _check_no_extra_fields(table: Table, count: int) -> None:
    """Fields beyond the header show that an unquoted separator has shifted a row. A word after a number is a remark."""
    named, beyond = list(table.columns.values())[:count], list(table.columns.items())[count:]
    extras = {name: np.flatnonzero(cells.filled)[:1000] for name, cells in beyond}
    if not named or not any(map(len, extras.values())):
        return
    rows = np.unique(np.concatenate(list(extras.values())))
    types = zip(*(map(infer_type, cells.at(rows)) for cells in named), strict=True)
    data = {row: own[-1] for row, own in zip(rows.tolist(), types, strict=True) if _DATA_TYPES.intersection(own)}
    last_type = infer_column_type(named[-1], 20)
    for name, cells in beyond:
        for row, text in zip(extras[name].tolist(), cells.at(extras[name]), strict=True):
            if row in data and not (infer_type(text) is CellType.TEXT and data[row] is CellType.NUMBER is last_type):
                remedy = f"Put values that hold {quoted([table.source.separator or ''])} in quotes."
                raise table.cell_error(name, row, f"lies beyond the header's {count} fields. {remedy}")


class _TopRows:
    """The first rows of a sheet. Data rows are recognised by the anchor, the column most likely to hold the times."""

    def __init__(self, sheet: Sheet) -> None:
        height = min(len(sheet.columns[0]), max(30, min(150, 30_000 // len(sheet.columns)))) if sheet.columns else 0
        columns = ([text[:_MAX_TEXT] for text in cells.at(range(height))] for cells in sheet.columns)
        self.rows = list(zip(*columns, strict=True))
        for index, (years, row) in enumerate(pairwise(self.rows[:30]), 1):  # a year above the first of its months
            months = [is_month(text) for text in row]
            if sum(months) > 2 and may_be_time(years[months.index(True)]):
                cells = zip(row, _fill_right(years), months, strict=True)
                self.rows[index] = tuple(f"{text} {year}" if month else text for text, year, month in cells)
        self.types = [[infer_type(text) for text in row] for row in self.rows]
        self.width = len(sheet.columns)

    def locate(self, context: ReadContext) -> tuple[int, int]:
        """The index of the header row, or -1 if there is none, and that of the first row of data."""
        if (line := context.given.header) is not None:
            if line > len(self.rows):
                raise IngestError(f"The header must be among the first {len(self.rows)} lines.", option="header")
            return line - 1, line
        extends_periods = context.append_to and context.append_to.shape == "column_per_period"
        if (header := self.period_row(1 if extends_periods else 2)) is not None:
            return header, header + 1
        anchor, matches, timed = self._anchor_column()
        if not matches:
            header = next(index for index, row in enumerate(self.rows) if any(row))
            return header, header + 1
        counts = [Counter(self.types[row][column] for row in matches) for column in range(self.width)]
        numeric = [
            at
            for at, count in enumerate(counts)
            if count[CellType.NUMBER] > count[CellType.TEXT] + count[CellType.TIME]
        ]
        used = sorted({*numeric, *(at for at, count in enumerate(counts) if count[CellType.BLANK] * 2 <= len(matches))})
        start = self._first_run(set(matches), numeric, 3 if timed else 8)
        header = self._best_header_row(start, [column for column in used if column != anchor or not timed] or used)
        if header < 0:
            header = self._best_header_row(start, numeric[-1:] or used)
        return header, self._first_data_row(range(header + 1, start), anchor, numeric, matches)

    def period_row(self, least: int) -> int | None:
        """The row that has a time over each column of numbers."""
        for index, row in enumerate(self.rows[:60]):
            columns = period_columns(row)
            periods = [row[column] for column in columns]
            if len(set(periods)) < max(least, len(periods)):
                continue
            below = self.types[index + 1 : index + 21]
            under = Counter(types[column] for types in below for column in columns)
            others = set(range(columns[0], columns[-1])).difference(columns)  # flags may stand between the periods
            others = {column for column in others if any(types[column] is CellType.NUMBER for types in below)}
            if (
                under[CellType.TIME]
                or under[CellType.NUMBER] <= under[CellType.TEXT]
                or len(others) > 0.45 * len(columns)
            ):
                continue
            dated = sum(any(map(may_be_time, other[: columns[0] + 1])) for other in self.rows[index + 1 : index + 21])
            steps = [abs(int(b) - int(a)) for a, b in pairwise(periods) if a.isdecimal() and b.isdecimal()]
            regular = all(step <= 10 or len(periods[0]) > (4 if step >= 70 else 6) for step in steps)
            if not may_be_time(periods[0]):  # day numbers, which look like any others
                regular = not dated and index + 1 < len(self.rows)
            if regular and (len(periods) > 5 or dated * 2 < len(below)) and not self._is_data_row(index, columns):
                return index
        return None

    def _is_data_row(self, index: int, periods: list[int]) -> bool:
        """Whether a row has one time, and values that only look like periods, as 1809.0 and 2015 do."""
        row, types = self.rows[index], self.types[index]
        values = [column for column in periods if types[column] is CellType.NUMBER]
        times = [column for column, text in enumerate(row) if may_be_time(text)]
        dates = [column for column in times if types[column] is CellType.TIME]
        below = self.types[index + 1 : index + 21]
        if values and dates and not any(other[column] is CellType.NUMBER for other in below for column in dates):
            return True
        for above in range(max(index - 20, 0), index):  # one with a time and numbers in the same columns
            cells, kinds = self.rows[above], self.types[above]
            years = [cells[column] for column in periods if may_be_time(cells[column])]
            if len(set(years)) < len(years) == len(periods):  # an upper heading, such as a base year
                continue
            timed = {column for column in dates if kinds[column] is CellType.TIME} or {
                column for column in times if may_be_time(cells[column]) and len(cells[column]) == len(row[column])
            }
            numbers = {column for column in values if kinds[column] is CellType.NUMBER}
            if timed and numbers and len(timed | numbers) > max(1, len(periods) // 2):
                return True
        return False

    def names(self, header: int, start: int) -> tuple[list[str], frozenset[str]]:
        """The column names, and those of annotation columns.

        Blank or repeated names are completed from the rows around the header, as for merged cells.
        """
        if header < 0:
            return [""] * self.width, frozenset()
        own = [text.lstrip("# ") or text for text in self.rows[header]]
        above = _fill_right(self.rows[header - 1] if header else [""] * self.width)
        between = self.rows[header + 1 : start]
        below = [" ".join(filter(None, (row[column] for row in between))) for column in range(self.width)]
        same_name: dict[str, list[int]] = {}
        for column, name in enumerate(own):
            same_name.setdefault(name, []).append(column)
        repeated = [columns for name, columns in same_name.items() if name and len(columns) > 1]
        grouped_from = min((same[0] for same in repeated if len({above[column] for column in same}) > 1), default=None)
        names, annotations = list(own), set()
        for name, columns in same_name.items():
            use_below = len({below[column] for column in columns}) > 1
            for column in columns:
                use_above = bool(name) and grouped_from is not None and column >= grouped_from
                names[column] = " ".join(filter(None, (above[column] * use_above, name, below[column] * use_below)))
                own_text, first_text = f"{below[column]} ", f"{below[columns[0]]} "
                if name and own_text != first_text and own_text.startswith(first_text.lstrip()):
                    annotations.add(names[column])  # its subheading extends that of the first column so named
        for column in same_name.get("", []):
            names[column] = next((row[column] for row in reversed(between) if row[column]), "")
        return names, frozenset(annotations)

    def _anchor_column(self) -> tuple[int, list[int], bool]:
        """The anchor column, the rows in which it holds a time (or else a number), and whether it holds times."""
        columns = range(min(self.width, 100))
        times = [[index for index, row in enumerate(self.rows) if may_be_time(row[column])] for column in columns]
        numbers = [
            [row for row, types in enumerate(self.types) if types[column] is CellType.NUMBER] for column in columns
        ]
        timed = max(map(len, times)) * 3 > max(map(len, numbers))
        found = times if timed else numbers
        most = max(map(len, found)) - (not timed)  # a column's name may be a number too
        anchor = next(column for column in columns if len(found[column]) >= max(most, any(found)))
        return anchor, found[anchor], timed

    def _first_run(self, matches: set[int], numeric: list[int], enough: int) -> int:
        """The first row of the first long run of data. Notes may hold times and numbers too, but in short runs."""
        runs: list[list[int]] = [[]]
        seen = set()
        for index, (row, types) in enumerate(zip(self.rows, self.types, strict=True)):
            if index in matches:
                runs[-1].append(index)
            elif row not in seen and sum(types[column] is CellType.TEXT for column in numeric) * 2 >= max(
                len(numeric), 1
            ):
                runs.append([])
                seen.add(row)
        return next((run for run in runs if len(run) >= enough), max(reversed(runs), key=len))[0]

    def _best_header_row(self, start: int, used: list[int]) -> int:
        full = [row for row in range(start) if sum(bool(self.rows[row][column]) for column in used) * 2 >= len(used)]
        if not full:
            return -1
        block = max((row for row in range(full[-1]) if not any(self.rows[row])), default=-1)

        def score(row: int) -> tuple[bool, bool, bool, int, int]:
            dated = CellType.TIME in self.types[row]
            has_text = any(self.types[row][column] is CellType.TEXT for column in used)
            distinct = len({self.rows[row][column] for column in used} - {""})
            # Not "Time format code", nor "Month" above each column, nor "Collection month" beside a number.
            cells = self.rows[row][:100]
            labels = (text for text in cells if len(text) < 24 and ID_SUFFIXES.isdisjoint(words(text)))
            has_time_name = not dated and any(is_time_name(text) and cells.count(text) == 1 for text in labels)
            has_time_name &= has_text or distinct != 1 or len(used) == 1
            return has_time_name, row > block, has_text and not dated, distinct, row if has_time_name else -row

        return max(full, key=score)

    def _first_data_row(self, between: range, anchor: int, numeric: list[int], data: list[int]) -> int:
        """Skip the units and codes below the header. A malformed data row is kept, so that it raises an error."""
        has_text = any(self.types[row][column] is CellType.TEXT for row in between for column in numeric)
        texts = set(range(self.width)).difference(numeric, [anchor])
        ids = {(column, self.rows[row][column]) for row in data for column in texts if self.rows[row][column]}
        for row in between:
            label, valued = (
                self.rows[row][anchor],
                any(self.types[row][column] is CellType.NUMBER for column in numeric),
            )
            malformed = label[:1].isdigit() or (not (has_text or is_note(label)) if label else row == between[-1])
            if (valued and malformed) or ids.intersection(enumerate(self.rows[row])):
                return row
        return between.stop


def _fill_right(row: Sequence[str]) -> list[str]:
    """Copy each text into the blank cells to its right, as for merged cells."""
    return list(accumulate(row, lambda left, text: text or left, initial=""))[1:]
