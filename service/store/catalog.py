"""The catalog of a dataset's series: what is known of each without reading its values."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, select, update

from tempocast.service.batching import batches
from tempocast.service.store.database import upsert
from tempocast.service.store.query import Query
from tempocast.service.store.tables import series


class SeriesEntry(NamedTuple):
    """A row of the `series` table. Positions count periods, and the series' rows lie at [start, stop)."""

    number: int
    name: str
    start: int
    stop: int
    origin: int | None
    points: int
    revision: int
    corrected: int
    partial: int | None = None
    tail: bytes | None = None
    last_append: int = 0


class Totals(NamedTuple):
    """Over all series: the number of values of y, the first position, and the position of the last value."""

    points: int
    start: int
    origin: int | None


_in_generation = series.c.generation_id == bindparam("generation_id")
_entries = Query.of(SeriesEntry, series).where(_in_generation)
_all = _entries.order_by(series.c.number)
_named = _entries.where(series.c.name.in_(bindparam("names", expanding=True)))
_numbered = _entries.where(series.c.number.in_(bindparam("numbers", expanding=True)))
_totals = select(
    func.sum(series.c.points),
    func.min(series.c.start),
    func.max(series.c.origin),
).where(_in_generation)


def entries(connection: Connection, generation_id: int) -> list[SeriesEntry]:
    return _all.all(connection, {"generation_id": generation_id})


def named(connection: Connection, generation_id: int, names: Sequence[str]) -> dict[str, SeriesEntry]:
    found = (_named.all(connection, {"generation_id": generation_id, "names": some}) for some in batches(names))
    return {entry.name: entry for some in found for entry in some}


def numbered(connection: Connection, generation_id: int, numbers: Sequence[int]) -> dict[int, SeriesEntry]:
    found = (_numbered.all(connection, {"generation_id": generation_id, "numbers": some}) for some in batches(numbers))
    return {entry.number: entry for some in found for entry in some}


def names(connection: Connection, generation_id: int) -> Sequence[str]:
    return connection.scalars(select(series.c.name).filter_by(generation_id=generation_id)).all()


def next_number(connection: Connection, generation_id: int) -> int:
    """A removed series' number may come again. Its revisions do not, so no cache takes one series for the other."""
    last = connection.scalar(select(func.max(series.c.number)).filter_by(generation_id=generation_id))
    return 0 if last is None else last + 1


def last_positions(connection: Connection, generation_id: int) -> tuple[int | None, int | None]:
    """Over all series: the last origin, and the last partial period."""
    query = select(func.max(series.c.origin), func.max(series.c.partial)).where(series.c.generation_id == generation_id)
    origin, partial = connection.execute(query).one()
    return origin, partial


def changed(connection: Connection, generation_id: int, *, since: int) -> list[SeriesEntry]:
    return _all.where(series.c.revision > since).all(connection, {"generation_id": generation_id})


def source_ids(connection: Connection, generation_id: int, numbers: Sequence[int]) -> dict[int, str | None]:
    query = select(series.c.number, series.c.source_ids).where(series.c.generation_id == generation_id)
    found = (connection.execute(query.where(series.c.number.in_(some))) for some in batches(numbers))
    return {number: text for rows in found for number, text in rows.all()}


def longest_first(connection: Connection, generation_id: int) -> Iterator[tuple[SeriesEntry, int]]:
    """The series that have a value, each with the number of its rows up to the last one."""
    rows = series.c.origin + 1 - series.c.start
    longest = _entries.where(series.c.origin.is_not(None)).order_by(rows.desc(), series.c.points.desc())
    for *entry, count in connection.execute(
        longest.statement.add_columns(rows), {"generation_id": generation_id}
    ).all():
        yield SeriesEntry(*entry), count


def listing(generation_id: int, search: str | None) -> Query[SeriesEntry]:
    query = Query(SeriesEntry, _all.statement.params(generation_id=generation_id))
    return query.where(series.c.name.icontains(search, autoescape=True)) if search else query


def totals(connection: Connection, generation_id: int) -> Totals:
    points, start, origin = connection.execute(_totals, {"generation_id": generation_id}).one()
    return Totals(int(points or 0), int(start or 0), origin)


def add(connection: Connection, generation_id: int, new: Iterable[tuple[SeriesEntry, str | None]]) -> None:
    columns = ("generation_id", *SeriesEntry._fields, "source_ids")
    upsert(connection, series, columns, [(generation_id, *entry, source_ids) for entry, source_ids in new])


def set_revision(connection: Connection, generation_id: int, revision: int) -> None:
    connection.execute(update(series).filter_by(generation_id=generation_id).values(revision=revision))


def change(connection: Connection, generation_id: int, changed: Iterable[SeriesEntry]) -> None:
    upsert(connection, series, ("generation_id", *SeriesEntry._fields), [(generation_id, *entry) for entry in changed])


def remove(connection: Connection, generation_id: int, numbers: Sequence[int]) -> None:
    for some in batches(numbers):
        connection.execute(delete(series).where(series.c.generation_id == generation_id, series.c.number.in_(some)))
