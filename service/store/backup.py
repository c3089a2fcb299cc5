"""Copying every row from one database to another, of either kind."""

from sqlalchemy import JSON, Connection, MetaData, Table, Text, cast, column, exists, insert, inspect, select, table

from tempocast.service.store import ids, migrate
from tempocast.service.store.tables import (
    datasets,
    forecast_cache,
    idempotency_keys,
    log_watermarks,
    metadata,
    patches,
    series,
    versions,
    workers,
    writes,
)

ROWS_AT_ONCE = 100  # one can hold a version's weights

# These are compared with one another, so they move together.
_REVISIONS = {each.c.revision for each in (datasets, series, forecast_cache, writes, patches, idempotency_keys)}
_REVISIONS |= {each.c.dataset_revision for each in (versions, log_watermarks)}


def _kept(tables: MetaData) -> list[Table]:
    """Parents come first. `workers` says only who is running now."""
    return [each for each in tables.sorted_tables if each.name not in (workers.name, migrate.TABLE)]


def filled_tables(connection: Connection) -> list[str]:
    """Also of a database that is not migrated."""
    present = inspect(connection).get_table_names()
    names = [each.name for each in _kept(metadata) if each.name in present]
    return [name for name in names if connection.scalar(select(exists().select_from(table(name))))]


def dump(source: Connection, target: Connection) -> int:
    """Into an empty SQLite database of the source's revision, which may be an earlier one. Gives the rows copied."""
    tables = MetaData()
    tables.reflect(target)
    return _copy(source, target, tables, skip=0)


def load(source: Connection, target: Connection, *, skip: int) -> int:
    """Between migrated databases. The target's ids and revisions count on from the source's, leaving out `skip`."""
    return _copy(source, target, metadata, skip)


def _copy(source: Connection, target: Connection, tables: MetaData, skip: int) -> int:
    rows = sum(_copy_rows(source, target, each, skip) for each in _kept(tables))
    for name in (each.name for each in _kept(tables) if "id" in each.c):
        ids.set_last(target, name, max(ids.last(source, name), ids.last(target, name)) + skip)
    return rows


def _copy_rows(source: Connection, target: Connection, original: Table, skip: int) -> int:
    # JSON travels as text, which keeps NULL apart from null.
    values = (cast(c, Text) if isinstance(c.type, JSON) else c + skip if c in _REVISIONS else c for c in original.c)
    query = select(*(value.label(c.name) for value, c in zip(values, original.c, strict=True)))
    plain = table(original.name, *(column(c.name, None if isinstance(c.type, JSON) else c.type) for c in original.c))
    count = 0
    for rows in source.execute(query.execution_options(yield_per=ROWS_AT_ONCE)).partitions():
        target.execute(insert(plain), [row._asdict() for row in rows])
        count += len(rows)
    return count
