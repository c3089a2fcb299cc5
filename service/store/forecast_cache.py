"""The forecast cache: a version's latest forecast of each series, valid until that series changes."""

from collections.abc import Iterator, Mapping

from sqlalchemy import Connection, bindparam, delete, select

from tempocast.service.batching import batches
from tempocast.service.store.database import upsert
from tempocast.service.store.tables import forecast_cache, versions

_read = select(forecast_cache.c.number, forecast_cache.c.revision, forecast_cache.c.cells).where(
    forecast_cache.c.version_id == bindparam("version_id"),
    forecast_cache.c.generation_id == bindparam("generation_id"),
    forecast_cache.c.number.in_(bindparam("numbers", expanding=True)),
)


def fresh(
    connection: Connection, version_id: int, generation_id: int, revisions: Mapping[int, int]
) -> Iterator[tuple[int, bytes]]:
    """The number and forecast of each series whose forecast was stored at the revision given for its number."""
    for some in batches(list(revisions)):
        where = {"version_id": version_id, "generation_id": generation_id, "numbers": some}
        for number, revision, cells in connection.execute(_read, where).all():
            if revision == revisions[number]:
                yield number, cells


def put(connection: Connection, version_id: int, generation_id: int, made: Mapping[int, tuple[int, bytes]]) -> None:
    """A revision and a forecast for each series' number. Does nothing if the version has been deleted."""
    if connection.scalar(select(versions.c.id).where(versions.c.id == version_id).with_for_update(key_share=True)):
        rows = [(version_id, number, generation_id, revision, cells) for number, (revision, cells) in made.items()]
        upsert(connection, forecast_cache, ("version_id", "number", "generation_id", "revision", "cells"), rows)


def remove(connection: Connection, version_id: int) -> None:
    connection.execute(delete(forecast_cache).where(forecast_cache.c.version_id == version_id))
