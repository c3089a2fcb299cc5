"""Issued forecasts beside what happened. They are scored when asked for, so a corrected actual counts at once."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from tempocast.models import covariates, measures
from tempocast.models.forecast import Forecast
from tempocast.models.measures import Tallies
from tempocast.models.series import Floats, Series
from tempocast.service.forecasting import cells, forecasts, scoring, stored
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.datasets import no_such_series, pick
from tempocast.service.forecasting.forecasts import Selection
from tempocast.service.forecasting.outcome import Quantiles, from_stored
from tempocast.service.forecasting.ranges import TimeRange
from tempocast.service.forecasting.scoring import Ranking, SeriesMeasures, Summary, Window
from tempocast.service.forecasting.views import Ids, Page
from tempocast.service.store import issued
from tempocast.service.store.database import batches

SERIES_AT_ONCE = 100  # each may have a forecast from hundreds of origins


class Issuer(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: int | None = Field(None, ge=1, lt=2**31, description="Only this version's. The default is all.")


class Extract(TimeRange, Issuer):
    series: Ids = []


class IssuedQuery(Quantiles, Extract):
    pass


class AnomalyQuery(Extract):
    coverage: float = Field(0.98, gt=0, le=0.98, description="Of the interval. The rest is the share of false alarms.")


class _Record(NamedTuple):
    """A series and its forecasts, earliest first. Shorter horizons are padded with NaN."""

    name: str
    series: Series
    origins: list[int]
    versions: list[int]
    forecast: Forecast  # with origins in the place of series

    @property
    def actual(self) -> Floats:
        actual = measures.actuals(self.series, self.origins, self.forecast.mean.shape[1])
        return np.where(np.isnan(self.forecast.mean), np.nan, actual)


class _Ledger:
    """One snapshot of what a model has issued on the dataset that it now serves from."""

    def __init__(self, context: Context, connection: Connection, name: str, number: int | None) -> None:
        stream = forecasts.open_stream(context, connection, name, Selection())
        self._connection, self._version, self._dataset = connection, stream.version, stream.dataset
        self.blueprint = forecasts.usable_blueprint(context, connection, name, stream)
        self._scope = issued.scope(stream.version, repr(self.blueprint.calendar), number)
        self.stamp = stream.version.id, stream.dataset.revision, number, issued.stamp(connection, self._scope)

    def blocks(self, asked: Sequence[str] = ()) -> Iterator[list[_Record]]:
        (entries, unknown), layout = pick(self._connection, self._dataset, asked), stored.layout(self._dataset)
        if unknown:
            raise no_such_series(self._dataset, unknown)
        for some in batches(entries, SERIES_AT_ONCE):
            found, block = defaultdict(list), []
            for row in issued.read(self._connection, self._version.model_id, self._scope, [e.name for e in some]):
                found[row.name].append((row.origin, row.version, from_stored(row.cells)))
            for entry, rows in stored.whole(self._connection, self._dataset, [e for e in some if e.name in found]):
                origins, versions, grids = zip(*found[entry.name], strict=True)
                values = np.full((len(grids), *max(grid.shape for grid in grids)), np.nan)
                for padded, grid in zip(values, grids, strict=True):
                    padded[: len(grid)] = grid
                series = covariates.adopt(cells.finished(rows, layout), layout.columns, self.blueprint)
                block.append(_Record(entry.name, series, list(origins), list(versions), Forecast(values)))
            yield block

    def records(self, asked: Sequence[str]) -> Iterator[_Record]:
        return (record for block in self.blocks(asked) for record in block)


def summary(context: Context, name: str, number: int | None) -> Summary:
    return scoring.summary(_scored(context, name, number)[1])


def by_series(context: Context, name: str, number: int | None, ranking: Ranking) -> Page[SeriesMeasures]:
    names, tallies = _scored(context, name, number)
    return scoring.ranked(names, tallies.by_series, ranking)


def _scored(context: Context, name: str, number: int | None) -> tuple[list[str], Tallies]:
    with context.database.read() as connection:
        ledger = _Ledger(context, connection, name, number)
        if found := context.tallies.get(ledger.stamp):
            return found
        names, tallies = [], []
        for block in ledger.blocks():
            by_shape = defaultdict(list)
            for record in block:
                by_shape[record.forecast.values.shape].append(record)
            for alike in by_shape.values():
                forecast = Forecast(np.stack([record.forecast.values for record in alike]))
                units = np.array([measures.unit(r.series, r.origins[0], ledger.blueprint.seasons) for r in alike])
                actual = np.stack([record.actual for record in alike])
                tallies.append(measures.tally(actual, units, forecast.mean, forecast.quantiles()))
                names += [record.name for record in alike]
    whole = scoring.joined(tallies)
    context.tallies.put(ledger.stamp, (names, whole), 2 * whole.by_series.nbytes + whole.by_step.nbytes)
    return names, whole


def as_issued(context: Context, name: str, query: IssuedQuery) -> Generator[pa.Table, None, None]:
    def windows(record: _Record) -> Iterator[Window]:
        forecasts = record.actual, record.forecast.mean, record.forecast.quantiles(query.levels)
        for origin, version, actual, mean, quantiles in zip(record.origins, record.versions, *forecasts, strict=True):
            steps = slice(
                max(wanted.start - origin - 1, 0), min(wanted.stop - origin - 1, int(np.isfinite(mean).sum()))
            )
            if steps.start < steps.stop:
                values = np.column_stack([np.full(len(mean), version), mean, quantiles])
                yield Window(record.name, origin, actual[steps], values[steps], steps.start)

    with context.database.read() as connection:
        ledger = _Ledger(context, connection, name, query.version)
        wanted = query.positions(ledger.blueprint.calendar)
        found = (window for record in ledger.records(query.series) for window in windows(record))
        yield from scoring.tables(ledger.blueprint.calendar, ["version", "mean", *map(str, query.levels)], found)


def anomalies(context: Context, name: str, query: AnomalyQuery) -> Generator[pa.Table, None, None]:
    """Each actual is held against the latest forecast that covered it."""
    levels = round((1 - query.coverage) / 2, 9), round((1 + query.coverage) / 2, 9)

    def windows(record: _Record) -> Iterator[Window]:
        actual, bounds = record.actual, record.forecast.quantiles(levels)
        rows, steps = (index[::-1] for index in np.nonzero(~np.isnan(actual)))
        positions, latest = np.unique(np.array(record.origins)[rows] + 1 + steps, return_index=True)
        at = rows[latest], steps[latest]
        is_outside = (actual[at] < bounds[at][:, 0]) | (actual[at] > bounds[at][:, 1])
        listed = latest[is_outside & (positions >= wanted.start) & (positions < wanted.stop)]
        for row, step in zip(rows[listed].tolist(), steps[listed].tolist(), strict=True):
            values = np.array([[record.versions[row], record.forecast.mean[row, step], *bounds[row, step]]])
            yield Window(record.name, record.origins[row], actual[row, step, None], values, step)

    with context.database.read() as connection:
        ledger = _Ledger(context, connection, name, query.version)
        wanted = query.positions(ledger.blueprint.calendar)
        found = (window for record in ledger.records(query.series) for window in windows(record))
        yield from scoring.tables(ledger.blueprint.calendar, ["version", "mean", "lower", "upper"], found)
