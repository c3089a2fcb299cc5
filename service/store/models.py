"""Queries on models: their settings, and which version each serves."""

from typing import Any

from sqlalchemy import Connection, Exists, bindparam, delete, insert, select, update

from tempocast.service.store.errors import MissingRowError
from tempocast.service.store.jobs import ACTIVE
from tempocast.service.store.query import Query
from tempocast.service.store.rows import ModelRow
from tempocast.service.store.tables import IS_SERVING, datasets, jobs, models, versions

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
    """The models that train on a dataset, still serve from it, or are being trained on it."""
    name = select(datasets.c.name).where(datasets.c.id == dataset_id).correlate(None).scalar_subquery()
    active = select(jobs.c.model_id).where(jobs.c.status.in_(ACTIVE), jobs.c.kind == "train")
    is_moving = models.c.id.in_(active.where(jobs.c.arguments["dataset"].as_string() == name))
    return LISTING.where((models.c.dataset_id == dataset_id) | _serves_from(dataset_id) | is_moving).all(connection)


def stop_serving_from(connection: Connection, dataset_id: int) -> None:
    changes = {"serving": None, "pinned": False, "revision": models.c.revision + 1}
    connection.execute(update(models).where(_serves_from(dataset_id)).values(changes))


def _serves_from(dataset_id: int) -> Exists:
    return select(versions.c.id).where(IS_SERVING, versions.c.dataset_id == dataset_id).correlate(models).exists()


def add(connection: Connection, name: str, *, dataset_id: int, settings: dict[str, Any]) -> None:
    connection.execute(insert(models).values(name=name, dataset_id=dataset_id, settings=settings))


def change(connection: Connection, model_id: int, **changes: object) -> None:
    connection.execute(update(models).where(models.c.id == model_id).values(revision=models.c.revision + 1, **changes))


def remove(connection: Connection, model_id: int) -> None:
    connection.execute(delete(models).where(models.c.id == model_id))


def limit_values_at_training(connection: Connection, dataset_id: int, most: int) -> None:
    """After an undo has lowered the dataset's count, so that new rows count from there."""
    too_high = (models.c.dataset_id == dataset_id) & (models.c.values_at_training > most)
    connection.execute(update(models).where(too_high).values(values_at_training=most))
