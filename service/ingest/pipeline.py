"""A user's bytes -> table -> rows with times -> roles -> calendar -> series."""

from collections import Counter
from pathlib import Path

import numpy as np

from tempocast.models.data.calendar import Calendar
from tempocast.service.errors import quoted
from tempocast.service.ingest.columns.ids import JOINER, Identity, identify
from tempocast.service.ingest.columns.infer import Cast, cast_new
from tempocast.service.ingest.columns.match import cast_like
from tempocast.service.ingest.columns.time import joined, time_columns
from tempocast.service.ingest.columns.values import measure
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.formats.detect import read_file
from tempocast.service.ingest.formats.json import read_document
from tempocast.service.ingest.options import Limits, ReadOptions
from tempocast.service.ingest.parsing.keywords import ANNOTATION, names_id, words
from tempocast.service.ingest.parsing.types import Kind, kind_of
from tempocast.service.ingest.report import report
from tempocast.service.ingest.resampling.frequency import choose_calendar, locate, lone_position
from tempocast.service.ingest.resampling.grid import Grid, Placement
from tempocast.service.ingest.resampling.partial_period import with_coverage
from tempocast.service.ingest.resampling.timezones import known_zone, place_in_time
from tempocast.service.ingest.result import Upload
from tempocast.service.ingest.schema import ID, TARGET, TIME, DatasetSchema, Roles
from tempocast.service.ingest.structure.header import with_header
from tempocast.service.ingest.structure.melt import stack_periods
from tempocast.service.ingest.structure.timed_rows import Body, find_body
from tempocast.service.ingest.table.codes import Codes
from tempocast.service.ingest.table.column import as_seen
from tempocast.service.ingest.table.names import named_by
from tempocast.service.ingest.table.table import Sheet, Table

# What a dataset keeps when its export replaces it, so that rows like its first file's can still be appended.
_HABITS = ("shape", "roles", "options", "date_order", "decimal", "separator", "encoding", "constants")


def read(
    source: bytes | Path,
    options: ReadOptions,
    limits: Limits,
    schema: DatasetSchema | None = None,
    *,
    replacing: DatasetSchema | None = None,
) -> Upload:
    """Read a file of any accepted format.

    With `layout` it holds more rows for that dataset or model. With `replacing` it stands by itself, but takes
    the old dataset's options where they apply, and its habits where the file is ambiguous.
    """
    context = _context(options, limits, schema, replacing)
    return _read(read_file(source, context), context)


def read_json(document: object, options: ReadOptions, limits: Limits, schema: DatasetSchema | None = None) -> Upload:
    """Read parsed JSON: a list of rows, or an object of columns."""
    context = _context(options, limits, schema, None)
    return _read(read_document(document, context), context)


def _context(
    options: ReadOptions, limits: Limits, schema: DatasetSchema | None, replacing: DatasetSchema | None
) -> Context:
    zone = known_zone(options.timezone) if options.timezone else None
    try:
        asked = Calendar(options.freq) if options.freq else None
    except ValueError as error:
        raise IngestError(str(error), option="freq") from error
    own = schema.calendar if schema else None
    if own and ((asked or own).step_seconds != own.step_seconds or zone not in (None, own.timezone)):
        cause = f"The dataset has frequency {own.freq} in {own.timezone or 'no zone'}, which more rows cannot change."
        raise IngestError(f"{cause} Leave out freq and timezone, or upload the whole dataset again.")
    return Context(options, limits, schema or replacing, appending=schema is not None)


