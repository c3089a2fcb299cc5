"""History and forecast as one flat table."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
from pydantic import Field
from sqlalchemy import Connection

from tempocast.models.data.series import ID, Column, Series
from tempocast.models.forecast import Forecast
from tempocast.service import export
from tempocast.service.batching import blocks
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.datasets import id_columns
from tempocast.service.forecasting.serving import predict
from tempocast.service.forecasting.serving.predict import ForecastQuery, ForecastResult, ResolvedQuery
from tempocast.service.forecasting.serving.results import ForecastBatch
from tempocast.service.forecasting.time_range import TimeRange
from tempocast.service.store.catalog import SeriesEntry
from tempocast.service.store.chunks import Span


class HistoryQuery(TimeRange, ForecastQuery):
    history: bool = Field(True, description="False leaves out the rows of the past.")
    past: int | None = Field(
        None, ge=1, lt=2**31, description="At most so many of each series' latest steps of history."
    )


def table(
    context: Context, name: str, query: HistoryQuery, tell: Callable[[ForecastResult], None]
) -> Generator[pa.Table, None, None]:
    """At least one block, all from one snapshot. `tell` is called before the first."""
    with context.database.read() as connection:
        predictor = predict.open_predictor(context, connection, name, query.version)
        resolved = predict.resolve(context, connection, predictor, query)
        result = predict.gather(context, connection, resolved, {})
        tell(result)
        ids = id_columns.columns(connection, resolved.predictor.dataset, resolved.entries)
        sources = {column: pa.array(values, pa.string()) for column, values in ids.items()}
        places = {entry.name: place for place, entry in enumerate(resolved.entries)}
        columns = [Column(column) for column in ("mean", *map(str, query.levels))]
        rows = _rows(connection, resolved, result.batch, query)
        for block in export.observations(result.batch.signature.calendar, columns, rows):
            if sources:
                names = block[ID].combine_chunks().dictionary_encode()
                which = pa.array([places[each] for each in names.dictionary.to_pylist()], pa.int64()).take(
                    names.indices
                )
                for place, (column, values) in enumerate(sources.items(), 1):
                    block = block.add_column(
                        place, id_columns.unique_name(column, block.column_names), values.take(which)
                    )
            yield block


def _rows(
    connection: Connection, resolved: ResolvedQuery, batch: ForecastBatch, query: HistoryQuery
) -> Iterator[tuple[str, Series]]:
    """Each series' past, then its forecast, whose mean and quantiles travel as covariates."""
    wanted, levels, dataset = query.positions(batch.signature.calendar), query.levels, resolved.predictor.dataset

    def past(entry: SeriesEntry) -> Span:
        start = max(entry.start, wanted.start)
        stop = min(entry.origin + 1, wanted.stop) if query.history and entry.origin is not None else start
        start = max(start, stop - query.past) if query.past else start
        return Span(entry.number, start, max(start, stop))

    width, blank = 1 + len(loaders.schema(dataset).columns), np.full(batch.horizon, np.nan)
    spans = ((entry.name, past(entry)) for entry in resolved.entries)
    for block in blocks(spans, lambda item: (item[1].stop - item[1].start) * width):
        histories = loaders.rows(connection, dataset, [span for _, span in block])
        for (name, _), history in zip(block, histories, strict=True):
            yield name, replace(history, covariates=np.broadcast_to(np.nan, (len(history.y), 1 + len(levels))))
            if name in batch.served:
                origin, forecast = batch.served[name][0], Forecast(batch.served[name][1])
                values = np.column_stack([forecast.mean, forecast.quantiles(levels)])
                ahead = Series(origin + 1, blank[: len(values)], values)
                yield name, ahead.window(max(ahead.start, wanted.start), min(ahead.stop, wanted.stop))
