"""Appending and correcting rows, in one transaction under the dataset's lock."""

import hashlib
import itertools
from pathlib import Path

import numpy as np
from pydantic import Field
from sqlalchemy import Connection

from tempocast.service.errors import ConflictError, ServiceError
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.datasets import diff
from tempocast.service.forecasting.datasets.diff import Changes
from tempocast.service.forecasting.datasets.merge import Merger, Mode
from tempocast.service.forecasting.datasets.upload import WriteOptions, WriteResult, write_result
from tempocast.service.ingest.budget import check_sparsity
from tempocast.service.ingest.errors import check_limit
from tempocast.service.ingest.options import Limits
from tempocast.service.ingest.pipeline import read
from tempocast.service.ingest.result import Upload, count_values
from tempocast.service.store import catalog, chunks, datasets
from tempocast.service.store.catalog import SeriesEntry
from tempocast.service.store.rows import DatasetRow

KEY = r"^[ -~]{1,200}$"
READ_UNDER_LOCK_BYTES = 1024  # a few rows are not worth a transaction of their own

# Rows are taken for a mistyped year when the distance to the stored ones exceeds all three.
DISTANT_SECONDS = 2 * 365 * 86_400
DISTANT_PERIODS = 100
DISTANT_LENGTHS = 3


class AppendOptions(WriteOptions):
    mode: Mode | None = Field(None, description="What aggregated rows do to a period that has a value already.")
    idempotency_key: str | None = Field(
        None, pattern=KEY, description="A request with a key counts once. Also a header."
    )


def append(context: Context, name: str, source: bytes | Path, options: AppendOptions) -> WriteResult:
    limits, key = context.settings.limits, options.idempotency_key
    if options.mode == "add" and not key:
        raise ServiceError("?mode=add needs an Idempotency-Key header, so that a retry never counts twice.")
    upload = seen = None
    if isinstance(source, Path) or len(source) > READ_UNDER_LOCK_BYTES or not source.isascii():  # or compressed
        with context.database.read() as connection:
            seen = loaders.schema(datasets.get(connection, name))
        upload = read(source, options.reading, limits, seen)
    digest = _digest(source, options) if key else ""
    with (context.database.read if options.dry_run else context.database.write)() as connection:
        dataset = datasets.get(connection, name, lock=not options.dry_run)
        if upload is None or loaders.schema(dataset) != seen:  # a write that came between may have moved category codes
            upload = read(source, options.reading, limits, loaders.schema(dataset))
        if key and _was_applied(connection, dataset, key, digest):
            return write_result(name, upload, Changes(), dry_run=options.dry_run)
        changes = _apply(connection, dataset, upload, options, limits)
        if key and not options.dry_run:
            datasets.add_idempotency_key(connection, dataset.id, key, digest)
    return write_result(name, upload, changes, dry_run=options.dry_run)


def _digest(source: bytes | Path, options: AppendOptions) -> str:
    """It is stored. Options at their defaults are left out, so that a new option changes no digest."""
    digest = hashlib.sha256(f"{options.mode} {options.reading.model_dump_json(exclude_defaults=True)}".encode())
    if isinstance(source, bytes):
        digest.update(source)
        return digest.hexdigest()
    with source.open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest()


def _was_applied(connection: Connection, dataset: DatasetRow, key: str, digest: str) -> bool:
    earlier = datasets.idempotency_digest(connection, dataset.id, key)
    if earlier not in (None, digest):
        raise ConflictError(f"The idempotency key {key!r} was used for other rows. Give each batch a key of its own.")
    return earlier is not None


