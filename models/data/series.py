"""Series as the library takes them: float64 arrays on the positions of a calendar, with NaN for gaps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tempocast.models.data.calendar import Calendar

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Column:
    """A covariate. A categorical one holds indices into `categories`."""

    name: str
    categories: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Series:
    start: int  # calendar position of the first row
    y: Floats  # (time,); rows past the last value carry the future of known covariates
    covariates: Floats  # (time, column)

    @property
    def stop(self) -> int:
        return self.start + len(self.y)

    @property
    def origin(self) -> int | None:
        """The position of the last value of `y`."""
        observed = np.flatnonzero(~np.isnan(self.y))
        return self.start + int(observed[-1]) if len(observed) else None

    def window(self, start: int, stop: int) -> "Series":
        """The rows at positions [start, stop), blank where the series has none."""
        if self.start <= start <= stop <= self.stop:
            rows = slice(start - self.start, stop - self.start)
            return Series(start, self.y[rows], self.covariates[rows])
        length = max(stop - start, 0)
        blank = Series(start, np.full(length, np.nan), np.full((length, self.covariates.shape[1]), np.nan))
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
