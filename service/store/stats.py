"""Counts and ages for monitoring."""

from sqlalchemy import Connection, func, select

from tempocast.service.store.database import Now
from tempocast.service.store.query import Statement
from tempocast.service.store.rows import JobStatus
from tempocast.service.store.tables import datasets, jobs, models, schedules, versions

_GAUGES: dict[str, tuple[str, Statement]] = {
    "datasets": ("Datasets.", select(func.count()).select_from(datasets)),
    "series": ("Series in all datasets.", select(func.sum(datasets.c.series))),
    "models": ("Models.", select(func.count()).select_from(models)),
    "versions": ("Versions of all models.", select(func.count(versions.c.number))),
    "oldest_queued_job_seconds": (
        "Age of the oldest job that waits.",
        select(Now() - func.min(jobs.c.created_at)).where(jobs.c.status == "queued"),
    ),
    "schedule_delay_seconds": (
        "How long the most overdue schedule has waited for a worker to fire it.",
        select(Now() - func.min(schedules.c.next_run)).where(schedules.c.next_run < Now()),
    ),
}


def gauges(connection: Connection) -> dict[str, tuple[str, float]]:
    return {name: (meaning, connection.scalar(query) or 0) for name, (meaning, query) in _GAUGES.items()}


def jobs_by_status(connection: Connection) -> dict[JobStatus, int]:
    return {row[0]: row[1] for row in connection.execute(select(jobs.c.status, func.count()).group_by(jobs.c.status))}