def _apply(
    connection: Connection, dataset: DatasetRow, upload: Upload, options: AppendOptions, limits: Limits
) -> Changes:
    if options.mode == "add" and not upload.schema.sums:
        raise ServiceError("Only sums and counts can be added to. Use ?mode=replace.", option="mode")
    entries = _entries(connection, dataset, upload)
    merger = Merger(entries, loaders.schema(dataset), upload, options.mode, dataset.revision + 1)
    if not options.force:
        _refuse_distant_rows(connection, dataset, merger)
    lengths, count = merger.new_stop - merger.new_start, dataset.series + int((merger.start == merger.stop).sum())
    periods = dataset.periods + int((lengths - (merger.stop - merger.start)).sum())
    check_limit(count, limits, "max_series", "series in the dataset with these rows")
    check_limit(int(lengths.max(initial=0)), limits, "max_periods", "periods in one series with these rows")
    check_limit(periods * upload.cells.shape[1], limits, "max_cells", "cells in the dataset with these rows")
    gaps = lengths - (merger.stop - merger.start) - np.diff(merger.bounds)
    empty = max(gaps.max(initial=0), gaps.sum() - dataset.periods)  # many series may pause for as long as they ran
    width, what = upload.cells.shape[1], "empty cells between the stored rows and these (check their times)"
    check_sparsity(int(empty) * width, upload.report.rows * width, limits, what)
    periods, changed = dataset.periods, False
    for block, spans in merger.blocks():
        merged = list(merger.merge(block, loaders.rows(connection, dataset, spans)))
        if merged and not options.dry_run:
            changed = True
            periods += sum(new.stop - new.start - entries[i].stop + entries[i].start for i, new, _ in merged)
            added = [(entry, diff.source_ids(upload, i)) for i, entry, _ in merged if entry.number >= dataset.series]
            catalog.add(connection, dataset.generation_id, added)
            catalog.change(connection, dataset.generation_id, [e for _, e, _ in merged if e.number < dataset.series])
            chunks.write(connection, dataset.generation_id, [piece for _, _, piece in merged])
    if changed:
        schema, values_received = upload.schema.model_dump_json(), dataset.values_received + merger.values_received
        datasets.revise(
            connection, dataset, schema_json=schema, series=count, periods=periods, values_received=values_received
        )
    return merger.changes


def _entries(connection: Connection, dataset: DatasetRow, upload: Upload) -> list[SeriesEntry]:
    """When the dataset's end moves, every series changes: it gains zeros, or its last period is now finished."""
    if loaders.schema(dataset).end == upload.schema.end:
        stored = catalog.named(connection, dataset.generation_id, upload.ids)
    else:
        stored = {entry.name: entry for entry in catalog.entries(connection, dataset.generation_id)}
    numbers = itertools.count(dataset.series)
    given = zip(upload.ids, upload.starts.tolist(), strict=True)
    own = [
        stored.pop(name) if name in stored else SeriesEntry(next(numbers), name, at, at, None, 0, 0, 0)
        for name, at in given
    ]
    return [*own, *stored.values()]


def _refuse_distant_rows(connection: Connection, dataset: DatasetRow, merger: Merger) -> None:
    """One row in 2205 would become the point that its series is forecast from."""
    upload, calendar = merger.upload, merger.old_schema.calendar
    near = max(DISTANT_SECONDS / calendar.step_seconds, DISTANT_PERIODS)
    far = (merger.start == merger.stop) | (merger.first < merger.start - near) | (merger.after > merger.stop + near)
    if not far.any():
        return
    totals = catalog.totals(connection, dataset.generation_id)
    start, stop = totals.start, totals.start if totals.origin is None else totals.origin + 1
    values, _, _ = count_values(upload.cells[:, 0], merger.first, merger.bounds)
    reach = (DISTANT_LENGTHS * values.clip(stop - start)).clip(near)
    late = merger.after > stop + reach
    for index in np.flatnonzero(far & (late | (merger.first < start - reach)))[:1]:
        time, first, last = calendar.labels([np.where(late, merger.after - 1, merger.first)[index], start, stop])
        raise ServiceError(
            f"Series {upload.ids[index]!r} has a row at {time}, far from the dataset's rows ({first} up to {last}). "
            "Correct the time, or add ?force=true if it is right.",
            option="force",
        )
