"""Whether the rows reach the end of the last period. A sum over half a month is not a slump."""

import numpy as np
import pandas as pd

from tempocast.service.ingest.grid import Placement
from tempocast.service.ingest.layout import Layout
from tempocast.service.ingest.zones import seconds

_RECENT = 60  # periods that show how quiet the end of one can be
_SLACK = 0.02  # of a period


def with_coverage(layout: Layout, placement: Placement, reached: int) -> Layout:
    """The layout after rows with values up to the period `reached`."""
    calendar, covered = layout.calendar, layout.covered
    if (covered is not None and reached < covered) or (reached == covered and layout.unfinished is None):
        return layout
    if not layout.sums:
        return layout.model_copy(update={"covered": reached})
    latest = pd.Series(seconds(placement.timeline.times)).groupby(placement.positions).max().loc[:reached][-_RECENT:]
    periods = latest.index.to_numpy()
    ends = seconds(calendar.times(periods + (not calendar.labelled_by_end)))
    quiet = ends - latest.to_numpy()
    if calendar.freq == "B":
        quiet = seconds(calendar.times(periods)) - latest.to_numpy()  # or Friday would end on Monday
    usual = layout.quiet_seconds
    if usual is None and len(quiet) > 1:
        usual = int(np.max(quiet[:-1]))
    unfinished = usual is not None and quiet[-1] > usual + _SLACK * calendar.step_seconds
    return layout.model_copy(
        update={"covered": reached, "unfinished": reached if unfinished else None, "quiet_seconds": usual}
    )
