"""Copying every row from one database to another, of either kind."""

from sqlalchemy import JSON, Connection, Table, Text, cast, column, exists, insert, select, table, text, update

from tempocast.service.store.all_tables import metadata
from tempocast.service.store.job_tables import workers
from tempocast.service.store.tables import datasets

ROWS_AT_ONCE = 100  # one can hold a version's weights

_KEPT = [each for each in metadata.sorted_tables if each is not workers]  # which says only who is running now
_COUNTED = [each for each in _KEPT if each.kwargs.get("sqlite_autoincrement")]


def filled_tables(connection: Connection) -> list[str]:
    return [each.name for each in _KEPT if connection.scalar(select(exists(each.select())))]


def copy(source: Connection, target: Connection, *, skip: int) -> int:
    """The target counts ids and revisions on from the source's, leaving out `skip` of them. Gives the rows copied."""
    rows = sum(_copy_rows(source, target, each) for each in _KEPT)
    for each in _COUNTED:
        _set_last_id(target, each.name, max(_last_id(source, each.name), _last_id(target, each.name)) + skip)
    target.execute(update(datasets).values(revision=datasets.c.revision + skip, updated_at=datasets.c.updated_at))
    return rows


def _copy_rows(source: Connection, target: Connection, original: Table) -> int:
    # JSON travels as text, which keeps NULL apart from null.
    query = select(*(cast(c, Text).label(c.name) if isinstance(c.type, JSON) else c for c in original.c))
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
