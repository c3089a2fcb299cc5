"""Routes that forecast from stored rows, or from the rows in a request."""

from fastapi import APIRouter, Request, Response

from tempocast.service.api import responses, uploads
from tempocast.service.api.dependencies import Name, Service
from tempocast.service.api.forecast_responses import ForecastDocument, ForecastParams, respond
from tempocast.service.api.middleware.response_cache import etag_headers, etag_matches, store
from tempocast.service.api.queries import QueryString, json_body, validating
from tempocast.service.api.threads import limiters
from tempocast.service.forecasting.serving import adhoc, predict
from tempocast.service.forecasting.serving.adhoc import AdHocRequest

router = APIRouter(prefix="/v1/models", tags=["forecasts"])

_EXAMPLE = {"future": [{"unique_id": "bread", "ds": "2026-02-01", "promo": 1}]}


_QUERY = QueryString(ForecastParams)


@router.get(
    "/{name}/forecast", response_model=ForecastDocument, responses=responses.ALSO_CSV, openapi_extra=_QUERY.documented
)
async def get_forecast(service: Service, name: Name, request: Request) -> Response:
    """Reflects every write acknowledged so far. Answers 304 to If-None-Match while nothing has changed."""
    query = _QUERY.of(request)

    def answer() -> Response:
        etag, found = predict.get(service, name, query, lambda etag: etag_matches(request.scope, etag))
        if found is None:
            return Response(status_code=304, headers=etag_headers(etag))
        response = respond(found, found.batch.tables(query.levels), query, etag_headers(etag))
        if query.version is None:
            store(request.scope, etag, response)
        return response

    threads = limiters(request)
    return await threads.forecast(threads.forecasts if query.series else threads.bulk_forecasts, answer)


@router.post(
    "/{name}/forecast",
    response_model=ForecastDocument,
    responses=responses.ALSO_CSV,
    openapi_extra=json_body(AdHocRequest, _EXAMPLE) | _QUERY.documented,
)
async def post_forecast(service: Service, name: Name, request: Request) -> Response:
    """Forecasts from the request's own `history`, or with its `future`. Stores nothing."""
    query, body = _QUERY.of(request), await uploads.json_document(request, service.settings.limits)

    def answer() -> Response:
        with validating("body"):  # here, since a large body would stall the event loop
            asked = AdHocRequest.model_validate_json(body)
        found = adhoc.forecast(service, name, query, asked)
        return respond(found, found.batch.tables(query.levels), query)

    threads = limiters(request)
    return await threads.forecast(threads.bulk_forecasts, answer)
