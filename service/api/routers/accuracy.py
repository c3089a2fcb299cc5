"""Routes that compare issued forecasts with their actuals: accuracy, the forecast log and anomalies."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from tempocast.service.api import responses
from tempocast.service.api.dependencies import FormatQuery, Name, Service
from tempocast.service.api.threads import in_thread, limiters
from tempocast.service.forecasting.evaluation import track_record
from tempocast.service.forecasting.evaluation.reports import Ranking, SeriesMetrics, StepMetrics, Summary
from tempocast.service.forecasting.evaluation.track_record import AnomalyQuery, IssuedQuery, VersionFilter
from tempocast.service.forecasting.schemas import Page

router = APIRouter(prefix="/v1", tags=["accuracy"])


class AccuracyQuery(VersionFilter, FormatQuery):
    pass


class AccuracyRanking(VersionFilter, Ranking, FormatQuery):
    pass


class IssuedParams(IssuedQuery, FormatQuery):
    pass


class AnomalyParams(AnomalyQuery, FormatQuery):
    pass


@router.get("/models/{name}/accuracy", response_model=Summary, responses=responses.ALSO_CSV)
async def get_accuracy(
    service: Service, name: Name, request: Request, query: Annotated[AccuracyQuery, Query()]
) -> Response:
    """The measures of the issued forecasts whose actuals have arrived. As CSV, the table by step."""
    found = await in_thread(limiters(request).reports, lambda: track_record.summary(service, name, query.version))
    return responses.document(found, found.by_step, StepMetrics, query)


@router.get("/models/{name}/accuracy/series", response_model=Page[SeriesMetrics], responses=responses.ALSO_CSV)
async def rank_series(
    service: Service, name: Name, request: Request, query: Annotated[AccuracyRanking, Query()]
) -> Response:
    limiter = limiters(request).reports
    found = await in_thread(limiter, lambda: track_record.by_series(service, name, query.version, query))
    return responses.paged(found, SeriesMetrics, query)


@router.get(
    "/models/{name}/issued",
    responses=responses.rows_like(responses.EXAMPLE_ACTUAL | {"version": 1, "mean": 142.3, "0.1": 135.0}),
)
async def get_issued(
    service: Service, name: Name, request: Request, query: Annotated[IssuedParams, Query()]
) -> Response:
    """The forecasts as they were first issued from each origin, beside the actuals that have arrived."""
    rows = track_record.as_issued(service, name, query)
    return await in_thread(limiters(request).reports, lambda: responses.streamed(rows, query))


@router.get(
    "/models/{name}/anomalies",
    responses=responses.rows_like(
        responses.EXAMPLE_ACTUAL | {"version": 1, "mean": 120.3, "lower": 104.1, "upper": 139.8}
    ),
)
async def get_anomalies(
    service: Service, name: Name, request: Request, query: Annotated[AnomalyParams, Query()]
) -> Response:
    """The actuals outside the interval of the latest forecast that was issued for them."""
    rows = track_record.anomalies(service, name, query)
    return await in_thread(limiters(request).reports, lambda: responses.streamed(rows, query))
