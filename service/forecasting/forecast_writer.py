"""Writing forecasts to the forecast cache, for the next request, and to the forecast log, as the record of them."""

import logging
import threading
from collections import defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from sqlalchemy.exc import SQLAlchemyError

from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import Floats
from tempocast.models.forecast import LEVELS
from tempocast.service.batching import blocks
from tempocast.service.errors import cause
from tempocast.service.store import forecast_cache, forecast_log
from tempocast.service.store.catalog import SeriesEntry
from tempocast.service.store.database import Database

GATHER_SECONDS = 0.25
STEP_BYTES = 8 * (1 + len(LEVELS))  # of a stored forecast

log = logging.getLogger(__name__)


class ForecastSource(NamedTuple):
    version_id: int
    generation_id: int
    calendar: Calendar


class SeriesForecast(NamedTuple):
    entry: SeriesEntry
    revision: int  # of the last write that it depends on
    origin: int
    values: Floats


def to_stored(values: Floats) -> bytes:
    return values.astype("<f8", copy=False).tobytes()


def from_stored(cells: bytes) -> Floats:
    return np.frombuffer(cells, "<f8").reshape(-1, 1 + len(LEVELS))


class ForecastWriter:
    def __init__(self, database: Database, stopping: threading.Event) -> None:
        self._database, self._stopping = database, stopping
        self._thread = ThreadPoolExecutor(1, "forecast-writer")
        self._pending: deque[tuple[ForecastSource, list[SeriesForecast]]] = deque()

    def write(self, source: ForecastSource, forecasts: list[SeriesForecast]) -> None:
        for block in blocks(forecasts, lambda each: each.values.size):
            rows = [(each, to_stored(each.values)) for each in block]
            logged = [(each.entry.name, each.origin, cells) for each, cells in rows]
            latest = {each.entry.number: (each.revision, cells) for each, cells in rows}
            with self._database.write() as connection:
                forecast_log.add(connection, source.version_id, source.calendar.key, logged)
                forecast_cache.put(connection, source.version_id, source.generation_id, latest)

    def write_soon(self, source: ForecastSource, forecasts: list[SeriesForecast]) -> None:
        """After the answer, in one commit with those of the next moment: a commit for each would hold up appends."""
        self._pending.append((source, forecasts))
        self._thread.submit(self._write_pending)

    def _write_pending(self) -> None:
        if not self._pending:
            return
        self._stopping.wait(GATHER_SECONDS)
        by_source: dict[ForecastSource, list[SeriesForecast]] = defaultdict(list)
        while self._pending:
            source, forecasts = self._pending.popleft()
            by_source[source] += forecasts
        for source, forecasts in by_source.items():
            try:
                self.write(source, forecasts)
            except SQLAlchemyError as error:
                log.warning("Forecasts were not stored, and will be computed again: %s", cause(error))
