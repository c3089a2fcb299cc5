"""Merging an upload's rows into stored series, cell by cell."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tempocast.models.series import Floats, Series
from tempocast.service.errors import ServiceError
from tempocast.service.forecasting import cells
from tempocast.service.forecasting.cells import Changes, Mode
from tempocast.service.ingest.layout import Layout
from tempocast.service.ingest.upload import Mask
from tempocast.service.store import chunks
from tempocast.service.store.catalog import Entry
from tempocast.service.store.chunks import Span


class Edit(NamedTuple):
    entry: Entry  # empty, with start == stop, for a new series
    rows: Series | None  # none when only the dataset's end has moved
    cleared: Mask | None


@dataclass
class Merger:
    was: Layout
    now: Layout
    mode: Mode | None
    revision: int
    changes: Changes = field(default_factory=Changes)

    @property
    def moves_the_end(self) -> bool:
        """Then every series changes: it gains zeros, or its last period is now finished."""
        return (self.was.covered, self.was.unfinished) != (self.now.covered, self.now.unfinished)

    def extent(self, edit: Edit) -> tuple[int, int]:
        """The series' start and stop after the edit."""
        entry, rows = edit.entry, edit.rows or edit.entry
        zeros_until = entry.stop if self.now.covered is None else self.now.covered + 1
        return min(entry.start, rows.start), max(entry.stop, rows.stop, zeros_until)

    def span(self, edit: Edit) -> Span:
        """The whole slots that the edit can change, and enough rows to find the new origin."""
        start, stop = self.extent(edit)
        if edit.cleared is not None and edit.cleared[:, 0].any():
            return Span(edit.entry.number, start, stop)
        edges = list(self._edges(edit, start, stop))
        low, high = chunks.whole_slots(min(edges), max(edges))
        return Span(edit.entry.number, max(low, start), min(high, stop))

    def _edges(self, edit: Edit, start: int, stop: int) -> Iterator[int]:
        entry = edit.entry
        if edit.rows:
            yield from (edit.rows.start, edit.rows.stop)
        if start < entry.start:
            yield entry.start
        if stop > entry.stop:
            yield from (entry.stop, stop)
        if self.moves_the_end:
            yield from (entry.start if entry.origin is None else max(entry.origin - 1, entry.start), stop)

    def merge(self, edit: Edit, stored: Series) -> tuple[Entry, int, Floats] | None:
        """The series' new entry, and the start and new grid of its `span`. None if it stays as it is."""
        entry, before = edit.entry, cells.grid(stored)
        after = before.copy()
        self._fill_zeros(edit, stored.start, after[:, 0])
        if edit.rows:
            self._overlay(edit, edit.rows, slice(edit.rows.start - stored.start, edit.rows.stop - stored.start), after)
        touched = stored.start + np.flatnonzero(self.changes.count(before, after).any(axis=1))
        merged = cells.from_grid(stored.start, after)
        origin = cells.finished(merged, self.now).origin
        if entry.origin is not None and not merged.start <= entry.origin < merged.stop:
            origin = entry.origin if origin is None else max(origin, entry.origin)
        if not len(touched) and origin == entry.origin and entry.start < entry.stop:
            return None
        start, stop = self.extent(edit)
        is_correction = entry.origin is not None and (
            start < entry.start or origin is None or origin < entry.origin or (touched <= entry.origin).any()
        )
        points = entry.points + cells.values_in(merged) - cells.values_in(stored)
        corrected = self.revision if is_correction else entry.corrected
        return (
            Entry(entry.number, entry.name, start, stop, origin, points, self.revision, corrected),
            merged.start,
            after,
        )

    def _fill_zeros(self, edit: Edit, start: int, y: Floats) -> None:
        """Periods that the series reaches for the first time, and that no row speaks of."""
        if self.now.covered is None:
            return
        positions, entry = start + np.arange(len(y)), edit.entry
        reached = entry.stop if self.was.covered is None else min(entry.stop, self.was.covered + 1)
        empty = ((positions < entry.start) | (positions >= reached)) & (positions <= self.now.covered) & np.isnan(y)
        if edit.rows:
            empty &= (positions < edit.rows.start) | (positions >= edit.rows.stop)
        y[empty] = 0

    def _overlay(self, edit: Edit, rows: Series, where: slice, grid: Floats) -> None:
        given, target = cells.grid(rows), grid[where]
        overlap = ~np.isnan(given[:, 0]) & ~np.isnan(target[:, 0])
        if self.mode == "add":
            given[overlap, 0] += target[overlap, 0]
            if np.isinf(given[:, 0]).any():
                raise ServiceError(f"A sum in series {edit.entry.name!r} is too large for a 64-bit number.")
        elif self.mode is None and self.now.options.aggregate and overlap.any():
            (time,) = self.now.calendar.labels([rows.start + int(overlap.argmax())])
            raise ServiceError(
                f"These rows fall in a period that series {edit.entry.name!r} already has a value for ({time}). Add "
                "?mode=replace if they are all the rows of their periods, or ?mode=add with an Idempotency-Key "
                "header if they come on top of those sent before.",
                option="mode",
                choices=["replace", "add"] if self.now.sums else ["replace"],
            )
        np.copyto(target, given, where=~np.isnan(given))
        if edit.cleared is not None:
            target[edit.cleared] = np.nan
