"""A table with a column for each period -> one with a row for each."""

import re
from dataclasses import replace

import numpy as np

from tempocast.service.ingest.cells import Cells, stacked
from tempocast.service.ingest.codes import Codes, narrowed
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError, check_limit
from tempocast.service.ingest.kinds import Kind, kind_of, kind_of_most, may_be_time
from tempocast.service.ingest.names import is_unnamed
from tempocast.service.ingest.table import Table
from tempocast.service.ingest.time_column import is_month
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
        if kind_of_most(table.columns[name].sample()) is Kind.TEXT and not TOTAL.match(name):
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
    periods = [name for name in names if may_be_time(name)]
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
    texts = [table.columns[name].at([last])[0] for name in labels]
    if valued.sum() > 1 and labels and (not any(texts) or TOTAL.fullmatch(next(filter(None, texts)).rstrip(":"))):
        context.leave_out(table.places(np.array([last])), "totals")
        valued[last] = False
    return table.select(valued)


def _repeated(cells: Cells, rows: Codes) -> Cells:
    return Cells(cells.texts, rows if cells.codes is None else cells.codes[rows])
