"""Routes that compare architectures at equal size, and serve an entry of a comparison."""

from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, Field

from tempocast.models.settings import ModelSettings, Quality
from tempocast.service.api import responses
from tempocast.service.api.dependencies import NAME, Id, Listing, Service
from tempocast.service.api.waiting import Wait, WaitingQuery, accepted, wait_for
from tempocast.service.forecasting.jobs.queue import Job
from tempocast.service.forecasting.schemas import Page
from tempocast.service.forecasting.sizing import comparisons
from tempocast.service.forecasting.sizing.comparisons import Comparison
from tempocast.service.forecasting.sizing.leaderboard import ComparisonSpec, LeaderboardRow

router = APIRouter(prefix="/v1", tags=["memory"])

_COMPARISON: dict[str, Any] = {
    "dataset": "sales",
    "horizon": 3,
    "architectures": ["tcn", "gru"],
    "sizes": ["4KB"],
    "seeds": 1,
}


class ComparisonRequest(ComparisonSpec, ModelSettings):
    model_config = ConfigDict(json_schema_extra={"examples": [{**_COMPARISON, "quality": "fast"}]})

    dataset: str = Field(pattern=NAME)
    quality: Quality = Field("standard", description="Of each training. `instant` is refused: no entry is pretrained.")


class ComparisonListing(Listing):
    dataset: str | None = Field(None, pattern=NAME)


class EntryChoice(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"entry": 2, "model": "sales-small"}]})

    entry: int = Field(ge=1)
    model: str = Field(pattern=NAME, description="The model to create, or to give the network.")


@router.post("/comparisons", status_code=202)
async def start_comparison(
    service: Service, asked: ComparisonRequest, response: Response, wait: Wait = 0
) -> Comparison:
    """Trains each architecture at each size with several seeds, one job each. Other fields are a model's settings."""
    settings = ModelSettings(**asked.model_dump(include=set(ModelSettings.model_fields)))
    spec = ComparisonSpec(**asked.model_dump(include=set(ComparisonSpec.model_fields)))
    started = await anyio.to_thread.run_sync(comparisons.start, service, asked.dataset, settings, spec)
    response.headers["Location"] = f"/v1/comparisons/{started.id}"
    return await wait_for(service, started, wait, comparisons.get)


@router.get("/comparisons", response_model=Page[Comparison], responses=responses.ALSO_CSV)
def list_comparisons(service: Service, query: Annotated[ComparisonListing, Query()]) -> Response:
    """Newest first."""
    return responses.paged(comparisons.listing(service, query, query.dataset), Comparison, query)


@router.get("/comparisons/{id}", response_model=Comparison, responses=responses.ALSO_CSV)
async def get_comparison(service: Service, comparison_id: Id, query: Annotated[WaitingQuery, Query()]) -> Response:
    """The results so far. As CSV, the table of `entries`."""
    found = await anyio.to_thread.run_sync(comparisons.get, service, comparison_id)
    found = await wait_for(service, found, query.wait, comparisons.get)
    return responses.document(found, found.entries, LeaderboardRow, query, {"Tempocast-Status": found.status})


@router.get("/comparisons/{id}/plot", response_class=HTMLResponse)
def plot_comparison(service: Service, comparison_id: Id) -> str:
    """Error against size with the Pareto front, as a page that needs no network."""
    from tempocast.client import charts  # here, so that the API starts without loading the client

    found = comparisons.get(service, comparison_id)
    return charts.as_html(charts.pareto_chart([dict(row) for row in found.entries], found.basis))


@router.post("/comparisons/{id}/serve", status_code=202)
async def serve_entry(
    service: Service, comparison_id: Id, choice: EntryChoice, response: Response, wait: Wait = 0
) -> Job:
    """Trains a new model with an entry's settings, or gives a model the entry's network and changes nothing else."""
    job = await anyio.to_thread.run_sync(comparisons.serve, service, comparison_id, choice.entry, choice.model)
    return await accepted(service, job, wait, response)


@router.delete("/comparisons/{id}", status_code=204)
def delete_comparison(service: Service, comparison_id: Id) -> None:
    """Cancels the trials that have not ended."""
    comparisons.delete(service, comparison_id)
