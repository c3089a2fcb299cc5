"""What a dataset remembers of its first file, so that later rows are read the same way."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import Column
from tempocast.service.ingest.options import DateOrder, Decimal, ReadOptions

ID, TIME, TARGET = "unique_id", "ds", "y"

Shape = Literal["long", "column_per_series", "column_per_period"]
Snap = Literal["within", "nearest"]


class Roles(BaseModel):
    """The source columns, by the part that they play."""

    model_config = ConfigDict(frozen=True)

    time: tuple[str, ...] = (TIME,)
    id: tuple[str, ...] = (ID,)
    target: tuple[str, ...] = (TARGET,)  # each of several is a series of its own
    ignored: tuple[str, ...] = ()


class DatasetSchema(BaseModel):
    """`Layout(calendar=..., columns=...)` is enough to read rows that use the canonical names."""

    model_config = ConfigDict(frozen=True)

    calendar: Calendar
    columns: tuple[Column, ...] = ()  # the covariates; an append only adds categories, at the end
    shape: Shape = "long"
    roles: Roles = Roles()
    options: ReadOptions = ReadOptions()  # as they were given
    date_order: DateOrder | None = None  # as the file settled it
    decimal: Decimal | None = None
    separator: str | None = None
    encoding: str | None = None  # unless Unicode; a few more rows are too little to tell it by
    constants: dict[str, str] = {}  # columns left out for having one value, which more rows may not change
    sole_id: str | None = None  # the series that rows without an id belong to
    lone_position: int | None = None  # while there is one time only, and the frequency is a guess
    snap: Snap | None = None  # how times off the grid, like a month's last trading day, find their period
    covered: int | None = None  # when empty periods are zeros: the last position that any upload has reached
    unfinished: int | None = None  # the position of a last sum whose period the rows cover only in part
    quiet_seconds: int | None = None  # for sums: the longest that a finished period went without a row at its end

    @property
    def end(self) -> tuple[int | None, int | None]:
        return self.covered, self.unfinished

    @property
    def fills_zeros(self) -> bool:
        return self.options.fill == "zero" or (self.options.fill is None and self.sums)

    @property
    def sums(self) -> bool:
        """Whether more rows for a stored period can be added to its value."""
        return self.options.aggregate in ("sum", "count")
