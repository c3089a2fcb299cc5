"""Forecasting stored series from their cached states.

A cached state is keyed by the series' `corrected` stamp. While that stands, no row up to the series' origin has
changed, so the state needs only the rows that came after it. After a correction the key is new, and the series replays.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from sqlalchemy import Connection

from tempocast.models.data.series import Floats, Series
from tempocast.service.batching import batches, blocks
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.serving import future_defaults
from tempocast.service.forecasting.serving.results import ForecastBatch
from tempocast.service.store.catalog import SeriesEntry
from tempocast.service.store.chunks import Span
from tempocast.service.store.rows import DatasetRow, VersionRow

if TYPE_CHECKING:
    from tempocast.models.forecaster import Forecaster


class SeriesRequest(NamedTuple):
    entry: SeriesEntry
    last: int  # the position of the series' last value
    origin: int  # to forecast from: `last` or later


class _Task(NamedTuple):
    request: SeriesRequest
    future: Floats
    fed: int  # the last position that `state` has seen
    state: bytes | None


class Predictor:
    """One version over one snapshot of its dataset."""

    def __init__(self, context: Context, connection: Connection, version: VersionRow, dataset: DatasetRow) -> None:
        self._context, self._connection, self.version, self.dataset = context, connection, version, dataset
        self._columns = loaders.schema(dataset).columns
        self.defaults: future_defaults.Defaults = version.settings["defaults"]

    @cached_property
    def forecaster(self) -> "Forecaster":
        return loaders.forecaster(self._context, self._connection, self.version)

    def rows(self, spans: list[Span]) -> list[Series]:
        return [
            self.forecaster.adopt(one, self._columns) for one in loaders.rows(self._connection, self.dataset, spans)
        ]

    def forecast(
        self, outcome: ForecastBatch, requests: Sequence[SeriesRequest], futures: Mapping[str, Series]
    ) -> None:
        """`futures` holds values of known columns, by id, that come before the stored ones."""
        for some in batches(requests):
            tasks = [
                _Task(request, future, *self._cached(request))
                for request, future in zip(some, self.futures(some, futures), strict=True)
                if outcome.accepts(request.entry.name, request.origin, future)
            ]
            for block in blocks(tasks, self._cells):
                self._forecast(outcome, block)

    def _cells(self, task: _Task) -> int:
        return (task.request.origin - task.fed) * (1 + len(self._columns)) + self.forecaster.state_dtype.itemsize // 8

    def futures(self, requests: Sequence[SeriesRequest], given: Mapping[str, Series]) -> list[Floats]:
        """The known columns over each horizon: as given, else as stored, else by their defaults."""
        blueprint, future_of, futures = self.forecaster.blueprint, self.forecaster.future, []
        if not blueprint.known:
            return [np.empty((blueprint.horizon, 0))] * len(requests)
        for (entry, _, origin), rows in zip(requests, self.ahead(requests, blueprint.horizon), strict=True):
            series = self.forecaster.adopt(rows, self._columns)
            if entry.name in given:
                values = future_of(given[entry.name], origin)
                np.copyto(future_of(series, origin), values, where=~np.isnan(values))  # a view of `series`
            series = future_defaults.filled(series, blueprint.columns, self.defaults, origin, blueprint.horizon)
            futures.append(future_of(series, origin))
        return futures

    def ahead(self, requests: Sequence[SeriesRequest], horizon: int) -> list[Series]:
        """The stored rows over each horizon, and as far back as a default of "last" must look."""
        carried = [self.defaults.get(column.name) == future_defaults.LAST for column in self._columns]
        spans = [Span(e.number, last if any(carried) else at + 1, at + 1 + horizon) for e, last, at in requests]
        found = loaders.rows(self._connection, self.dataset, spans)
        for index, (request, span) in enumerate(zip(requests, spans, strict=True)):
            if any(carried) and np.isnan(found[index].covariates[0, carried]).any():
                (found[index],) = loaders.rows(
                    self._connection, self.dataset, [span._replace(start=request.entry.start)]
                )
        return found

    def _key(self, entry: SeriesEntry) -> tuple[int, ...]:
        return self.version.id, self.dataset.generation_id, entry.number, entry.corrected

    def _cached(self, request: SeriesRequest) -> tuple[int, bytes | None]:
        cached = self._context.states.get(self._key(request.entry))
        # A request with a later snapshot may have taken the state past this one's rows.
        return cached if cached and cached[0] <= request.last else (request.entry.start - 1, None)

    def _forecast(self, outcome: ForecastBatch, tasks: list[_Task]) -> None:
        forecaster, requests = self.forecaster, [task.request for task in tasks]
        empty = forecaster.empty(1).tobytes()
        states = np.frombuffer(b"".join(task.state or empty for task in tasks), forecaster.state_dtype)
        rows = self.rows([Span(task.request.entry.number, task.fed + 1, task.request.origin + 1) for task in tasks])
        pairs = list(zip(rows, requests, strict=True))
        states = forecaster.advance(states, [one.window(one.start, request.last + 1) for one, request in pairs])
        for task, state in zip(tasks, states, strict=True):
            if task.fed < task.request.last:
                cached = task.request.last, state.tobytes()
                self._context.states.put(self._key(task.request.entry), cached, states.itemsize)
        if any(request.last < request.origin for request in requests):  # gaps that later rows may fill: never cached
            states = forecaster.advance(states, [one.window(request.last + 1, one.stop) for one, request in pairs])
        origins = [request.origin for request in requests]
        forecast = forecaster.predict(states, np.array(origins), np.stack([task.future for task in tasks]))
        outcome.add([request.entry.name for request in requests], origins, forecast)
