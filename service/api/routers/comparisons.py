"""Memory as a design input: plans, lookbacks and comparisons."""

from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Body, Query, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, Field

from tempocast.models.settings import ModelSettings
from tempocast.service.api import responses
from tempocast.service.api.dependencies import NAME, Id, Listing, Name, Service, in_thread
from tempocast.service.api.routers.jobs import Wait, WaitingQuery, accepted, followed
from tempocast.service.forecasting.jobs.queue import Job
from tempocast.service.forecasting.schemas import Page
from tempocast.service.forecasting.sizing import comparisons, plans, sensitivity
from tempocast.service.forecasting.sizing.comparisons import Comparison
from tempocast.service.forecasting.sizing.leaderboard import ComparisonSpec, LeaderboardRow
from tempocast.service.forecasting.sizing.plans import Plan, PlanRequest
from tempocast.service.forecasting.sizing.sensitivity import Lookback

router = APIRouter(prefix="/v1", tags=["memory"])

_QUESTIONS = [
    {"freq": "h", "horizon": 24, "series": 100_000, "state_budget": "4KB"},
    {"dataset": "sales", "horizon": 3, "known": ["promo"], "architecture": "lstm"},
]
_COMPARISON: dict[str, Any] = {
    "dataset": "sales",
    "horizon": 3,
    "architectures": ["tcn", "gru"],
    "sizes": ["1KB"],
    "seeds": 1,
}


class ComparisonRequest(ComparisonSpec, ModelSettings):
    model_config = ConfigDict(json_schema_extra={"examples": [{**_COMPARISON, "quality": "fast"}]})

    dataset: str = Field(pattern=NAME)


class ComparisonListing(Listing):
    dataset: str | None = Field(None, pattern=NAME)


class Choice(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"entry": 2, "model": "sales-small"}]})

    entry: int = Field(ge=1)
    model: str = Field(pattern=NAME, description="The model to create, or to redefine.")


@router.post("/plan")
def plan_memory(service: Service, question: Annotated[PlanRequest, Body(examples=_QUESTIONS)]) -> Plan:
    """The shape and memory that these settings will give, without training. Stores nothing."""
    return plans.for_request(service, question)


@router.get("/models/{name}/lookback")
async def get_lookback(
    service: Service, name: Name, request: Request, version: Annotated[int | None, Query(ge=1, lt=2**31)] = None
) -> Lookback:
    """How far back the forecast really depends on the target, and the share of each lag. A first call takes seconds."""
    return await in_thread(request.app.state.lanes.studies, lambda: sensitivity.get(service, name, version))


@router.post("/comparisons", status_code=202)
async def start_comparison(
    service: Service, asked: ComparisonRequest, response: Response, wait: Wait = 0
) -> Comparison:
    """Trains each architecture at each size with several seeds, one job each. Other fields are a model's settings."""
    settings = ModelSettings(**asked.model_dump(include=set(ModelSettings.model_fields)))
    design = ComparisonSpec(**asked.model_dump(include=set(ComparisonSpec.model_fields)))
    started = await anyio.to_thread.run_sync(comparisons.start, service, asked.dataset, settings, design)
    response.headers["Location"] = f"/v1/comparisons/{started.id}"
    return await followed(service, started, wait, comparisons.get)


@router.get("/comparisons", response_model=Page[Comparison], responses=responses.ALSO_CSV)
def list_comparisons(service: Service, query: Annotated[ComparisonListing, Query()]) -> Response:
    """Newest first."""
    return responses.paged(comparisons.listing(service, query, query.dataset), Comparison, query)


@router.get("/comparisons/{id}", response_model=Comparison, responses=responses.ALSO_CSV)
async def get_comparison(service: Service, comparison_id: Id, query: Annotated[WaitingQuery, Query()]) -> Response:
    """The results so far. As CSV, the table of `entries`."""
    found = await anyio.to_thread.run_sync(comparisons.get, service, comparison_id)
    found = await followed(service, found, query.wait, comparisons.get)
    return responses.document(found, found.entries, LeaderboardRow, query, {"Tempocast-Status": found.status})


@router.get("/comparisons/{id}/plot", response_class=HTMLResponse)
def plot_comparison(service: Service, comparison_id: Id) -> str:
    """Error against size with the Pareto front, as a page that needs no network."""
    from tempocast.client import charts  # loads pandas, which the API starts without

    found = comparisons.get(service, comparison_id)
    return charts.as_html(charts.pareto_chart([dict(row) for row in found.entries], found.basis))


@router.post("/comparisons/{id}/serve", status_code=202)
async def serve_entry(service: Service, comparison_id: Id, choice: Choice, response: Response, wait: Wait = 0) -> Job:
    """Gives a model an entry's exact settings, and trains it on the dataset as it is now."""
    job = await anyio.to_thread.run_sync(comparisons.serve, service, comparison_id, choice.entry, choice.model)
    return await accepted(service, job, wait, response)


@router.delete("/comparisons/{id}", status_code=204)
def delete_comparison(service: Service, comparison_id: Id) -> None:
    """Cancels the trials that have not ended."""
    comparisons.delete(service, comparison_id)
