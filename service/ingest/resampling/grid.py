"""Writing rows in any order onto a regular grid, with aggregation and zero fill. Rows are scattered, never sorted."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import Floats, Integers
from tempocast.service.errors import quoted
from tempocast.service.ingest.columns.ids import SeriesKeys
from tempocast.service.ingest.columns.values import NumericColumn, ParsedValues
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError, check_limit
from tempocast.service.ingest.resampling.timezones import ZonedTimes, epoch_seconds
from tempocast.service.ingest.structure.timed_rows import TimedRows
from tempocast.service.ingest.table.codes import Mask, row_slices

_UNSET = np.iinfo(np.int64).max
_PAIR_BYTES = 512  # stands for the time that it takes to write one covariate of one target


@dataclass(frozen=True)
class RowIndex:
    """The series and calendar position of each row of the table."""

    data: TimedRows
    series_keys: SeriesKeys
    zoned: ZonedTimes
    calendar: Calendar
    positions: Integers  # of each of `zoned.times`

    def of(self, rows: slice) -> tuple[Integers, Integers]:
        return self.series_keys.codes[rows].astype(np.int64), self.positions[self.zoned.codes[rows]]


class Grid:
    """The values as one array, with a series for each id and target, in that order. An empty series has no rows."""

    def __init__(
        self, row_index: RowIndex, parsed_values: ParsedValues, fills_zeros: bool, context: ReadContext
    ) -> None:
        self.row_index, self.context = row_index, context
        self.slices = row_slices(len(row_index.data.table))
        check_limit(row_index.series_keys.count * len(parsed_values.targets), context.limits, "max_series", "series")
        pairs = len(parsed_values.targets) * sum(values is not None for values in parsed_values.covariates)
        context.budget.charge(pairs * _PAIR_BYTES, "its covariates, repeated for every target,")
        columns = [[target, *parsed_values.covariates] for target in parsed_values.targets]
        ends = np.array([self._first_and_last(each) for each in columns])  # (target, first or last, group)
        self.starts, lasts = ends[:, 0].T.ravel(), ends[:, 1].T.ravel()
        self.last_observed = self._last_observed(parsed_values) if fills_zeros else None
        present = self.starts != _UNSET
        if self.last_observed is not None and not context.appending:
            lasts = np.maximum(lasts, self.last_observed)
        self.lengths = np.where(present, lasts - np.where(present, self.starts, 0) + 1, 0)
        self._check_size(len(columns[0]), sum(values is not None for each in columns for values in each))
        self.bounds = np.concatenate([[0], np.cumsum(self.lengths)])
        self.cells: Floats = np.full((int(self.bounds[-1]), len(columns[0])), np.nan)
        clears = any(values is not None and values.nulls is not None for each in columns for values in each)
        self.cleared: Mask | None = np.zeros(self.cells.shape, bool) if clears else None
        offsets = (self.bounds[:-1] - np.where(present, self.starts, 0)).reshape(-1, len(columns))
        aggregations = [(context.options.aggregate or "").replace("count", "sum")]
        aggregations += [
            aggregations[0] and ("mean" if column.categories is None else "last") for column in parsed_values.columns
        ]
        for target, each in enumerate(columns):
            for index, values in enumerate(each):
                if values is not None:
                    self._write(values, offsets[:, target], index, aggregations[index])
        self.rowless: Mask | None = None
        if self.last_observed is not None:
            self._fill_zeros(self.last_observed, offsets, [target is not None for target in parsed_values.targets])

    def _first_and_last(self, columns: list[NumericColumn | None]) -> tuple[Integers, Integers]:
        first, last = (
            np.full(self.row_index.series_keys.count, _UNSET),
            np.full(self.row_index.series_keys.count, -_UNSET),
        )
        for rows in self.slices if any(columns) else []:
            groups, positions = self.row_index.of(rows)
            given = np.logical_or.reduce([values.is_given(rows) for values in columns if values])
            if not given.all():
                groups, positions = groups[given], positions[given]
            np.minimum.at(first, groups, positions)
            np.maximum.at(last, groups, positions)
        return first, last

    def _last_observed(self, parsed_values: ParsedValues) -> int | None:
        """The last period with a value of a target."""
        last = max(int(self._first_and_last([target])[1].max()) for target in parsed_values.targets)
        return None if last == -_UNSET else last

    def _check_size(self, width: int, given_columns: int) -> None:
        limits, calendar = self.context.limits, self.row_index.calendar
        longest = int(self.lengths.argmax())
        cells, values = int(self.lengths.sum(dtype=float)) * width, len(self.row_index.data.table) * given_columns

        def span() -> str:
            first, last = calendar.labels(self.starts[longest] + np.array([0, self.lengths[longest] - 1]))
            return f"at frequency {calendar.freq} from {first} to {last} (check these times, or give a coarser freq)"

        if self.lengths[longest] > limits.max_periods or cells > limits.max_cells:
            check_limit(int(self.lengths[longest]), limits, "max_periods", f"periods {span()}")
            check_limit(cells, limits, "max_cells", f"cells {span()}")
        self.context.budget.check_sparsity(cells - values, values, lambda: f"empty cells {span()}")

    def _valid_rows(self, values: NumericColumn, offsets: Integers) -> Iterator[tuple[slice, Mask, Integers, Floats]]:
        """For each slice of rows: which have a value, their places in the grid, and the values."""
        for rows in self.slices:
            groups, positions = self.row_index.of(rows)
            numbers, places = values[rows], offsets[groups] + positions
            has_value = ~np.isnan(numbers)
            yield (
                (rows, has_value, places, numbers)
                if has_value.all()
                else (rows, has_value, places[has_value], numbers[has_value])
            )

    def _write(self, values: NumericColumn, offsets: Integers, index: int, aggregate: str) -> None:
        column = self.cells[:, index]
        if aggregate:
            self._aggregate(values, offsets, column, aggregate)
        else:
            written = 0
            for _, _, places, numbers in self._valid_rows(values, offsets):
                column[places] = numbers
                written += len(places)
            if (repeats := written - self._count(column, values, offsets)) > 0:
                self._check_repeats_agree(values, offsets, column)
                if index == 0:
                    self.context.leave_out(f"{repeats} of the values of {quoted([values.name])}", "exact repeats")
        if self.cleared is not None and values.nulls is not None:
            groups, positions = self.row_index.of(slice(None))
            places = (offsets[groups] + positions)[values.nulls]
            self.cleared[places, index] = np.isnan(column[places])

    def _count(self, column: Floats, values: NumericColumn, offsets: Integers) -> int:
        """The filled cells of the series that `values` went to."""
        if len(offsets) == len(self.lengths):
            return len(column) - int(np.count_nonzero(np.isnan(column)))
        return len(pd.unique(np.concatenate([places for _, _, places, _ in self._valid_rows(values, offsets)])))

    def _aggregate(self, values: NumericColumn, offsets: Integers, column: Floats, how: str) -> None:
        parts = [part[1:] for part in self._valid_rows(values, offsets)]
        has_value, places, numbers = map(np.concatenate, zip(*parts, strict=True))
        if how in ("first", "last"):
            zoned = self.row_index.zoned
            order = np.argsort(epoch_seconds(zoned.times)[zoned.codes[has_value]], kind="stable")
            places, numbers = places[order], numbers[order]
        summary = pd.Series(numbers).groupby(places, sort=False).agg(how)
        column[summary.index.to_numpy()] = summary.to_numpy()

    def _check_repeats_agree(self, values: NumericColumn, offsets: Integers, column: Floats) -> None:
        for rows, has_value, places, numbers in self._valid_rows(values, offsets):
            if (differing := np.flatnonzero(column[places] != numbers)).size:
                raise self._conflict(values, rows.start + int(np.flatnonzero(has_value)[differing[0]]))

    def _conflict(self, values: NumericColumn, row: int) -> IngestError:
        row_index, table = self.row_index, self.row_index.data.table
        (group,), (position,) = row_index.of(slice(row, row + 1))
        same = (row_index.series_keys.codes == group) & (row_index.positions == position)[row_index.zoned.codes]
        numbers = values[slice(None)]
        other = int(np.argmax(same & (numbers != numbers[row]) & ~np.isnan(numbers)))
        time, label = row_index.calendar.labels([int(position)])[0], row_index.series_keys.labels[group]
        both = quoted(table.columns[values.name].at([row, other]))
        remedy = "Remove one, combine them with aggregate (sum, mean, last ...), or tell series apart with id."
        if row_index.calendar.subdaily and not row_index.calendar.timezone:
            remedy += " If the clocks went back then, give the timezone."
        where = f"{table.describe_rows(np.unique([row, other])).capitalize()}: {quoted([label or values.name])}"
        message = f"{where} has two values for {time} in column {quoted([values.name])}, {both}. {remedy}"
        return IngestError(message, line=table.line(other), column=values.name, value=time, option="aggregate")

    def _fill_zeros(self, last_observed: int, offsets: Integers, given: list[bool]) -> None:
        """Set periods without any row to zero. An append leaves alone those that the dataset has covered already."""
        observed = self._up_to(last_observed, offsets)
        empty = observed & np.repeat(np.tile(given, len(offsets)), self.lengths)
        groups, rows = self.row_index.of(slice(None))
        for target in range(offsets.shape[1]):
            series = groups * offsets.shape[1] + target
            places = offsets[groups, target] + rows
            empty[places[(places >= self.bounds[series]) & (places < self.bounds[series + 1])]] = False
        self.rowless = empty
        if self.context.append_to and self.context.append_to.covered is not None:
            empty = empty & ~self._up_to(self.context.append_to.covered, offsets)
        if self.context.options.fill == "zero":
            empty = empty | (observed & np.isnan(self.cells[:, 0]) & (not self.context.appending))
        np.copyto(self.cells[:, 0], 0, where=empty)

    def _up_to(self, position: int, offsets: Integers) -> Mask:
        """Which rows of the grid lie at or before the position."""
        counts = (offsets.ravel() + position + 1 - self.bounds[:-1]).clip(0, self.lengths)
        return np.repeat(np.tile([True, False], len(counts)), np.column_stack([counts, self.lengths - counts]).ravel())
