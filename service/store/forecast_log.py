"""Forecasts as they were issued: one for each version, series and origin. Series go by id, which outlasts an upload."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, and_, delete, exists, func, insert, select, update

from tempocast.service.batching import batches
from tempocast.service.store.database import Now, Record, upsert
from tempocast.service.store.job_tables import issue_marks, issued, releases
from tempocast.service.store.rows import VersionRow
from tempocast.service.store.tables import IS_SERVING, datasets, models, versions

ROW_BYTES, RELEASE_BYTES = 150, 1000  # what keys and indexes take, beside the numbers

_serving_number = select(versions.c.number).join_from(versions, models, IS_SERVING)
_number = func.coalesce(
    releases.c.version, _serving_number.where(versions.c.id == releases.c.version_id).scalar_subquery()
)
_behind = (
    select(models.c.name, versions.c.id, versions.c.number, datasets.c.revision, issue_marks.c.dataset_revision)
    .join_from(models, versions, IS_SERVING)
    .join(datasets, datasets.c.id == versions.c.dataset_id)
    .outerjoin(issue_marks, issue_marks.c.version_id == versions.c.id)
    .where(func.coalesce(issue_marks.c.dataset_revision, 0) != datasets.c.revision)
)


def add(connection: Connection, version_id: int, calendar: str, made: Sequence[tuple[str, int, bytes]]) -> None:
    """Each is an id, an origin and the cells. The first forecast from an origin stays."""
    version = connection.execute(select(versions).where(versions.c.id == version_id)).first()
    if version is None:
        return
    for table, key in ((datasets, version.dataset_id), (models, version.model_id)):  # in the order that deleting takes
        if not connection.scalar(select(table.c.id).filter_by(id=key).with_for_update(read=True, key_share=True)):
            return
    had = kept(connection, version, [(name, origin) for name, origin, _ in made])
    firsts = {(name, origin): cells for name, origin, cells in reversed(made)}
    if new := [(*key, cells) for key, cells in firsts.items() if key not in had]:
        release = {
            "model_id": version.model_id,
            "dataset_id": version.dataset_id,
            "version_id": version_id,
            "version": connection.scalar(_serving_number.where(versions.c.id == version_id)),
            "calendar": calendar,
            "bytes": RELEASE_BYTES + sum(ROW_BYTES + len(name) + len(cells) for name, _, cells in new),
        }
        release_id = connection.scalar(insert(releases).values(release).returning(releases.c.id))
        rows = [(version.model_id, name, origin, version_id, release_id, cells) for name, origin, cells in new]
        upsert(connection, issued, ("model_id", "name", "origin", "version_id", "release_id", "cells"), rows)


def kept(connection: Connection, version: VersionRow, wanted: Sequence[tuple[str, int]]) -> set[tuple[str, int]]:
    """Among others, those of the ids and origins that the version has a forecast for."""
    own = select(issued.c.name, issued.c.origin).filter_by(model_id=version.model_id, version_id=version.id)
    found = set()
    for some in batches(wanted):
        names, origins = zip(*some, strict=True)
        query = own.where(issued.c.name.in_(names), issued.c.origin >= min(origins))
        found |= {(name, origin) for name, origin in connection.execute(query).all()}
    return found


def behind(connection: Connection) -> Sequence[Record]:
    """The serving versions whose datasets have changed since their marks."""
    return connection.execute(_behind).all()


def mark(connection: Connection, model: str) -> Record | None:
    """Moves the mark of the model's serving version, and gives its row of `behind`. Needs the model's lock."""
    if due := connection.execute(_behind.where(models.c.name == model)).first():
        upsert(connection, issue_marks, ("version_id", "dataset_revision"), [(due.id, due.revision)])
        connection.execute(update(releases).filter_by(version=None, version_id=due.id).values(version=due.number))
    return due


def scope(version: VersionRow, calendar: str, number: int | None) -> ColumnElement[bool]:
    """What any version of this one's model, or the one of that number, has issued on its dataset and calendar."""
    own = (releases.c.model_id == version.model_id) & (releases.c.dataset_id == version.dataset_id)
    return and_(own, releases.c.calendar == calendar, _number == number if number else _number.is_not(None))


def stamp(connection: Connection, within: ColumnElement[bool]) -> tuple[object, ...]:
    return tuple(connection.execute(select(func.count(), func.sum(releases.c.id)).where(within)).one())


def read(connection: Connection, model_id: int, within: ColumnElement[bool], names: Sequence[str]) -> Sequence[Record]:
    """Each series' forecasts come earliest first."""
    query = select(issued.c.name, issued.c.origin, _number.label("version"), issued.c.cells).join_from(issued, releases)
    query = query.where(within, issued.c.model_id == model_id, issued.c.name.in_(names))
    return connection.execute(query.order_by(issued.c.name, issued.c.origin, issued.c.version_id)).all()


def expired(connection: Connection, *, seconds: float, most_bytes: int) -> Sequence[Record]:
    """The oldest releases that are past a limit of their model, or whose version went without having served."""
    newer_bytes = func.sum(releases.c.bytes).over(partition_by=releases.c.model_id, order_by=releases.c.id.desc())
    is_abandoned = releases.c.version.is_(None) & ~exists().where(versions.c.id == releases.c.version_id)
    is_expired = (newer_bytes > most_bytes) | (releases.c.created_at < Now() - seconds) | is_abandoned
    judged = select(releases.c.id, releases.c.bytes, is_expired.label("is_expired")).subquery()
    return connection.execute(select(judged).where(judged.c.is_expired).order_by(judged.c.id).limit(1000)).all()


def remove(connection: Connection, release_ids: Sequence[int]) -> None:
    connection.execute(delete(releases).where(releases.c.id.in_(release_ids)))
