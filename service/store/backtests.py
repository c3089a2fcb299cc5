"""A backtest's tallies and forecasts, series by series."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, select

from tempocast.service.store.database import Record, upsert
from tempocast.service.store.job_tables import backtested, jobs
from tempocast.service.store.rows import JobRow


def put(connection: Connection, job: JobRow, series: Sequence[tuple[int, str, bytes, bytes]]) -> None:
    rows = [(job.id, number, job.model_id, *rest) for number, *rest in series]
    upsert(connection, backtested, ("job_id", "number", "model_id", "name", "tallies", "cells"), rows)


def tallies(connection: Connection, job_id: int) -> Sequence[Record]:
    query = select(backtested.c.number, backtested.c.name, backtested.c.tallies).where(backtested.c.job_id == job_id)
    return connection.execute(query.order_by(backtested.c.number)).all()


def cells(connection: Connection, job_id: int, numbers: Sequence[int]) -> Sequence[Record]:
    wanted = (backtested.c.job_id == job_id) & backtested.c.number.in_(numbers)
    query = select(backtested.c.name, backtested.c.cells).where(wanted).order_by(backtested.c.number)
    return connection.execute(query).all()


def clear(connection: Connection, job_id: int) -> None:
    connection.execute(delete(backtested).where(backtested.c.job_id == job_id))


def prune(connection: Connection, model_id: int, *, keep: int) -> None:
    """Removes the model's backtests that ended before its latest successful ones."""
    own = (jobs.c.model_id == model_id) & (jobs.c.kind == "backtest")
    latest = select(jobs.c.id).where(own, jobs.c.status == "succeeded").order_by(jobs.c.id.desc())
    if oldest_kept := connection.scalar(latest.offset(keep - 1).limit(1)):
        connection.execute(delete(jobs).where(own, jobs.c.id < oldest_kept, jobs.c.finished_at.is_not(None)))
