"""Whether the rows reach the end of the last period. A sum over half a month is not a slump."""

import numpy as np
import pandas as pd

from tempocast.service.ingest.resampling.grid import Placement
from tempocast.service.ingest.resampling.timezones import seconds
from tempocast.service.ingest.schema import DatasetSchema

_RECENT = 60  # periods that show how quiet the end of one can be
_SLACK = 0.02  # of a period


def with_coverage(
    schema: DatasetSchema, placement: Placement, reached: int, restored: DatasetSchema | None
) -> DatasetSchema:
    """The layout after rows with values up to the period `reached`, which may be the export of `restored`."""
    calendar, covered = schema.calendar, schema.covered
    if (covered is not None and reached < covered) or (reached == covered and schema.unfinished is None):
        return schema
    if not schema.sums:
        return schema.model_copy(update={"covered": reached})
    if restored and restored.calendar == calendar and calendar.on_grid(placement.timeline.times).all():
        # Sums that come ready cannot show how far their periods had got.
        kept = restored.unfinished if reached == restored.covered else None
        return schema.model_copy(
            update={"covered": reached, "unfinished": kept, "quiet_seconds": restored.quiet_seconds}
        )
    latest = pd.Series(seconds(placement.timeline.times)).groupby(placement.positions).max().loc[:reached][-_RECENT:]
    ends_at_label = calendar.labelled_by_end or calendar.freq == "B"  # or Friday would end on Monday
    quiet = seconds(calendar.times(latest.index.to_numpy() + (not ends_at_label))) - latest.to_numpy()
    usual = schema.quiet_seconds
    if usual is None and len(quiet) > 1:
        usual = int(np.max(quiet[:-1]))
    unfinished = reached if usual is not None and quiet[-1] > usual + _SLACK * calendar.step_seconds else None
    return schema.model_copy(update={"covered": reached, "unfinished": unfinished, "quiet_seconds": usual})
