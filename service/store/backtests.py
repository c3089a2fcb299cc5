"""Queries on a backtest's error sums and forecasts, which are stored series by series."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, select

from tempocast.service.store.database import upsert
from tempocast.service.store.query import Query
from tempocast.service.store.rows import BacktestForecastRow, BacktestSumsRow, JobRow
from tempocast.service.store.tables import backtest_series, jobs


def put(connection: Connection, job: JobRow, series: Sequence[tuple[int, str, bytes, bytes]]) -> None:
    rows = [(job.id, number, job.model_id, *rest) for number, *rest in series]
    upsert(connection, backtest_series, ("job_id", "number", "model_id", "name", "error_sums", "cells"), rows)


def error_sums(connection: Connection, job_id: int) -> list[BacktestSumsRow]:
    query = Query.of(BacktestSumsRow, backtest_series).where(backtest_series.c.job_id == job_id)
    return query.order_by(backtest_series.c.number).all(connection)


def cells(connection: Connection, job_id: int, numbers: Sequence[int]) -> list[BacktestForecastRow]:
    wanted = (backtest_series.c.job_id == job_id) & backtest_series.c.number.in_(numbers)
    return (
        Query.of(BacktestForecastRow, backtest_series).where(wanted).order_by(backtest_series.c.number).all(connection)
    )


def clear(connection: Connection, job_id: int) -> None:
    connection.execute(delete(backtest_series).where(backtest_series.c.job_id == job_id))


def prune(connection: Connection, model_id: int, *, keep: int) -> None:
    """Removes the model's backtests that ended before its latest successful ones."""
    own = (jobs.c.model_id == model_id) & (jobs.c.kind == "backtest")
    latest = select(jobs.c.id).where(own, jobs.c.status == "succeeded").order_by(jobs.c.id.desc())
    if oldest_kept := connection.scalar(latest.offset(keep - 1).limit(1)):
        connection.execute(delete(jobs).where(own, jobs.c.id < oldest_kept, jobs.c.finished_at.is_not(None)))
