from fastapi import APIRouter, Response

from tempocast.service.api import tables
from tempocast.service.api.common import Name, Paged, Service
from tempocast.service.forecasting import schedules
from tempocast.service.forecasting.schedules import Schedule, Timing
from tempocast.service.forecasting.views import Page

router = APIRouter(prefix="/v1", tags=["schedules"])


@router.put("/models/{name}/schedule")
def put_schedule(service: Service, name: Name, timing: Timing) -> Schedule:
    """Retrains by cron. A run is skipped when nothing has changed, or the last one has not finished."""
    return schedules.put(service, name, timing)


@router.get("/models/{name}/schedule")
def get_schedule(service: Service, name: Name) -> Schedule:
    return schedules.get(service, name)


@router.delete("/models/{name}/schedule", status_code=204)
def delete_schedule(service: Service, name: Name) -> None:
    schedules.delete(service, name)


@router.get("/schedules", response_model=Page[Schedule], responses=tables.ALSO_CSV)
def list_schedules(service: Service, query: Paged) -> Response:
    return tables.paged(schedules.listing(service, query), Schedule, query)
