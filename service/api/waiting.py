"""The `wait` parameter: long polling until a job has ended."""

from collections.abc import Callable
from typing import Annotated, Protocol, TypeVar

import anyio
from fastapi import Query, Response

from tempocast.service.api.dependencies import FormatQuery
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.jobs import queue
from tempocast.service.forecasting.jobs.queue import Job
from tempocast.service.store.rows import JobStatus

POLL_SECONDS = 0.1

Wait = Annotated[float, Query(ge=0, le=3600, description="Seconds to wait for the job to end before answering.")]


class WaitingQuery(FormatQuery):
    wait: Wait = 0


class JobLike(Protocol):
    """A job, a backtest or a comparison."""

    id: int
    status: JobStatus


J = TypeVar("J", bound=JobLike)


async def wait_for(context: Context, job: J, seconds: float, get: Callable[[Context, int], J]) -> J:
    """Polls `get` until the job has ended, the time is up or the server stops, and returns the job as it is then."""
    with anyio.move_on_after(seconds):
        while job.status in ("queued", "running") and not context.stopping.is_set():
            await anyio.sleep(POLL_SECONDS)
            job = await anyio.to_thread.run_sync(get, context, job.id)
    return job


async def accepted(context: Context, job: Job, seconds: float, response: Response) -> Job:
    """The body of a 202 response: names the job in the Location header, and waits for it."""
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return await wait_for(context, job, seconds, queue.get)
