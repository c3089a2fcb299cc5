"""Whether a model can be trusted, and whether it was right: backtests, and issued forecasts beside their actuals."""

from typing import Annotated

import anyio
from fastapi import APIRouter, Query, Request, Response

from tempocast.service.api import responses
from tempocast.service.api.dependencies import Formatted, Id, Name, Paged, SeriesQuery, Service, in_thread
from tempocast.service.api.routers.jobs import Wait, WaitingQuery, followed
from tempocast.service.forecasting.evaluation import backtests, track_record
from tempocast.service.forecasting.evaluation.backtests import BacktestJob, BacktestSpec
from tempocast.service.forecasting.evaluation.reports import Ranking, SeriesMetrics, StepMetrics, Summary
from tempocast.service.forecasting.evaluation.track_record import AnomalyQuery, IssuedQuery, VersionFilter
from tempocast.service.forecasting.jobs.queue import Job
from tempocast.service.forecasting.schemas import Page

router = APIRouter(prefix="/v1", tags=["accuracy"])

_ROW = {"unique_id": "bread", "ds": "2026-02-01", "y": 150, "cutoff": "2026-01-31"}


class RankingQuery(Ranking, Formatted):
    pass


class AccuracyQuery(VersionFilter, Formatted):
    pass


class AccuracyRanking(VersionFilter, RankingQuery):
    pass


class Issued(IssuedQuery, Formatted):
    pass


class Anomalies(AnomalyQuery, Formatted):
    pass


@router.post("/models/{name}/backtests", status_code=202)
async def start_backtest(
    service: Service, name: Name, response: Response, windows: BacktestSpec | None = None, wait: Wait = 0
) -> BacktestJob:
    """Trains a model with the same settings on the rows before the test windows, and forecasts each window.

    A backtest is a job with the same id, so the routes of jobs cancel and delete it.
    """
    started = await anyio.to_thread.run_sync(backtests.start, service, name, windows or BacktestSpec())
    response.headers["Location"] = f"/v1/backtests/{started.id}"
    return await followed(service, started, wait, backtests.get)


@router.get("/models/{name}/backtests", response_model=Page[Job], responses=responses.ALSO_CSV)
def list_backtests(service: Service, name: Name, query: Paged) -> Response:
    """Newest first."""
    return responses.paged(backtests.listing(service, name, query), Job, query)


@router.get("/backtests/{id}", response_model=BacktestJob, responses=responses.ALSO_CSV)
async def get_backtest(service: Service, job_id: Id, query: Annotated[WaitingQuery, Query()]) -> Response:
    """The measures overall and by step ahead, beside seasonal naive. As CSV, the table by step."""
    found = await anyio.to_thread.run_sync(backtests.get, service, job_id)
    found = await followed(service, found, query.wait, backtests.get)
    steps = found.result.by_step if found.result else []
    return responses.document(found, steps, StepMetrics, query, {"Tempocast-Status": found.status})


@router.get("/backtests/{id}/series", response_model=Page[SeriesMetrics], responses=responses.ALSO_CSV)
def rank_backtest_series(service: Service, job_id: Id, query: Annotated[RankingQuery, Query()]) -> Response:
    return responses.paged(backtests.by_series(service, job_id, query), SeriesMetrics, query)


@router.get(
    "/backtests/{id}/forecast",
    responses=responses.rows_like(_ROW | {"mean": 142.3, "0.1": 135.0, "seasonal_naive": 138}),
)
def get_backtest_forecast(service: Service, job_id: Id, query: Annotated[SeriesQuery, Query()]) -> Response:
    """Every window's forecast beside its actuals."""
    return responses.streamed(backtests.forecasts(service, job_id, query.series), query)


@router.get("/models/{name}/accuracy", response_model=Summary, responses=responses.ALSO_CSV)
async def get_accuracy(
    service: Service, name: Name, request: Request, query: Annotated[AccuracyQuery, Query()]
) -> Response:
    """The measures of the issued forecasts whose actuals have arrived. As CSV, the table by step."""
    found = await in_thread(request.app.state.lanes.studies, lambda: track_record.summary(service, name, query.version))
    return responses.document(found, found.by_step, StepMetrics, query)


@router.get("/models/{name}/accuracy/series", response_model=Page[SeriesMetrics], responses=responses.ALSO_CSV)
async def rank_series(
    service: Service, name: Name, request: Request, query: Annotated[AccuracyRanking, Query()]
) -> Response:
    lane = request.app.state.lanes.studies
    found = await in_thread(lane, lambda: track_record.by_series(service, name, query.version, query))
    return responses.paged(found, SeriesMetrics, query)


@router.get("/models/{name}/issued", responses=responses.rows_like(_ROW | {"version": 1, "mean": 142.3, "0.1": 135.0}))
async def get_issued(service: Service, name: Name, request: Request, query: Annotated[Issued, Query()]) -> Response:
    """The forecasts as they were first issued from each origin, beside the actuals that have arrived."""
    rows = track_record.as_issued(service, name, query)
    return await in_thread(request.app.state.lanes.studies, lambda: responses.streamed(rows, query))


@router.get(
    "/models/{name}/anomalies",
    responses=responses.rows_like(_ROW | {"version": 1, "mean": 120.3, "lower": 104.1, "upper": 139.8}),
)
async def get_anomalies(
    service: Service, name: Name, request: Request, query: Annotated[Anomalies, Query()]
) -> Response:
    """The actuals outside the interval of the latest forecast that was issued for them."""
    rows = track_record.anomalies(service, name, query)
    return await in_thread(request.app.state.lanes.studies, lambda: responses.streamed(rows, query))
