"""The forecast log: the first forecast that each version issued for each series, origin and step.

Series are known by their ids, which outlast a replacing upload. Rows are written and pruned in batches. A version's
watermark is the revision of its dataset up to which a worker has logged its forecasts.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, bindparam, delete, exists, func, insert, select, update

from tempocast.service.batching import batches
from tempocast.service.store.database import Now, upsert
from tempocast.service.store.query import Query, Statement
from tempocast.service.store.rows import LogBacklogRow, LogBatchRow, LoggedForecastRow, VersionRow, WriteRow
from tempocast.service.store.tables import (
    IS_SERVING,
    datasets,
    forecast_log,
    log_batches,
    log_watermarks,
    models,
    series,
    versions,
)

ROW_BYTES, BATCH_BYTES = 150, 1000  # what keys and indexes take, beside the numbers

_serving_number = select(versions.c.number).join_from(versions, models, IS_SERVING)
_number = func.coalesce(
    log_batches.c.version, _serving_number.where(versions.c.id == log_batches.c.version_id).scalar_subquery()
)
_backlog = Query.of(
    LogBacklogRow,
    versions,
    models.join(versions, IS_SERVING)
    .join(datasets, datasets.c.id == versions.c.dataset_id)
    .outerjoin(log_watermarks, log_watermarks.c.version_id == versions.c.id),
    model=models.c.name,
    version_id=versions.c.id,
    dataset_revision=datasets.c.revision,
    watermark=log_watermarks.c.dataset_revision,
).where(func.coalesce(log_watermarks.c.dataset_revision, 0) != datasets.c.revision)
_forecasts = Query.of(LoggedForecastRow, forecast_log, forecast_log.join(log_batches), version=_number).order_by(
    forecast_log.c.name, forecast_log.c.origin, forecast_log.c.version_id
)


def add(connection: Connection, version_id: int, calendar: str, forecasts: Sequence[tuple[str, int, bytes]]) -> None:
    """Each forecast is a series' id, an origin and the values. Steps that are logged already stay as they are."""
    owners = connection.execute(select(versions.c.dataset_id, versions.c.model_id).filter_by(id=version_id)).first()
    if owners is None:
        return
    dataset_id, model_id = owners
    for table, key in ((datasets, dataset_id), (models, model_id)):  # in the order that deleting takes
        if not connection.scalar(select(table.c.id).filter_by(id=key).with_for_update(read=True, key_share=True)):
            return
    # Writers of one version take turns, so that a shorter forecast cannot overwrite a longer one.
    connection.execute(select(versions.c.id).filter_by(id=version_id).with_for_update(key_share=True))
    firsts: dict[tuple[str, int], bytes] = {}
    for name, origin, cells in _still_reached(connection, dataset_id, forecasts):
        earlier = firsts.get((name, origin), b"")
        firsts[name, origin] = earlier + cells[len(earlier) :]
    existing = _logged_bytes(connection, model_id, version_id, list(firsts))
    if longer := {key: cells for key, cells in firsts.items() if len(cells) > existing.get(key, len(cells))}:
        _complete(connection, model_id, version_id, longer)
    if new := [(*key, cells) for key, cells in firsts.items() if key not in existing]:
        batch = {
            "model_id": model_id,
            "dataset_id": dataset_id,
            "version_id": version_id,
            "version": connection.scalar(_serving_number.where(versions.c.id == version_id)),
            "calendar": calendar,
            "bytes": BATCH_BYTES + sum(ROW_BYTES + len(name) + len(cells) for name, _, cells in new),
        }
        batch_id = connection.scalar(insert(log_batches).values(batch).returning(log_batches.c.id))
        rows = [(model_id, name, origin, version_id, batch_id, cells) for name, origin, cells in new]
        upsert(connection, forecast_log, ("model_id", "name", "origin", "version_id", "batch_id", "cells"), rows)


