"""Keeping the series that have not reported yet as they are, when an export or its like replaces a dataset."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tempocast.models.data.series import Integers
from tempocast.service.ingest.result import NEVER, Upload, count_values
from tempocast.service.ingest.schema import DatasetSchema
from tempocast.service.store.catalog import SeriesEntry


def keep(upload: Upload, old: DatasetSchema | None, stored: Mapping[str, SeriesEntry]) -> tuple[Upload, Integers]:
    """The upload without zeros after those series' ends, and each series' partial period or NEVER.

    A file that ends where the dataset does says nothing new of a series whose rows end where its stored ones do.
    """
    schema, starts, bounds = upload.schema, upload.starts, upload.bounds
    stops, unfinished = starts + np.diff(bounds), NEVER if schema.unfinished is None else schema.unfinished
    partials = np.where((starts <= unfinished) & (unfinished < stops), unfinished, NEVER)
    if old is None or (old.calendar, old.covered) != (schema.calendar, schema.covered):
        return upload, partials
    entries = [stored.get(name) for name in upload.ids]
    if old.covered is None and not any(entry and entry.partial is not None for entry in entries):
        return upload, partials
    columns = [
        (NEVER, NEVER) if e is None else [NEVER if x is None else x for x in (e.origin, e.partial)] for e in entries
    ]
    origin, partial = np.array(columns, np.int64).T
    _, _, last = count_values(upload.given_y(), starts, bounds)
    is_same = (last != NEVER) & (last == np.maximum(origin, partial))
    lags = is_same & (last < (NEVER if old.covered is None else old.covered))
    holds_totals = upload.row_times is None or not upload.row_times["last_rows"].any()
    partials = np.where(lags | (is_same & holds_totals), partial, partials)
    if not lags.any():
        return upload, partials

    lengths, cells = np.diff(bounds), upload.cells.copy()
    positions = np.arange(len(cells)) + np.repeat(starts - bounds[:-1], lengths)
    cells[positions > np.repeat(np.where(lags, last, stops), lengths), 0] = np.nan
    _, _, last_row = count_values(np.where(np.isnan(cells).all(axis=1), np.nan, 0.0), starts, bounds)
    stops = np.where(lags, last_row + 1, stops)
    kept = positions < np.repeat(stops, lengths)
    report = upload.report.model_copy(update={"values": int(np.count_nonzero(~np.isnan(cells[:, 0])))})
    bounds = np.append(0, np.cumsum(stops - starts))
    rowless = None if upload.rowless is None else upload.rowless[kept]
    return replace(upload, report=report, bounds=bounds, cells=cells[kept], rowless=rowless), partials
