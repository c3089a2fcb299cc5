"""Queries on datasets, and on the idempotency keys of their appends."""

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from tempocast.service.store.database import Now
from tempocast.service.store.errors import MissingRowError
from tempocast.service.store.query import Query
from tempocast.service.store.rows import DatasetRow
from tempocast.service.store.tables import datasets, idempotency_keys

_datasets = Query.of(DatasetRow, datasets)
LISTING = _datasets.order_by(datasets.c.name)

_by_name = _datasets.where(datasets.c.name == bindparam("name"))
_locked = _by_name.locked()
_change = update(datasets).where(datasets.c.id == bindparam("dataset_id"))


def find(connection: Connection, name: str, *, lock: bool = False) -> DatasetRow | None:
    return (_locked if lock else _by_name).first(connection, {"name": name})


def get(connection: Connection, name: str, *, lock: bool = False) -> DatasetRow:
    dataset = find(connection, name, lock=lock)
    if dataset is None:
        raise MissingRowError("dataset", name)
    return dataset


def add(connection: Connection, name: str, **values: object) -> None:
    connection.execute(insert(datasets).values(name=name, revision=1, **values))


def revise(connection: Connection, dataset: DatasetRow, **values: object) -> None:
    """`dataset` must have been read under its lock."""
    connection.execute(_change, {"dataset_id": dataset.id, "revision": dataset.revision + 1, **values})


def remove(connection: Connection, dataset_id: int) -> None:
    connection.execute(delete(datasets).where(datasets.c.id == dataset_id))


def idempotency_digest(connection: Connection, dataset_id: int, key: str) -> str | None:
    """The digest of the append that used this idempotency key."""
    digest: str | None = connection.scalar(select(idempotency_keys.c.digest).filter_by(dataset_id=dataset_id, key=key))
    return digest


def add_idempotency_key(connection: Connection, dataset_id: int, key: str, digest: str) -> None:
    connection.execute(insert(idempotency_keys).values(dataset_id=dataset_id, key=key, digest=digest))


def prune_idempotency_keys(connection: Connection, *, older_than: float) -> None:
    connection.execute(delete(idempotency_keys).where(idempotency_keys.c.created_at < Now() - older_than))
