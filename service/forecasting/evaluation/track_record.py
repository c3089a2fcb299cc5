"""The track record: issued forecasts beside their actuals, scored on request so that a correction counts at once."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from tempocast.models.data.series import Floats, Series
from tempocast.models.evaluation import metrics
from tempocast.models.evaluation.baseline import mase_scale, naive_period
from tempocast.models.evaluation.metrics import ErrorSums
from tempocast.models.forecast import Forecast
from tempocast.service.batching import batches
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.datasets.crud import no_such_series, pick
from tempocast.service.forecasting.evaluation import reports
from tempocast.service.forecasting.evaluation.reports import Ranking, SeriesMetrics, Summary, Window
from tempocast.service.forecasting.forecast_writer import from_stored
from tempocast.service.forecasting.schemas import Ids, Page
from tempocast.service.forecasting.serving import predict
from tempocast.service.forecasting.serving.results import QuantileQuery
from tempocast.service.forecasting.time_range import TimeRange
from tempocast.service.store import forecast_log

SERIES_AT_ONCE = 100  # each may have a forecast from hundreds of origins


class VersionFilter(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: int | None = Field(None, ge=1, lt=2**31, description="Only this version's. The default is all.")


class LogQuery(TimeRange, VersionFilter):
    series: Ids = []


class IssuedQuery(QuantileQuery, LogQuery):
    pass


class AnomalyQuery(LogQuery):
    coverage: float = Field(0.98, gt=0, le=0.98, description="Of the interval. The rest is the share of false alarms.")


class _SeriesLog(NamedTuple):
    """A series and its forecasts, earliest first. Shorter horizons are padded with NaN."""

    name: str
    series: Series
    origins: list[int]
    versions: list[int]
    forecast: Forecast  # with origins in the place of series

    @property
    def actual(self) -> Floats:
        actual = metrics.actuals(self.series, self.origins, self.forecast.mean.shape[1])
        return np.where(np.isnan(self.forecast.mean), np.nan, actual)


class _LogReader:
    """One snapshot of what a model has issued on the dataset that it now serves from."""

    def __init__(self, context: Context, connection: Connection, name: str, number: int | None) -> None:
        predictor = predict.open_predictor(context, connection, name, None)
        self._connection, self._version, self._dataset = connection, predictor.version, predictor.dataset
        self.signature = predictor.signature
        self._scope = forecast_log.scope(predictor.version, self.signature.calendar.key, number)
        self.stamp = (
            predictor.version.id,
            predictor.dataset.revision,
            number,
            forecast_log.stamp(connection, self._scope),
        )

    def blocks(self, asked: Sequence[str] = ()) -> Iterator[list[_SeriesLog]]:
        (entries, unknown), schema = pick(self._connection, self._dataset, asked), loaders.schema(self._dataset)
        if unknown:
            raise no_such_series(self._dataset, unknown)
        for some in batches(entries, SERIES_AT_ONCE):
            found, block = defaultdict(list), []
            for row in forecast_log.read(self._connection, self._version.model_id, self._scope, [e.name for e in some]):
                found[row.name].append((row.origin, row.version, from_stored(row.cells)))
            for entry, rows in loaders.whole(self._connection, self._dataset, [e for e in some if e.name in found]):
                origins, versions, grids = zip(*found[entry.name], strict=True)
                values = np.full((len(grids), *max(grid.shape for grid in grids)), np.nan)
                for padded, grid in zip(values, grids, strict=True):
                    padded[: len(grid)] = grid
                series = self.signature.align(loaders.without_partial_period(rows, schema), schema.columns)
                block.append(_SeriesLog(entry.name, series, list(origins), list(versions), Forecast(values)))
            yield block

    def records(self, asked: Sequence[str]) -> Iterator[_SeriesLog]:
        return (record for block in self.blocks(asked) for record in block)


def summary(context: Context, name: str, number: int | None) -> Summary:
    return reports.summary(_scored(context, name, number)[1])


def by_series(context: Context, name: str, number: int | None, ranking: Ranking) -> Page[SeriesMetrics]:
    names, sums = _scored(context, name, number)
    return reports.ranked(names, sums.by_series, ranking)


def _scored(context: Context, name: str, number: int | None) -> tuple[list[str], ErrorSums]:
    with context.database.read() as connection:
        log = _LogReader(context, connection, name, number)
        if found := context.error_sums.get(log.stamp):
            return found
        names, sums, period = [], [], naive_period(log.signature.calendar)
        for block in log.blocks():
            by_shape = defaultdict(list)
            for record in block:
                by_shape[record.forecast.values.shape].append(record)
            for alike in by_shape.values():
                forecast = Forecast(np.stack([record.forecast.values for record in alike]))
                scales = np.array([mase_scale(r.series.until(r.origins[0]).y, period) for r in alike])
                actual = np.stack([record.actual for record in alike])
                sums.append(metrics.error_sums(actual, scales, forecast.mean, forecast.quantiles()))
                names += [record.name for record in alike]
    whole = reports.joined(sums)
    context.error_sums.put(log.stamp, (names, whole), 2 * whole.by_series.nbytes + whole.by_step.nbytes)
    return names, whole


def as_issued(context: Context, name: str, query: IssuedQuery) -> Generator[pa.Table, None, None]:
    def windows(record: _SeriesLog) -> Iterator[Window]:
        forecasts = record.actual, record.forecast.mean, record.forecast.quantiles(query.levels)
        for origin, version, actual, mean, quantiles in zip(record.origins, record.versions, *forecasts, strict=True):
            steps = slice(
                max(wanted.start - origin - 1, 0), min(wanted.stop - origin - 1, int(np.isfinite(mean).sum()))
            )
            if steps.start < steps.stop:
                values = np.column_stack([np.full(len(mean), version), mean, quantiles])
                yield Window(record.name, origin, actual[steps], values[steps], steps.start)

    with context.database.read() as connection:
        log = _LogReader(context, connection, name, query.version)
        wanted = query.positions(log.signature.calendar)
        found = (window for record in log.records(query.series) for window in windows(record))
        yield from reports.tables(log.signature.calendar, ["version", "mean", *map(str, query.levels)], found)


def anomalies(context: Context, name: str, query: AnomalyQuery) -> Generator[pa.Table, None, None]:
    """Each actual is held against the latest forecast that covered it."""
    levels = round((1 - query.coverage) / 2, 9), round((1 + query.coverage) / 2, 9)

    def windows(record: _SeriesLog) -> Iterator[Window]:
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
        log = _LogReader(context, connection, name, query.version)
        wanted = query.positions(log.signature.calendar)
        found = (window for record in log.records(query.series) for window in windows(record))
        yield from reports.tables(log.signature.calendar, ["version", "mean", "lower", "upper"], found)
