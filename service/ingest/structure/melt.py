"""Melting (unpivoting) a wide table with a column for each period into a long one."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError, check_limit
from tempocast.service.ingest.parsing.keywords import TIME_PARTS, TOTAL, normalised_name
from tempocast.service.ingest.parsing.types import (
    CLOCK,
    QUARTER,
    CellType,
    infer_type,
    is_month,
    majority_type,
    may_be_time,
    period_columns,
)
from tempocast.service.ingest.structure.non_data_rows import is_total_row
from tempocast.service.ingest.table.codes import Codes, narrow_codes
from tempocast.service.ingest.table.column import TextColumn, concatenate
from tempocast.service.ingest.table.names import is_unnamed
from tempocast.service.ingest.table.table import Table

PERIOD, VALUE = "time in the header", "value"
_ONE_TO_TWELVE = [str(month) for month in range(1, 13)]


def melt_periods(table: Table, context: ReadContext) -> Table | None:
    """The table with a row for each period, or None if its columns are not periods."""
    times = _period_columns(table, context)
    if not times:
        return None
    names, periods = list(table.columns), list(times)
    labels = names[: names.index(periods[0])]
    for name in (name for name in names[len(labels) :] if name not in times):
        if majority_type(table.columns[name].sample()) is CellType.TEXT and not (TOTAL.match(name) or is_unnamed(name)):
            labels.append(name)
        elif table.columns[name].filled.any() or not is_unnamed(name):
            context.leave_out_column(name, "not a period")
    table = _without_notes(table, labels, periods, context)
    height, count = len(table), len(periods)
    check_limit(height * count, context.limits, "max_cells", "cells")
    context.budget.charge(height * count * len(labels), "its labels, repeated for every period,")
    rows = np.tile(narrow_codes(np.arange(height), height), count)
    columns = {name: _repeated(table.columns[name], rows) for name in labels if name != VALUE}
    columns[PERIOD] = TextColumn(
        TextColumn.of(list(times.values())).texts, np.repeat(narrow_codes(np.arange(count), count), height)
    )
    columns[VALUE] = concatenate([table.columns[name] for name in periods])
    line = table.line
    return replace(
        table,
        columns=columns,
        line=lambda row: line(row % height),
        source_column=lambda name, row: periods[row // height] if name in (PERIOD, VALUE) else name,
    )


def _period_columns(table: Table, context: ReadContext) -> dict[str, str]:
    """The name of each period column, with the time that the name holds."""
    names = list(table.columns)
    if context.append_to and context.append_to.shape != "column_per_period":
        return {}
    parts = {name: part for name in names if (part := _part_of_period(name))}
    if normalised_name(names[0]) in TIME_PARTS["year"] and [name.lstrip("0") for name in names[1:13]] == _ONE_TO_TWELVE:
        parts = {name: f"M{name:0>2}" for name in names[1:13]}
    periods = {names[column]: names[column] for column in period_columns(names)} or _prefixed_periods(names)
    hours = sum(":" in part for part in parts.values() if part not in parts)  # H1 to H5 are rather five series
    if (len(parts) >= 4 and hours in (0, 24)) or (context.append_to and not periods):
        return parts
    if context.append_to:
        return periods
    if len(periods) < 2 or context.given.time in names:
        return {}
    # Beside a column of times, names such as 2001 and "Store 2002" are those of series.
    labels = [table.columns[name].sample(20) for name in names[: names.index(next(iter(periods)))]]
    if any(name != time for name, time in periods.items()):
        return {} if any(sample and all(map(may_be_time, sample)) for sample in labels) else periods
    dated = CellType.TIME in map(majority_type, labels)
    return {} if dated and all(infer_type(name) is CellType.NUMBER for name in periods) else periods


def _part_of_period(name: str) -> str | None:
    """A month or a quarter of the row's year, or a time of its day."""
    if is_month(name) or CLOCK.fullmatch(name):
        return name
    if hour := re.fullmatch(r"(?:HE|H|Hour|Hr) ?([01]?\d|2[0-4])", name, re.IGNORECASE):
        return f"{hour[1]}:00"
    quarter = QUARTER.fullmatch(name)
    return quarter and f"Q{quarter[1] or quarter[2]}"


def _prefixed_periods(names: list[str]) -> dict[str, str]:
    """Such as X2021 or "Index 2021M01", where all have the same words first."""
    matches = (re.fullmatch(r"(.*\D)((?:19|20)\d\d(?:\D.{0,9})?)", name) for name in names)
    timed = [match for match in matches if match and may_be_time(match[2])]
    return {match[0]: match[2] for match in timed} if len({match[1] for match in timed}) == 1 else {}


def _without_notes(table: Table, labels: list[str], periods: list[str], context: ReadContext) -> Table:
    """The table without its empty rows, notes and totals."""
    counts = np.zeros(len(table), np.int32)
    for name in periods:
        counts += table.columns[name].filled
    has_value, values = counts > 0, int(counts.sum())
    if not values:
        raise IngestError("The columns of the periods hold no values.")
    blanks = np.count_nonzero(has_value) * len(periods) - values
    context.budget.check_sparsity(int(blanks), values, lambda: "empty cells in the columns of the periods")
    labelled = np.logical_or.reduce([np.zeros(len(table), bool), *(table.columns[name].filled for name in labels)])
    if (empty := np.flatnonzero(labelled & ~has_value)).size:
        context.leave_out(table.describe_rows(empty), "no values")

    def has_numbers(row: int) -> bool:
        return CellType.NUMBER in (infer_type(table.columns[name].at([row])[0]) for name in periods)

    first, last = np.flatnonzero(has_value)[[0, -1]].tolist()
    if first < last and not labelled[first] and not has_numbers(first):
        context.leave_out(table.describe_rows(np.array([first])), "above the data")
        has_value[first] = False
    while last and not has_numbers(last):
        last -= 1
    while last + 1 < len(table) and has_value[last + 1]:  # words that adjoin the numbers are kept, to raise an error
        last += 1
    if (notes := last + 1 + np.flatnonzero(has_value[last + 1 :])).size:
        context.leave_out(table.describe_rows(notes), "below the table")
        has_value[notes] = False
    texts = [table.columns[name].at([last])[0] for name in labels]
    label, others = next(filter(None, texts), ""), has_value & (np.arange(len(table)) != last)
    filled = [name for name in periods if table.columns[name].at([last])[0]]
    is_total = (
        TOTAL.fullmatch(label.rstrip(":")) if label else labels and is_total_row(table, filled, others, last, context)
    )
    totals = np.zeros(len(table), bool)
    totals[last] = bool(is_total) and others.any()
    for distinct, codes in (table.columns[name].distinct for name in labels):
        totals |= pc.match_substring_regex(distinct, "(?i)^sub[ -]?total:?$").to_numpy(zero_copy_only=False)[codes]
    if totals.any():
        context.leave_out(table.describe_rows(np.flatnonzero(totals)), "totals")
    return table.select(has_value & ~totals)


def _repeated(cells: TextColumn, rows: Codes) -> TextColumn:
    return TextColumn(cells.texts, rows if cells.codes is None else cells.codes[rows])