def _still_reached(
    connection: Connection, dataset_id: int, forecasts: Sequence[tuple[str, int, bytes]]
) -> list[tuple[str, int, bytes]]:
    """Without those whose origins were undone or removed while they waited to be logged."""
    own = select(series.c.name, series.c.origin).join(datasets, datasets.c.generation_id == series.c.generation_id)
    own = own.where(datasets.c.id == dataset_id, series.c.origin.is_not(None))
    found = (connection.execute(own.where(series.c.name.in_(some))) for some in batches([f[0] for f in forecasts]))
    ends = {name: origin for rows in found for name, origin in rows.all()}
    return [forecast for forecast in forecasts if forecast[0] in ends and forecast[1] <= ends[forecast[0]]]


def _complete(connection: Connection, model_id: int, version_id: int, longer: Mapping[tuple[str, int], bytes]) -> None:
    """Adds the further steps to forecasts that were logged in part. They stay in their batches."""
    added, rows = Counter[int](), []
    columns = forecast_log.c.batch_id, forecast_log.c.cells
    for _, alike in groupby(sorted(longer, key=itemgetter(1)), itemgetter(1)):  # so that no other row's cells are read
        queries = _lookups(model_id, version_id, list(alike), *columns)
        for name, origin, batch_id, cells in chain.from_iterable(map(connection.execute, queries)):
            if further := longer[name, origin][len(cells) :]:
                added[batch_id] += len(further)
                rows.append({"series": name, "position": origin, "cells": cells + further})
    for batch_id, size in sorted(added.items()):
        connection.execute(update(log_batches).filter_by(id=batch_id).values(bytes=log_batches.c.bytes + size))
    if rows:
        key: dict[str, Any] = {"name": bindparam("series"), "origin": bindparam("position")}
        connection.execute(update(forecast_log).filter_by(model_id=model_id, version_id=version_id, **key), rows)


def logged_bytes(
    connection: Connection, version: VersionRow, wanted: Sequence[tuple[str, int]]
) -> dict[tuple[str, int], int]:
    """The size of what the version has logged for the pairs of id and origin in `wanted`, and possibly for others."""
    return _logged_bytes(connection, version.model_id, version.id, wanted)


def _logged_bytes(
    connection: Connection, model_id: int, version_id: int, wanted: Sequence[tuple[str, int]]
) -> dict[tuple[str, int], int]:
    queries = _lookups(model_id, version_id, wanted, func.length(forecast_log.c.cells))
    return {(name, origin): size for query in queries for name, origin, size in connection.execute(query).all()}


def _lookups(
    model_id: int, version_id: int, wanted: Sequence[tuple[str, int]], *columns: ColumnElement[Any]
) -> Iterator[Statement]:
    """The id, the origin and the columns of the wanted rows. Others between their origins may come too."""
    own = select(forecast_log.c.name, forecast_log.c.origin, *columns)
    own = own.where(forecast_log.c.model_id == model_id, forecast_log.c.version_id == version_id)
    for some in batches(sorted(wanted, key=itemgetter(1))):
        names, origins = zip(*some, strict=True)
        yield own.where(forecast_log.c.name.in_(names), forecast_log.c.origin.between(origins[0], origins[-1]))


def backlog(connection: Connection) -> list[LogBacklogRow]:
    """The serving versions whose datasets have changed since their watermarks."""
    return _backlog.all(connection)


def advance_watermark(connection: Connection, model: str) -> LogBacklogRow | None:
    """Moves the serving version's watermark to the present, and returns its backlog. Needs the model's lock."""
    if due := _backlog.where(models.c.name == model).first(connection):
        upsert(connection, log_watermarks, ("version_id", "dataset_revision"), [(due.version_id, due.dataset_revision)])
        connection.execute(
            update(log_batches).filter_by(version=None, version_id=due.version_id).values(version=due.number)
        )
    return due


def scope(version: VersionRow, calendar: str, number: int | None) -> ColumnElement[bool]:
    """A filter for the model's batches on this version's dataset and calendar, of all versions or of `number`."""
    own = (log_batches.c.model_id == version.model_id) & (log_batches.c.dataset_id == version.dataset_id)
    return and_(own, log_batches.c.calendar == calendar, _number == number if number else _number.is_not(None))


