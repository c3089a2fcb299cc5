"""What came of each firing of a schedule."""

from sqlalchemy import Connection, delete, func, insert, select, update

from tempocast.service.store.database import Query, Record
from tempocast.service.store.job_tables import jobs
from tempocast.service.store.rows import JobRow
from tempocast.service.store.tables import runs

KEEP = 100

_runs = select(
    runs.c.id,
    runs.c.job_id.label("job"),
    func.coalesce(runs.c.outcome, jobs.c.status, "failed").label("outcome"),
    func.coalesce(runs.c.reason, jobs.c.error).label("reason"),
    runs.c.version,
    runs.c.verdict,
    runs.c.created_at,
).outerjoin_from(runs, jobs, jobs.c.id == runs.c.job_id)


def listing(model_id: int) -> Query:
    return _runs.where(runs.c.model_id == model_id).order_by(runs.c.id.desc())


def latest(connection: Connection, model_id: int) -> Record | None:
    return connection.execute(listing(model_id).limit(1)).first()


def of_job(connection: Connection, job_id: int) -> Record | None:
    return connection.execute(_runs.where(runs.c.job_id == job_id)).first()


def add(connection: Connection, model_id: int, **values: object) -> None:
    """Earlier skips go, so that a frequent schedule cannot push its decisions out of the record."""
    own = runs.c.model_id == model_id
    connection.execute(delete(runs).where(own, runs.c.outcome == "skipped"))
    connection.execute(insert(runs).values(model_id=model_id, **values))
    old = select(runs.c.id).where(own).order_by(runs.c.id.desc()).offset(KEEP)
    connection.execute(delete(runs).where(runs.c.id.in_(old)))


def decide(connection: Connection, job: JobRow, **values: object) -> None:
    connection.execute(update(runs).filter_by(model_id=job.model_id, job_id=job.id).values(values))
