"""The ingest report, which tells the user how a file was read."""

from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import Floats, Integers
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.result import Report, count_values
from tempocast.service.ingest.schema import DatasetSchema, StoredRoles
from tempocast.service.ingest.table.table import Table

_MAX_NOTES = 100  # entries of a list


def unfinished_note(calendar: Calendar, position: int) -> str:
    return f"The period {calendar.labels([position])[0]} is unfinished, and not yet learned from."


def build_report(
    table: Table,
    schema: DatasetSchema,
    roles: StoredRoles,
    starts: Integers,
    bounds: Integers,
    y: Floats,
    context: ReadContext,
) -> Report:
    calendar, source = schema.calendar, table.source
    counts, *ends = count_values(y, starts, bounds)
    firsts, lasts = (positions[counts > 0] for positions in ends)
    earliest, latest = calendar.labels([firsts.min(), lasts.max()]) if len(firsts) else (None, None)
    notes = list(context.notes)
    if schema.unfinished is not None:
        notes.append(unfinished_note(calendar, schema.unfinished))
    if schema.date_order:
        notes.append(f"Dates such as 03/04/25 are read in the order {schema.date_order}.")
    return Report(
        format=source.format,
        encoding=source.encoding,
        separator=source.separator,
        sheet=source.sheet,
        shape=schema.shape,
        time=list(roles.time),
        id=list(roles.id),
        target=list(roles.target),
        covariates={column.name: "number" if column.categories is None else "category" for column in schema.columns},
        freq=calendar.freq,
        timezone=calendar.timezone,
        rows=len(table),
        series=len(starts),
        first=earliest,
        last=latest,
        values=int(counts.sum()),
        gaps=int((lasts - firsts + 1).sum() - counts.sum()),
        left_out=context.left_out,
        notes=notes[:_MAX_NOTES],
    )
