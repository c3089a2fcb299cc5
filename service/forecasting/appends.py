"""Adding and correcting cells: one transaction under the dataset's lock, which changes only data and revisions."""

import hashlib
from pathlib import Path

from pydantic import Field
from sqlalchemy import Connection

from tempocast.service.errors import ConflictError, ServiceError, TooLargeError
from tempocast.service.forecasting import cells, stored
from tempocast.service.forecasting.cells import Changes, Mode
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.merging import Edit, Merger
from tempocast.service.forecasting.uploads import Receipt, WriteOptions, receipt
from tempocast.service.ingest.options import Limits
from tempocast.service.ingest.reading import read
from tempocast.service.ingest.upload import Upload
from tempocast.service.store import catalog, chunks, datasets
from tempocast.service.store.catalog import Entry
from tempocast.service.store.database import Record

KEY = r"^[ -~]{1,200}$"

# Rows are taken for a mistyped year when the distance to the stored ones exceeds all three.
STRAY_SECONDS = 2 * 365 * 86_400
STRAY_PERIODS = 100
STRAY_LENGTHS = 3


class AppendOptions(WriteOptions):
    mode: Mode | None = Field(None, description="What aggregated rows do to a period that has a value already.")
    idempotency_key: str | None = Field(
        None, pattern=KEY, description="A request with a key counts once. Also a header."
    )


def append(context: Context, name: str, source: bytes | Path, options: AppendOptions) -> Receipt:
    limits, key = context.settings.limits, options.idempotency_key
    if options.mode == "add" and not key:
        raise ServiceError("?mode=add needs an Idempotency-Key header, so that a retry never counts twice.")
    with context.database.read() as connection:
        seen = datasets.get(connection, name)
    upload = read(source, options.reading, limits, stored.layout(seen))
    digest = _digest(source, options) if key else ""
    with (context.database.read if options.dry_run else context.database.write)() as connection:
        dataset = datasets.get(connection, name, lock=not options.dry_run)
        if key and _was_applied(connection, dataset, key, digest):
            return receipt(name, upload, Changes(), dry_run=options.dry_run)
        if dataset.layout != seen.layout:  # another write came between, and category codes may have moved
            upload = read(source, options.reading, limits, stored.layout(dataset))
        changes = _apply(connection, dataset, upload, options, limits)
        if key and not options.dry_run:
            datasets.add_receipt(connection, dataset.id, key, digest)
    return receipt(name, upload, changes, dry_run=options.dry_run)


def _digest(source: bytes | Path, options: AppendOptions) -> str:
    digest = hashlib.sha256(f"{options.mode} {options.reading.model_dump_json(exclude_none=True)}".encode())
    if isinstance(source, bytes):
        digest.update(source)
        return digest.hexdigest()
    with source.open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest()


def _was_applied(connection: Connection, dataset: Record, key: str, digest: str) -> bool:
    earlier = datasets.receipt(connection, dataset.id, key)
    if earlier not in (None, digest):
        raise ConflictError(f"The idempotency key {key!r} was used for other rows. Give each batch a key of its own.")
    return earlier is not None


def _apply(connection: Connection, dataset: Record, upload: Upload, options: AppendOptions, limits: Limits) -> Changes:
    if options.mode == "add" and not upload.layout.sums:
        raise ServiceError("Only sums and counts can be added to. Use ?mode=replace.", option="mode")
    merger = Merger(stored.layout(dataset), upload.layout, options.mode, dataset.revision + 1)
    edits = _edits(connection, dataset, upload, everyone=merger.moves_the_end)
    count = max([dataset.series, *(edit.entry.number + 1 for edit in edits)])
    if not options.force:
        _refuse_strays(connection, dataset, edits)
    _check_size(dataset, merger, edits, count, limits)
    periods, width, changed = dataset.periods, upload.cells.shape[1], False
    spanned = ((index, merger.span(edit)) for index, edit in enumerate(edits))
    for block in chunks.blocks(spanned, lambda item: (item[1].stop - item[1].start) * width):
        olds = chunks.read(connection, dataset.generation_id, [span for _, span in block], covariates=width - 1)
        results = ((index, merger.merge(edits[index], old)) for (index, _), old in zip(block, olds, strict=True))
        merged = [(index, *result) for index, result in results if result]
        if merged and not options.dry_run:
            changed = True
            periods += sum(_length(entry) - _length(edits[index].entry) for index, entry, *_ in merged)
            new = [(entry, cells.source_ids(upload, i)) for i, entry, *_ in merged if entry.number >= dataset.series]
            catalog.add(connection, dataset.generation_id, new)
            catalog.change(connection, dataset.generation_id, [e for _, e, *_ in merged if e.number < dataset.series])
            chunks.write(connection, dataset.generation_id, [(e.number, start, grid) for _, e, start, grid in merged])
    if changed:
        datasets.revise(connection, dataset, layout=upload.layout.model_dump_json(), series=count, periods=periods)
    return merger.changes


def _length(entry: Entry) -> int:
    return entry.stop - entry.start


def _edits(connection: Connection, dataset: Record, upload: Upload, *, everyone: bool) -> list[Edit]:
    """The upload's series in its order, then any others that it affects."""
    if everyone:
        known = {entry.name: entry for entry in catalog.entries(connection, dataset.generation_id)}
    else:
        known = catalog.named(connection, dataset.generation_id, upload.ids)
    edits, number = [], dataset.series
    for name, rows, cleared in upload:
        entry = known.pop(name, None)
        if entry is None:
            entry = Entry(number, name, rows.start, rows.start, None, 0, 0, 0)
            number += 1
        edits.append(Edit(entry, rows, cleared))
    return edits + [Edit(entry, None, None) for entry in known.values()]


def _refuse_strays(connection: Connection, dataset: Record, edits: list[Edit]) -> None:
    """One row in 2205 would become the point that its series is forecast from."""
    calendar, totals = stored.layout(dataset).calendar, None
    near = max(STRAY_SECONDS / calendar.step_seconds, STRAY_PERIODS)
    for entry, rows, _ in edits:
        if rows is None or (_length(entry) and entry.start - near <= rows.start and rows.stop <= entry.stop + near):
            continue
        totals = totals or catalog.totals(connection, dataset.generation_id)
        start, stop = totals.start, totals.start if totals.origin is None else totals.origin + 1
        reach = max(near, STRAY_LENGTHS * max(stop - start, cells.values_in(rows)))
        if rows.stop > stop + reach or rows.start < start - reach:
            far, first, last = calendar.labels([rows.stop - 1 if rows.stop > stop + reach else rows.start, start, stop])
            raise ServiceError(
                f"Series {entry.name!r} has a row at {far}, far from the dataset's rows ({first} up to {last}). "
                "Correct the time, or add ?force=true if it is right.",
                option="force",
            )


def _check_size(dataset: Record, merger: Merger, edits: list[Edit], series: int, limits: Limits) -> None:
    lengths = [stop - start for start, stop in map(merger.extent, edits)]
    periods = dataset.periods + sum(lengths) - sum(_length(edit.entry) for edit in edits)
    sizes = {
        "max_series": (series, "series"),
        "max_periods": (max(lengths, default=0), "periods in one series"),
        "max_cells": (periods * (1 + len(merger.now.columns)), "cells"),
    }
    for limit, (size, unit) in sizes.items():
        if size > getattr(limits, limit):
            raise TooLargeError(
                f"With these rows the dataset would have {size} {unit}, and the limit is {getattr(limits, limit)}. "
                f"TEMPOCAST_LIMITS__{limit.upper()} raises it."
            )
