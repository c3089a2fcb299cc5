"""Trained versions. One is written unnumbered, and exists for readers once `publish` has numbered it."""

from typing import Any

from sqlalchemy import Connection, bindparam, delete, exists, insert, select, update

from tempocast.service.store.errors import MissingRowError
from tempocast.service.store.query import Query
from tempocast.service.store.rows import DatasetRow, JobRow, ModelRow, VersionRow
from tempocast.service.store.tables import IS_SERVING, artifacts, datasets, jobs, models, versions

_pinned = IS_SERVING & models.c.pinned
_joined = versions.join(datasets).join(models, models.c.id == versions.c.model_id)
_versions = Query.of(VersionRow, versions, _joined, dataset=datasets.c.name, serving=IS_SERVING, pinned=_pinned)
_by_number = _versions.where(versions.c.model_id == bindparam("model_id"), versions.c.number == bindparam("number"))


def find(connection: Connection, model: ModelRow, number: int | None) -> VersionRow | None:
    return _by_number.first(connection, {"model_id": model.id, "number": number})


def get(connection: Connection, model: ModelRow, number: int) -> VersionRow:
    version = find(connection, model, number)
    if version is None:
        raise MissingRowError("version", model.name, f"Model {model.name!r} has no version {number}.")
    return version


def unpublished(connection: Connection, version_id: int) -> VersionRow | None:
    """One that its job has stored, and that has no number yet."""
    return _versions.where(versions.c.id == version_id).first(connection)


def listing(model_id: int) -> Query[VersionRow]:
    published = _versions.where(versions.c.model_id == model_id, versions.c.number.is_not(None))
    return published.order_by(versions.c.number.desc())


def not_rolled_back(model_id: int) -> Query[VersionRow]:
    return listing(model_id).where(~versions.c.rolled_back)


def roll_back(connection: Connection, to: VersionRow, *, through: int) -> None:
    """Marks the later versions up to the number `through` as rolled back, and this one as not."""
    which = (versions.c.model_id == to.model_id) & versions.c.number.between(to.number, max(through, to.number))
    connection.execute(update(versions).where(which).values(rolled_back=versions.c.number > to.number))


def before(connection: Connection, version: VersionRow) -> VersionRow | None:
    return listing(version.model_id).where(versions.c.number < version.number).limit(1).first(connection)


def card(connection: Connection, version_id: int) -> str:
    return str(connection.scalar(select(artifacts.c.card).where(artifacts.c.version_id == version_id)))


def weights(connection: Connection, version_id: int) -> bytes:
    query = select(artifacts.c.weights).where(artifacts.c.version_id == version_id)
    return bytes(connection.execute(query).scalar_one())


def add(
    connection: Connection, job: JobRow, dataset: DatasetRow, *, settings: dict[str, Any], card: str, weights: bytes
) -> int:
    made_by = {"model_id": job.model_id, "lease": job.lease, "settings": settings}
    made_from = {"dataset_id": dataset.id, "dataset_revision": dataset.revision}
    version_id: int = connection.execute(
        insert(versions).values(made_by | made_from).returning(versions.c.id)
    ).scalar_one()
    connection.execute(insert(artifacts).values(version_id=version_id, card=card, weights=weights))
    return version_id


def publish(connection: Connection, version_id: int, number: int) -> None:
    connection.execute(update(versions).where(versions.c.id == version_id).values(number=number))


def remove(connection: Connection, version_id: int) -> None:
    connection.execute(delete(versions).where(versions.c.id == version_id))


def prune(connection: Connection, model_id: int, *, keep: int) -> None:
    """Removes old versions. The newest `keep` stay, and so does the one that serves."""
    old = listing(model_id).statement.with_only_columns(versions.c.id).offset(keep)
    serving = select(models.c.serving).where(models.c.id == model_id).scalar_subquery()
    connection.execute(delete(versions).where(versions.c.id.in_(old), versions.c.number != serving))


def remove_abandoned(connection: Connection) -> None:
    """Removes the unpublished versions whose jobs no longer run."""
    is_being_made = exists().where(jobs.c.status == "running", jobs.c.lease == versions.c.lease)
    connection.execute(delete(versions).where(versions.c.number.is_(None), ~is_being_made))
