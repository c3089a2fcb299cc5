from collections.abc import Iterable, Iterator
from urllib.parse import quote

import pyarrow as pa
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from pydantic_core import to_json

from tempocast.models.sizing.memory import Memory
from tempocast.service.api import responses
from tempocast.service.api.dependencies import Formatted, Name, Service, ThreadLimiters, in_thread
from tempocast.service.api.middleware.auth import BODY_LIMIT
from tempocast.service.api.middleware.response_cache import is_held, keep, validators
from tempocast.service.api.queries import QueryString, json_body, validating
from tempocast.service.forecasting.serving import adhoc, predict
from tempocast.service.forecasting.serving.adhoc import AdHocRequest
from tempocast.service.forecasting.serving.predict import ForecastQuery, ForecastResult
from tempocast.service.forecasting.serving.results import Skipped

router = APIRouter(prefix="/v1/models", tags=["forecasts"])

MOST_SKIPPED_BYTES = 2000  # proxies refuse large headers
_WHAT_IF = {"future": [{"unique_id": "bread", "ds": "2026-02-01", "promo": 1}]}


class ForecastParams(ForecastQuery, Formatted):
    pass


_QUERY = QueryString(ForecastParams)


class ForecastDocument(BaseModel):
    model: str
    version: int
    memory: Memory
    forecast: list[responses.Row] = Field(
        examples=[[{"unique_id": "bread", "ds": "2026-02-01", "mean": 142.3, "0.1": 135.0, "0.5": 142.1, "0.9": 150.2}]]
    )
    skipped: list[Skipped]


@router.get(
    "/{name}/forecast", response_model=ForecastDocument, responses=responses.ALSO_CSV, openapi_extra=_QUERY.documented
)
async def get_forecast(service: Service, name: Name, request: Request) -> Response:
    """Reflects every write acknowledged so far. Answers 304 to If-None-Match while nothing has changed."""
    query = _QUERY.of(request)

    def answer() -> Response:
        tag, found = predict.get(service, name, query, lambda tag: is_held(request.scope, tag))
        if found is None:
            return Response(status_code=304, headers=validators(tag))
        response = respond(found, found.outcome.tables(query.levels), query, validators(tag))
        if query.version is None:
            keep(request.scope, tag, response)
        return response

    lanes: ThreadLimiters = request.app.state.lanes
    return await in_thread(lanes.forecasts if query.series else lanes.bulk_forecasts, answer)


@router.post(
    "/{name}/forecast",
    response_model=ForecastDocument,
    responses=responses.ALSO_CSV,
    openapi_extra=json_body(AdHocRequest, _WHAT_IF) | _QUERY.documented,
)
async def post_forecast(service: Service, name: Name, request: Request) -> Response:
    """Forecasts from the request's own `history`, or with its `future`. Stores nothing."""
    query, body = _QUERY.of(request), await take_rows(service, request)

    def answer() -> Response:
        with validating("body"):  # here, since a large body would stall the event loop
            scenario = AdHocRequest.model_validate_json(body)
        found = adhoc.forecast(service, name, query, scenario)
        return respond(found, found.outcome.tables(query.levels), query)

    return await in_thread(request.app.state.lanes.bulk_forecasts, answer)


async def take_rows(service: Service, request: Request) -> bytes:
    """A JSON body that may be as large as an upload."""
    request.scope[BODY_LIMIT] = service.settings.limits.max_document_bytes, "TEMPOCAST_LIMITS__MAX_DOCUMENT_BYTES"
    return await request.body() or b"{}"


def respond(
    answer: ForecastResult, rows: Iterable[pa.Table], form: Formatted, headers: dict[str, str] | None = None
) -> Response:
    if form.format == "csv":
        return responses.streamed(rows, form, (headers or {}) | as_headers(answer))
    return responses.respond(_document(answer, responses.encoded(rows, form)), form, headers)


def _document(answer: ForecastResult, rows: Iterator[bytes]) -> Iterator[bytes]:
    yield to_json({"model": answer.model, "version": answer.version, "memory": answer.memory})[:-1] + b',"forecast":'
    yield from rows
    yield b',"skipped":' + to_json(answer.outcome.skipped) + b"}"


def as_headers(answer: ForecastResult) -> dict[str, str]:
    memory, skipped = answer.memory.model_dump(), answer.outcome.skipped
    memory |= {f"state_parts_{part}": size for part, size in memory.pop("state_parts").items()}
    facts = {"version": answer.version, "skipped": len(skipped)} | {f"memory_{k}": v for k, v in memory.items()}
    if skipped:
        ids = ",".join(quote(skip.unique_id, safe="") for skip in skipped[:MOST_SKIPPED_BYTES]) + ","
        facts["skipped_ids"] = ids[:MOST_SKIPPED_BYTES].rpartition(",")[0]
    return {f"tempocast-{name.replace('_', '-')}": str(value) for name, value in facts.items() if value is not None}
