"""Queries on datasets."""

from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, update

from tempocast.service.store.errors import MissingRowError
from tempocast.service.store.query import Query
from tempocast.service.store.rows import DatasetRow
from tempocast.service.store.tables import datasets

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


def revise(connection: Connection, dataset: DatasetRow, **values: Any) -> DatasetRow:
    """`dataset` must have been read under its lock. Gives it with the new values, and the old `updated_at`."""
    connection.execute(_change, {"dataset_id": dataset.id, "revision": dataset.revision + 1, **values})
    return dataset._replace(revision=dataset.revision + 1, **values)


def remove(connection: Connection, dataset_id: int) -> None:
    connection.execute(delete(datasets).where(datasets.c.id == dataset_id))
