"""Creating or replacing a dataset. The rows go into a new generation, which one update then makes visible."""

from itertools import count, repeat
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field
from sqlalchemy import Connection

from tempocast.models.data.categories import recode
from tempocast.models.data.series import Integers
from tempocast.service.batching import blocks
from tempocast.service.errors import ConflictError, PreconditionFailedError
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.datasets import diff, leaps, new_series, preconditions, tails, unreported
from tempocast.service.forecasting.datasets.diff import Changes, Outcome
from tempocast.service.forecasting.datasets.new_series import NewSeries
from tempocast.service.forecasting.datasets.preconditions import Conditional
from tempocast.service.forecasting.registry.models import check_replacement
from tempocast.service.ingest.options import ReadOptions
from tempocast.service.ingest.pipeline import read
from tempocast.service.ingest.result import NEVER, Report, Upload, count_values
from tempocast.service.store import catalog, chunks, datasets, generations, writes
from tempocast.service.store.catalog import SeriesEntry
from tempocast.service.store.rows import DatasetRow

SERIES_BYTES = 200  # what a series' entry and keys take, beside its numbers


class WriteOptions(Conditional, ReadOptions):
    dry_run: bool = Field(
        False, description="Say how the rows would be read and what they would change; store nothing."
    )
    force: bool = Field(False, description="Go ahead where a write looks like a mistake.")

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields), exclude_none=True))


class PutOptions(WriteOptions):
    if_none_match: Literal["*"] | None = Field(None, description="Only create the dataset. Also a header.")


class WriteResult(NewSeries, Report, Outcome):
    """How the rows were read, and what they changed."""

    created: bool = False
    planned: dict[str, int] | None = Field(
        None, description="In a dry run of a PUT: the steps that each covariate runs past y, in the median series."
    )


def write_result(outcome: Outcome, upload: Upload, added: NewSeries, *, created: bool = False) -> WriteResult:
    report = dict(upload.report) | {"notes": upload.report.notes + added.twin_notes()}
    return WriteResult(created=created, **dict(outcome), **report, **dict(added))


def put(context: Context, name: str, source: bytes | Path, options: PutOptions) -> WriteResult:
    dry_run, force = options.dry_run, options.force
    with context.database.read() as connection:
        old = _find(connection, name, options)
    upload = read(source, options.reading, context.settings.limits, replacing=loaders.schema(old) if old else None)
    if not force:
        leaps.check_file(upload)
    with context.database.read() as connection:
        old = _find(connection, name, options)
        stored = {entry.name: entry for entry in catalog.entries(connection, old.generation_id)} if old else {}
        upload, partials = unreported.keep(upload, loaders.schema(old) if old else None, stored)
        changes, values_received = _compare(connection, old, upload, force=force)
        if old and not force:
            check_replacement(context, connection, old, upload.schema)
        inherited = _source_ids(connection, old, upload) if old else {}
    is_repeat = old and not changes.total and (loaders.schema(old), old.series) == (upload.schema, len(upload.ids))
    dataset = old
    if not dry_run and not is_repeat:
        contents = _Contents(upload, partials, inherited, changes, values_received)
        dataset = _store(context, name, contents, options, compared=old)
    added = new_series.describe([each for each in upload.ids if each not in stored], stored)
    answer = write_result(diff.outcome(name, dataset, changes, dry_run=dry_run), upload, added, created=old is None)
    return answer.model_copy(update={"planned": _future_steps(upload)}) if dry_run else answer


def _find(connection: Connection, name: str, options: PutOptions, *, lock: bool = False) -> DatasetRow | None:
    dataset = datasets.find(connection, name, lock=lock)
    preconditions.check(name, dataset, options.if_match)
    if dataset and options.if_none_match:
        raise PreconditionFailedError(f"Dataset {name!r} exists. Leave out If-None-Match to replace it.")
    return dataset


def _future_steps(upload: Upload) -> dict[str, int]:
    origins, *lasts = (count_values(column, upload.starts, upload.bounds)[2] for column in upload.cells.T)
    ahead = (np.where(origins == NEVER, 0, last - origins).clip(0) for last in lasts)
    return {column.name: int(np.median(steps)) for column, steps in zip(upload.schema.columns, ahead, strict=True)}


