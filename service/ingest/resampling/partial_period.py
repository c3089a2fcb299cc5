"""Detecting a partial last period, so that a sum over half a month is not learned as a drop."""

import numpy as np
import pandas as pd

from tempocast.service.ingest.resampling.grid import RowIndex
from tempocast.service.ingest.resampling.timezones import epoch_seconds
from tempocast.service.ingest.schema import DatasetSchema

_RECENT = 60  # periods that show how long before its end a period's last row usually is
_SLACK = 0.02  # of a period


def mark_partial_period(
    schema: DatasetSchema, row_index: RowIndex, last_observed: int, exported_from: DatasetSchema | None
) -> DatasetSchema:
    """The schema, updated with the last period that has values and with whether it is partial.

    `exported_from` is the old schema when a dataset is replaced by its own export.
    """
    calendar, covered = schema.calendar, schema.covered
    if (covered is not None and last_observed < covered) or (last_observed == covered and schema.unfinished is None):
        return schema
    if not schema.sums:
        return schema.model_copy(update={"covered": last_observed})
    if exported_from and exported_from.calendar == calendar and calendar.on_grid(row_index.zoned.times).all():
        # An export holds ready sums, which cannot show whether the last period was complete.
        kept = exported_from.unfinished if last_observed == exported_from.covered else None
        return schema.model_copy(
            update={"covered": last_observed, "unfinished": kept, "quiet_seconds": exported_from.quiet_seconds}
        )
    latest = (
        pd.Series(epoch_seconds(row_index.zoned.times))
        .groupby(row_index.positions)
        .max()
        .loc[:last_observed][-_RECENT:]
    )
    ends_at_label = calendar.labelled_by_end or calendar.freq == "B"  # or Friday would end on Monday
    quiet = epoch_seconds(calendar.times(latest.index.to_numpy() + (not ends_at_label))) - latest.to_numpy()
    usual = schema.quiet_seconds
    if usual is None and len(quiet) > 1:
        usual = int(np.max(quiet[:-1]))
    unfinished = last_observed if usual is not None and quiet[-1] > usual + _SLACK * calendar.step_seconds else None
    return schema.model_copy(update={"covered": last_observed, "unfinished": unfinished, "quiet_seconds": usual})
