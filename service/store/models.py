"""Queries on models: their settings, and which version each serves."""

from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from tempocast.service.store.errors import MissingRowError
from tempocast.service.store.query import Query
from tempocast.service.store.rows import ModelRow
from tempocast.service.store.tables import IS_SERVING, datasets, models, versions

_models = Query.of(ModelRow, models, models.join(datasets), dataset=datasets.c.name)
_by_name = _models.where(models.c.name == bindparam("name"))

LISTING = _models.order_by(models.c.name)


def find(connection: Connection, name: str, *, lock: bool = False) -> ModelRow | None:
    if lock:  # apart from the join, which would lose a row whose dataset changed during the wait
        connection.execute(select(models.c.id).where(models.c.name == name).with_for_update(key_share=True))
    return _by_name.first(connection, {"name": name})


def get(connection: Connection, name: str, *, lock: bool = False) -> ModelRow:
    model = find(connection, name, lock=lock)
    if model is None:
        raise MissingRowError("model", name)
    return model


def using(connection: Connection, dataset_id: int) -> list[ModelRow]:
    """The models that train on a dataset, or still serve from it."""
    serves = select(versions.c.id).where(IS_SERVING, versions.c.dataset_id == dataset_id).exists()
    return LISTING.where((models.c.dataset_id == dataset_id) | serves).all(connection)


def add(connection: Connection, name: str, *, dataset_id: int, settings: dict[str, Any]) -> None:
    connection.execute(insert(models).values(name=name, dataset_id=dataset_id, settings=settings))


def change(connection: Connection, model_id: int, **changes: object) -> None:
    connection.execute(update(models).where(models.c.id == model_id).values(revision=models.c.revision + 1, **changes))


def remove(connection: Connection, model_id: int) -> None:
    connection.execute(delete(models).where(models.c.id == model_id))