def _compare(connection: Connection, old: DatasetRow | None, upload: Upload, *, force: bool) -> tuple[Changes, int]:
    """The changes, and the number of values of y where there were none."""
    changes = Changes(added=upload.cells.size - int(np.count_nonzero(np.isnan(upload.cells))))
    if old is None:
        return changes, upload.report.values
    old_schema, new_schema = loaders.schema(old), upload.schema
    new = {name: series for name, series, _ in upload} if old_schema.calendar == new_schema.calendar else {}
    values = values_kept = 0
    for entry, series in loaders.whole(connection, old, catalog.entries(connection, old.generation_id)):
        values += entry.points
        changes.removed += entry.points + int(np.count_nonzero(~np.isnan(series.covariates)))
        if entry.name in new:
            before = np.column_stack([series.y, recode(series.covariates, old_schema.columns, new_schema.columns)])
            after = diff.grid(new[entry.name].window(series.start, series.stop))
            in_both = ~np.isnan(before) & ~np.isnan(after)
            kept = int(np.count_nonzero(in_both))
            values_kept += int(np.count_nonzero(in_both[:, 0]))
            changes.changed += int(np.count_nonzero(in_both & (before != after)))
            changes.added -= kept
            changes.removed -= kept
    if 2 * values_kept < values and not force:
        raise ConflictError(
            f"This file lacks {values - values_kept} of the {values} values of dataset {old.name!r}. To add rows, POST "
            f"them to /v1/datasets/{old.name}/observations. To replace the history all the same, add ?force=true.",
            option="force",
        )
    return changes, upload.report.values - values_kept


def _source_ids(connection: Connection, old: DatasetRow, upload: Upload) -> dict[str, str | None]:
    """An export has only `unique_id`, so its series keep the values that they had in the dataset's id columns."""
    if upload.keys or upload.schema.roles.id != loaders.schema(old).roles.id:
        return {}
    names = {entry.number: entry.name for entry in catalog.entries(connection, old.generation_id)}
    texts = catalog.source_ids(connection, old.generation_id, list(names))
    return {name: texts[number] for number, name in names.items()}


class _Contents(NamedTuple):
    upload: Upload
    partials: Integers  # each series' partial period, or NEVER
    source_ids: dict[str, str | None]  # inherited, by series id
    changes: Changes
    values_received: int


def _store(
    context: Context, name: str, contents: _Contents, options: PutOptions, *, compared: DatasetRow | None
) -> DatasetRow:
    upload, partials, inherited, changes, values_received = contents
    expected = compared.revision + 1 if compared else 1
    with context.database.write() as connection:
        generation_id = generations.add(connection)
    try:
        bounds, width = upload.bounds.tolist(), upload.cells.shape[1]
        for entries in blocks(_entries(upload, partials, expected), lambda entry: (entry.stop - entry.start) * width):
            pieces = [(e.number, e.start, upload.cells[bounds[e.number] : bounds[e.number + 1]]) for e in entries]
            described = [(e, diff.source_ids(upload, e.number) or inherited.get(e.name)) for e in entries]
            with context.database.write() as connection:
                _hold(connection, generation_id)
                catalog.add(connection, generation_id, described)
                chunks.write(connection, generation_id, pieces)
        with context.database.write() as connection:
            _hold(connection, generation_id)
            old = _find(connection, name, options, lock=True)
            if old and not options.force:
                check_replacement(context, connection, old, upload.schema)
                if compared is None or compared.generation_id != old.generation_id:  # another upload came between
                    changes, values_received = _compare(connection, old, upload, force=False)
            if (revision := old.revision + 1 if old else 1) != expected:  # another write came between
                catalog.set_revision(connection, generation_id, revision)
            size = {"series": len(upload.ids), "periods": len(upload.cells)}
            values = {
                "generation_id": generation_id,
                "schema_json": upload.schema.model_dump_json(),
                "appends": 0,
                **size,
            }
            if old is None:
                datasets.add(connection, name, **values)
                return datasets.get(connection, name)
            kept_bytes = 8 * old.periods * (1 + len(loaders.schema(old).columns)) + SERIES_BYTES * old.series
            writes.add(connection, old, kind="replacement", bytes=kept_bytes, **dict(changes))
            return datasets.revise(connection, old, values_received=old.values_received + values_received, **values)
    finally:
        with context.database.write() as connection:
            generations.discard(connection, generation_id)  # from here on only a dataset or its undo log keeps it


def _entries(upload: Upload, partials: Integers, revision: int) -> list[SeriesEntry]:
    stops = upload.starts + np.diff(upload.bounds)
    before = np.where(partials == NEVER, stops, partials)
    points, _, origins = count_values(upload.cells[:, 0], upload.starts, upload.bounds, before)
    last, partial = (np.where(each == NEVER, np.array(None), each) for each in (origins, partials))
    columns = (column.tolist() for column in (upload.starts, stops, last, points))
    rest = repeat(revision), repeat(0), partial.tolist(), tails.of_upload(upload)
    return list(map(SeriesEntry, count(), upload.ids, *columns, *rest))


def _hold(connection: Connection, generation_id: int) -> None:
    if not generations.hold(connection, generation_id):
        raise ConflictError("The upload stalled for too long and was discarded. Send it again.")
