"""Routes for sizing a model: its memory plan before training, and its lookback after."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Request

from tempocast.service.api.dependencies import Name, Service
from tempocast.service.api.threads import limiters
from tempocast.service.forecasting.sizing import plans, sensitivity
from tempocast.service.forecasting.sizing.plans import Plan, PlanRequest
from tempocast.service.forecasting.sizing.sensitivity import Lookback

router = APIRouter(prefix="/v1", tags=["memory"])

_EXAMPLES = [
    {"freq": "h", "horizon": 24, "series": 100_000, "state_budget": "4KB"},
    {"dataset": "sales", "horizon": 3, "known": ["promo"], "architecture": "lstm"},
]


@router.post("/plan")
def plan_memory(service: Service, asked: Annotated[PlanRequest, Body(examples=_EXAMPLES)]) -> Plan:
    """The shape and memory that these settings will give, without training. Stores nothing."""
    return plans.for_request(service, asked)


@router.get("/models/{name}/lookback")
async def get_lookback(
    service: Service, name: Name, request: Request, version: Annotated[int | None, Query(ge=1, lt=2**31)] = None
) -> Lookback:
    """How far back the forecast really depends on the target, and the share of each lag. A first call takes seconds."""
    threads = limiters(request)
    return await threads.forecast(threads.reports, lambda: sensitivity.get(service, name, version))
