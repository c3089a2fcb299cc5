"""Storing forecasts, both for the next request and as the record of what was issued."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy.exc import SQLAlchemyError

from tempocast.models.data.series import Floats
from tempocast.service.batching import blocks
from tempocast.service.errors import cause
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.serving.results import ForecastBatch, to_stored
from tempocast.service.store import forecast_cache, forecast_log
from tempocast.service.store.catalog import SeriesEntry

GATHER_SECONDS = 0.25

log = logging.getLogger(__name__)


class Source(NamedTuple):
    version_id: int
    generation_id: int
    calendar: str


class Made(NamedTuple):
    entry: SeriesEntry
    origin: int
    values: Floats


def store(
    context: Context, version_id: int, generation_id: int, entries: Sequence[SeriesEntry], outcome: ForecastBatch
) -> None:
    _write(context, *_parcel(version_id, generation_id, entries, outcome))


def store_soon(
    context: Context, version_id: int, generation_id: int, entries: Sequence[SeriesEntry], outcome: ForecastBatch
) -> None:
    """After the answer, in one commit with those of the next moment: a commit for each would hold up appends."""
    context.unstored.append(_parcel(version_id, generation_id, entries, outcome))
    context.background.submit(_write_unstored, context)


def _parcel(
    version_id: int, generation_id: int, entries: Sequence[SeriesEntry], outcome: ForecastBatch
) -> tuple[Source, list[Made]]:
    source = Source(version_id, generation_id, outcome.blueprint.calendar.key)
    return source, [Made(entry, *outcome.served[entry.name]) for entry in entries]


def _write_unstored(context: Context) -> None:
    if not context.unstored:
        return
    context.stopping.wait(GATHER_SECONDS)
    gathered: dict[Source, list[Made]] = defaultdict(list)
    while context.unstored:
        source, made = context.unstored.popleft()
        gathered[source] += made
    for source, made in gathered.items():
        try:
            _write(context, source, made)
        except SQLAlchemyError as error:
            log.warning("Forecasts were not stored, and will be computed again: %s", cause(error))


def _write(context: Context, source: Source, made: list[Made]) -> None:
    for block in blocks(made, lambda each: each.values.size):
        rows = [(entry, origin, to_stored(values)) for entry, origin, values in block]
        record = [(entry.name, origin, cells) for entry, origin, cells in rows]
        latest = {entry.number: (entry, cells) for entry, _, cells in rows}
        with context.database.write() as connection:
            forecast_log.add(connection, source.version_id, source.calendar, record)
            forecast_cache.put(connection, source.version_id, source.generation_id, list(latest.values()))
