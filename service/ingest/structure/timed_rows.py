"""Selecting a table's data rows and parsing their times."""

import re
from dataclasses import dataclass

import numpy as np

from tempocast.models.data.calendar import DAY, Calendar
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.options import DateOrder
from tempocast.service.ingest.parsing.date_order import parse_time_column
from tempocast.service.ingest.parsing.datetimes import NOT_A_TIME, ParsedTimes, Precision
from tempocast.service.ingest.structure.non_data_rows import drop_non_data_rows
from tempocast.service.ingest.table.codes import Codes, Mask, renumber, sorted_unique
from tempocast.service.ingest.table.table import Table

_PERIOD_MONTHS = {Precision.MONTH: 1, Precision.QUARTER: 3, Precision.HALF: 6, Precision.YEAR: 12}


@dataclass(frozen=True)
class TimedRows:
    """A table's data rows with their times: row i is at `parsed[codes[i]]`. `time` names the time column."""

    table: Table
    time: str
    parsed: ParsedTimes
    codes: Codes
    date_order: DateOrder | None

    def row_of(self, parsed: Mask) -> int:
        """The first row that has one of these times."""
        return int(np.argmax(parsed[self.codes]))


def find_timed_rows(table: Table, time: str, context: ReadContext) -> TimedRows:
    texts, codes = table.columns[time].nearly_distinct()
    parsed, order = parse_time_column(table, time, texts, codes, context)
    wanted = parsed.valid
    if not wanted.any():
        raise table.cell_error(time, int(np.argmax(table.columns[time].filled)), NOT_A_TIME)
    if (coarse := _other_period_lengths(parsed, context)).any():
        context.leave_out(
            table.describe_rows(np.flatnonzero(coarse[codes])), "periods of another length; freq chooses them"
        )
    keep = (wanted & ~coarse)[codes]
    if not wanted.all():
        keep[drop_non_data_rows(table, time, wanted[codes], context) :] = False
    if not keep.all():
        codes, used = renumber(codes[keep], len(wanted))
        table, parsed = table.select(keep), parsed[used]
    data = TimedRows(table, time, parsed, codes, order)
    if not context.stored:
        _check_no_stray_year(data)
    _check_days_are_not_years(data)
    return data


def _other_period_lengths(parsed: ParsedTimes, context: ReadContext) -> Mask:
    """Which times to drop where a column mixes years, quarters and months: all but the finest, or those of `freq`."""
    present = [precision for precision in _PERIOD_MONTHS if (parsed.precision == precision).any()]
    if len(present) < 2:
        return np.zeros(len(parsed.local), bool)
    asked = context.append_to.calendar if context.append_to else Calendar(context.options.freq or "D")
    months = round(asked.step_seconds / DAY / 30.4)
    chosen = next((precision for precision in present if _PERIOD_MONTHS[precision] == months), present[0])
    return np.asarray((parsed.precision >= Precision.MONTH) & (parsed.precision != chosen))


def _check_no_stray_year(data: TimedRows) -> None:
    """Refuse one or two times that lie far from all the others, as a mistyped year does."""
    local = sorted_unique(data.parsed.local)
    if len(local) < 4:
        return
    steps = np.diff(local)
    widest = int(steps.argmax())
    stray, rest = sorted((local[: widest + 1], local[widest + 1 :]), key=len)
    if len(stray) <= 2 < len(rest) and steps[widest] > max(300 * DAY, 1.5 * np.ptp(rest), 100 * np.median(steps)):
        first, last = np.datetime_as_string(rest[[0, -1]].astype("datetime64[s]"), unit="D")
        problem = f"lies far from the other times, {first} to {last}. Correct its year, or remove the row."
        raise data.table.cell_error(data.time, data.row_of(np.isin(data.parsed.local, stray)), problem)


def _check_days_are_not_years(data: TimedRows) -> None:
    """Jan-21 is a month, unless the next rows are Jan-22 and Jan-23 and other months come later."""
    example = data.table.columns[data.time].at([0])[0]
    if not (data.parsed.precision == Precision.MONTH).all() or re.search(r"\d{3}|[年.]", example):
        return
    steps = np.abs(np.diff(data.parsed.local.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)))
    if len(steps) > 4 and np.median(steps) % 12 == 0 and ((steps % 12).any() or len(steps) > 13):
        raise data.table.cell_error(data.time, 0, "seems to be a day without its year. Write the dates in full.")
