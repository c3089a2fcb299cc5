"""The result of reading a file: the series, their schema and the ingest report."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from tempocast.models.data.series import Floats, Integers, Series
from tempocast.service.ingest.options import ReadOptions
from tempocast.service.ingest.schema import DatasetSchema, TableShape
from tempocast.service.ingest.table.codes import Mask

NEVER = -(2**62)  # the position of a value that is not there

# Of one series' summed rows: the first and last time in epoch seconds, the period of the last, and the number of rows
# in the first and last period. Those numbers are 0 where the rows are the totals of whole periods.
ROW_TIMES = np.dtype(
    [*((name, np.int64) for name in ("first", "last", "last_period", "first_rows", "last_rows")), ("on_grid", bool)]
)
RowTimes = NDArray[np.void]


class Omission(BaseModel):
    what: str = Field(examples=["lines 1-2", "column 'TAVG'"])
    reason: str


class Report(BaseModel):
    """How a file was read."""

    format: str = Field(examples=["csv"])
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    shape: TableShape
    time: list[str] = Field(description="The columns that gave the times.")
    id: list[str] = Field(description="The columns that tell series apart.")
    target: list[str] = Field(description="The columns to forecast.")
    covariates: dict[str, str] = Field(description="The other columns that were kept: number or category.")
    freq: str
    timezone: str | None
    rows: int = Field(description="Rows of data in the file.")
    series: int
    first: str | None = Field(description="The earliest time.")
    last: str | None = Field(description="The latest time.")
    values: int = Field(description="Values of the target.")
    gaps: int = Field(description="Periods without a value between a series' first and last.")
    left_out: list[Omission]
    notes: list[str] = Field(description="What was decided on the way.")


@dataclass(frozen=True)
class Upload:
    """A file as regular series. They lie end to end in `cells`, each with a row for every period that it spans."""

    schema: DatasetSchema
    report: Report
    ids: list[str]
    keys: dict[str, list[str]]  # source id column -> its value for each series
    starts: Integers  # (series,) the position of each first row
    bounds: Integers  # (series + 1,) series i is cells[bounds[i] : bounds[i + 1]]
    cells: Floats  # (row, 1 + covariate), y first; NaN is blank, which keeps a stored value
    cleared: Mask | None  # like `cells`; JSON nulls, which clear a stored value
    options: ReadOptions  # those given, and the dataset's for the rest
    rowless: Mask | None  # (row,) the periods without a row, if those are zeros
    row_times: RowTimes | None  # (series,) if the rows were summed
    partial: int | None  # the position of the last period, if the summed rows stop before its end

    def given_y(self) -> Floats:
        """y without the zeros of the periods that have no row."""
        return self.cells[:, 0] if self.rowless is None else np.where(self.rowless, np.nan, self.cells[:, 0])

    def __iter__(self) -> Iterator[tuple[str, Series, Mask | None]]:
        """Each series as views, with its (time, 1 + covariate) mask of cleared cells if it has any."""
        bounds = self.bounds.tolist()
        for name, start, low, high in zip(self.ids, self.starts.tolist(), bounds, bounds[1:], strict=False):
            cleared = self.cleared[low:high] if self.cleared is not None and self.cleared[low:high].any() else None
            yield name, Series(start, self.cells[low:high, 0], self.cells[low:high, 1:]), cleared


def count_values(y: Floats, starts: Integers, bounds: Integers, before: Integers | None = None) -> tuple[Integers, ...]:
    """For series that lie end to end: the count of values in each, and the positions of its first and last value.

    `before` limits each search for a last value to earlier positions. A series without one gets `NEVER`.
    """
    is_gap = np.isnan(y)
    ends = bounds[1:] if before is None else (bounds[:-1] + before - starts).clip(bounds[:-1], bounds[1:])
    if np.count_nonzero(is_gap) * 2 > len(y):  # index whichever are fewer, the values or the gaps
        places = np.append(np.flatnonzero(~is_gap), 0)
        ranks, last = np.searchsorted(places[:-1], bounds), np.searchsorted(places[:-1], ends) - 1
        positions = (places[rank] - bounds[:-1] + starts for rank in (ranks[:-1], last))
        return np.diff(ranks), *(np.where(last < ranks[:-1], NEVER, position) for position in positions)
    gaps = np.flatnonzero(is_gap)
    ranks = bounds - np.searchsorted(gaps, bounds)  # values ahead of each bound
    first, last = ranks[:-1], ends - np.searchsorted(gaps, ends) - 1
    gaps -= np.arange(len(gaps))  # now the values ahead of each gap
    positions = (rank + np.searchsorted(gaps, rank, side="right") - bounds[:-1] + starts for rank in (first, last))
    return np.diff(ranks), *(np.where(last < first, NEVER, position) for position in positions)
