"""The undo log: what a dataset was before each of its latest writes."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select

from tempocast.service.store.database import Now, upsert
from tempocast.service.store.query import Query
from tempocast.service.store.rows import DatasetRow, WriteRow
from tempocast.service.store.tables import datasets, patches, writes

DATASET_COLUMNS = ("generation_id", "schema_json", "series", "periods", "values_received", "appends")
_add = insert(writes)


class Retention(NamedTuple):
    """A write is kept while it is younger than `seconds`, and later ones number and take less than these."""

    writes: int
    seconds: float
    bytes: int


class PatchRow(NamedTuple):
    entries: bytes
    mask: bytes
    cells: bytes


def add(connection: Connection, before: DatasetRow, **values: object) -> None:
    """Logs the write that takes the dataset to its next revision."""
    earlier = {name: getattr(before, name) for name in DATASET_COLUMNS}
    connection.execute(_add, {"dataset_id": before.id, "revision": before.revision + 1, **earlier, **values})


def add_patch(connection: Connection, before: DatasetRow, part: int, patch: PatchRow) -> None:
    columns = ("dataset_id", "revision", "part", *PatchRow._fields)
    upsert(connection, patches, columns, [(before.id, before.revision + 1, part, *patch)])


def patches_of(connection: Connection, write: WriteRow) -> Iterator[PatchRow]:
    """Read one at a time, since each may be large."""
    own = (patches.c.dataset_id == write.dataset_id) & (patches.c.revision == write.revision)
    for part in connection.scalars(select(patches.c.part).where(own)).all():
        yield Query.of(PatchRow, patches).where(own, patches.c.part == part).one(connection)


_later = {"partition_by": writes.c.dataset_id, "order_by": writes.c.revision.desc()}
_ranked = select(
    *writes.c,
    func.row_number().over(**_later).label("rank"),  # type: ignore[arg-type]
    (func.sum(writes.c.bytes).over(**_later) - writes.c.bytes).label("later_bytes"),  # type: ignore[arg-type]
).subquery()


def _is_kept(retention: Retention) -> ColumnElement[bool]:
    is_recent = (_ranked.c.rank <= retention.writes) & (_ranked.c.created_at >= Now() - retention.seconds)
    return is_recent & (_ranked.c.later_bytes < retention.bytes)


def listing(dataset_id: int, retention: Retention) -> Query[WriteRow]:
    """The writes that can be undone, the latest first."""
    kept = Query.of(WriteRow, _ranked).where(_ranked.c.dataset_id == dataset_id, _is_kept(retention))
    return kept.order_by(_ranked.c.revision.desc())


def datasets_to_prune(connection: Connection, retention: Retention) -> list[str]:
    expired = select(_ranked.c.dataset_id).where(~_is_kept(retention))
    return list(connection.scalars(select(datasets.c.name).where(datasets.c.id.in_(expired))))


def prune(connection: Connection, dataset_id: int, retention: Retention) -> None:
    """Removes the newest write that is past the bounds, and all before it. Needs the dataset's lock."""
    expired = select(func.max(_ranked.c.revision)).where(_ranked.c.dataset_id == dataset_id, ~_is_kept(retention))
    if (revision := connection.scalar(expired)) is not None:
        for table in (patches, writes):
            connection.execute(delete(table).where(table.c.dataset_id == dataset_id, table.c.revision <= revision))


def remove(connection: Connection, write: WriteRow) -> None:
    for table in (patches, writes):
        connection.execute(delete(table).filter_by(dataset_id=write.dataset_id, revision=write.revision))
