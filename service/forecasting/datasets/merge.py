"""Merging an upload's rows into stored series, cell by cell, a block of series at a time."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from tempocast.models.data.series import Floats, Integers, Series
from tempocast.service.batching import blocks
from tempocast.service.errors import ServiceError
from tempocast.service.forecasting.datasets.diff import Changes
from tempocast.service.ingest.result import NEVER, Upload, count_values
from tempocast.service.ingest.schema import DatasetSchema
from tempocast.service.store import chunks
from tempocast.service.store.catalog import SeriesEntry
from tempocast.service.store.chunks import Piece, Span

Mode = Literal["replace", "add"]


class Merger:
    """`entries` are the upload's series in its order, then any others that it affects. A new one has no length."""

    def __init__(
        self, entries: list[SeriesEntry], old_schema: DatasetSchema, upload: Upload, mode: Mode | None, revision: int
    ) -> None:
        self.entries, self.old_schema, self.upload, self.mode, self.revision = (
            entries,
            old_schema,
            upload,
            mode,
            revision,
        )
        self.changes, self.values_received = Changes(), 0
        columns = [(e.start, e.stop, NEVER if e.origin is None else e.origin) for e in entries]
        self.start, self.stop, self.origin = start, stop, origin = np.array(columns, np.int64).reshape(-1, 3).T
        # The rows given for each series lie at [first, after).
        self.bounds = upload.bounds.take(np.arange(len(entries) + 1), mode="clip")
        self.first = np.concatenate([upload.starts, stop[len(upload.ids) :]])
        self.after = self.first + np.diff(self.bounds)
        zeros_until = NEVER if upload.schema.covered is None else upload.schema.covered + 1
        self.new_start, self.new_stop = np.minimum(start, self.first), np.maximum(stop, self.after).clip(zeros_until)
        # [low, high) is what can change, and enough to find the new origin.
        low = np.minimum(self.first, stop)
        high = np.where(self.new_stop > stop, self.new_stop, np.maximum(self.after, start))
        if old_schema.end != upload.schema.end:
            low, high = np.minimum(low, origin - 1), self.new_stop
        if upload.cleared is not None:
            low = np.where((self.first <= origin) & (origin < self.after), self.new_start, low)
        low, high = chunks.whole_slots(low, high)
        self.low, self.high = np.maximum(low, self.new_start), np.minimum(high, self.new_stop)

    def blocks(self) -> Iterator[tuple[slice, list[Span]]]:
        spans = map(Span, (entry.number for entry in self.entries), self.low.tolist(), self.high.tolist())
        done, width = 0, self.upload.cells.shape[1]
        for block in blocks(spans, lambda span: (span.stop - span.start) * width):
            yield slice(done, done := done + len(block)), block

    def merge(self, block: slice, stored: list[Series]) -> Iterator[tuple[int, SeriesEntry, Piece]]:
        """The index, new entry and new cells of each series that changes."""
        low, high, old_origin = self.low[block], self.high[block], self.origin[block]
        edges = np.append(0, np.cumsum(high - low))
        before = np.empty((edges[-1], self.upload.cells.shape[1]))
        np.concatenate([series.y for series in stored], out=before[:, 0])
        np.concatenate([series.covariates for series in stored], out=before[:, 1:])
        after = before.copy()
        self._fill_zeros(block, edges, after[:, 0])
        self._overlay(block, edges, after)

        touched = np.flatnonzero(self.changes.count(before, after)) // after.shape[1]
        earliest = np.append(touched, edges[-1])[np.searchsorted(touched, edges[:-1])] - edges[:-1] + low
        points, _, origin = count_values(after[:, 0], low, edges, self.upload.schema.unfinished)
        origin = np.where((low <= old_origin) & (old_origin < high), origin, np.maximum(origin, old_origin))
        gained = points - np.add.reduceat(~np.isnan(before[:, 0]), edges[:-1], dtype=np.int64)
        self.values_received += int(gained.clip(0).sum())
        changed = (earliest < high) | (origin != old_origin) | (self.start[block] == self.stop[block])
        corrected = (earliest < np.minimum(high, old_origin + 1)) | (origin < old_origin)
        corrected |= (old_origin != NEVER) & (self.new_start[block] < self.start[block])
        columns = (self.new_start[block], self.new_stop[block], origin, gained, corrected, low, edges[:-1], edges[1:])
        rows = np.column_stack([np.arange(block.start, block.stop), *columns])[changed].tolist()
        for index, start, stop, last, more, is_correction, piece_start, begin, end in rows:
            old = self.entries[index]
            revisions = self.revision, self.revision if is_correction else old.corrected
            entry = SeriesEntry(
                old.number, old.name, start, stop, None if last == NEVER else last, old.points + more, *revisions
            )
            yield index, entry, (old.number, piece_start, after[begin:end])

    def _fill_zeros(self, block: slice, edges: Integers, y: Floats) -> None:
        """Writes 0 into the periods that a series newly spans and that the upload has no row for."""
        if (covered := self.upload.schema.covered) is None:
            return
        reached = self.stop if self.old_schema.covered is None else np.minimum(self.stop, self.old_schema.covered + 1)
        columns = (
            self.start[block],
            reached[block],
            self.first[block],
            self.after[block],
            self.low[block] - edges[:-1],
        )
        start, reached, first, after, shift = np.repeat(columns, np.diff(edges), axis=1)
        at = np.arange(len(y)) + shift
        y[((at < start) | (at >= reached)) & ((at < first) | (at >= after)) & (at <= covered) & np.isnan(y)] = 0

    def _overlay(self, block: slice, edges: Integers, grid: Floats) -> None:
        schema, bounds = self.upload.schema, self.bounds[block.start : block.stop + 1]
        rows, shift = slice(bounds[0], bounds[-1]), edges[:-1] - self.low[block]
        places = np.arange(rows.start, rows.stop) + np.repeat(shift + self.first[block] - bounds[:-1], np.diff(bounds))
        given, had = self.upload.cells[rows], grid[places]
        merged = np.where(np.isnan(given), had, given)
        overlap = ~np.isnan(given[:, 0] + had[:, 0])
        if self.mode == "add":
            merged[overlap, 0] += had[overlap, 0]
        elif self.mode is None and schema.options.aggregate and overlap.any():
            place = places[overlap.argmax()]
            series = int(np.searchsorted(edges, place, side="right")) - 1
            name, (time,) = self.entries[block][series].name, schema.calendar.labels([place - shift[series]])
            raise ServiceError(
                f"These rows fall in a period that series {name!r} already has a value for ({time}). Add "
                "?mode=replace if they are all the rows of their periods, or ?mode=add with an Idempotency-Key "
                "header if they come on top of those sent before.",
                option="mode",
                choices=["replace", "add"] if schema.sums else ["replace"],
            )
        if self.upload.cleared is not None:
            merged[self.upload.cleared[rows]] = np.nan
        grid[places] = merged
