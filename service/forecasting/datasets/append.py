"""Appending and correcting rows, in one transaction under the dataset's lock."""

import hashlib
import itertools
from functools import cache
from pathlib import Path

import numpy as np
from pydantic import Field
from sqlalchemy import Connection

from tempocast.service.errors import ServiceError
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.datasets import diff, idempotency, leaps, new_series, preconditions
from tempocast.service.forecasting.datasets.diff import Changes
from tempocast.service.forecasting.datasets.journal import Journal
from tempocast.service.forecasting.datasets.merge import MergeOptions, Merger
from tempocast.service.forecasting.datasets.new_series import NewSeries
from tempocast.service.forecasting.datasets.upload import WriteOptions, WriteResult, write_result
from tempocast.service.ingest.budget import check_sparsity
from tempocast.service.ingest.errors import check_limit
from tempocast.service.ingest.options import Limits
from tempocast.service.ingest.pipeline import read
from tempocast.service.ingest.result import Upload
from tempocast.service.store import catalog, datasets, idempotency_keys
from tempocast.service.store.catalog import SeriesEntry
from tempocast.service.store.rows import DatasetRow

KEY = r"^[ -~]{1,200}$"
READ_UNDER_LOCK_BYTES = 1024  # a few rows are not worth a transaction of their own


class AppendOptions(MergeOptions, WriteOptions):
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
        earlier = idempotency_keys.find(connection, dataset.generation_id, key) if key else None
        is_retry = idempotency.was_applied(earlier, digest, adds=options.mode == "add")
        if not is_retry:  # whose own first attempt has moved the ETag
            preconditions.check(name, dataset, options.if_match)
        if upload is None or loaders.schema(dataset) != seen:  # a write that came between may have moved category codes
            upload = read(source, options.reading, limits, loaders.schema(dataset))
        if is_retry:
            return write_result(diff.outcome(name, dataset, Changes(), dry_run=options.dry_run), upload, NewSeries())
        merger = _plan(connection, dataset, upload, options, limits)
        dataset = _apply(connection, dataset, merger, dry_run=options.dry_run)
        if key and not options.dry_run and (earlier is None or earlier.revision < dataset.revision):
            spans = np.column_stack([[entry.number for entry in merger.entries], merger.first, merger.after])
            idempotency.record(connection, dataset, key, digest, spans[: len(upload.ids)])
    added = NewSeries()
    if new := [entry.name for entry in merger.entries if entry.start == entry.stop]:
        with context.database.read() as connection:  # not under the lock, since it reads every id
            added = new_series.describe(new, catalog.names(connection, dataset.generation_id))
    return write_result(diff.outcome(name, dataset, merger.changes, dry_run=options.dry_run), upload, added)


def _digest(source: bytes | Path, options: AppendOptions) -> str:
    """It is stored. Options at their defaults are left out, so that a new option changes no digest."""
    mode = f"{options.mode} complete" if options.complete else options.mode
    digest = hashlib.sha256(f"{mode} {options.reading.model_dump_json(exclude_defaults=True)}".encode())
    if isinstance(source, bytes):
        digest.update(source)
        return digest.hexdigest()
    with source.open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest()


def _plan(
    connection: Connection, dataset: DatasetRow, upload: Upload, options: AppendOptions, limits: Limits
) -> Merger:
    """Refuses options that do not apply, mistyped times, and rows that would take the dataset past a limit."""
    if options.mode == "add" and not upload.options.sums:
        raise ServiceError("Only sums and counts can be added to. Use ?mode=replace.", option="mode")
    if options.complete and upload.rowless is None:
        raise ServiceError(
            "?complete=true writes zeros, so it needs values of y, and either sums, counts or ?fill=zero.",
            option="complete",
        )
    merger = Merger(_entries(connection, dataset, upload, every=options.complete), upload, options, fill=options.fill)
    if not options.force:
        leaps.check(merger, cache(lambda: catalog.totals(connection, dataset.generation_id)))
    lengths, count = merger.new_stop - merger.new_start, dataset.series + int((merger.start == merger.stop).sum())
    periods = dataset.periods + int((lengths - (merger.stop - merger.start)).sum())
    check_limit(count, limits, "max_series", "series in the dataset with these rows")
    check_limit(int(lengths.max(initial=0)), limits, "max_periods", "periods in one series with these rows")
    check_limit(periods * upload.cells.shape[1], limits, "max_cells", "cells in the dataset with these rows")
    gaps = lengths - (merger.stop - merger.start) - np.diff(merger.bounds)
    empty = max(gaps.max(initial=0), gaps.sum() - dataset.periods)  # many series may pause for as long as they ran
    width, what = upload.cells.shape[1], "empty cells between the stored rows and these (check their times)"
    check_sparsity(int(empty) * width, upload.report.rows * width, limits, what)
    return merger


def _apply(connection: Connection, dataset: DatasetRow, merger: Merger, *, dry_run: bool) -> DatasetRow:
    journal, upload = Journal(connection, dataset), merger.upload
    for block, spans in merger.blocks():
        stored = loaders.rows(connection, dataset, spans)
        indices, edit = merger.merge(block, stored, dataset.revision + 1, dataset.appends + 1)
        if not dry_run:
            new = ((old, index) for old, index in zip(edit.old, indices, strict=True) if old.start == old.stop)
            journal.apply(edit, {old.number: diff.source_ids(upload, index) for old, index in new})
    return journal.commit("append", merger.changes, upload.schema, merger.values_received)


def _entries(connection: Connection, dataset: DatasetRow, upload: Upload, *, every: bool) -> list[SeriesEntry]:
    """Those of the upload's series, with an empty one for each new series; then with `every`, the dataset's others."""
    if every:
        stored = {entry.name: entry for entry in catalog.entries(connection, dataset.generation_id)}
    else:
        stored = catalog.named(connection, dataset.generation_id, upload.ids)
    has_new = any(name not in stored for name in upload.ids)
    numbers = itertools.count(catalog.next_number(connection, dataset.generation_id) if has_new else 0)
    given = zip(upload.ids, upload.starts.tolist(), strict=True)
    own = [
        stored.pop(name) if name in stored else SeriesEntry(next(numbers), name, at, at, None, 0, 0, 0)
        for name, at in given
    ]
    return [*own, *stored.values()]
