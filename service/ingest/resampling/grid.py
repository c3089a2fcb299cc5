"""Rows in any order -> each series on its run of periods. Rows are scattered to their places, never sorted."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import Floats, Integers
from tempocast.service.errors import quoted
from tempocast.service.ingest.columns.ids import Identity
from tempocast.service.ingest.columns.values import Measurements, Values
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError, check_limit
from tempocast.service.ingest.resampling.timezones import Timeline, seconds
from tempocast.service.ingest.structure.timed_rows import Body
from tempocast.service.ingest.table.codes import Mask, blocks

_NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Placement:
    """Where each row of the table belongs."""

    body: Body
    identity: Identity
    timeline: Timeline
    calendar: Calendar
    positions: Integers  # of the timeline's times

    def of(self, rows: slice) -> tuple[Integers, Integers]:
        return self.identity.codes[rows].astype(np.int64), self.positions[self.timeline.codes[rows]]


class Grid:
    """A series for each group and target, in that order. One without any cell has no rows."""

    def __init__(self, placement: Placement, measured: Measurements, fills_zeros: bool, context: Context) -> None:
        self.placement, self.context = placement, context
        self.blocks = blocks(len(placement.body.table))
        check_limit(placement.identity.count * len(measured.targets), context.limits, "max_series", "series")
        columns = [[target, *measured.covariates] for target in measured.targets]
        extents = np.array([self._extent(each) for each in columns])  # (target, first or last, group)
        self.starts, lasts = extents[:, 0].T.ravel(), extents[:, 1].T.ravel()
        self.reached = self._reached(measured) if fills_zeros else None
        present = self.starts != _NEVER
        if self.reached is not None and not context.appending:
            lasts = np.maximum(lasts, self.reached)
        self.lengths = np.where(present, lasts - np.where(present, self.starts, 0) + 1, 0)
        self._check_size(len(columns[0]))
        self.bounds = np.concatenate([[0], np.cumsum(self.lengths)])
        self.cells: Floats = np.full((int(self.bounds[-1]), len(columns[0])), np.nan)
        clears = any(values is not None and values.nulls is not None for each in columns for values in each)
        self.cleared: Mask | None = np.zeros(self.cells.shape, bool) if clears else None
        origins = (self.bounds[:-1] - np.where(present, self.starts, 0)).reshape(-1, len(columns))
        ways = [(context.options.aggregate or "").replace("count", "sum")]
        ways += [ways[0] and ("mean" if column.categories is None else "last") for column in measured.columns]
        for target, each in enumerate(columns):
            for index, values in enumerate(each):
                if values is not None:
                    self._write(values, origins[:, target], index, ways[index])
        if self.reached is not None:
            self._fill_zeros(self.reached, origins, [target is not None for target in measured.targets])

    def _extent(self, columns: list[Values | None]) -> tuple[Integers, Integers]:
        first, last = np.full(self.placement.identity.count, _NEVER), np.full(self.placement.identity.count, -_NEVER)
        for rows in self.blocks if any(columns) else []:
            groups, positions = self.placement.of(rows)
            live = np.logical_or.reduce([values.say_something(rows) for values in columns if values])
            if not live.all():
                groups, positions = groups[live], positions[live]
            np.minimum.at(first, groups, positions)
            np.maximum.at(last, groups, positions)
        return first, last

    def _reached(self, measured: Measurements) -> int | None:
        """The last period with a value of a target."""
        last = max(int(self._extent([target])[1].max()) for target in measured.targets)
        return None if last == -_NEVER else last

    def _check_size(self, width: int) -> None:
        limits, calendar = self.context.limits, self.placement.calendar
        longest = int(self.lengths.argmax())
        if self.lengths[longest] > limits.max_periods or self.lengths.sum(dtype=float) * width > limits.max_cells:
            first, last = calendar.labels(self.starts[longest] + np.array([0, self.lengths[longest] - 1]))
            span = f"at frequency {calendar.freq} from {first} to {last} (check these times, or give a coarser freq)"
            check_limit(int(self.lengths[longest]), limits, "max_periods", f"periods {span}")
            check_limit(int(self.lengths.sum()) * width, limits, "max_cells", f"cells {span}")

    def _valued(self, values: Values, origins: Integers) -> Iterator[tuple[slice, Mask, Integers, Floats]]:
        """For each block: which rows have a value, their places in the grid, and the values."""
        for rows in self.blocks:
            groups, positions = self.placement.of(rows)
            numbers, places = values[rows], origins[groups] + positions
            valued = ~np.isnan(numbers)
            yield (rows, valued, places, numbers) if valued.all() else (rows, valued, places[valued], numbers[valued])

    def _write(self, values: Values, origins: Integers, index: int, aggregate: str) -> None:
        column = self.cells[:, index]
        if aggregate:
            self._aggregate(values, origins, column, aggregate)
        else:
            written = 0
            for _, _, places, numbers in self._valued(values, origins):
                column[places] = numbers
                written += len(places)
            if (repeats := written - self._count(column, values, origins)) > 0:
                self._check_repeats_agree(values, origins, column)
                if index == 0:
                    self.context.leave_out(f"{repeats} of the values of {quoted([values.name])}", "exact repeats")
        if self.cleared is not None and values.nulls is not None:
            groups, positions = self.placement.of(slice(None))
            places = (origins[groups] + positions)[values.nulls]
            self.cleared[places, index] = np.isnan(column[places])

    def _count(self, column: Floats, values: Values, origins: Integers) -> int:
        """The filled cells of the series that `values` went to."""
        if len(origins) == len(self.lengths):
            return len(column) - int(np.count_nonzero(np.isnan(column)))
        return len(pd.unique(np.concatenate([places for _, _, places, _ in self._valued(values, origins)])))

    def _aggregate(self, values: Values, origins: Integers, column: Floats, how: str) -> None:
        parts = [part[1:] for part in self._valued(values, origins)]
        valued, places, numbers = map(np.concatenate, zip(*parts, strict=True))
        if how in ("first", "last"):
            timeline = self.placement.timeline
            order = np.argsort(seconds(timeline.times)[timeline.codes[valued]], kind="stable")
            places, numbers = places[order], numbers[order]
        summary = pd.Series(numbers).groupby(places, sort=False).agg(how)
        column[summary.index.to_numpy()] = summary.to_numpy()

    def _check_repeats_agree(self, values: Values, origins: Integers, column: Floats) -> None:
        for rows, valued, places, numbers in self._valued(values, origins):
            if (differing := np.flatnonzero(column[places] != numbers)).size:
                raise self._conflict(values, rows.start + int(np.flatnonzero(valued)[differing[0]]))

    def _conflict(self, values: Values, row: int) -> IngestError:
        placement, table = self.placement, self.placement.body.table
        (group,), (position,) = placement.of(slice(row, row + 1))
        same = (placement.identity.codes == group) & (placement.positions == position)[placement.timeline.codes]
        numbers = values[slice(None)]
        other = int(np.argmax(same & (numbers != numbers[row]) & ~np.isnan(numbers)))
        time, label = placement.calendar.labels([int(position)])[0], placement.identity.labels[group]
        both = quoted(table.columns[values.name].at([row, other]))
        remedy = "Remove one, combine them with aggregate (sum, mean, last ...), or tell series apart with id."
        if placement.calendar.subdaily and not placement.calendar.timezone:
            remedy += " If the clocks went back then, give the timezone."
        where = f"{table.places(np.unique([row, other])).capitalize()}: {quoted([label or values.name])}"
        message = f"{where} has two values for {time} in column {quoted([values.name])}, {both}. {remedy}"
        return IngestError(message, line=table.line(other), column=values.name, value=time, option="aggregate")

    def _fill_zeros(self, reached: int, origins: Integers, given: list[bool]) -> None:
        """Periods without any row. An append leaves those alone that the dataset has covered already."""
        positions = np.arange(len(self.cells)) - np.repeat(origins.ravel(), self.lengths)
        empty = (positions <= reached) & np.repeat(np.tile(given, len(origins)), self.lengths)
        if self.context.extended and self.context.extended.covered is not None:
            empty &= positions > self.context.extended.covered
        groups, rows = self.placement.of(slice(None))
        for target in range(origins.shape[1]):
            series = groups * origins.shape[1] + target
            places = origins[groups, target] + rows
            empty[places[(places >= self.bounds[series]) & (places < self.bounds[series + 1])]] = False
        if self.context.options.fill == "zero":
            empty |= (positions <= reached) & np.isnan(self.cells[:, 0]) & (not self.context.appending)
        self.cells[empty, 0] = 0
