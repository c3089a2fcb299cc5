"""Forecasting stored series incrementally: a cached state takes in only the rows that have come since."""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from tempocast.models.data.series import Floats, Series
from tempocast.models.forecaster import Forecaster
from tempocast.models.signature import LAST
from tempocast.service.batching import batches, blocks
from tempocast.service.errors import ConflictError
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.forecast_writer import ForecastSource
from tempocast.service.forecasting.serving.freshness import Freshness
from tempocast.service.forecasting.serving.results import ForecastBatch
from tempocast.service.store import catalog, datasets
from tempocast.service.store.catalog import SeriesEntry
from tempocast.service.store.chunks import Span
from tempocast.service.store.rows import VersionRow

may_run_foundation = ContextVar("may_run_foundation", default=True)  # false in threads that other requests need


class NeedsFoundationError(Exception):
    """The work needs a foundation model, which this thread may not run. It has changed nothing yet."""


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
    """One version over one snapshot of its dataset. It refuses a dataset that the version cannot use."""

    def __init__(self, context: Context, connection: Connection, model: str, version: VersionRow) -> None:
        self._context, self._connection, self.model, self.version = context, connection, model, version
        self.dataset, self.card = datasets.get(connection, version.dataset), loaders.card(context, connection, version)
        self.signature, self.columns = self.card.signature, loaders.schema(self.dataset).columns
        self._forecaster: Forecaster | None = None
        self.source = ForecastSource(version.id, self.dataset.generation_id, self.signature.calendar)
        leaders = catalog.named(connection, self.dataset.generation_id, self.signature.leaders)
        self.freshness = Freshness(self.signature, self.dataset, leaders)
        if reason := loaders.mismatch(self.card, self.dataset):
            raise ConflictError(
                f"Version {version.number} cannot use dataset {version.dataset!r} as it is now: {reason}. "
                f"POST /v1/models/{model}/train trains one that can."
            )

    @property  # before Python 3.12, `cached_property` would make all models wait while one loads
    def forecaster(self) -> Forecaster:
        if self.card.config.foundation and not may_run_foundation.get():
            raise NeedsFoundationError
        self._forecaster = self._forecaster or loaders.forecaster(self._context, self._connection, self.version)
        return self._forecaster

    def rows(self, wanted: Sequence[tuple[SeriesEntry, int, int]]) -> list[Series]:
        """Each series from a start to a stop, as the forecaster takes it."""
        found = loaders.rows(self._connection, self.dataset, [Span(entry.number, *span) for entry, *span in wanted])
        leaders = self.leader_rows(min(one.start for one in found), max(one.stop for one in found)) if found else {}
        pairs = zip(wanted, found, strict=True)
        return [
            self.signature.align(loaders.named(one, entry.name), self.columns, leaders) for (entry, *_), one in pairs
        ]

    def leader_rows(self, start: int, stop: int) -> dict[str, Series]:
        entries = [entry for entry in self.freshness.leaders if entry.origin is not None]
        # Up to its last value, which leaves out a period that is still under way.
        spans = [
            Span(e.number, max(start, e.start), max(min(stop, (e.origin or 0) + 1), start, e.start)) for e in entries
        ]
        found = loaders.rows(self._connection, self.dataset, spans) if entries else []
        return {entry.name: rows for entry, rows in zip(entries, found, strict=True)}

    def forecast(self, batch: ForecastBatch, requests: Sequence[SeriesRequest], given: Mapping[str, Series]) -> None:
        """`given` holds values of known columns, by id, that come before the stored ones."""
        for some in batches(requests):
            tasks = [
                _Task(request, future, *self._cached(request))
                for request, future in zip(some, self.futures(some, given), strict=True)
                if batch.accepts(request.entry.name, request.origin, future)
            ]
            for block in blocks(tasks, self._cells):
                self._forecast(batch, block)

    def futures(self, requests: Sequence[SeriesRequest], given: Mapping[str, Series]) -> list[Floats]:
        """The known columns over each request's horizon."""
        signature = self.signature
        if not signature.future_width:
            return [np.empty((signature.horizon, 0))] * len(requests)
        return [
            signature.future(signature.align(rows, self.columns), origin, given.get(entry.name))
            for (entry, _, origin), rows in zip(requests, self.future_rows(requests), strict=True)
        ]

    def future_rows(self, requests: Sequence[SeriesRequest]) -> list[Series]:
        """The stored rows over each horizon, and as far back as a default of "last" must look."""
        carried = [self.signature.defaults.get(column.name) == LAST for column in self.columns]
        horizon, looks_back = self.signature.horizon, any(carried)
        spans = [Span(e.number, last if looks_back else at + 1, at + 1 + horizon) for e, last, at in requests]
        found = loaders.rows(self._connection, self.dataset, spans)
        for index, (request, span) in enumerate(zip(requests, spans, strict=True)):
            if looks_back and np.isnan(found[index].covariates[0, carried]).any():
                whole = span._replace(start=request.entry.start)
                (found[index],) = loaders.rows(self._connection, self.dataset, [whole])
        return found

    def _cells(self, task: _Task) -> int:
        return (task.request.origin - task.fed) * (1 + len(self.columns)) + self.forecaster.state_dtype.itemsize // 8

    def _key(self, entry: SeriesEntry) -> tuple[int, ...]:
        """After a correction the key is new, so the series is replayed."""
        return self.version.id, self.dataset.generation_id, *self.freshness.last_writes(entry).state

    def _cached(self, request: SeriesRequest) -> tuple[int, bytes | None]:
        cached = self._context.states.get(self._key(request.entry))
        # A request with a later snapshot may have taken the state past this one's rows.
        return cached if cached and cached[0] <= request.last else (request.entry.start - 1, None)

    def _forecast(self, batch: ForecastBatch, tasks: list[_Task]) -> None:
        forecaster, requests = self.forecaster, [task.request for task in tasks]
        empty = forecaster.empty(1).tobytes()
        states = np.frombuffer(b"".join(task.state or empty for task in tasks), forecaster.state_dtype)
        rows = self.rows([(task.request.entry, task.fed + 1, task.request.origin + 1) for task in tasks])
        pairs = [  # a series that is behind the common origin may end in part of a sum
            (loaders.without_partial_period(one, request.entry.partial), request)
            for one, request in zip(rows, requests, strict=True)
        ]
        states = forecaster.advance(states, [one.until(request.last) for one, request in pairs])
        for task, state in zip(tasks, states, strict=True):
            if task.fed < task.request.last and self.freshness.is_settled(task.request.last):
                cached = task.request.last, state.tobytes()
                self._context.states.put(self._key(task.request.entry), cached, states.itemsize)
        if any(request.last < request.origin for request in requests):  # gaps that later rows may fill: never cached
            states = forecaster.advance(states, [one.window(request.last + 1, one.stop) for one, request in pairs])
        origins = [request.origin for request in requests]
        forecast = forecaster.predict(states, np.array(origins), np.stack([task.future for task in tasks]))
        batch.add([request.entry.name for request in requests], origins, forecast)
