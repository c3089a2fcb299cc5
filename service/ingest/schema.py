"""A dataset's schema: how its first file was read, stored so that later rows are read the same way."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import ID, TARGET, TIME, Column
from tempocast.service.ingest.options import DateOrder, DecimalMark, ReadOptions

TableShape = Literal["long", "column_per_series", "column_per_period"]
Snap = Literal["within", "nearest"]


class StoredRoles(BaseModel):
    """The names of the first file's columns, by role."""

    model_config = ConfigDict(frozen=True)

    time: tuple[str, ...] = (TIME,)
    id: tuple[str, ...] = (ID,)
    target: tuple[str, ...] = (TARGET,)  # each of several is a series of its own
    ignored: tuple[str, ...] = ()


class DatasetSchema(BaseModel):
    """The calendar, covariates, column roles and dialect of a dataset.

    It is stored as JSON in `datasets.layout`, so renaming a field needs a migration.
    `DatasetSchema(calendar=..., columns=...)` is enough to read rows that use the canonical column names.
    """

    model_config = ConfigDict(frozen=True)

    calendar: Calendar
    columns: tuple[Column, ...] = ()  # the covariates; an append only adds categories, at the end
    shape: TableShape = "long"
    roles: StoredRoles = StoredRoles()
    options: ReadOptions = ReadOptions()  # as they were given
    date_order: DateOrder | None = None  # as inferred from the file
    decimal: DecimalMark | None = None
    separator: str | None = None
    encoding: str | None = None  # unless Unicode; an append may be too short to detect it
    constants: dict[str, str] = {}  # columns left out for having one value, which appends may not change
    sole_id: str | None = None  # the series that rows without an id belong to
    lone_position: int | None = None  # while there is one time only, and the frequency is a guess
    snap: Snap | None = None  # how times off the grid, like a month's last trading day, find their period
    covered: int | None = None  # for sums and zero fill: the last position that any upload has reached
    unfinished: int | None = None  # for sums: the position of a partial last period
    quiet_seconds: int | None = None  # for sums: the longest gap between a full period's last row and its end

    @property
    def fills_zeros(self) -> bool:
        """Whether a period without a row is zero rather than missing."""
        return self.options.fill == "zero" or (self.options.fill is None and self.sums)

    @property
    def sums(self) -> bool:
        """Whether more rows for a stored period can be added to its value."""
        return self.options.sums
