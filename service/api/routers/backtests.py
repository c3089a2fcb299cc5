"""Routes that start backtests and read their results."""

from typing import Annotated

import anyio
from fastapi import APIRouter, Query, Request, Response

from tempocast.service.api import responses
from tempocast.service.api.dependencies import FormatQuery, Id, Name, Paged, SeriesQuery, Service
from tempocast.service.api.threads import in_thread, limiters
from tempocast.service.api.waiting import Wait, WaitingQuery, wait_for
from tempocast.service.forecasting.evaluation import backtests
from tempocast.service.forecasting.evaluation.backtests import BacktestJob, BacktestSpec
from tempocast.service.forecasting.evaluation.reports import Ranking, SeriesMetrics, StepMetrics
from tempocast.service.forecasting.jobs.queue import Job
from tempocast.service.forecasting.schemas import Page

router = APIRouter(prefix="/v1", tags=["accuracy"])


class RankingQuery(Ranking, FormatQuery):
    pass


@router.post("/models/{name}/backtests", status_code=202)
async def start_backtest(
    service: Service, name: Name, response: Response, spec: BacktestSpec | None = None, wait: Wait = 0
) -> BacktestJob:
    """Trains a model with the same settings on the rows before the test windows, and forecasts each window.

    A backtest is a job with the same id, so the routes of jobs cancel and delete it.
    """
    started = await anyio.to_thread.run_sync(backtests.start, service, name, spec or BacktestSpec())
    response.headers["Location"] = f"/v1/backtests/{started.id}"
    return await wait_for(service, started, wait, backtests.get)


@router.get("/models/{name}/backtests", response_model=Page[Job], responses=responses.ALSO_CSV)
def list_backtests(service: Service, name: Name, query: Paged) -> Response:
    """Newest first."""
    return responses.paged(backtests.listing(service, name, query), Job, query)


@router.get("/backtests/{id}", response_model=BacktestJob, responses=responses.ALSO_CSV)
async def get_backtest(service: Service, job_id: Id, query: Annotated[WaitingQuery, Query()]) -> Response:
    """The measures overall and by step ahead, beside seasonal naive. As CSV, the table by step."""
    found = await anyio.to_thread.run_sync(backtests.get, service, job_id)
    found = await wait_for(service, found, query.wait, backtests.get)
    steps = found.result.by_step if found.result else []
    return responses.document(found, steps, StepMetrics, query, {"Tempocast-Status": found.status})


@router.get("/backtests/{id}/series", response_model=Page[SeriesMetrics], responses=responses.ALSO_CSV)
def rank_backtest_series(service: Service, job_id: Id, query: Annotated[RankingQuery, Query()]) -> Response:
    return responses.paged(backtests.by_series(service, job_id, query), SeriesMetrics, query)


@router.get(
    "/backtests/{id}/forecast",
    responses=responses.rows_like(responses.EXAMPLE_ACTUAL | {"mean": 142.3, "0.1": 135.0, "seasonal_naive": 138}),
)
async def get_backtest_forecast(
    service: Service, job_id: Id, request: Request, query: Annotated[SeriesQuery, Query()]
) -> Response:
    """Every window's forecast beside its actuals."""
    rows = backtests.forecasts(service, job_id, query.series)
    return await in_thread(limiters(request).for_export(query.series), lambda: responses.streamed(rows, query))
