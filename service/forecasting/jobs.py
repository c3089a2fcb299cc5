"""Jobs as their users see them."""

from datetime import datetime
from typing import Literal

from pydantic import Field
from sqlalchemy import Connection

from tempocast.service.errors import BusyError, ConflictError
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.views import Page, Paging, View, page
from tempocast.service.store import jobs
from tempocast.service.store.database import Record

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Trigger = Literal["request", "schedule"]


class Job(View):
    id: int
    status: Status
    progress: float = Field(description="From 0 to 1.")
    error: str | None
    kind: Literal["train"]
    trigger: Trigger
    model: str
    version: int | None = Field(description="The version that the job made.")
    attempts: int = Field(description="More than one if a worker died on it.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


def queue_training(context: Context, connection: Connection, model: Record, trigger: Trigger) -> Job:
    """The job keeps the settings of this moment. The caller holds the model's lock, and wakes a worker afterwards."""
    if jobs.count_queued(connection) >= context.settings.max_queued_jobs:
        raise BusyError(
            f"{context.settings.max_queued_jobs} jobs are queued already. Wait, cancel some, start another worker, "
            "or raise TEMPOCAST_MAX_QUEUED_JOBS."
        )
    arguments = {"dataset": model.dataset, "settings": model.settings}
    return Job.model_validate(jobs.add(connection, model, kind="train", trigger=trigger, arguments=arguments))


def get(context: Context, job_id: int) -> Job:
    with context.database.read() as connection:
        return Job.model_validate(jobs.get(connection, job_id))


def listing(context: Context, paging: Paging, *, model: str | None, status: Status | None) -> Page[Job]:
    with context.database.read() as connection:
        return page(connection, jobs.listing(model=model, status=status), paging, Job.model_validate)


def cancel(context: Context, job_id: int) -> Job:
    """Takes effect at once: the lease is gone, so whatever the worker still does cannot be committed."""
    with context.database.write() as connection:
        jobs.cancel(connection, job_id)
        job = Job.model_validate(jobs.get(connection, job_id))
    if job.status != "cancelled":
        raise ConflictError(f"Job {job_id} has already {job.status}, so there is nothing to cancel.")
    return job


def delete(context: Context, job_id: int) -> None:
    """A job that has not ended is cancelled and stays listed, so that whoever waits for it learns why it ended."""
    with context.database.write() as connection:
        if jobs.get(connection, job_id).status in jobs.ACTIVE:
            jobs.cancel(connection, job_id)
        else:
            jobs.remove(connection, job_id)
