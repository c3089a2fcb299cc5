"""The steps from an uploaded file to regular time series, in order.

1. `formats`: decompress, decode, and read the file into columns of text.
2. `structure`: find the header, melt period columns, find the time column, and drop rows that are not data.
3. `columns`: give each column a role, find each row's series, and parse the values.
4. `resampling`: apply the time zone, choose the frequency, and write the values onto a regular grid.
5. `report`: summarise what was read and what was left out.

The steps work on the classes in `table`, and parse single cells with `parsing`.
"""

from collections import Counter
from pathlib import Path

import numpy as np
from pydantic_core import to_json

from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import ID, TARGET, TIME
from tempocast.service.errors import quoted
from tempocast.service.ingest.budget import ExpansionBudget
from tempocast.service.ingest.columns.ids import ID_SEPARATOR, SeriesKeys, find_series_keys
from tempocast.service.ingest.columns.infer import ColumnRoles, infer_roles
from tempocast.service.ingest.columns.match import drop_ignored, match_schema
from tempocast.service.ingest.columns.values import parse_values
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.formats.detect import read_file
from tempocast.service.ingest.formats.json import read_document
from tempocast.service.ingest.options import Limits, ReadOptions
from tempocast.service.ingest.parsing.keywords import ANNOTATION_WORDS, is_id_name, words
from tempocast.service.ingest.parsing.types import CellType, infer_type
from tempocast.service.ingest.report import build_report, unfinished_note
from tempocast.service.ingest.resampling.frequency import (
    calendar_positions,
    choose_calendar,
    lone_position,
    names_anchor,
)
from tempocast.service.ingest.resampling.grid import Grid, RowIndex
from tempocast.service.ingest.resampling.partial_period import mark_partial_period
from tempocast.service.ingest.resampling.row_times import find_row_times
from tempocast.service.ingest.resampling.timezones import localise_times, parse_zone
from tempocast.service.ingest.result import NEVER, Upload
from tempocast.service.ingest.schema import DatasetSchema, StoredRoles
from tempocast.service.ingest.structure.header import with_header
from tempocast.service.ingest.structure.melt import melt_periods
from tempocast.service.ingest.structure.time_columns import find_time_columns, join_time_columns
from tempocast.service.ingest.structure.timed_rows import TimedRows, find_timed_rows
from tempocast.service.ingest.table.codes import Codes
from tempocast.service.ingest.table.column import normalise_unicode
from tempocast.service.ingest.table.table import Sheet, Table

# The schema fields that a dataset keeps when its export replaces it, so appends in its first dialect still work.
_DIALECT_FIELDS = ("shape", "roles", "options", "date_order", "decimal", "separator", "encoding", "constants")


def read(
    source: bytes | Path,
    options: ReadOptions,
    limits: Limits,
    schema: DatasetSchema | None = None,
    *,
    replacing: DatasetSchema | None = None,
) -> Upload:
    """Read a file of any accepted format.

    With `schema`, the file holds more rows for that dataset or model. With `replacing`, it is a whole dataset,
    which inherits the old one's options where they apply, and its dialect where the file is ambiguous.
    """
    context = _context(options, ExpansionBudget(limits), schema, replacing)
    context.stored = schema is not None
    return _read(read_file(source, context), context)


def read_json(document: object, options: ReadOptions, limits: Limits, schema: DatasetSchema | None = None) -> Upload:
    """Read parsed JSON: a list of rows, or an object of columns."""
    context = _context(options, ExpansionBudget(limits, lambda: len(to_json(document))), schema, None)
    return _read(read_document(document, context), context)


def _context(
    options: ReadOptions, budget: ExpansionBudget, schema: DatasetSchema | None, replacing: DatasetSchema | None
) -> ReadContext:
    zone = parse_zone(options.timezone) if options.timezone else None
    try:
        requested = Calendar(options.freq) if options.freq else None
    except ValueError as error:
        raise IngestError(str(error), option="freq") from error
    stored = schema.calendar if schema else None
    if stored and (not _is_same_frequency(options.freq, requested, stored) or zone not in (None, stored.timezone)):
        cause = (
            f"The dataset has frequency {stored.freq} in {stored.timezone or 'no zone'}, which more rows cannot change."
        )
        raise IngestError(f"{cause} Leave out freq and timezone, or upload the whole dataset again.")
    return ReadContext(options, budget.limits, budget, schema or replacing, appending=schema is not None)


def _is_same_frequency(typed: str | None, requested: Calendar | None, stored: Calendar) -> bool:
    """A word such as weekly fits any anchor, and W-MON only its own."""
    if requested and names_anchor(typed or ""):
        return requested.freq == stored.freq
    return (requested or stored).step_seconds == stored.step_seconds


