"""A table with a column for each period -> one with a row for each."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError, check_limit
from tempocast.service.ingest.parsing.keywords import TIME_PARTS, TOTAL, phrase
from tempocast.service.ingest.parsing.types import (
    CLOCK,
    QUARTER,
    Kind,
    is_month,
    kind_of,
    kind_of_most,
    may_be_time,
    period_columns,
)
from tempocast.service.ingest.structure.non_data_rows import sums_up
from tempocast.service.ingest.table.codes import Codes, narrowed
from tempocast.service.ingest.table.column import Cells, stacked
from tempocast.service.ingest.table.names import is_unnamed
from tempocast.service.ingest.table.table import Table

PERIOD, VALUE = "time in the header", "value"
_ONE_TO_TWELVE = [str(month) for month in range(1, 13)]


def stack_periods(table: Table, context: Context) -> Table | None:
    """Nothing if the table has another shape."""
    times = _period_columns(table, context)
    if not times:
        return None
    names, periods = list(table.columns), list(times)
    labels = names[: names.index(periods[0])]
    for name in sorted(set(names) - set(labels) - set(periods), key=names.index):
        if kind_of_most(table.columns[name].sample()) is Kind.TEXT and not (TOTAL.match(name) or is_unnamed(name)):
            labels.append(name)
        elif table.columns[name].filled.any() or not is_unnamed(name):
            context.leave_out_column(name, "not a period")
    table = _without_notes(table, labels, periods, context)
    height, count = len(table), len(periods)
    check_limit(height * count, context.limits, "max_cells", "cells")
    rows = np.tile(narrowed(np.arange(height), height), count)
    columns = {name: _repeated(table.columns[name], rows) for name in labels if name != VALUE}
    columns[PERIOD] = Cells(Cells.of(list(times.values())).texts, np.repeat(narrowed(np.arange(count), count), height))
    columns[VALUE] = stacked([table.columns[name] for name in periods])
    line = table.line
    return replace(
        table,
        columns=columns,
        line=lambda row: line(row % height),
        heading=lambda name, row: periods[row // height] if name in (PERIOD, VALUE) else name,
    )


def _period_columns(table: Table, context: Context) -> dict[str, str]:
    """Their names, each with the time in it."""
    names = list(table.columns)
    if context.extended and context.extended.shape != "column_per_period":
        return {}
    parts = {name: part for name in names if (part := _part_of_period(name))}
    if phrase(names[0]) in TIME_PARTS["year"] and [name.lstrip("0") for name in names[1:13]] == _ONE_TO_TWELVE:
        parts = {name: f"M{name:0>2}" for name in names[1:13]}
    periods = {names[column]: names[column] for column in period_columns(names)} or _after_a_prefix(names)
    hours = sum(":" in part for part in parts.values() if part not in parts)  # H1 to H5 are rather five series
    if (len(parts) >= 4 and hours in (0, 24)) or (context.extended and not periods):
        return parts
    if context.extended:
        return periods
    if len(periods) < 2 or context.given.time in names:
        return {}
    # Beside a column of times, names such as 2001 and "Store 2002" are those of series.
    labels = [table.columns[name].sample(20) for name in names[: names.index(next(iter(periods)))]]
    if any(name != time for name, time in periods.items()):
        return {} if any(sample and all(map(may_be_time, sample)) for sample in labels) else periods
    dated = Kind.TIME in map(kind_of_most, labels)
    return {} if dated and all(kind_of(name) is Kind.NUMBER for name in periods) else periods


def _part_of_period(name: str) -> str | None:
    """A month or a quarter of the row's year, or a time of its day."""
    if is_month(name) or CLOCK.fullmatch(name):
        return name
    if hour := re.fullmatch(r"(?:HE|H|Hour|Hr) ?([01]?\d|2[0-4])", name, re.IGNORECASE):
        return f"{hour[1]}:00"
    quarter = QUARTER.fullmatch(name)
    return quarter and f"Q{quarter[1] or quarter[2]}"


def _after_a_prefix(names: list[str]) -> dict[str, str]:
    """Such as X2021 or "Index 2021M01", where all have the same words first."""
    matches = (re.fullmatch(r"(.*\D)((?:19|20)\d\d(?:\D.{0,9})?)", name) for name in names)
    timed = [match for match in matches if match and may_be_time(match[2])]
    return {match[0]: match[2] for match in timed} if len({match[1] for match in timed}) == 1 else {}


def _without_notes(table: Table, labels: list[str], periods: list[str], context: Context) -> Table:
    valued = np.logical_or.reduce([table.columns[name].filled for name in periods])
    if not valued.any():
        raise IngestError("The columns of the periods hold no values.")
    labelled = np.logical_or.reduce([np.zeros(len(table), bool), *(table.columns[name].filled for name in labels)])
    if (empty := np.flatnonzero(labelled & ~valued)).size:
        context.leave_out(table.places(empty), "no values")

    def has_numbers(row: int) -> bool:
        return Kind.NUMBER in (kind_of(table.columns[name].at([row])[0]) for name in periods)

    first, last = np.flatnonzero(valued)[[0, -1]].tolist()
    if first < last and not labelled[first] and not has_numbers(first):
        context.leave_out(table.places(np.array([first])), "above the data")
        valued[first] = False
    while last and not has_numbers(last):
        last -= 1
    while last + 1 < len(table) and valued[last + 1]:  # words that adjoin the numbers are faults, to be named
        last += 1
    if (notes := last + 1 + np.flatnonzero(valued[last + 1 :])).size:
        context.leave_out(table.places(notes), "below the table")
        valued[notes] = False
    texts = [table.columns[name].at([last])[0] for name in labels]
    label, others = next(filter(None, texts), ""), valued & (np.arange(len(table)) != last)
    filled = [name for name in periods if table.columns[name].at([last])[0]]
    is_total = TOTAL.fullmatch(label.rstrip(":")) if label else labels and sums_up(table, filled, others, last, context)
    totals = np.zeros(len(table), bool)
    totals[last] = bool(is_total) and others.any()
    for distinct, codes in (table.columns[name].distinct for name in labels):
        totals |= pc.match_substring_regex(distinct, "(?i)^sub[ -]?total:?$").to_numpy(zero_copy_only=False)[codes]
    if totals.any():
        context.leave_out(table.places(np.flatnonzero(totals)), "totals")
    return table.select(valued & ~totals)


def _repeated(cells: Cells, rows: Codes) -> Cells:
    return Cells(cells.texts, rows if cells.codes is None else cells.codes[rows])
