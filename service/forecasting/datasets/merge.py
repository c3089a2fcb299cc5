"""Merging an upload's rows into stored series, cell by cell, a block of series at a time."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from tempocast.models.data.series import Floats, Integers, Series
from tempocast.service.batching import blocks
from tempocast.service.errors import ServiceError
from tempocast.service.forecasting.datasets import diff, tails
from tempocast.service.forecasting.datasets.diff import Changes
from tempocast.service.forecasting.datasets.journal import Edit
from tempocast.service.ingest.result import NEVER, Upload, count_values
from tempocast.service.ingest.table.codes import Mask
from tempocast.service.store import chunks
from tempocast.service.store.catalog import SeriesEntry
from tempocast.service.store.chunks import Span

LONGEST_DAY = 25 * 3600


class MergeOptions(BaseModel):
    mode: Literal["replace", "add"] | None = Field(
        None, description="What aggregated rows do to a period that has a value already."
    )
    complete: bool = Field(
        False, description="No more rows will come for these periods, so the series without any get zeros."
    )


class Merger:
    """`entries` are the upload's series in its order, then any others that it affects. A new one has no length.

    The arrays have an element for each entry, and NEVER for a position that it does not have.
    """

    def __init__(self, entries: list[SeriesEntry], upload: Upload, options: MergeOptions, *, fill: str | None) -> None:
        self.entries, self.upload, self.options, self.fill = entries, upload, options, fill
        self.changes, self.values_received = Changes(), 0
        columns = [(e.start, e.stop, _or_never(e.origin), _or_never(e.partial)) for e in entries]
        self.start, self.stop, self.origin, self.partial = np.array(columns, np.int64).reshape(-1, 4).T
        # The rows given for each series lie at [first, after), and its values of y from first_value to last_value.
        self.bounds = upload.bounds.take(np.arange(len(entries) + 1), mode="clip")
        self.first = np.concatenate([upload.starts, self.stop[len(upload.ids) :]])
        self.after = self.first + np.diff(self.bounds)
        self.y = upload.given_y()
        _, self.first_value, self.last_value = count_values(self.y, self.first, self.bounds)
        self.reached = np.maximum(self.origin, self.partial)
        self.tails = None
        if upload.rowless is not None or upload.row_times is not None or any(entry.tail for entry in entries):
            self.tails = tails.unpack([entry.tail for entry in entries])
            self.reached = np.maximum(self.reached, self.tails["reached"])
        self.reports_until = self.last_value
        if options.complete:
            has_begun = (self.reached != NEVER) | (self.last_value != NEVER)
            self.reports_until = np.where(has_begun, self.last_value.max(initial=NEVER), NEVER)
        self.continues = self._continues()
        self.new_partial = self._new_partial()
        self.new_start = np.minimum(self.start, self.first)
        self.new_stop = np.maximum(np.maximum(self.stop, self.after), self.reports_until + 1)
        self.low, self.high = self._windows()

    def _continues(self) -> Mask:
        """Which series' rows follow the last one summed, within its period. They cannot be a repeat, so they add."""
        continues, times = np.zeros(len(self.entries), bool), self.upload.row_times
        if times is None or self.tails is None or not len(times) or self.options.mode == "replace":
            return continues
        tail = self.tails[: len(times)]
        fits = (self.first_value[: len(times)] == tail["period"]) & (tail["rows"] > 0) & (times["first_rows"] > 0)
        # A row on the day that names a period, such as a week's Sunday, could be its total unless it is next in turn.
        is_in_turn = ~times["on_grid"] | (times["first"] <= tail["time"].max() + LONGEST_DAY)
        continues[: len(times)] = fits & (((times["first"] > tail["time"]) & is_in_turn) | (self.options.mode == "add"))
        return continues

    def _new_partial(self) -> Integers:
        """A series' period stays unfinished until a write that holds the series gets to its end."""
        until = self.reports_until
        partial = np.where(until >= self.partial, NEVER, self.partial)
        if self.upload.partial is None:
            return partial
        is_open = until > self.origin
        if not self.upload.schema.sums:  # it took the period's first row for a total
            is_open |= self.continues & (until == self.origin) & (self.options.mode is None)
        return np.where((until == self.upload.partial) & (until >= self.partial) & is_open, until, partial)

    def _windows(self) -> tuple[Integers, Integers]:
        """[low, high) is what can change, and enough to find the new origin."""
        low = np.minimum(self.first, self.stop).clip(max=self.new_stop - 1)  # so that no window is empty
        high = np.where(self.new_stop > self.stop, self.new_stop, np.maximum(self.after, self.start))
        if self.tails is not None or (self.partial != self.new_partial).any():
            goes_on = (self.reached != NEVER) & (self.reports_until >= self.reached)
            low = np.where(goes_on, np.minimum(low, self.reached), low)
            low = np.where(
                (self.partial != NEVER) & (self.partial != self.new_partial), low.clip(max=self.partial), low
            )
            low = np.where((self.new_partial != NEVER) & (self.new_partial == self.origin), self.new_start, low)
            high = np.maximum(high, self.reports_until + 1)
        if self.upload.cleared is not None:
            low = np.where((self.first <= self.origin) & (self.origin < self.after), self.new_start, low)
        low, high = chunks.whole_slots(low, high)
        return np.maximum(low, self.new_start), np.minimum(high, self.new_stop)

    def blocks(self) -> Iterator[tuple[slice, list[Span]]]:
        spans = map(Span, (entry.number for entry in self.entries), self.low.tolist(), self.high.tolist())
        done, width = 0, self.upload.cells.shape[1]
        for block in blocks(spans, lambda span: (span.stop - span.start) * width):
            yield slice(done, done := done + len(block)), block

    def merge(self, block: slice, stored: list[Series], revision: int, appends: int) -> tuple[list[int], Edit]:
        """The indices of the series that change, and their changes. The counts are as this append leaves them."""
        low, high, old_origin, partial = self.low[block], self.high[block], self.origin[block], self.new_partial[block]
        edges = np.append(0, np.cumsum(high - low))
        before = diff.stacked(stored)
        after = before.copy()
        self._overlay(block, edges, after)
        if self.upload.rowless is not None:
            self._fill_zeros(block, edges, after[:, 0], self.upload.rowless)

        differs = self.changes.count(before, after)
        touched = np.flatnonzero(differs) // after.shape[1]
        earliest = np.append(touched, edges[-1])[np.searchsorted(touched, edges[:-1])] - edges[:-1] + low
        points, _, origin = count_values(after[:, 0], low, edges, np.where(partial == NEVER, high, partial))
        origin = np.where((low <= old_origin) & (old_origin < high), origin, np.maximum(origin, old_origin))
        gained = points - np.add.reduceat(~np.isnan(before[:, 0]), edges[:-1], dtype=np.int64)
        self.values_received += int(gained.clip(0).sum())
        is_new = self.start[block] == self.stop[block]
        changed = (earliest < high) | (origin != old_origin) | is_new
        corrected = (earliest < np.minimum(high, old_origin + 1)) | (origin < old_origin) | is_new
        corrected |= (old_origin != NEVER) & (self.new_start[block] < self.start[block])
        if not changed.all():
            rows = np.repeat(changed, high - low)
            before, after, differs = before[rows], after[rows], differs[rows]

        indices = np.arange(block.start, block.stop)[changed]
        packed = [None] * len(indices) if self.tails is None else tails.pack(self.tails[indices])
        columns = np.column_stack((self.new_start[block], self.new_stop[block], origin, partial, gained, corrected))
        old, new = [self.entries[index] for index in indices.tolist()], []
        for entry, tail, (start, stop, last, unfinished, more, is_correction) in zip(
            old, packed, columns[changed].tolist(), strict=True
        ):
            size = start, stop, _or_none(last), entry.points + more
            stamps = revision, revision if is_correction else entry.corrected
            new.append(SeriesEntry(entry.number, entry.name, *size, *stamps, _or_none(unfinished), tail, appends))
        windows = list(zip(low[changed].tolist(), high[changed].tolist(), strict=True))
        return indices.tolist(), Edit(old, new, windows, after, differs, before[differs])

    def _places(self, block: slice, edges: Integers) -> tuple[slice, Integers]:
        """The upload's rows for a block, and where each goes in the block's grid."""
        bounds, shift = self.bounds[block.start : block.stop + 1], edges[:-1] - self.low[block]
        moves = np.repeat(shift + self.first[block] - bounds[:-1], np.diff(bounds))
        return slice(bounds[0], bounds[-1]), np.arange(bounds[0], bounds[-1]) + moves

    def _row_at(self, block: slice, positions: Integers, series: Integers) -> Integers:
        """Among the upload's rows for a block, that of each series at its position."""
        return np.asarray(self.bounds[series] - self.bounds[block.start] + positions[series] - self.first[series])

    def _overlay(self, block: slice, edges: Integers, grid: Floats) -> None:
        rows, places = self._places(block, edges)
        given, had = self.upload.cells[rows], grid[places]
        merged = np.where(np.isnan(given), had, given)
        merged[:, 0] = np.where(np.isnan(self.y[rows]), had[:, 0], self.y[rows])
        if self.tails is not None or self.upload.options.aggregate:
            overlap = ~np.isnan(self.y[rows] + had[:, 0])
            adds = overlap & (self.options.mode == "add")
            if self.continues[block].any():
                adds[self._continue_periods(block, had, merged)] = True
            merged[adds, 0] += had[adds, 0]
            if self.options.mode is None and self.upload.options.aggregate:
                # Adding to a sum of 0 and replacing it are the same.
                unclear = overlap & ~adds & ((had[:, 0] != 0) | (not self.upload.options.sums))
                if unclear.any():
                    raise self._overlap_error(block, edges, int(places[unclear.argmax()]))
            self._move_tails(block, adds, had[:, 0])
        if self.upload.cleared is not None:
            merged[self.upload.cleared[rows]] = np.nan
        grid[places] = merged

    def _continue_periods(self, block: slice, had: Floats, merged: Floats) -> Integers:
        """The rows that go on with a stored sum. Their numeric covariates become means over both parts."""
        assert self.tails is not None
        assert self.upload.row_times is not None
        series = np.flatnonzero(self.continues[block]) + block.start
        series = series[~np.isnan(had[self._row_at(block, self.first_value, series), 0])]
        rows, count = self._row_at(block, self.first_value, series), self.upload.row_times["first_rows"][series]
        share = count / (count + self.tails["rows"][series])
        for index, column in enumerate(self.upload.schema.columns, 1):
            if column.categories is None:
                mean = had[rows, index] + share * (merged[rows, index] - had[rows, index])
                merged[rows, index] = np.where(np.isnan(mean), merged[rows, index], mean)
        return rows

    def _move_tails(self, block: slice, adds: Mask, had: Floats) -> None:
        if self.tails is None:
            return
        own, last = self.tails, self.last_value
        own["reached"][block] = np.maximum(self.reached[block], self.reports_until[block])
        series = np.flatnonzero((last[block] != NEVER) & (last[block] >= own["period"][block])) + block.start
        time, count = np.full(len(series), NEVER), np.zeros(len(series), np.int64)
        if (times := self.upload.row_times) is not None:
            rows, old = self._row_at(block, last, series), own[series]
            time, count = times["last"][series], times["last_rows"][series]
            goes_on = adds[rows] & (last[series] == old["period"]) & (old["rows"] > 0) & (count > 0)
            time = np.where(goes_on, np.maximum(time, old["time"]), time)
            count = np.where(goes_on, count + old["rows"], np.where(adds[rows] & (had[rows] != 0), 0, count))
        own["period"][series], own["time"][series], own["rows"][series] = last[series], time, count

    def _fill_zeros(self, block: slice, edges: Integers, y: Floats, rowless: Mask) -> None:
        """Writes 0 into the periods without a row that a series has now reported past."""
        empty, (rows, places) = np.isnan(y), self._places(block, edges)
        empty[places] &= rowless[rows]
        at = np.flatnonzero(empty)
        series = np.searchsorted(edges, at, side="right") - 1
        position = at - edges[series] + self.low[block][series]
        series += block.start
        first, reached = self.first_value[series], self.reached[series]
        is_between = (first != NEVER) & (position > first)
        ahead = np.where(reached == NEVER, is_between, position > reached) & (position <= self.reports_until[series])
        within = is_between & (position < self.last_value[series]) & (self.fill == "zero")
        zero = ahead | within | (is_between & (position < self.start[series]) & (reached != NEVER))
        y[at[zero]] = 0
        implied = zero & (position < np.maximum(self.last_value, self.start)[series])
        self._note_longest_runs(series[implied], position[implied])

    def _note_longest_runs(self, series: Integers, positions: Integers) -> None:
        """So that removing a mistyped row can take with it the zeros that led up to it."""
        if self.tails is None or not len(series):
            return
        starts = np.flatnonzero(np.append(True, (np.diff(series) != 0) | (np.diff(positions) != 1)))
        lengths = np.diff(starts, append=len(series))
        order = np.lexsort((lengths, series[starts]))
        longest = order[np.append(np.diff(series[starts][order]) != 0, True)]
        owners, first = series[starts[longest]], positions[starts[longest]]
        self.tails["zeros_start"][owners], self.tails["zeros_stop"][owners] = first, first + lengths[longest]
        self.tails["was_partial"][owners] = self.partial[owners]

    def _overlap_error(self, block: slice, edges: Integers, place: int) -> ServiceError:
        series = int(np.searchsorted(edges, place, side="right")) - 1
        (time,) = self.upload.schema.calendar.labels([place - edges[series] + self.low[block][series]])
        sums = self.upload.options.sums
        add = ", or ?mode=add with an Idempotency-Key header if they come on top of those sent before" if sums else ""
        return ServiceError(
            f"These rows fall in a period that series {self.entries[block][series].name!r} already has a value for "
            f"({time}), and may repeat rows of it. Add ?mode=replace if they are all the rows of their periods{add}.",
            option="mode",
            choices=["replace", "add"] if sums else ["replace"],
        )


def _or_never(position: int | None) -> int:
    return NEVER if position is None else position


def _or_none(position: int) -> int | None:
    return None if position == NEVER else position
