"""A table with a column for each period -> one with a row for each."""

import re
from dataclasses import replace

import numpy as np

from tempocast.service.ingest.cells import Cells, stacked
from tempocast.service.ingest.codes import Codes, narrowed
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError, check_limit
from tempocast.service.ingest.kinds import Kind, is_month, kind_of, kind_of_most, period_columns
from tempocast.service.ingest.margins import sums_up
from tempocast.service.ingest.names import is_unnamed
from tempocast.service.ingest.table import Table
from tempocast.service.ingest.vocabulary import TOTAL

PERIOD, VALUE = "time in the header", "value"


def stack_periods(table: Table, context: Context) -> Table | None:
    """Nothing if the table has another shape."""
    periods = _period_columns(table, context)
    if not periods:
        return None
    names = list(table.columns)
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
    columns[PERIOD] = Cells(Cells.of(periods).texts, np.repeat(narrowed(np.arange(count), count), height))
    columns[VALUE] = stacked([table.columns[name] for name in periods])
    line = table.line
    return replace(
        table,
        columns=columns,
        line=lambda row: line(row % height),
        heading=lambda name, row: periods[row // height] if name in (PERIOD, VALUE) else name,
    )


def _period_columns(table: Table, context: Context) -> list[str]:
    names = list(table.columns)
    within_year = [name for name in names if is_month(name) or re.fullmatch("Q[1-4]", name)]
    periods = [names[column] for column in period_columns(names)]
    if len(within_year) >= 4:
        return within_year
    if context.extended:
        return (periods or within_year) if context.extended.shape == "column_per_period" else []
    if len(periods) < 2 or context.given.time in names:
        return []
    # Beside a column of times, names such as 2001 and 2002 are those of series.
    dated = any(kind_of_most(table.columns[name].sample(20)) is Kind.TIME for name in names[: names.index(periods[0])])
    return [] if dated and all(kind_of(name) is Kind.NUMBER for name in periods) else periods


def _without_notes(table: Table, labels: list[str], periods: list[str], context: Context) -> Table:
    valued = np.logical_or.reduce([table.columns[name].filled for name in periods])
    if not valued.any():
        raise IngestError("The columns of the periods hold no values.")
    labelled = np.logical_or.reduce([np.zeros(len(table), bool), *(table.columns[name].filled for name in labels)])
    if (empty := np.flatnonzero(labelled & ~valued)).size:
        context.leave_out(table.places(empty), "no values")
    last = int(np.flatnonzero(valued)[-1])
    while last and Kind.NUMBER not in (kind_of(table.columns[name].at([last])[0]) for name in periods):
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
    if is_total and others.any():
        context.leave_out(table.places(np.array([last])), "totals")
        valued[last] = False
    return table.select(valued)


def _repeated(cells: Cells, rows: Codes) -> Cells:
    return Cells(cells.texts, rows if cells.codes is None else cells.codes[rows])
