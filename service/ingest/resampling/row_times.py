"""When each series' summed rows begin and end, which tells the rest of a period from a repeat of its rows."""

import numpy as np

from tempocast.service.ingest.columns.values import NumericColumn
from tempocast.service.ingest.resampling.grid import RowIndex
from tempocast.service.ingest.resampling.timezones import epoch_seconds
from tempocast.service.ingest.result import NEVER, ROW_TIMES, RowTimes
from tempocast.service.ingest.table.codes import row_slices

_SHORTEST_PERIOD = 0.9  # of the mean length, as February is


def find_row_times(row_index: RowIndex, targets: list[NumericColumn | None], quiet_seconds: int | None) -> RowTimes:
    """For every series of the grid, in its order. `quiet_seconds` is that of the dataset's schema."""
    found = np.zeros((row_index.series_keys.count, len(targets)), ROW_TIMES)
    found["first"], found["last"], found["last_period"] = -NEVER, NEVER, NEVER
    for index, target in enumerate(targets):
        if target is not None:
            _measure(row_index, target, found[:, index])
    calendar = row_index.calendar
    if calendar.on_grid(row_index.zoned.times).all():
        found["on_grid"] = True
        is_usual = (quiet_seconds or 0) >= _SHORTEST_PERIOD * calendar.step_seconds
        if is_usual or np.ptp(row_index.positions):  # the rows are whole periods' totals
            found["first_rows"] = found["last_rows"] = 0
    return found.ravel()


def _measure(row_index: RowIndex, target: NumericColumn, found: RowTimes) -> None:
    seconds, parts = epoch_seconds(row_index.zoned.times), []
    first, last, first_period, last_period = (np.full(len(found), edge) for edge in (-NEVER, NEVER, -NEVER, NEVER))
    for rows in row_slices(len(row_index.data.table)):
        has_value = ~np.isnan(target[rows])
        groups, times = row_index.series_keys.codes[rows][has_value], row_index.zoned.codes[rows][has_value]
        parts.append((groups, times))
        for values, least, most in ((seconds, first, last), (row_index.positions, first_period, last_period)):
            np.minimum.at(least, groups, values[times])
            np.maximum.at(most, groups, values[times])
    found["first"], found["last"], found["last_period"] = first, last, last_period
    for groups, times in parts:
        for field, period in (("first_rows", first_period), ("last_rows", last_period)):
            found[field] += np.bincount(groups[row_index.positions[times] == period[groups]], minlength=len(found))
