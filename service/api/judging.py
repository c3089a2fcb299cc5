"""Whether a model can be trusted, and whether it was right: backtests, and issued forecasts beside their actuals."""

from typing import Annotated

import anyio
from fastapi import APIRouter, Query, Request, Response

from tempocast.service.api import tables
from tempocast.service.api.common import Formatted, Id, Name, Paged, SeriesQuery, Service, in_lane
from tempocast.service.api.jobs import Wait, WaitingQuery, followed
from tempocast.service.forecasting import accuracy, backtests
from tempocast.service.forecasting.accuracy import AnomalyQuery, IssuedQuery, Issuer
from tempocast.service.forecasting.backtests import Backtest, Windows
from tempocast.service.forecasting.jobs import Job
from tempocast.service.forecasting.scoring import Ranking, SeriesMeasures, StepMeasures, Summary
from tempocast.service.forecasting.views import Page

router = APIRouter(prefix="/v1", tags=["accuracy"])

_ROW = {"unique_id": "bread", "ds": "2026-02-01", "y": 150, "cutoff": "2026-01-31"}


class RankingQuery(Ranking, Formatted):
    pass


class AccuracyQuery(Issuer, Formatted):
    pass


class AccuracyRanking(Issuer, RankingQuery):
    pass


class Issued(IssuedQuery, Formatted):
    pass


class Anomalies(AnomalyQuery, Formatted):
    pass


@router.post("/models/{name}/backtests", status_code=202)
async def start_backtest(
    service: Service, name: Name, response: Response, windows: Windows | None = None, wait: Wait = 0
) -> Backtest:
    """Trains a model with the same settings on the rows before the test windows, and forecasts each window.

    A backtest is a job with the same id, so the routes of jobs cancel and delete it.
    """
    started = await anyio.to_thread.run_sync(backtests.start, service, name, windows or Windows())
    response.headers["Location"] = f"/v1/backtests/{started.id}"
    return await followed(service, started, wait, backtests.get)


@router.get("/models/{name}/backtests", response_model=Page[Job], responses=tables.ALSO_CSV)
def list_backtests(service: Service, name: Name, query: Paged) -> Response:
    """Newest first."""
    return tables.paged(backtests.listing(service, name, query), Job, query)


@router.get("/backtests/{id}", response_model=Backtest, responses=tables.ALSO_CSV)
async def get_backtest(service: Service, job_id: Id, query: Annotated[WaitingQuery, Query()]) -> Response:
    """The measures overall and by step ahead, beside seasonal naive. As CSV, the table by step."""
    found = await anyio.to_thread.run_sync(backtests.get, service, job_id)
    found = await followed(service, found, query.wait, backtests.get)
    steps = found.result.by_step if found.result else []
    return tables.document(found, steps, StepMeasures, query, {"Tempocast-Status": found.status})


@router.get("/backtests/{id}/series", response_model=Page[SeriesMeasures], responses=tables.ALSO_CSV)
def rank_backtest_series(service: Service, job_id: Id, query: Annotated[RankingQuery, Query()]) -> Response:
    return tables.paged(backtests.by_series(service, job_id, query), SeriesMeasures, query)


@router.get(
    "/backtests/{id}/forecast", responses=tables.rows_like(_ROW | {"mean": 142.3, "0.1": 135.0, "seasonal_naive": 138})
)
def get_backtest_forecast(service: Service, job_id: Id, query: Annotated[SeriesQuery, Query()]) -> Response:
    """Every window's forecast beside its actuals."""
    return tables.streamed(backtests.forecasts(service, job_id, query.series), query)


@router.get("/models/{name}/accuracy", response_model=Summary, responses=tables.ALSO_CSV)
async def get_accuracy(
    service: Service, name: Name, request: Request, query: Annotated[AccuracyQuery, Query()]
) -> Response:
    """The measures of the issued forecasts whose actuals have arrived. As CSV, the table by step."""
    found = await in_lane(request.app.state.lanes.studies, lambda: accuracy.summary(service, name, query.version))
    return tables.document(found, found.by_step, StepMeasures, query)


@router.get("/models/{name}/accuracy/series", response_model=Page[SeriesMeasures], responses=tables.ALSO_CSV)
async def rank_series(
    service: Service, name: Name, request: Request, query: Annotated[AccuracyRanking, Query()]
) -> Response:
    lane = request.app.state.lanes.studies
    found = await in_lane(lane, lambda: accuracy.by_series(service, name, query.version, query))
    return tables.paged(found, SeriesMeasures, query)


@router.get("/models/{name}/issued", responses=tables.rows_like(_ROW | {"version": 1, "mean": 142.3, "0.1": 135.0}))
async def get_issued(service: Service, name: Name, request: Request, query: Annotated[Issued, Query()]) -> Response:
    """The forecasts as they were first issued from each origin, beside the actuals that have arrived."""
    rows = accuracy.as_issued(service, name, query)
    return await in_lane(request.app.state.lanes.studies, lambda: tables.streamed(rows, query))


@router.get(
    "/models/{name}/anomalies",
    responses=tables.rows_like(_ROW | {"version": 1, "mean": 120.3, "lower": 104.1, "upper": 139.8}),
)
async def get_anomalies(
    service: Service, name: Name, request: Request, query: Annotated[Anomalies, Query()]
) -> Response:
    """The actuals outside the interval of the latest forecast that was issued for them."""
    rows = accuracy.anomalies(service, name, query)
    return await in_lane(request.app.state.lanes.studies, lambda: tables.streamed(rows, query))
