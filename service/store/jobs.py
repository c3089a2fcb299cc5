"""Queries on the job queue. A worker holds a job by a lease, and every write that it makes requires that lease."""

import secrets

from sqlalchemy import ColumnElement, Connection, Select, and_, case, delete, exists, func, insert, select, true, update

from tempocast.service.store import workers
from tempocast.service.store.database import Now
from tempocast.service.store.errors import MissingRowError
from tempocast.service.store.query import Query
from tempocast.service.store.rows import JobRow, JobStatus
from tempocast.service.store.tables import jobs

ACTIVE: tuple[JobStatus, ...] = ("queued", "running")

_earlier = jobs.alias()
_is_training = jobs.c.kind == "train"
# A model's trainings run one at a time and in order, so an older result never replaces a newer one.
_follows_training = _is_training & exists().where(
    _earlier.c.model_id == jobs.c.model_id,
    _earlier.c.kind == "train",
    _earlier.c.id < jobs.c.id,
    _earlier.c.status.in_(ACTIVE),
)
_lacks_gpu = jobs.c.needs_gpu & ~workers.WITH_GPU.exists()
WAITING_FOR = case(
    (jobs.c.status != "queued", None),
    (_lacks_gpu, "a worker with a GPU"),
    (_follows_training, "an earlier training"),
    (workers.ALIVE.exists(), "a free worker"),
    else_="a worker to start",
)
_jobs = Query.of(JobRow, jobs, waiting_for=WAITING_FOR)
_no_lease = {"lease": None, "held_until": None}


def add(connection: Connection, **row: object) -> JobRow:
    return get(connection, connection.execute(insert(jobs).values(row).returning(jobs.c.id)).scalar_one())


def get(connection: Connection, job_id: int) -> JobRow:
    job = _jobs.where(jobs.c.id == job_id).first(connection)
    if job is None:
        raise MissingRowError("job", job_id)
    return job


def result(connection: Connection, job_id: int) -> str | None:
    """The JSON that a backtest or a trial left when it succeeded."""
    found: str | None = connection.scalar(select(jobs.c.result).where(jobs.c.id == job_id))
    return found


def listing(**filters: object) -> Query[JobRow]:
    """Newest first. A filter names a column, and None lets every value through."""
    wanted = (jobs.c[name] == value for name, value in filters.items() if value is not None)
    return _jobs.where(*wanted).order_by(jobs.c.id.desc())


def latest(connection: Connection, model_id: int) -> JobRow | None:
    """The model's latest training."""
    return listing(model_id=model_id, kind="train").limit(1).first(connection)


def latest_unsuccessful(connection: Connection, model_id: int) -> JobRow | None:
    """The latest of the model's requested trainings that are queued or running, or have failed."""
    requests = listing(model_id=model_id, kind="train", trigger="request")
    return requests.where(jobs.c.status.in_((*ACTIVE, "failed"))).limit(1).first(connection)


def active_scheduled(connection: Connection, model_id: int) -> list[JobRow]:
    return listing(model_id=model_id, trigger="schedule").where(jobs.c.status.in_(ACTIVE)).all(connection)


def count_queued(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(jobs.c.status == "queued")).scalar_one()


def _next(*, gpu: bool) -> Select[int]:
    """A comparison's many trials come last, and a worker with a GPU first takes what no other can."""
    ready = select(jobs.c.id).where(jobs.c.status == "queued", ~_follows_training, true() if gpu else ~jobs.c.needs_gpu)
    return ready.order_by(jobs.c.kind == "trial", ~jobs.c.needs_gpu, jobs.c.id).limit(1)


def any_claimable(connection: Connection, *, gpu: bool = False) -> bool:
    return connection.scalar(_next(gpu=gpu)) is not None


def claim(connection: Connection, *, seconds: float, gpu: bool = False) -> JobRow | None:
    job_id = connection.scalar(_next(gpu=gpu).with_for_update(skip_locked=True, of=jobs))
    if job_id is None:
        return None
    changes = {"status": "running", "attempts": jobs.c.attempts + 1, "started_at": Now()}
    lease = {"lease": secrets.token_hex(16), "held_until": Now() + seconds}
    _change(connection, jobs.c.id == job_id, **changes, **lease)
    return get(connection, job_id)


def _held(job: JobRow) -> ColumnElement[bool]:
    return and_(jobs.c.id == job.id, jobs.c.lease == job.lease)


def _change(connection: Connection, which: ColumnElement[bool], **changes: object) -> bool:
    return connection.execute(update(jobs).where(which).values(changes)).rowcount > 0


def _end(connection: Connection, which: ColumnElement[bool], **changes: object) -> None:
    _change(connection, which & jobs.c.status.in_(ACTIVE), finished_at=Now(), **_no_lease, **changes)


def renew(connection: Connection, job: JobRow, *, seconds: float, progress: float) -> bool:
    return _change(connection, _held(job), held_until=Now() + seconds, progress=progress)


def release(connection: Connection, job: JobRow) -> None:
    """Puts the job back in the queue, without counting this attempt."""
    _change(connection, _held(job), status="queued", progress=0, attempts=jobs.c.attempts - 1, **_no_lease)


def succeed(connection: Connection, job: JobRow, *, version: int | None = None, result: str | None = None) -> None:
    _end(connection, _held(job), status="succeeded", progress=1, version=version, result=result)


def fail(connection: Connection, job: JobRow, error: str) -> None:
    _end(connection, _held(job), status="failed", error=error)


def cancel(connection: Connection, job_id: int, *, error: str | None = None) -> None:
    _end(connection, jobs.c.id == job_id, status="cancelled", error=error)


def cancel_all_of(connection: Connection, model_id: int, *, error: str) -> None:
    _end(connection, jobs.c.model_id == model_id, status="cancelled", error=error)


def cancel_trials(connection: Connection, comparison_id: int, *, error: str) -> None:
    _end(connection, jobs.c.comparison_id == comparison_id, status="cancelled", error=error)


def cancel_waiting_for_gpu(connection: Connection, model_id: int, *, error: str) -> None:
    """The model's trainings that wait for a GPU which is not there."""
    waiting = (jobs.c.model_id == model_id) & _is_training & (jobs.c.status == "queued") & _lacks_gpu
    _end(connection, waiting, status="cancelled", error=error)


def fail_all_on(connection: Connection, dataset: str, *, error: str) -> None:
    _end(connection, jobs.c.arguments["dataset"].as_string() == dataset, status="failed", error=error)


def recover_expired(connection: Connection, *, max_attempts: int) -> None:
    expired = (jobs.c.status == "running") & (jobs.c.held_until < Now())
    error = (
        f"The worker died on each of {max_attempts} attempts at this job, most likely for lack of memory. "
        "Give it more, or train a smaller model."
    )
    _end(connection, expired & (jobs.c.attempts >= max_attempts), status="failed", error=error)
    _change(connection, expired, status="queued", progress=0, **_no_lease)


def remove(connection: Connection, job_id: int) -> None:
    connection.execute(delete(jobs).where(jobs.c.id == job_id))


def prune(connection: Connection, *, older_than: float) -> None:
    """Trials hold their comparison's results, and stay as long as it does."""
    connection.execute(delete(jobs).where(jobs.c.finished_at < Now() - older_than, jobs.c.comparison_id.is_(None)))
