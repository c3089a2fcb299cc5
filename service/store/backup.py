"""Copying every row from one database to another, of either kind."""

from sqlalchemy import JSON, Connection, Table, Text, cast, column, exists, insert, select, table, text

from tempocast.service.store.tables import datasets, forecast_cache, log_watermarks, metadata, series, versions, workers

ROWS_AT_ONCE = 100  # one can hold a version's weights

_KEPT = [each for each in metadata.sorted_tables if each is not workers]  # which says only who is running now
_COUNTED = [each for each in _KEPT if each.kwargs.get("sqlite_autoincrement")]
# These are compared with one another, so they move together.
_REVISIONS = {each.c.revision for each in (datasets, series, forecast_cache)}
_REVISIONS |= {each.c.dataset_revision for each in (versions, log_watermarks)}


def filled_tables(connection: Connection) -> list[str]:
    return [each.name for each in _KEPT if connection.scalar(select(exists(each.select())))]


def copy(source: Connection, target: Connection, *, skip: int) -> int:
    """The target counts ids and revisions on from the source's, leaving out `skip` of them. Gives the rows copied."""
    rows = sum(_copy_rows(source, target, each, skip) for each in _KEPT)
    for each in _COUNTED:
        _set_last_id(target, each.name, max(_last_id(source, each.name), _last_id(target, each.name)) + skip)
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


def _last_id(connection: Connection, name: str) -> int:
    """Also of rows that have since been deleted."""
    if connection.dialect.name == "sqlite":
        query = "SELECT seq FROM sqlite_sequence WHERE name = :name"
    else:
        query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(:name, 'id'))"
    return int(connection.scalar(text(query), {"name": name}) or 0)


def _set_last_id(connection: Connection, name: str, last: int) -> None:
    values = {"name": name, "last": last}
    if connection.dialect.name == "sqlite":
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
        connection.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), values)
    elif last:
        connection.execute(text("SELECT setval(pg_get_serial_sequence(:name, 'id'), :last)"), values)
