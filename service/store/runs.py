"""Queries on runs. A run is one firing of a retraining schedule, with its outcome."""

from sqlalchemy import Connection, delete, func, insert, select, update

from tempocast.service.store.query import Query
from tempocast.service.store.rows import JobRow, RunRow
from tempocast.service.store.tables import jobs, runs

KEEP = 100

_runs = Query.of(
    RunRow,
    runs,
    runs.outerjoin(jobs, jobs.c.id == runs.c.job_id),
    job=runs.c.job_id,
    outcome=func.coalesce(runs.c.outcome, jobs.c.status, "failed"),
    reason=func.coalesce(runs.c.reason, jobs.c.error),
)


def listing(model_id: int) -> Query[RunRow]:
    return _runs.where(runs.c.model_id == model_id).order_by(runs.c.id.desc())


def latest(connection: Connection, model_id: int) -> RunRow | None:
    return listing(model_id).limit(1).first(connection)


def of_job(connection: Connection, job_id: int) -> RunRow | None:
    return _runs.where(runs.c.job_id == job_id).first(connection)


def add(connection: Connection, model_id: int, **values: object) -> None:
    """Removes earlier skipped runs, so that those of a frequent schedule do not push out the runs that trained."""
    own = runs.c.model_id == model_id
    connection.execute(delete(runs).where(own, runs.c.outcome == "skipped"))
    connection.execute(insert(runs).values(model_id=model_id, **values))
    old = select(runs.c.id).where(own).order_by(runs.c.id.desc()).offset(KEEP)
    connection.execute(delete(runs).where(runs.c.id.in_(old)))


def decide(connection: Connection, job: JobRow, **values: object) -> None:
    connection.execute(update(runs).filter_by(model_id=job.model_id, job_id=job.id).values(values))
