"""A model's signature: the inputs that it takes and the steps that it gives. Callers need to know no more of it."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from tempocast.models.data import events
from tempocast.models.data.calendar import Calendar
from tempocast.models.data.categories import recode
from tempocast.models.data.series import Column, Floats, Series
from tempocast.models.settings import DATES

LAST = "last"  # the default that carries a column's latest value forward
UNSET = {"", "0", "-", "f", "false", "n", "no", "none", "off"}  # in a flag column of text


class Signature(BaseModel):
    model_config = ConfigDict(frozen=True)

    calendar: Calendar
    horizon: int
    columns: tuple[Column, ...]  # the known ones first, then those with a lead
    known: tuple[str, ...]  # the future covariates
    defaults: dict[str, float | str]  # what stands in for a known column's missing future
    leads: dict[str, int] = {}  # past covariates that are published sooner than the target, and by how many steps
    leaders: tuple[str, ...] = ()  # series whose past helps to forecast others
    exclude: tuple[str, ...]  # dates and flag columns, where the target is taken for a gap

    @property
    def known_columns(self) -> tuple[Column, ...]:
        return self.columns[: len(self.known)]

    @property
    def future_width(self) -> int:
        """How many of the first columns have values after the origin."""
        return len(self.known) + len(self.leads)

    def mismatch(self, calendar: Calendar, columns: Sequence[Column]) -> str | None:
        """Why the model cannot forecast from such rows, if it cannot."""
        if calendar != self.calendar:
            was, now = (f"{each.freq} in {each.timezone or 'no zone'}" for each in (self.calendar, calendar))
            return f"it was trained on another calendar ({was}, and the rows are {now})"
        is_number = {column.name: column.categories is None for column in columns}
        for column in self.columns:
            if column.name in self.known and column.name not in is_number:
                return f"it needs the column {column.name!r}"
            if is_number.get(column.name, column.categories is None) != (column.categories is None):
                return f"it needs {'numbers' if column.categories is None else 'categories'} in {column.name!r}"
        return None

    def align(self, series: Series, columns: Sequence[Column], others: Mapping[str, Series] | None = None) -> Series:
        """A dataset's series with the model's columns, category codes and exclusions, as a forecaster takes it.

        The targets of the `leaders` follow as further columns. They come from `others`, and are blank without them.
        """
        y = np.where(self._excluded(series, columns), np.nan, series.y) if self.exclude else series.y
        covariates = recode(series.covariates, columns, self.columns)
        for name in self.leaders:
            leader = others.get(name) if others else None
            values = leader.window(series.start, series.stop).y if leader else np.full(len(y), np.nan)
            covariates = np.column_stack([covariates, values])
        return Series(series.start, y, covariates, series.name)

    def align_all(self, series: Sequence[Series], columns: Sequence[Column]) -> list[Series]:
        """Where the leaders are among the series."""
        others = {one.name: one for one in series if one.name in self.leaders}
        return [self.align(one, columns, others) for one in series]

    def future(self, series: Series, origin: int, given: Series | None = None, stored: Series | None = None) -> Floats:
        """The known columns, and those with a lead, over the horizon, as (step, column), from aligned series.

        A value comes from the first of these that has it: `given`, `series`, `stored`, the defaults. Else it is NaN.
        """
        future = np.full((self.horizon, self.future_width), np.nan)
        if not self.future_width:
            return future
        for source in filter(None, (stored, series, given)):
            values = source.window(origin + 1, origin + 1 + self.horizon).covariates[:, : self.future_width]
            np.copyto(future, values, where=~np.isnan(values))
        for place, column in enumerate(self.columns[len(self.known) : self.future_width], len(self.known)):
            future[self.leads[column.name] :, place] = np.nan  # or a backtest would see what had not been published
        for place, column in enumerate(self.known_columns):
            default, values = self.defaults.get(column.name), future[:, place]
            if default is None or not (blank := np.isnan(values)).any():
                continue
            if default == LAST:
                past = series.covariates[: max(origin + 1 - series.start, 0), place]
                seen = np.concatenate([[np.nan], past[~np.isnan(past)]])
                values[:] = np.append(seen[-1], values[~blank])[(~blank).cumsum()]
            else:
                values[blank] = column.code(default) if isinstance(default, str) else default
        return future

    def _excluded(self, series: Series, columns: Sequence[Column]) -> NDArray[np.bool_]:
        excluded = np.zeros(len(series.y), bool)
        if ranges := tuple(filter(DATES.fullmatch, self.exclude)):
            excluded |= events.within(self.calendar, ranges, np.arange(series.start, series.stop))
        for column, values in zip(columns, series.covariates.T, strict=True):
            if column.name in self.exclude:
                unset = [code for code, text in enumerate(column.categories or ["0"]) if text.strip().lower() in UNSET]
                excluded |= ~np.isnan(values) & ~np.isin(values, unset)
        return excluded
