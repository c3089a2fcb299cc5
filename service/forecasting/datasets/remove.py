"""Removing series, or a range of times, in one transaction under the dataset's lock."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from pydantic import Field
from sqlalchemy import Connection

from tempocast.models.data.series import Floats
from tempocast.service.batching import blocks
from tempocast.service.errors import ConflictError, NotFoundError, ServiceError
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.datasets import crud, diff, idempotency, preconditions, tails
from tempocast.service.forecasting.datasets.diff import Changes, Outcome
from tempocast.service.forecasting.datasets.journal import Edit, Journal
from tempocast.service.forecasting.datasets.leaps import LONGEST_PAUSE_SECONDS
from tempocast.service.forecasting.datasets.new_series import MOST_NAMED
from tempocast.service.forecasting.datasets.preconditions import DRY_RUN, Conditional
from tempocast.service.forecasting.time_range import OPEN, TimeRange
from tempocast.service.ingest.result import NEVER
from tempocast.service.ingest.schema import DatasetSchema
from tempocast.service.store import catalog, datasets, forecast_log
from tempocast.service.store.catalog import SeriesEntry
from tempocast.service.store.chunks import SLOT, Span
from tempocast.service.store.rows import DatasetRow


class SeriesRemoval(Conditional):
    series: list[str] = Field([], description="Ids, repeated or separated by commas. At least one is needed.")
    dry_run: bool = Field(False, description=DRY_RUN)


class RangeRemoval(TimeRange, Conditional):
    series: list[str] = Field([], description="Ids, repeated or separated by commas. The default is all.")
    dry_run: bool = Field(False, description=DRY_RUN)


class RemovalResult(Outcome):
    removed_series: list[str] = Field(description=f"The first {MOST_NAMED} ids that have no rows left.")
    removed_series_count: int


def series(context: Context, name: str, options: SeriesRemoval) -> RemovalResult:
    if not options.series:
        raise ServiceError("Name the series to remove: ?series=a,b.", option="series")
    return _remove(context, name, options, None)


def observations(context: Context, name: str, options: RangeRemoval) -> RemovalResult:
    if options.start is None and options.end is None:
        raise ServiceError(
            f"Give the times to remove with ?from=, ?to= or both. DELETE /v1/datasets/{name}/series removes whole "
            "series.",
            option="from",
        )
    return _remove(context, name, options, options)


def _remove(
    context: Context, name: str, options: SeriesRemoval | RangeRemoval, times: TimeRange | None
) -> RemovalResult:
    if "" in options.series:
        raise ServiceError("`series` is empty. Name the series: ?series=a,b.", option="series")
    changes, numbers, gone = Changes(), [], []
    with (context.database.read if options.dry_run else context.database.write)() as connection:
        dataset = datasets.get(connection, name, lock=not options.dry_run)
        preconditions.check(name, dataset, options.if_match)
        entries, unknown = crud.pick(connection, dataset, options.series)
        if unknown:
            raise crud.no_such_series(dataset, unknown)
        schema, journal = loaders.schema(dataset), Journal(connection, dataset)
        removed = times.rows(schema.calendar) if times else range(-OPEN, OPEN)
        entries = [entry for entry in entries if max(entry.start, removed.start) < min(entry.stop, removed.stop)]
        for block in blocks(entries, lambda entry: (entry.stop - entry.start) * (1 + len(schema.columns))):
            if edit := _edit(connection, dataset, block, removed, changes):
                emptied = [entry for entry in edit.new if entry.start == entry.stop]
                numbers += [entry.number for entry in edit.new]
                gone += [entry.name for entry in emptied]
                if not options.dry_run:
                    source_ids = catalog.source_ids(connection, dataset.generation_id, [e.number for e in emptied])
                    journal.apply(edit, source_ids)
                    _retract_leaps(connection, dataset, edit)
        if not numbers:
            raise NotFoundError(
                f"Dataset {name!r} has no rows there. GET /v1/datasets/{name}/series gives their times."
            )
        if len(gone) == dataset.series:
            raise ConflictError(f"No series would be left. DELETE /v1/datasets/{name} deletes the whole dataset.")
        if not options.dry_run:
            schema = _schema_after(connection, dataset, dataset.series - len(gone))
            dataset = journal.commit("removal", changes, schema)
            idempotency.note_removal(connection, dataset, numbers, removed)
    outcome = diff.outcome(name, dataset, changes, dry_run=options.dry_run)
    return RemovalResult(**dict(outcome), removed_series=gone[:MOST_NAMED], removed_series_count=len(gone))


def _edit(
    connection: Connection, dataset: DatasetRow, entries: Sequence[SeriesEntry], removed: range, changes: Changes
) -> Edit | None:
    old, new, windows, befores, afters = [], [], [], [], []
    spans = [Span(entry.number, entry.start, entry.stop) for entry in entries]
    for entry, rows in zip(entries, loaders.rows(connection, dataset, spans), strict=True):
        before = diff.grid(rows)
        after = before.copy()
        if found := _clear(entry, after, removed, dataset.revision + 1):
            left, first, stop = found
            low, high = max(first // SLOT * SLOT, entry.start), min(-(-stop // SLOT) * SLOT, entry.stop)
            old.append(entry)
            new.append(left)
            windows.append((low, high))
            befores.append(before[low - entry.start : high - entry.start])
            afters.append(after[low - entry.start : high - entry.start])
    if not old:
        return None
    before, after = np.concatenate(befores), np.concatenate(afters)
    differs = changes.count(before, after)
    return Edit(old, new, windows, after, differs, before[differs])


def _clear(entry: SeriesEntry, cells: Floats, removed: range, revision: int) -> tuple[SeriesEntry, int, int] | None:
    """Blanks a range of a series' cells. Gives its new entry, and the start and stop of what has changed."""
    first, stop = max(removed.start, entry.start), min(removed.stop, entry.stop)
    inside = slice(first - entry.start, stop - entry.start)
    if entry.start < first and stop < entry.stop and np.isnan(cells[inside]).all():
        return None
    had_values = not np.isnan(cells[inside, 0]).all()
    cells[inside] = np.nan
    partial, tail = None if entry.partial is None or entry.partial in removed else entry.partial, entry.tail
    if tail and had_values:
        partial, tail, (first, stop) = _shorten_tail(entry, cells[:, 0], range(first, stop), partial)
    filled = np.flatnonzero(~np.isnan(cells).all(axis=1)) + entry.start
    start, end = entry.start, entry.start
    if len(filled):  # blank rows at an end go too, if nothing but they lay between it and the range
        start = int(filled[0]) if filled[0] >= first else entry.start
        end = int(filled[-1]) + 1 if filled[-1] < stop else entry.stop
    values = np.flatnonzero(~np.isnan(cells[:, 0])) + entry.start
    finished = values if partial is None else values[values < partial]
    size = start, end, int(finished[-1]) if len(finished) else None, len(values)
    if tail and stop > (last := int(values[-1]) if len(values) else NEVER):
        (record,) = records = tails.unpack([tail])
        record["reached"] = min(record["reached"], last)
        (tail,) = tails.pack(records)
    if start > entry.start or not len(filled):
        first, stop = entry.start, max(stop, start)
    if end < entry.stop:
        first, stop = min(first, end), entry.stop
    left = SeriesEntry(entry.number, entry.name, *size, revision, revision, partial, tail, entry.last_append)
    return left, first, stop


