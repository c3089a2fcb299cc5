"""Routes for retraining schedules and their runs."""

import anyio
from fastapi import APIRouter, Response

from tempocast.service.api import responses
from tempocast.service.api.dependencies import Name, Paged, Service
from tempocast.service.api.waiting import Wait, accepted
from tempocast.service.forecasting.jobs import queue
from tempocast.service.forecasting.registry import schedules
from tempocast.service.forecasting.registry.cron import ScheduleSpec
from tempocast.service.forecasting.registry.schedules import Run, Schedule
from tempocast.service.forecasting.schemas import Page

router = APIRouter(prefix="/v1", tags=["schedules"])


@router.put("/models/{name}/schedule")
def put_schedule(service: Service, name: Name, spec: ScheduleSpec) -> Schedule:
    """Retrains by cron, or after so many new rows. A new version serves unless it is clearly worse."""
    return schedules.put(service, name, spec)


@router.get("/models/{name}/schedule")
def get_schedule(service: Service, name: Name) -> Schedule:
    return schedules.get(service, name)


@router.delete("/models/{name}/schedule", status_code=204)
def delete_schedule(service: Service, name: Name) -> None:
    schedules.delete(service, name)


@router.post("/models/{name}/schedule/pause")
def pause_schedule(service: Service, name: Name) -> Schedule:
    return schedules.pause(service, name, paused=True)


@router.post("/models/{name}/schedule/resume")
def resume_schedule(service: Service, name: Name) -> Schedule:
    return schedules.pause(service, name, paused=False)


@router.post("/models/{name}/schedule/run", status_code=202, responses={200: {"model": Run, "description": "Skipped."}})
async def run_schedule(service: Service, name: Name, response: Response, wait: Wait = 0) -> Run:
    """A run as the schedule would make it, now, even while paused. The next one keeps its time."""
    run = await anyio.to_thread.run_sync(schedules.run_now, service, name)
    if run.job is None:
        response.status_code = 200
        return run
    await accepted(service, await anyio.to_thread.run_sync(queue.get, service, run.job), wait, response)
    return await anyio.to_thread.run_sync(schedules.run_of, service, run.job)


@router.get("/models/{name}/runs", response_model=Page[Run], responses=responses.ALSO_CSV)
def list_runs(service: Service, name: Name, query: Paged) -> Response:
    """What came of the last 100 scheduled runs, newest first."""
    return responses.paged(schedules.list_runs(service, name, query), Run, query)


@router.get("/schedules", response_model=Page[Schedule], responses=responses.ALSO_CSV)
def list_schedules(service: Service, query: Paged) -> Response:
    return responses.paged(schedules.listing(service, query), Schedule, query)
