"""Series as the library takes them: float64 arrays on the positions of a calendar, with NaN for gaps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tempocast.models.data.calendar import Calendar

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
States = NDArray[np.void]  # one record for each series

ID, TIME, TARGET = "unique_id", "ds", "y"  # the columns of a table in long form


@dataclass(frozen=True)
class Column:
    """A covariate. A categorical one holds indices into `categories`."""

    name: str
    categories: tuple[str, ...] | None = None

    def code(self, category: str) -> int:
        """Any category that the column lacks has the spare code, which is the one after the last."""
        return (*(self.categories or ()), category).index(category)


@dataclass(frozen=True)
class Series:
    start: int  # calendar position of the first row
    y: Floats  # (time,); rows past the last value carry the future of known covariates
    covariates: Floats  # (time, column)
    name: str | None = None  # its id, by which a model of a small panel knows it

    @property
    def stop(self) -> int:
        return self.start + len(self.y)

    @property
    def origin(self) -> int | None:
        """The position of the last value of `y`."""
        observed = np.flatnonzero(~np.isnan(self.y))
        return self.start + int(observed[-1]) if len(observed) else None

    @property
    def points(self) -> int:
        """The number of values of `y`."""
        return len(self.y) - int(np.count_nonzero(np.isnan(self.y)))

    def trimmed(self) -> "Series":
        """The rows from the first value of `y` to the last."""
        if len(self.y) and not np.isnan(self.y[0] + self.y[-1]):
            return self
        observed = np.flatnonzero(~np.isnan(self.y)) + self.start
        return self.window(int(observed[0]), int(observed[-1]) + 1) if len(observed) else self.until(self.start - 1)

    def until(self, origin: int) -> "Series":
        """The rows up to and including a position."""
        return self.window(self.start, origin + 1)

    def window(self, start: int, stop: int) -> "Series":
        """The rows at positions [start, stop), blank where the series has none."""
        if self.start <= start <= stop <= self.stop:
            rows = slice(start - self.start, stop - self.start)
            return Series(start, self.y[rows], self.covariates[rows], self.name)
        length = max(stop - start, 0)
        blank = Series(start, np.full(length, np.nan), np.full((length, self.covariates.shape[1]), np.nan), self.name)
        first, last = max(start, self.start), min(stop, self.stop)
        if first < last:
            shared = self.window(first, last)
            blank.y[first - start : last - start] = shared.y
            blank.covariates[first - start : last - start] = shared.covariates
        return blank


@dataclass(frozen=True)
class Panel:
    """All that one model learns from."""

    calendar: Calendar
    columns: tuple[Column, ...]
    series: Sequence[Series]
