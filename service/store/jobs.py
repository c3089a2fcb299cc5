"""Jobs are rows. A worker holds one by a lease, and every write that it makes is conditional on that lease."""

import secrets
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, delete, exists, func, insert, select, update

from tempocast.service.errors import NotFoundError
from tempocast.service.store.database import Now, Query, Record
from tempocast.service.store.job_tables import jobs

ACTIVE = ("queued", "running")

_earlier = jobs.alias()
# A model's jobs run one at a time and in order, so an older result never replaces a newer one.
_is_behind = exists().where(
    _earlier.c.model_id == jobs.c.model_id, _earlier.c.id < jobs.c.id, _earlier.c.status.in_(ACTIVE)
)
_next = select(jobs.c.id).where(jobs.c.status == "queued", ~_is_behind).order_by(jobs.c.id).limit(1)
_unheld = {"lease": None, "held_until": None}


def add(connection: Connection, model: Record, *, kind: str, trigger: str, arguments: dict[str, Any]) -> Record:
    row = {"model_id": model.id, "model": model.name, "kind": kind, "trigger": trigger, "arguments": arguments}
    return connection.execute(insert(jobs).values(row).returning(jobs)).one()


def get(connection: Connection, job_id: int) -> Record:
    job = connection.execute(select(jobs).where(jobs.c.id == job_id)).first()
    if job is None:
        raise NotFoundError(f"There is no job {job_id}. GET /v1/jobs lists them.")
    return job


def listing(*, model: str | None = None, status: str | None = None) -> Query:
    filters = {name: value for name, value in {"model": model, "status": status}.items() if value is not None}
    return select(jobs).filter_by(**filters).order_by(jobs.c.id.desc())


def latest(connection: Connection, model_id: int) -> Record | None:
    return connection.execute(listing().where(jobs.c.model_id == model_id).limit(1)).first()


def count_queued(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(jobs.c.status == "queued")).scalar_one()


def any_active(connection: Connection, model_id: int) -> bool:
    return bool(connection.scalar(select(exists().where(jobs.c.model_id == model_id, jobs.c.status.in_(ACTIVE)))))


def any_claimable(connection: Connection) -> bool:
    return connection.scalar(_next) is not None


def claim(connection: Connection, *, seconds: float) -> Record | None:
    job_id = connection.scalar(_next.with_for_update(skip_locked=True, of=jobs))
    if job_id is None:
        return None
    changes = {"status": "running", "attempts": jobs.c.attempts + 1, "started_at": Now()}
    lease = {"lease": secrets.token_hex(16), "held_until": Now() + seconds}
    return connection.execute(update(jobs).where(jobs.c.id == job_id).values(changes | lease).returning(jobs)).one()


def _held(job: Record) -> ColumnElement[bool]:
    return and_(jobs.c.id == job.id, jobs.c.lease == job.lease)


def _change(connection: Connection, which: ColumnElement[bool], **changes: object) -> bool:
    return connection.execute(update(jobs).where(which).values(changes)).rowcount > 0


def _end(connection: Connection, which: ColumnElement[bool], **changes: object) -> None:
    _change(connection, which & jobs.c.status.in_(ACTIVE), finished_at=Now(), **_unheld, **changes)


def renew(connection: Connection, job: Record, *, seconds: float, progress: float) -> bool:
    return _change(connection, _held(job), held_until=Now() + seconds, progress=progress)


def release(connection: Connection, job: Record) -> None:
    """Back to the queue, at no cost in attempts."""
    _change(connection, _held(job), status="queued", progress=0, attempts=jobs.c.attempts - 1, **_unheld)


def succeed(connection: Connection, job: Record, *, version: int) -> None:
    _end(connection, _held(job), status="succeeded", progress=1, version=version)


def fail(connection: Connection, job: Record, error: str) -> None:
    _end(connection, _held(job), status="failed", error=error)


def cancel(connection: Connection, job_id: int) -> None:
    _end(connection, jobs.c.id == job_id, status="cancelled")


def cancel_all_of(connection: Connection, model_id: int, *, error: str) -> None:
    _end(connection, jobs.c.model_id == model_id, status="cancelled", error=error)


def fail_all_on(connection: Connection, dataset: str, *, error: str) -> None:
    _end(connection, jobs.c.arguments["dataset"].as_string() == dataset, status="failed", error=error)


def recover_expired(connection: Connection, *, max_attempts: int) -> None:
    expired = (jobs.c.status == "running") & (jobs.c.held_until < Now())
    error = (
        f"The worker died on each of {max_attempts} attempts at this job, most likely for lack of memory. "
        "Give it more, or train a smaller model."
    )
    _end(connection, expired & (jobs.c.attempts >= max_attempts), status="failed", error=error)
    _change(connection, expired, status="queued", progress=0, **_unheld)


def remove(connection: Connection, job_id: int) -> None:
    connection.execute(delete(jobs).where(jobs.c.id == job_id))


def prune(connection: Connection, *, older_than: float) -> None:
    connection.execute(delete(jobs).where(jobs.c.finished_at < Now() - older_than))
