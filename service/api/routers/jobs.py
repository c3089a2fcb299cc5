from collections.abc import Callable
from typing import Annotated, Protocol, TypeVar

import anyio
from fastapi import APIRouter, Query, Response
from pydantic import Field

from tempocast.service.api import responses
from tempocast.service.api.dependencies import NAME, Formatted, Id, Listing, Service
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.jobs import queue
from tempocast.service.forecasting.jobs.queue import Job
from tempocast.service.forecasting.schemas import Page
from tempocast.service.store.rows import JobKind, JobStatus

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

POLL_SECONDS = 0.1

Wait = Annotated[float, Query(ge=0, le=3600, description="Seconds to wait for the job to end before answering.")]


class WaitingQuery(Formatted):
    wait: Wait = 0


class JobListing(Listing):
    model: str | None = Field(None, pattern=NAME)
    status: JobStatus | None = None
    kind: JobKind | None = None


class Work(Protocol):
    id: int
    status: JobStatus


W = TypeVar("W", bound=Work)


async def followed(context: Context, work: W, seconds: float, get: Callable[[Context, int], W]) -> W:
    """The same job, backtest or comparison once it has ended, or as it is when the time is up."""
    with anyio.move_on_after(seconds):
        while work.status in ("queued", "running") and not context.stopping.is_set():
            await anyio.sleep(POLL_SECONDS)
            work = await anyio.to_thread.run_sync(get, context, work.id)
    return work


async def accepted(context: Context, job: Job, seconds: float, response: Response) -> Job:
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return await followed(context, job, seconds, queue.get)


@router.get("", response_model=Page[Job], responses=responses.ALSO_CSV)
def list_jobs(service: Service, query: Annotated[JobListing, Query()]) -> Response:
    """Newest first."""
    found = queue.listing(service, query, model=query.model, status=query.status, kind=query.kind)
    return responses.paged(found, Job, query)


@router.get("/{id}")
async def get_job(service: Service, job_id: Id, wait: Wait = 0) -> Job:
    return await followed(service, await anyio.to_thread.run_sync(queue.get, service, job_id), wait, queue.get)


@router.post("/{id}/cancel")
def cancel_job(service: Service, job_id: Id) -> Job:
    return queue.cancel(service, job_id)


@router.delete("/{id}", status_code=204)
def delete_job(service: Service, job_id: Id) -> None:
    """Cancels a job that has not ended, and removes the record of one that has."""
    queue.delete(service, job_id)