def _read(content: Table | Sheet, context: ReadContext) -> Upload:
    table = with_header(content, context) if isinstance(content, Sheet) else content
    if not len(table):
        raise IngestError("There are no rows of data. Send at least one, with a time and a value.")
    if context.appending:
        table = drop_ignored(table, context)
    is_export = not context.appending and list(table.columns)[:3] == [ID, TIME, TARGET]
    exported_from = context.previous if is_export else None
    if exported_from:
        context.inherit_for_export(exported_from)
    long = melt_periods(table, context)
    table, melted = long or table, bool(long)
    time = find_time_columns(table, context)
    data = find_timed_rows(*join_time_columns(table, time), context)
    append_to = context.append_to
    roles = match_schema(append_to, data, melted, context) if append_to else infer_roles(data, melted, context)
    series_keys = find_series_keys(data, roles.ids, context)
    parsed_values = parse_values(data.table, roles, context)
    zoned = localise_times(data, series_keys.codes, context)
    calendar, snap = choose_calendar(data, zoned, series_keys.codes, context)
    row_index = RowIndex(data, series_keys, zoned, calendar, calendar_positions(data, zoned, calendar, snap, context))

    stored_roles = _stored_roles(data, time, roles)
    schema = append_to or DatasetSchema(
        calendar=calendar,
        shape="column_per_period" if melted else "column_per_series" if len(roles.targets) > 1 else "long",
        roles=stored_roles,
        options=context.options,
        decimal=parsed_values.decimal,
        separator=table.source.separator,
        encoding=None if "utf" in (table.source.encoding or "") else table.source.encoding,
        constants=_constants(data.table, stored_roles, context),
        snap=snap,
    )
    fills_zeros = context.given.fill == "zero" if context.given.fill else schema.fills_zeros
    grid = Grid(row_index, parsed_values, fills_zeros, context)
    present = np.flatnonzero(grid.lengths)
    ids, keys = _series_ids(series_keys, roles, present, context)
    if not append_to and np.isnan(grid.cells[:, 0]).all():
        message = f"{quoted(stored_roles.target)} holds no values. Name the column to forecast with target."
        raise IngestError(message, option="target")
    sole_id = schema.sole_id if append_to else ids[0]
    learned = {
        "columns": parsed_values.columns,
        "date_order": schema.date_order or data.date_order,
        "sole_id": sole_id if all(name == sole_id for name in ids) else None,
        "lone_position": lone_position(data, row_index.positions, context),
    }
    schema = schema.model_copy(update=learned)
    sums, partial = context.options.sums, None
    row_times = find_row_times(row_index, parsed_values.targets, schema.quiet_seconds)[present] if sums else None
    last = grid.last_observed if row_times is None else int(row_times["last_period"].max(initial=NEVER))
    if last is not None and last != NEVER:
        marked, partial = mark_partial_period(schema, row_index, last, exported_from, sums=sums)
        if schema.sums or schema.fills_zeros:
            schema = marked
        elif partial is not None:
            context.notes.append(unfinished_note(calendar, partial))
    starts, bounds = grid.starts[present], np.append(grid.bounds[present], len(grid.cells))
    report = build_report(data.table, schema, stored_roles, starts, bounds, grid.cells[:, 0], context)
    if (
        exported_from
        and exported_from.calendar == calendar
        and context.given == ReadOptions()
        and exported_from.roles != stored_roles
    ):
        schema = schema.model_copy(update={name: getattr(exported_from, name) for name in _DIALECT_FIELDS})
    how = context.options, grid.rowless, row_times, partial
    return Upload(schema, report, ids, keys, starts, bounds, grid.cells, grid.cleared, *how)


def _stored_roles(data: TimedRows, time: list[str], roles: ColumnRoles) -> StoredRoles:
    used = {data.time, *roles.ids, *roles.targets.values(), *roles.covariates.values()}
    # An empty column is not among them: it may be a series that has yet to begin.
    ignored = tuple(name for name, cells in data.table.columns.items() if name not in used and cells.filled.any())
    return StoredRoles(time=tuple(time), id=tuple(roles.ids), target=tuple(roles.targets), ignored=ignored)


def _constants(table: Table, stored_roles: StoredRoles, context: ReadContext) -> dict[str, str]:
    """The unused columns that hold one label, such as the only store, so that an append with another is refused."""
    unwanted = context.columns_named_by("ignore", table)
    names = [name for name in stored_roles.ignored if name not in unwanted and ANNOTATION_WORDS.isdisjoint(words(name))]
    firsts = {name: table.columns[name].at([0])[0] for name in names}
    labels = {
        name: text for name, text in firsts.items() if text and (is_id_name(name) or infer_type(text) is CellType.TEXT)
    }
    return {name: normalise_unicode(text) for name, text in labels.items() if len(table.columns[name].distinct[0]) == 1}


def _series_ids(
    series_keys: SeriesKeys, roles: ColumnRoles, present: Codes, context: ReadContext
) -> tuple[list[str], dict[str, list[str]]]:
    """The ids of the series that have cells, and their values in the id columns."""
    sole_id = (context.append_to.sole_id if context.append_to else None) or ""
    targets = list(roles.targets) if roles.target_in_id else [""]
    every = [
        ID_SEPARATOR.join(filter(None, (label, name))) or sole_id for label in series_keys.labels for name in targets
    ]
    if len(set(every)) < len(every):
        twice = Counter(every).most_common(1)[0][0]
        raise IngestError(f"Two series would have the id {quoted([twice])}. Rename one of them.", value=twice)
    ids = [every[index] for index in present.tolist()]
    if len(ids) < len(every):
        kept = set(ids)
        context.leave_out(f"series {quoted([name for name in every if name not in kept])}", "no values")
    groups = (present // len(targets)).tolist()
    return ids, {name: [texts[group] for group in groups] for name, texts in series_keys.keys.items() if name != ID}
