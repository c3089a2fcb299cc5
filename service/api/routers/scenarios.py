"""Routes for what-if scenarios, their template, totals, and the table for dashboards."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from tempocast.service.api import responses, uploads
from tempocast.service.api.dependencies import FormatQuery, Name, Service
from tempocast.service.api.forecast_responses import ForecastDocument, ForecastParams, as_headers, respond
from tempocast.service.api.queries import json_body, validating
from tempocast.service.api.threads import in_thread, limiters
from tempocast.service.forecasting.serving import history_table, scenarios, totals
from tempocast.service.forecasting.serving.history_table import HistoryQuery
from tempocast.service.forecasting.serving.predict import ForecastQuery, OriginQuery
from tempocast.service.forecasting.serving.scenarios import Scenario
from tempocast.service.forecasting.serving.totals import Grouping

router = APIRouter(prefix="/v1/models", tags=["planning"])

_EXAMPLE = {"changes": [{"column": "promo", "set": 1, "series": ["bread"], "steps": [2]}]}
_SCENARIO_ROW = {
    "unique_id": "bread",
    "ds": "2026-02-01",
    "mean": 171.0,
    "0.1": 160.2,
    "base": 142.3,
    "difference": 28.7,
}
_TOTAL_ROW = {
    "store": "1",
    "ds": "2026-02-01",
    "mean": 9120.4,
    "members": 31,
    "left_out": 0,
    "steps": 28,
    "complete": True,
}
_HISTORY_ROW = {"unique_id": "1/bread", "store": "1", "item": "bread", "ds": "2026-01-31", "y": 140, "mean": None}


class TemplateQuery(OriginQuery, FormatQuery):
    pass


class TotalsQuery(Grouping, FormatQuery):
    pass


class TableQuery(HistoryQuery, FormatQuery):
    pass


class ScenarioDocument(ForecastDocument):
    forecast: list[responses.Row] = Field(examples=[[_SCENARIO_ROW]])


class TotalsDocument(ForecastDocument):
    forecast: list[responses.Row] = Field(examples=[[_TOTAL_ROW]])


@router.get("/{name}/future", responses=responses.rows_like({"unique_id": "bread", "ds": "2026-02-01", "promo": 0}))
async def get_future(
    service: Service, name: Name, request: Request, query: Annotated[TemplateQuery, Query()]
) -> Response:
    """The known columns over the horizon: as stored, else by their defaults, else blank.

    Filled in, these rows can be appended to the dataset, or sent as a scenario's `future`.
    """
    rows = scenarios.template(service, name, ForecastQuery(**query.model_dump(exclude={"format"})))
    return await in_thread(limiters(request).bulk_forecasts, lambda: responses.streamed(rows, query))


@router.post(
    "/{name}/scenario",
    response_model=ScenarioDocument,
    responses=responses.ALSO_CSV,
    openapi_extra=json_body(Scenario, _EXAMPLE),
)
async def post_scenario(
    service: Service, name: Name, request: Request, query: Annotated[ForecastParams, Query()]
) -> Response:
    """The forecast with known columns changed, beside the `base` mean and the `difference`. Stores nothing."""
    body = await uploads.json_document(request, service.settings.limits)

    def answer() -> Response:
        with validating("body"):
            scenario = Scenario.model_validate_json(body)
        return respond(*scenarios.forecast(service, name, query, scenario), query)

    threads = limiters(request)
    return await threads.forecast(threads.bulk_forecasts, answer)


@router.get("/{name}/totals", response_model=TotalsDocument, responses=responses.ALSO_CSV)
async def get_totals(
    service: Service, name: Name, request: Request, query: Annotated[TotalsQuery, Query()]
) -> Response:
    """Means summed by id columns and by period, all from the dataset's last time. `skipped` names those left out."""

    def answer() -> Response:
        found, table = totals.get(service, name, query)
        return respond(found, [table], query)

    threads = limiters(request)
    return await threads.forecast(threads.bulk_forecasts, answer)


@router.get("/{name}/table", responses=responses.rows_like(_HISTORY_ROW))
async def get_table(service: Service, name: Name, request: Request, query: Annotated[TableQuery, Query()]) -> Response:
    """History and forecast as one flat table, for dashboards. A row has either `y`, or `mean` and the quantiles."""
    headers = {"cache-control": "no-cache"}

    def answer() -> Response:
        rows = history_table.table(service, name, query, lambda result: headers.update(as_headers(result)))
        return responses.streamed(rows, query, headers)

    threads = limiters(request)
    return await threads.forecast(threads.forecasts if query.series else threads.bulk_forecasts, answer)
