"""Detecting a partial last period, so that a sum over half a month is not learned as a drop."""

import numpy as np
import pandas as pd

from tempocast.models.data.calendar import DAY
from tempocast.service.ingest.resampling.grid import RowIndex
from tempocast.service.ingest.resampling.timezones import epoch_seconds
from tempocast.service.ingest.schema import DatasetSchema

_RECENT = 60  # periods that show how long before its end a period's last row usually is
_SLACK = 0.02  # of a period


def mark_partial_period(
    schema: DatasetSchema, row_index: RowIndex, last: int, exported_from: DatasetSchema | None, *, sums: bool
) -> tuple[DatasetSchema, int | None]:
    """The schema with its end moved on to `last`, the last period with values; and `last` if that is partial.

    `exported_from` is the old schema when a dataset is replaced by its own export.
    """
    calendar, usual, is_partial = schema.calendar, schema.quiet_seconds, False
    if sums and exported_from and exported_from.calendar == calendar and calendar.on_grid(row_index.zoned.times).all():
        # An export holds ready sums, which cannot show whether the last period was complete.
        usual, is_partial = exported_from.quiet_seconds, last == exported_from.unfinished
    elif sums:
        quiet = _quiet_seconds(row_index, last)
        if usual is None and len(quiet) > 1:
            usual = max(quiet[:-1])
        allowed = _longest_step(row_index) if usual is None else usual
        is_partial = allowed is not None and quiet[-1] > allowed + _SLACK * calendar.step_seconds
    partial, covered = last if is_partial else None, schema.covered
    if (covered is not None and last < covered) or (last == covered and schema.unfinished is None):
        return schema, partial
    return schema.model_copy(update={"covered": last, "unfinished": partial, "quiet_seconds": usual}), partial


def _quiet_seconds(row_index: RowIndex, last: int) -> list[int]:
    """For each recent period, the time from its last row to its end."""
    calendar, seconds = row_index.calendar, epoch_seconds(row_index.zoned.times)
    latest = pd.Series(seconds).groupby(row_index.positions).max().loc[:last][-_RECENT:]
    ends_at_label = calendar.labelled_by_end or calendar.freq == "B"  # or Friday would end on Monday
    ends = epoch_seconds(calendar.times(latest.index.to_numpy() + (not ends_at_label)))
    return list((ends - latest.to_numpy()).tolist())


def _longest_step(row_index: RowIndex) -> int | None:
    """How far apart rows lie, where no whole period shows how one ends. A lone one is a day's, or else a total."""
    steps = np.diff(np.unique(epoch_seconds(row_index.zoned.times)))
    if len(steps):
        return int(steps.max())
    return None if row_index.calendar.on_grid(row_index.zoned.times).all() else DAY
