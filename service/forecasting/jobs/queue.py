"""Queueing, listing, cancelling and deleting jobs."""

from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import Connection

from tempocast.service.errors import BusyError, ConflictError
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.schemas import Page, Paging, View, page
from tempocast.service.store import jobs
from tempocast.service.store.rows import JobKind, JobStatus, JobTrigger, ModelRow, WaitingFor


class Job(View):
    id: int
    status: JobStatus
    progress: float = Field(description="From 0 to 1.")
    error: str | None
    waiting_for: WaitingFor | None = Field(description="Why a queued job has not started.")
    kind: JobKind = Field(description="A trial is one training of a comparison.")
    trigger: JobTrigger
    model: str | None = Field(description="Null for a trial.")
    comparison_id: int | None
    version: int | None = Field(description="The version that the job made; null if a scheduled one was rejected.")
    attempts: int = Field(description="More than one if a worker died on it.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


def queue(
    context: Context,
    connection: Connection,
    kind: JobKind,
    arguments: dict[str, Any],
    trigger: JobTrigger,
    **owner: object,
) -> Job:
    """`arguments` holds at least `dataset` and `settings`. The caller wakes a worker after its commit."""
    if jobs.count_queued(connection) >= context.settings.max_queued_jobs:
        raise BusyError(
            f"The queue has room for {context.settings.max_queued_jobs} jobs. Wait, cancel some, start another worker, "
            "or raise TEMPOCAST_MAX_QUEUED_JOBS."
        )
    needs_gpu = arguments["settings"]["device"] == "cuda"
    row = jobs.add(connection, kind=kind, trigger=trigger, arguments=arguments, needs_gpu=needs_gpu, **owner)
    return Job.model_validate(row)


def queue_training(
    context: Context, connection: Connection, model: ModelRow, arguments: dict[str, Any], trigger: JobTrigger
) -> Job:
    """The caller holds the model's lock."""
    if arguments["settings"]["device"] != "cuda":
        jobs.cancel_waiting_for_gpu(connection, model.id, error="No worker had a GPU, and a later training needs none.")
    return queue(context, connection, "train", arguments, trigger, model_id=model.id, model=model.name)


def get(context: Context, job_id: int) -> Job:
    with context.database.read() as connection:
        return Job.model_validate(jobs.get(connection, job_id))


def listing(context: Context, paging: Paging, **filters: object) -> Page[Job]:
    with context.database.read() as connection:
        return page(connection, jobs.listing(**filters), paging, Job.model_validate)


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
