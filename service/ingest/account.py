"""The report on a reading."""

from tempocast.models.series import Floats, Integers
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.layout import Layout, Roles
from tempocast.service.ingest.table import Table
from tempocast.service.ingest.upload import Report, tally

_MOST = 100  # entries of a list


def report(
    table: Table, layout: Layout, roles: Roles, starts: Integers, bounds: Integers, y: Floats, context: Context
) -> Report:
    calendar, origin = layout.calendar, table.origin
    counts, *ends = tally(y, starts, bounds)
    firsts, lasts = (positions[counts > 0] for positions in ends)
    earliest, latest = calendar.labels([firsts.min(), lasts.max()]) if len(firsts) else (None, None)
    notes = list(context.notes)
    if layout.unfinished is not None:
        notes.append(f"The period {calendar.labels([layout.unfinished])[0]} is unfinished, and not yet learned from.")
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
        values=int(counts.sum()),
        gaps=int((lasts - firsts + 1).sum() - counts.sum()),
        left_out=context.left_out,
        notes=notes[:_MOST],
    )
