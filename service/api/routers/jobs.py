"""Routes that list, wait for, cancel and delete jobs."""

from typing import Annotated

import anyio
from fastapi import APIRouter, Query, Response
from pydantic import Field

from tempocast.service.api import responses
from tempocast.service.api.dependencies import NAME, Id, Listing, Service
from tempocast.service.api.waiting import Wait, wait_for
from tempocast.service.forecasting.jobs import queue
from tempocast.service.forecasting.jobs.queue import Job
from tempocast.service.forecasting.schemas import Page
from tempocast.service.store.rows import JobKind, JobStatus

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])


class JobListing(Listing):
    model: str | None = Field(None, pattern=NAME)
    status: JobStatus | None = None
    kind: JobKind | None = None


@router.get("", response_model=Page[Job], responses=responses.ALSO_CSV)
def list_jobs(service: Service, query: Annotated[JobListing, Query()]) -> Response:
    """Newest first."""
    found = queue.listing(service, query, model=query.model, status=query.status, kind=query.kind)
    return responses.paged(found, Job, query)


@router.get("/{id}")
async def get_job(service: Service, job_id: Id, wait: Wait = 0) -> Job:
    return await wait_for(service, await anyio.to_thread.run_sync(queue.get, service, job_id), wait, queue.get)


@router.post("/{id}/cancel")
def cancel_job(service: Service, job_id: Id) -> Job:
    return queue.cancel(service, job_id)


@router.delete("/{id}", status_code=204)
def delete_job(service: Service, job_id: Id) -> None:
    """Cancels a job that has not ended, and removes the record of one that has."""
    queue.delete(service, job_id)