def stamp(connection: Connection, within: ColumnElement[bool]) -> tuple[object, ...]:
    """A cache key that changes whenever a batch within the filter is added, completed or removed."""
    sums = func.count(), func.sum(log_batches.c.id), func.sum(log_batches.c.bytes)
    return tuple(connection.execute(select(*sums).where(within)).one())


def sizes(
    connection: Connection, model_id: int, within: ColumnElement[bool], names: Sequence[str]
) -> dict[str, tuple[int, int]]:
    """For each of the series that has forecasts, their number and the bytes of the longest."""
    query = select(forecast_log.c.name, func.count(), func.max(func.length(forecast_log.c.cells))).join(log_batches)
    query = query.where(within, forecast_log.c.model_id == model_id, forecast_log.c.name.in_(names))
    return {name: (count, size) for name, count, size in connection.execute(query.group_by(forecast_log.c.name))}


def read(
    connection: Connection, model_id: int, within: ColumnElement[bool], names: Sequence[str]
) -> list[LoggedForecastRow]:
    """Each series' forecasts come earliest first."""
    return _forecasts.where(within, forecast_log.c.model_id == model_id, forecast_log.c.name.in_(names)).all(connection)


def pages(
    connection: Connection, model_id: int, within: ColumnElement[bool], name: str, *, size: int
) -> Iterator[list[LoggedForecastRow]]:
    """The same for one series, so many forecasts at a time."""
    own = query = _forecasts.where(within, forecast_log.c.model_id == model_id, forecast_log.c.name == name)
    while rows := query.limit(size).all(connection):
        yield rows
        last = rows[-1]
        is_later = (forecast_log.c.origin > last.origin) | (forecast_log.c.version_id > last.version_id)
        query = own.where(forecast_log.c.origin >= last.origin, is_later)


def retract(connection: Connection, undone: WriteRow) -> None:
    """Removes the forecasts that were issued since an undone write, from origins that only it gave their series."""
    since = select(log_batches.c.id).filter_by(dataset_id=undone.dataset_id)
    since = since.where(log_batches.c.created_at >= undone.created_at)
    origin, end = forecast_log.c.origin, series.c.origin
    # An earlier append's forecast may be logged late. After other writes, an earlier origin is their own doing.
    holds = origin <= end if undone.kind == "append" else origin == end
    stands = exists().where(series.c.generation_id == undone.generation_id, series.c.name == forecast_log.c.name, holds)
    connection.execute(delete(forecast_log).where(forecast_log.c.batch_id.in_(since), ~stands))


def remove_origin(connection: Connection, dataset_id: int, origin: int, names: Sequence[str]) -> None:
    """Removes the forecasts that were issued for these series from one origin."""
    own = select(log_batches.c.id).filter_by(dataset_id=dataset_id)
    of_dataset = forecast_log.c.model_id.in_(own.with_only_columns(log_batches.c.model_id))
    issued = delete(forecast_log).where(of_dataset, forecast_log.c.batch_id.in_(own), forecast_log.c.origin == origin)
    for some in batches(names):
        connection.execute(issued.where(forecast_log.c.name.in_(some)))


def expired(connection: Connection, *, seconds: float, most_bytes: int) -> list[LogBatchRow]:
    """The oldest batches past the limit of age or size, or whose version was deleted before it served."""
    newer_bytes = func.sum(log_batches.c.bytes).over(
        partition_by=log_batches.c.model_id, order_by=log_batches.c.id.desc()
    )
    is_abandoned = log_batches.c.version.is_(None) & ~exists().where(versions.c.id == log_batches.c.version_id)
    is_expired = (newer_bytes > most_bytes) | (log_batches.c.created_at < Now() - seconds) | is_abandoned
    flagged = select(log_batches.c.id, log_batches.c.bytes, is_expired.label("is_expired")).subquery()
    return Query.of(LogBatchRow, flagged).where(flagged.c.is_expired).order_by(flagged.c.id).limit(1000).all(connection)


def remove(connection: Connection, batch_ids: Sequence[int]) -> None:
    connection.execute(delete(log_batches).where(log_batches.c.id.in_(batch_ids)))
