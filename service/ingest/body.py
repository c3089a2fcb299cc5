"""The rows of data with their times, parted from the totals, notes and blank lines among and below them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tempocast.models.calendar import DAY, Calendar
from tempocast.service.ingest.codes import Codes, Mask, ascending, renumbered
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.date_order import settled_times
from tempocast.service.ingest.kinds import Kind, kind_of
from tempocast.service.ingest.options import DateOrder
from tempocast.service.ingest.table import Table
from tempocast.service.ingest.times import NOT_A_TIME, Precision, Stamps
from tempocast.service.ingest.vocabulary import TOTAL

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
    stamps, order = settled_times(table, time, context)
    codes = table.columns[time].distinct[1]
    wanted = stamps.valid
    if not wanted.any():
        raise table.bad_cell(time, int(np.argmax(table.columns[time].filled)), NOT_A_TIME)
    if (coarse := _other_periods(stamps, context)).any():
        context.leave_out(table.places(np.flatnonzero(coarse[codes])), "periods of another length; freq chooses them")
    keep = (wanted & ~coarse)[codes]
    if not wanted.all():
        keep[_account_for(table, time, wanted[codes], context) :] = False
    if not keep.all():
        codes, used = renumbered(codes[keep], len(wanted))
        table, stamps = table.select(keep), stamps[used]
    body = Body(table, time, stamps, codes, order)
    _check_no_stray_year(body)
    _check_days_are_not_years(body)
    return body


def _account_for(table: Table, time: str, timed: Mask, context: Context) -> int:
    """Reports each row without a time, or refuses it if it looks like data. Gives the row at which the table ends."""
    rows = np.flatnonzero(~timed)
    rows = rows[
        np.logical_or.reduce(
            [cells.filled[rows] if len(rows) > 1000 else _filled(cells.at(rows)) for cells in table.columns.values()]
        )
    ]
    end, last, written = len(table), len(timed) - 1 - int(np.argmax(timed[::-1])), set(rows.tolist())
    reasons: dict[str, list[int]] = {}
    names = list(table.columns)
    for row, texts in _texts(table, rows):
        label = texts[names.index(time)]
        kinds = [kind_of(text) for name, text in zip(names, texts, strict=True) if text and name != time]
        after_blank = row > 0 and not timed[row - 1] and row - 1 not in written
        like_a_time = kind_of(label) is Kind.TIME or (bool(re.match(r"\d", label)) and len(label) < 30)
        if table.origin.format in ("json", "parquet"):
            reason = None
        elif (
            label
            and all(text == name for name, text in zip(names, texts, strict=True) if text and name != time)
            and (kinds or label == time)
        ):
            reason = "the header again"
        elif TOTAL.search(label or " ".join(texts)) and kind_of(label) is not Kind.TIME:
            reason = "totals"
        elif row > last and not (like_a_time and Kind.NUMBER in kinds) and (label or len(set(kinds)) == 1):
            reason = "below the table"
        elif Kind.NUMBER in kinds or like_a_time:
            reason = None
        elif after_blank and label and kinds and timed[:row].any():
            end = row
            context.leave_out(f"{table.unit}s from {table.line(row)} on", "another table")
            break
        else:
            reason = "a note"
        if reason is None:
            raise table.bad_cell(time, row, NOT_A_TIME)
        reasons.setdefault(reason, []).append(row)
    for reason, those in reasons.items():
        context.leave_out(table.places(np.array(those)), reason)
    if (blank := np.setdiff1d(np.flatnonzero(~timed[: min(last, end)]), rows)).size:
        context.leave_out(table.places(blank), "empty")
    return end


def _filled(texts: list[str]) -> Mask:
    return np.array([bool(text) for text in texts], bool)


def _texts(table: Table, rows: Codes) -> Iterator[tuple[int, tuple[str, ...]]]:
    for start in range(0, len(rows), 10_000):
        block = rows[start : start + 10_000]
        yield from zip(
            block.tolist(), zip(*(cells.at(block) for cells in table.columns.values()), strict=True), strict=True
        )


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
    if not (body.stamps.precision == Precision.MONTH).all() or re.search(
        r"\d{3}|[年.]", body.table.columns[body.time].at([0])[0]
    ):
        return
    steps = np.abs(np.diff(body.stamps.wall.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)))
    if len(steps) > 4 and np.median(steps) % 12 == 0 and ((steps % 12).any() or len(steps) > 13):
        raise body.table.bad_cell(body.time, 0, "seems to be a day without its year. Write the dates in full.")
