"""A model's signature: the inputs that it takes and the steps that it gives. Callers need to know no more of it."""

from collections.abc import Sequence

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
    columns: tuple[Column, ...]  # the known ones first
    known: tuple[str, ...]  # the future covariates
    defaults: dict[str, float | str]  # what stands in for a known column's missing future
    exclude: tuple[str, ...]  # dates and flag columns, where the target is taken for a gap

    @property
    def known_columns(self) -> tuple[Column, ...]:
        return self.columns[: len(self.known)]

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

    def align(self, series: Series, columns: Sequence[Column]) -> Series:
        """A dataset's series with the model's columns, category codes and exclusions, as a forecaster takes it."""
        y = np.where(self._excluded(series, columns), np.nan, series.y) if self.exclude else series.y
        return Series(series.start, y, recode(series.covariates, columns, self.columns))

    def future(self, series: Series, origin: int, given: Series | None = None, stored: Series | None = None) -> Floats:
        """The known columns over the horizon, as (step, column), from aligned series.

        A value comes from the first of these that has it: `given`, `series`, `stored`, the defaults. Else it is NaN.
        """
        future = np.full((self.horizon, len(self.known)), np.nan)
        if not self.known:
            return future
        for source in filter(None, (stored, series, given)):
            values = source.window(origin + 1, origin + 1 + self.horizon).covariates[:, : len(self.known)]
            np.copyto(future, values, where=~np.isnan(values))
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
