"""The forecast cache: a version's latest forecast of each series, valid until that series changes."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, bindparam, delete, select

from tempocast.service.batching import batches
from tempocast.service.store.catalog import SeriesEntry
from tempocast.service.store.database import upsert
from tempocast.service.store.tables import forecast_cache, versions

_read = select(forecast_cache.c.number, forecast_cache.c.revision, forecast_cache.c.cells).where(
    forecast_cache.c.version_id == bindparam("version_id"),
    forecast_cache.c.generation_id == bindparam("generation_id"),
    forecast_cache.c.number.in_(bindparam("numbers", expanding=True)),
)


def fresh(
    connection: Connection, version_id: int, generation_id: int, entries: Sequence[SeriesEntry]
) -> Iterator[tuple[int, bytes]]:
    """The number and forecast of each series that has not changed since its forecast was stored."""
    for some in batches(entries):
        revisions = {entry.number: entry.revision for entry in some}
        where = {"version_id": version_id, "generation_id": generation_id, "numbers": list(revisions)}
        for number, revision, cells in connection.execute(_read, where).all():
            if revision == revisions[number]:
                yield number, cells


def put(connection: Connection, version_id: int, generation_id: int, made: Sequence[tuple[SeriesEntry, bytes]]) -> None:
    """Does nothing if the version has been deleted."""
    if connection.scalar(select(versions.c.id).where(versions.c.id == version_id).with_for_update(key_share=True)):
        rows = [(version_id, entry.number, generation_id, entry.revision, cells) for entry, cells in made]
        upsert(connection, forecast_cache, ("version_id", "number", "generation_id", "revision", "cells"), rows)


def remove(connection: Connection, version_id: int) -> None:
    connection.execute(delete(forecast_cache).where(forecast_cache.c.version_id == version_id))
