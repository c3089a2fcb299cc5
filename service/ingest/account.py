"""The report on a reading."""

import numpy as np

from tempocast.models.series import Floats, Integers
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.layout import Layout, Roles
from tempocast.service.ingest.table import Table
from tempocast.service.ingest.upload import Report

_MOST = 100  # entries of a list


def report(
    table: Table, layout: Layout, roles: Roles, starts: Integers, bounds: Integers, y: Floats, context: Context
) -> Report:
    calendar, origin = layout.calendar, table.origin
    valued = ~np.isnan(y)
    firsts, lasts, spans = [], [], 0
    for start, low, high in zip(starts.tolist(), bounds.tolist(), bounds[1:].tolist(), strict=False):
        first, after = int(valued[low:high].argmax()), high - low - int(valued[low:high][::-1].argmax())
        if valued[low + first]:
            firsts.append(start + first)
            lasts.append(start + after - 1)
            spans += after - first
    earliest, latest = calendar.labels([min(firsts), max(lasts)]) if firsts else (None, None)
    count = int(np.count_nonzero(valued))
    notes = list(context.notes)
    if layout.unfinished is not None:
        notes.append(
            f"The period {calendar.labels([layout.unfinished])[0]} is unfinished, so it is not learned from yet."
        )
    if layout.date_order:
        notes.append(f"Dates such as 03/04/25 are read in the order {layout.date_order}.")
    return Report(
        format=origin.format,
        encoding=origin.encoding,
        separator=origin.separator,
        sheet=origin.sheet,
        shape=layout.shape,
        time=list(roles.time),
        id=list(roles.id),
        target=list(roles.target),
        covariates={column.name: "number" if column.categories is None else "category" for column in layout.columns},
        freq=calendar.freq,
        timezone=calendar.timezone,
        rows=len(table),
        series=len(starts),
        first=earliest,
        last=latest,
        values=count,
        gaps=spans - count,
        left_out=context.left_out,
        notes=notes[:_MOST],
    )