def _shorten_tail(
    entry: SeriesEntry, y: Floats, removed: range, partial: int | None
) -> tuple[int | None, bytes | None, tuple[int, int]]:
    """Blanks the zeros that only led up to a removed row. Gives the partial period, the tail and what is blanked."""
    (tail,) = records = tails.unpack([entry.tail])
    first, stop = removed.start, removed.stop
    if int(tail["period"]) in removed:
        tail["period"], tail["time"], tail["rows"] = NEVER, NEVER, 0
    positions = np.arange(entry.start, entry.stop)
    is_implied = (positions >= tail["zeros_start"]) & (positions < tail["zeros_stop"]) & (y == 0)
    real = positions[~np.isnan(y) & ~is_implied]
    low, high = (int(real[0]), int(real[-1])) if len(real) else (OPEN, -OPEN)
    is_loose = is_implied & (((positions > high) & (high < stop)) | ((positions < low) & (low >= first)))
    if is_loose.any():
        y[is_loose] = np.nan
        first, stop = min(first, int(positions[is_loose][0])), max(stop, int(positions[is_loose][-1]) + 1)
    if high < removed.start and high == tail["was_partial"] == tail["zeros_start"] - 1:
        partial = high
    return partial, tails.pack(records)[0], (first, stop)


def _retract_leaps(connection: Connection, dataset: DatasetRow, edit: Edit) -> None:
    """A forecast from a mistyped year would be scored when that year comes. Others stay, as their rows may return."""
    far, by_origin = LONGEST_PAUSE_SECONDS / loaders.schema(dataset).calendar.step_seconds, defaultdict(list)
    for old, new in zip(edit.old, edit.new, strict=True):
        if old.origin is not None and new.origin is not None and old.origin - new.origin > far:
            by_origin[old.origin].append(old.name)
    for origin, names in by_origin.items():
        forecast_log.remove_origin(connection, dataset.id, origin, names)


def _schema_after(connection: Connection, dataset: DatasetRow, count: int) -> DatasetSchema:
    schema = loaders.schema(dataset)
    if count == 1:
        schema = schema.model_copy(update={"sole_id": catalog.names(connection, dataset.generation_id)[0]})
    if schema.covered is None:
        return schema
    origin, partial = catalog.last_positions(connection, dataset.generation_id)
    covered = max((position for position in (origin, partial) if position is not None), default=None)
    return schema.model_copy(update={"covered": covered, "unfinished": None if covered == origin else partial})