def _read(content: Table | Sheet, context: Context) -> Upload:
    table = with_header(content, context) if isinstance(content, Sheet) else content
    if not len(table):
        raise IngestError("There are no rows of data. Send at least one, with a time and a value.")
    restored = context.earlier if not context.appending and list(table.columns)[:3] == [ID, TIME, TARGET] else None
    if restored:
        context.inherit_for_export(restored)
    stacked = stack_periods(table, context)
    table = stacked or table
    time = time_columns(table, context)
    body = find_body(*joined(table, time), context)
    extended = context.extended
    cast = cast_like(extended, body, bool(stacked), context) if extended else cast_new(body, bool(stacked), context)
    identity = identify(body, cast.ids, context)
    measured = measure(body.table, cast, context)
    timeline = place_in_time(body, identity.codes, context)
    calendar, snap = choose_calendar(body, timeline, identity.codes, context)
    placement = Placement(body, identity, timeline, calendar, locate(body, timeline, calendar, snap, context))

    roles = _roles(body, time, cast)
    schema = extended or DatasetSchema(
        calendar=calendar,
        shape="column_per_period" if stacked else "column_per_series" if len(cast.targets) > 1 else "long",
        roles=roles,
        options=context.options,
        decimal=measured.decimal,
        separator=table.origin.separator,
        encoding=None if "utf" in (table.origin.encoding or "") else table.origin.encoding,
        constants=_constants(body.table, roles, context),
        snap=snap,
    )
    grid = Grid(placement, measured, schema.fills_zeros, context)
    present = np.flatnonzero(grid.lengths)
    ids, keys = _series(identity, cast, present, context)
    if not extended and np.isnan(grid.cells[:, 0]).all():
        message = f"{quoted(roles.target)} holds no values. Name the column to forecast with target."
        raise IngestError(message, option="target")
    sole_id = schema.sole_id if extended else ids[0]
    learned = {
        "columns": measured.columns,
        "date_order": schema.date_order or body.date_order,
        "sole_id": sole_id if all(name == sole_id for name in ids) else None,
        "lone_position": lone_position(body, placement.positions, context),
    }
    schema = schema.model_copy(update=learned)
    if grid.reached is not None:
        schema = with_coverage(schema, placement, grid.reached, restored)
    starts, bounds = grid.starts[present], np.append(grid.bounds[present], len(grid.cells))
    account = report(body.table, schema, roles, starts, bounds, grid.cells[:, 0], context)
    if restored and restored.calendar == calendar and context.given == ReadOptions() and restored.roles != roles:
        schema = schema.model_copy(update={name: getattr(restored, name) for name in _HABITS})
    return Upload(schema, account, ids, keys, starts, bounds, grid.cells, grid.cleared)


def _roles(body: Body, time: list[str], cast: Cast) -> Roles:
    used = {body.time, *cast.ids, *cast.targets.values(), *cast.covariates.values()}
    # An empty column is not among them: it may be a series that has yet to begin.
    ignored = tuple(name for name, cells in body.table.columns.items() if name not in used and cells.filled.any())
    return Roles(time=tuple(time), id=tuple(cast.ids), target=tuple(cast.targets), ignored=ignored)


def _constants(table: Table, roles: Roles, context: Context) -> dict[str, str]:
    """With one store and many items, the store is left out of the ids. Rows of a second store must not merge in."""
    unwanted = named_by("ignore", table, context)
    names = [name for name in roles.ignored if name not in unwanted and ANNOTATION.isdisjoint(words(name))]
    firsts = {name: table.columns[name].at([0])[0] for name in names}
    labels = {name: text for name, text in firsts.items() if text and (names_id(name) or kind_of(text) is Kind.TEXT)}
    return {name: as_seen(text) for name, text in labels.items() if len(table.columns[name].distinct[0]) == 1}


def _series(identity: Identity, cast: Cast, present: Codes, context: Context) -> tuple[list[str], dict[str, list[str]]]:
    """The ids of the series that have cells, and their values in the id columns."""
    sole_id = (context.extended.sole_id if context.extended else None) or ""
    measures = list(cast.targets) if cast.by_measure else [""]
    every = [JOINER.join(filter(None, (label, name))) or sole_id for label in identity.labels for name in measures]
    if len(set(every)) < len(every):
        twice = Counter(every).most_common(1)[0][0]
        raise IngestError(f"Two series would have the id {quoted([twice])}. Rename one of them.", value=twice)
    ids = [every[index] for index in present.tolist()]
    if len(ids) < len(every):
        kept = set(ids)
        context.leave_out(f"series {quoted([name for name in every if name not in kept])}", "no values")
    groups = (present // len(measures)).tolist()
    return ids, {name: [texts[group] for group in groups] for name, texts in identity.keys.items() if name != ID}
