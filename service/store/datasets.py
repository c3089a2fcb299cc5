from sqlalchemy import Connection, bindparam, delete, insert, select, update

from tempocast.service.errors import NotFoundError
from tempocast.service.store.database import Now, Record
from tempocast.service.store.rows import DatasetRow
from tempocast.service.store.tables import datasets, receipts

LISTING = select(datasets).order_by(datasets.c.name)

_by_name = select(datasets).where(datasets.c.name == bindparam("name"))
_locked = _by_name.with_for_update(key_share=True)
_change = update(datasets).where(datasets.c.id == bindparam("dataset_id"))


def find(connection: Connection, name: str, *, lock: bool = False) -> Record | None:
    return connection.execute(_locked if lock else _by_name, {"name": name}).first()


def get(connection: Connection, name: str, *, lock: bool = False) -> Record:
    dataset = find(connection, name, lock=lock)
    if dataset is None:
        raise NotFoundError(
            f"There is no dataset {name!r}. PUT /v1/datasets/{name} makes one; GET /v1/datasets lists them."
        )
    return dataset


def add(connection: Connection, name: str, **values: object) -> None:
    connection.execute(insert(datasets).values(name=name, revision=1, **values))


def revise(connection: Connection, dataset: DatasetRow, **values: object) -> None:
    """`dataset` must have been read under its lock."""
    connection.execute(_change, {"dataset_id": dataset.id, "revision": dataset.revision + 1, **values})


def remove(connection: Connection, dataset_id: int) -> None:
    connection.execute(delete(datasets).where(datasets.c.id == dataset_id))


def receipt(connection: Connection, dataset_id: int, key: str) -> str | None:
    """The digest of the append that used this idempotency key."""
    digest: str | None = connection.scalar(select(receipts.c.digest).filter_by(dataset_id=dataset_id, key=key))
    return digest


def add_receipt(connection: Connection, dataset_id: int, key: str, digest: str) -> None:
    connection.execute(insert(receipts).values(dataset_id=dataset_id, key=key, digest=digest))


def prune_receipts(connection: Connection, *, older_than: float) -> None:
    connection.execute(delete(receipts).where(receipts.c.created_at < Now() - older_than))
