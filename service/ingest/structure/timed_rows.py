"""The rows of data with their times."""

import re
from dataclasses import dataclass

import numpy as np

from tempocast.models.data.calendar import DAY, Calendar
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.options import DateOrder
from tempocast.service.ingest.parsing.date_order import settled_times
from tempocast.service.ingest.parsing.datetimes import NOT_A_TIME, Precision, Stamps
from tempocast.service.ingest.structure.non_data_rows import account_for
from tempocast.service.ingest.table.codes import Codes, Mask, ascending, renumbered
from tempocast.service.ingest.table.table import Table

_PERIOD_MONTHS = {Precision.MONTH: 1, Precision.QUARTER: 3, Precision.HALF: 6, Precision.YEAR: 12}


@dataclass(frozen=True)
class Body:
    """Row i of the table is at the time `stamps[codes[i]]`."""

    table: Table
    time: str
    stamps: Stamps
    codes: Codes
    date_order: DateOrder | None

    def row_of(self, stamps: Mask) -> int:
        """The first row that has one of these times."""
        return int(np.argmax(stamps[self.codes]))


def find_body(table: Table, time: str, context: Context) -> Body:
    texts, codes = table.columns[time].nearly_distinct()
    stamps, order = settled_times(table, time, texts, codes, context)
    wanted = stamps.valid
    if not wanted.any():
        raise table.bad_cell(time, int(np.argmax(table.columns[time].filled)), NOT_A_TIME)
    if (coarse := _other_periods(stamps, context)).any():
        context.leave_out(table.places(np.flatnonzero(coarse[codes])), "periods of another length; freq chooses them")
    keep = (wanted & ~coarse)[codes]
    if not wanted.all():
        keep[account_for(table, time, wanted[codes], context) :] = False
    if not keep.all():
        codes, used = renumbered(codes[keep], len(wanted))
        table, stamps = table.select(keep), stamps[used]
    body = Body(table, time, stamps, codes, order)
    _check_no_stray_year(body)
    _check_days_are_not_years(body)
    return body


def _other_periods(stamps: Stamps, context: Context) -> Mask:
    """Statistics offices list years, quarters and months in one column. The finest are kept, or those asked for."""
    present = [precision for precision in _PERIOD_MONTHS if (stamps.precision == precision).any()]
    if len(present) < 2:
        return np.zeros(len(stamps.wall), bool)
    asked = context.extended.calendar if context.extended else Calendar(context.options.freq or "D")
    months = round(asked.step_seconds / DAY / 30.4)
    chosen = next((precision for precision in present if _PERIOD_MONTHS[precision] == months), present[0])
    return np.asarray((stamps.precision >= Precision.MONTH) & (stamps.precision != chosen))


def _check_no_stray_year(body: Body) -> None:
    """A time or two that lie far from all the others."""
    wall = ascending(body.stamps.wall)
    if len(wall) < 4:
        return
    steps = np.diff(wall)
    widest = int(steps.argmax())
    stray, rest = sorted((wall[: widest + 1], wall[widest + 1 :]), key=len)
    if len(stray) <= 2 < len(rest) and steps[widest] > max(300 * DAY, 1.5 * np.ptp(rest), 100 * np.median(steps)):
        first, last = np.datetime_as_string(rest[[0, -1]].astype("datetime64[s]"), unit="D")
        problem = f"lies far from the other times, {first} to {last}. Correct its year, or remove the row."
        raise body.table.bad_cell(body.time, body.row_of(np.isin(body.stamps.wall, stray)), problem)


def _check_days_are_not_years(body: Body) -> None:
    """Jan-21 is a month, unless the next rows are Jan-22 and Jan-23 and other months come later."""
    example = body.table.columns[body.time].at([0])[0]
    if not (body.stamps.precision == Precision.MONTH).all() or re.search(r"\d{3}|[年.]", example):
        return
    steps = np.abs(np.diff(body.stamps.wall.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)))
    if len(steps) > 4 and np.median(steps) % 12 == 0 and ((steps % 12).any() or len(steps) > 13):
        raise body.table.bad_cell(body.time, 0, "seems to be a day without its year. Write the dates in full.")
