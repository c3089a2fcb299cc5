"""Where a sheet's data begins, and what its columns are called."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from tempocast.service.errors import quoted
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.parsing.keywords import ID_ENDINGS, is_note, names_time, words
from tempocast.service.ingest.parsing.types import Kind, is_month, kind_of, kind_of_column, may_be_time, period_columns
from tempocast.service.ingest.table.names import unique_names
from tempocast.service.ingest.table.table import Sheet, Table


def with_header(sheet: Sheet, context: Context) -> Table:
    top = _Top(sheet)
    if not any(map(any, top.rows)):
        raise IngestError("The file is empty. Send a table with a column of times and a column of values.")
    header, start = top.locate(context)
    names, annotations = top.names(header, start)
    if sheet.origin.separator == " " and sheet.fields is not None and header >= 0 and not names_time(names[0]):
        unnamed = np.median(sheet.fields[start:]) == sheet.fields[header] + 1  # as R writes a table's row names
        names, sheet = (["", *names[:-1]], replace(sheet, fields=None)) if unnamed else (names, sheet)
    data = (cells.select(slice(start, None)) for cells in sheet.columns)
    columns = dict(zip(unique_names(names, sheet.origin), data, strict=True))
    for rows, reason in ((range(header), "above the header"), (range(header + 1, start), "above the data")):
        if skipped := [row for row in rows if any(top.rows[row])]:
            context.leave_out(Table(sheet.origin, columns).places(np.array(skipped)), reason)
    table = Table(sheet.origin, columns, lambda row: row + start + 1, annotations=annotations)
    if sheet.fields is None or header < 0:
        return table
    count, fields = int(sheet.fields[header]), sheet.fields[start:]
    _check_no_extra_fields(table, count)
    if (short := np.flatnonzero((fields < count) & (fields > 1))).size:
        context.notes.append(f"The last columns of {table.places(short)} are absent, and were read as empty.")
    return replace(table, annotations=annotations.union(list(columns)[count:]))


def holds_series(sheet: Sheet) -> bool:
    top = _Top(sheet)
    timed = [row for row in top.rows if any(map(may_be_time, row)) and Kind.NUMBER in map(kind_of, row)]
    return len(timed) >= 3 or top.period_row(2) is not None


def _check_no_extra_fields(table: Table, count: int) -> None:
    """Fields beyond the header show that an unquoted separator has shifted a row. A word after a number is a remark."""
    named = list(table.columns.values())[:count]
    for name, cells in list(table.columns.items())[count:]:
        for row in np.flatnonzero(cells.filled)[:1000].tolist():
            *kinds, extra = (kind_of(each.at([row])[0]) for each in (*named, cells))
            is_remark = extra is Kind.TEXT and kinds[-1] is Kind.NUMBER is kind_of_column(named[-1], 20)
            if not is_remark and (Kind.TIME in kinds or Kind.NUMBER in kinds):
                remedy = f"Put values that hold {quoted([table.origin.separator or ''])} in quotes."
                raise table.bad_cell(name, row, f"lies beyond the header's {count} fields. {remedy}")


class _Top:
    """The first rows of a sheet. They are told apart by the anchor, the column most likely to hold the times."""

    def __init__(self, sheet: Sheet) -> None:
        height = min(len(sheet.columns[0]), max(30, min(150, 30_000 // len(sheet.columns)))) if sheet.columns else 0
        self.rows = list(zip(*(cells.at(range(height)) for cells in sheet.columns), strict=True))
        for index, (years, row) in enumerate(pairwise(self.rows[:30]), 1):  # a year above the first of its months
            months = [is_month(text) for text in row]
            if sum(months) > 2 and may_be_time(years[months.index(True)]):
                cells = zip(row, _carried(years), months, strict=True)
                self.rows[index] = tuple(f"{text} {year}" if month else text for text, year, month in cells)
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
        numeric = [at for at, count in enumerate(counts) if count[Kind.NUMBER] > count[Kind.TEXT] + count[Kind.TIME]]
        used = sorted({*numeric, *(at for at, count in enumerate(counts) if count[Kind.BLANK] * 2 <= len(matches))})
        start = self._first_run(set(matches), numeric, 3 if timed else 8)
        header = self._best_names(start, [column for column in used if column != anchor or not timed] or used)
        if header < 0:
            header = self._best_names(start, numeric[-1:] or used)
        return header, self._first_data(range(header + 1, start), anchor, numeric, matches)

    def period_row(self, least: int) -> int | None:
        """The row that has a time over each column of numbers."""
        for index, row in enumerate(self.rows[:60]):
            columns = period_columns(row)
            periods = [row[column] for column in columns]
            if len(set(periods)) < max(least, len(periods)):
                continue
            below = self.kinds[index + 1 : index + 21]
            under = Counter(kinds[column] for kinds in below for column in columns)
            others = set(range(columns[0], columns[-1])).difference(columns)  # flags may stand between the periods
            others = {column for column in others if any(kinds[column] is Kind.NUMBER for kinds in below)}
            if under[Kind.TIME] or under[Kind.NUMBER] <= under[Kind.TEXT] or len(others) > 0.45 * len(columns):
                continue
            dated = sum(any(map(may_be_time, other[: columns[0] + 1])) for other in self.rows[index + 1 : index + 21])
            steps = [abs(int(b) - int(a)) for a, b in pairwise(periods) if a.isdecimal() and b.isdecimal()]
            regular = all(step <= 10 or len(periods[0]) > (4 if step >= 70 else 6) for step in steps)
            if not may_be_time(periods[0]):  # day numbers, which look like any others
                regular = not dated and index + 1 < len(self.rows)
            if regular and (len(periods) > 5 or dated * 2 < len(below)):
                return index
        return None

    def names(self, header: int, start: int) -> tuple[list[str], frozenset[str]]:
        """Names that are blank or repeated take in the rows around the header, as merged cells do."""
        if header < 0:
            return [""] * self.width, frozenset()
        own = [text.lstrip("# ") or text for text in self.rows[header]]
        above = _carried(self.rows[header - 1] if header else [""] * self.width)
        between = self.rows[header + 1 : start]
        below = [" ".join(filter(None, (row[column] for row in between))) for column in range(self.width)]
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
                own_says, twin_says = f"{below[column]} ", f"{below[columns[0]]} "
                if name and own_says != twin_says and own_says.startswith(twin_says.lstrip()):
                    annotations.add(names[column])  # says all that its twin does, and more
        for column in twins.get("", []):
            names[column] = next((row[column] for row in reversed(between) if row[column]), "")
        return names, frozenset(annotations)

    def _anchor(self) -> tuple[int, list[int], bool]:
        """The anchor, the rows in which it holds what it should, and whether that is a time."""
        columns = range(min(self.width, 100))
        times = [[index for index, row in enumerate(self.rows) if may_be_time(row[column])] for column in columns]
        numbers = [[row for row, kinds in enumerate(self.kinds) if kinds[column] is Kind.NUMBER] for column in columns]
        timed = max(map(len, times)) * 3 > max(map(len, numbers))
        found = times if timed else numbers
        most = max(map(len, found)) - (not timed)  # a column's name may be a number too
        anchor = next(column for column in columns if len(found[column]) >= max(most, any(found)))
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
            worded = any(self.kinds[row][column] is Kind.TEXT for column in used)
            distinct = len({self.rows[row][column] for column in used} - {""})
            # Not "Time format code", nor "Month" above each column, nor "Collection month" beside a number.
            cells = self.rows[row][:100]
            labels = (text for text in cells if len(text) < 24 and ID_ENDINGS.isdisjoint(words(text)))
            says_time = not dated and any(names_time(text) and cells.count(text) == 1 for text in labels)
            says_time &= worded or distinct != 1 or len(used) == 1
            return says_time, row > block, worded and not dated, distinct, row if says_time else -row

        return max(full, key=merit)

    def _first_data(self, between: range, anchor: int, numeric: list[int], data: list[int]) -> int:
        """Units and codes may follow the names. A row that looks like data is kept, so that its fault is named."""
        worded = any(self.kinds[row][column] is Kind.TEXT for row in between for column in numeric)
        texts = set(range(self.width)).difference(numeric, [anchor])
        ids = {(column, self.rows[row][column]) for row in data for column in texts if self.rows[row][column]}
        for row in between:
            label, valued = self.rows[row][anchor], any(self.kinds[row][column] is Kind.NUMBER for column in numeric)
            faulty = label[:1].isdigit() or (not (worded or is_note(label)) if label else row == between[-1])
            if (valued and faulty) or ids.intersection(enumerate(self.rows[row])):
                return row
        return between.stop


def _carried(row: Sequence[str]) -> list[str]:
    """A merged cell's text holds for the blank cells to its right."""
    return list(accumulate(row, lambda left, text: text or left, initial=""))[1:]
