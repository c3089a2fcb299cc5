from typing import Annotated

import anyio
from fastapi import APIRouter, Path, Query, Response
from pydantic import Field

from tempocast.service.api import tables
from tempocast.service.api.common import NAME, Listing, Service
from tempocast.service.forecasting import jobs
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.jobs import Job, Status
from tempocast.service.forecasting.views import Page

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

POLL_SECONDS = 0.1

JobId = Annotated[int, Path(alias="id", ge=1, lt=2**63, examples=[1])]
Wait = Annotated[float, Query(ge=0, le=3600, description="Seconds to wait for the job to end before answering.")]


class JobListing(Listing):
    model: str | None = Field(None, pattern=NAME)
    status: Status | None = None


async def awaited(context: Context, job: Job, seconds: float) -> Job:
    with anyio.move_on_after(seconds):
        while job.finished_at is None and not context.stopping.is_set():
            await anyio.sleep(POLL_SECONDS)
            job = await anyio.to_thread.run_sync(jobs.get, context, job.id)
    return job


@router.get("", response_model=Page[Job], responses=tables.ALSO_CSV)
def list_jobs(service: Service, query: Annotated[JobListing, Query()]) -> Response:
    """Newest first."""
    return tables.paged(jobs.listing(service, query, model=query.model, status=query.status), Job, query)


@router.get("/{id}")
async def get_job(service: Service, job_id: JobId, wait: Wait = 0) -> Job:
    return await awaited(service, await anyio.to_thread.run_sync(jobs.get, service, job_id), wait)


@router.post("/{id}/cancel")
def cancel_job(service: Service, job_id: JobId) -> Job:
    return jobs.cancel(service, job_id)


@router.delete("/{id}", status_code=204)
def delete_job(service: Service, job_id: JobId) -> None:
    """Cancels a job that has not ended, and removes the record of one that has."""
    jobs.delete(service, job_id)
