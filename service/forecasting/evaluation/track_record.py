"""The track record: issued forecasts beside their actuals, scored on request so that a correction counts at once."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from tempocast.models.data.series import Floats, Integers, Series
from tempocast.models.evaluation import metrics
from tempocast.models.evaluation.baseline import RollingNaive, mase_scale, naive_period
from tempocast.models.evaluation.metrics import ErrorSums
from tempocast.models.forecast import LEVELS, Forecast
from tempocast.service.batching import batches, blocks
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.datasets.crud import no_such_series, pick
from tempocast.service.forecasting.evaluation import reports
from tempocast.service.forecasting.evaluation.reports import Ranking, SeriesMetrics, Summary, Window
from tempocast.service.forecasting.forecast_writer import STEP_BYTES, from_stored, to_stored
from tempocast.service.forecasting.schemas import Ids, Page
from tempocast.service.forecasting.serving import predict
from tempocast.service.forecasting.serving.results import QuantileQuery
from tempocast.service.forecasting.time_range import TimeRange
from tempocast.service.store import forecast_log
from tempocast.service.store.catalog import SeriesEntry
from tempocast.service.store.rows import LoggedForecastRow

PAGE_STEPS = 2**14  # of one series' forecasts at a time
ROW_CELLS = 32  # what a fetched row takes beside its numbers


class VersionFilter(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: int | None = Field(None, ge=1, lt=2**31, description="Only this version's. The default is all.")


class LogQuery(TimeRange, VersionFilter):
    series: Ids = []


class IssuedQuery(QuantileQuery, LogQuery):
    pass


class AnomalyQuery(LogQuery):
    coverage: float = Field(0.98, gt=0, le=0.98, description="Of the interval. The rest is the share of false alarms.")


class _Page(NamedTuple):
    """Some forecasts of one series. Shorter ones are padded with NaN."""

    origins: Integers
    versions: Integers
    forecast: Forecast  # with origins in the place of series
    actual: Floats  # (origin, step), NaN where there is none, or no forecast

    @classmethod
    def of(cls, series: Series, rows: Sequence[LoggedForecastRow]) -> "_Page":
        size, blank = max(len(row.cells) for row in rows), to_stored(np.full(1 + len(LEVELS), np.nan))
        cells = b"".join(row.cells + blank * ((size - len(row.cells)) // STEP_BYTES) for row in rows)
        forecast = Forecast(from_stored(cells).reshape(len(rows), size // STEP_BYTES, -1))
        origins = [row.origin for row in rows]
        actual = np.where(np.isnan(forecast.mean), np.nan, metrics.actuals(series, origins, size // STEP_BYTES))
        return cls(np.array(origins), np.array([row.version for row in rows]), forecast, actual)


class _SeriesLog(NamedTuple):
    name: str
    series: Series
    steps: int  # of its longest forecast
    pages: Iterator[_Page]  # earliest first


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

    def records(self, asked: Sequence[str] = ()) -> Iterator[_SeriesLog]:
        """In memory that depends on neither the horizon nor the number of origins."""
        entries, unknown = pick(self._connection, self._dataset, asked)
        if unknown:
            raise no_such_series(self._dataset, unknown)
        for some in batches(entries):
            yield from self._records(some)

    def _records(self, entries: Sequence[SeriesEntry]) -> Iterator[_SeriesLog]:
        """Series whose forecasts fit one page are fetched together, and the others page by page."""
        log, schema = (self._connection, self._version.model_id, self._scope), loaders.schema(self._dataset)
        sizes = forecast_log.sizes(*log, [entry.name for entry in entries])
        page_sizes = {name: max(PAGE_STEPS * STEP_BYTES // size, 1) for name, (_, size) in sizes.items()}
        cells = {name: n * (size // 8 + ROW_CELLS) for name, (n, size) in sizes.items() if n <= page_sizes[name]}
        for block in blocks((entry for entry in entries if entry.name in sizes), lambda e: cells.get(e.name, 0)):
            fetched = defaultdict(list)
            for row in forecast_log.read(*log, [entry.name for entry in block if entry.name in cells]):
                fetched[row.name].append(row)
            for entry, rows in loaders.whole(self._connection, self._dataset, block):
                name = entry.name
                pages: Iterable[list[LoggedForecastRow]] = (
                    [fetched.pop(name)] if name in cells else forecast_log.pages(*log, name, size=page_sizes[name])
                )
                series = self.signature.align(loaders.without_partial_period(rows, entry.partial), schema.columns)
                yield _SeriesLog(name, series, sizes[name][1] // STEP_BYTES, map(partial(_Page.of, series), pages))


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
        names, period = [], naive_period(log.signature.calendar)

        def sums(record: _SeriesLog) -> ErrorSums:
            names.append(record.name)
            return _error_sums(record, period)

        whole = reports.joined(map(sums, log.records()))
    context.error_sums.put(log.stamp, (names, whole), 2 * whole.by_series.nbytes + whole.by_step.nbytes)
    return names, whole


def _error_sums(record: _SeriesLog, period: int) -> ErrorSums:
    """Seasonal naive forecasts from the same origins, and sees only the rows up to each."""
    series, naive, scale = record.series, None, None
    sums = np.zeros((1, record.steps, 2, metrics.PLAIN_TERMS))
    for page in record.pages:
        if scale is None:
            scale = mase_scale(series.y[: max(page.origins[0] + 1 - series.start, 0)], period)
        rows, steps = np.nonzero(~np.isnan(page.actual))
        if len(rows):
            scored = slice(rows[0], rows[-1] + 1), slice(steps.max() + 1)
            forecast, actual = Forecast(page.forecast.values[scored][None]), page.actual[scored][None]
            naive, origins = naive or RollingNaive(series.y, period), page.origins[scored[0]] - series.start
            baseline = naive.deciles(np.maximum(origins, 0), actual.shape[2])
            baseline[origins < 0] = np.nan  # a replacing upload has dropped the rows that it would need
            sums[:, scored[1]] += metrics.plain_sums(actual, forecast.mean, forecast.quantiles(), baseline[None])
    return metrics.scaled_sums(sums, np.array([scale]))


def as_issued(context: Context, name: str, query: IssuedQuery) -> Generator[pa.Table, None, None]:
    def windows(record: _SeriesLog) -> Iterator[Window]:
        for page in record.pages:
            means, quantiles = page.forecast.mean, page.forecast.quantiles(query.levels)
            for row, (origin, length) in enumerate(
                zip(page.origins.tolist(), np.isfinite(means).sum(axis=1), strict=True)
            ):
                first, stop = max(wanted.start - origin - 1, 0), min(wanted.stop - origin - 1, int(length))
                if first < stop:
                    at = row, slice(first, stop)
                    values = np.column_stack([np.full(stop - first, page.versions[row]), means[at], quantiles[at]])
                    yield Window(
                        record.name, origin, page.actual[at].copy(), values, first
                    )  # a view would keep the page

    with context.database.read() as connection:
        log = _LogReader(context, connection, name, query.version)
        wanted = query.positions(log.signature.calendar)
        found = (window for record in log.records(query.series) for window in windows(record))
        yield from reports.tables(log.signature.calendar, ["version", "mean", *map(str, query.levels)], found)


def anomalies(context: Context, name: str, query: AnomalyQuery) -> Generator[pa.Table, None, None]:
    """Each actual is held against the latest forecast that covered it."""
    levels = round((1 - query.coverage) / 2, 9), round((1 + query.coverage) / 2, 9)

    def windows(record: _SeriesLog) -> Iterator[Window]:
        series = record.series
        latest = np.full((len(series.y), 5), np.nan)  # for each row: origin, version, mean, lower and upper
        for page in record.pages:
            rows, steps = (index[::-1] for index in np.nonzero(~np.isnan(page.actual)))
            covered, last = np.unique(page.origins[rows] + 1 + steps - series.start, return_index=True)
            rows, forecast = rows[last], Forecast(page.forecast.values[rows[last], steps[last]])
            columns = page.origins[rows], page.versions[rows], forecast.mean, forecast.quantiles(levels)
            latest[covered] = np.column_stack(columns)
        for row in np.flatnonzero((series.y < latest[:, 3]) | (series.y > latest[:, 4])).tolist():
            if wanted.start <= (position := series.start + row) < wanted.stop:
                origin = int(latest[row, 0])
                yield Window(record.name, origin, series.y[[row]], latest[[row], 1:], position - origin - 1)

    with context.database.read() as connection:
        log = _LogReader(context, connection, name, query.version)
        wanted = query.positions(log.signature.calendar)
        found = (window for record in log.records(query.series) for window in windows(record))
        yield from reports.tables(log.signature.calendar, ["version", "mean", "lower", "upper"], found)
