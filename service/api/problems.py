"""Every error as an RFC 9457 problem document."""

import json
import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import exc as database_errors
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tempocast.models.errors import ModelError
from tempocast.service.errors import ServiceError, cause, explain
from tempocast.service.forecasting.hints import with_hint

MEDIA_TYPE = "application/problem+json"
RETRY_SECONDS = "5"

log = logging.getLogger(__name__)


class Problem(BaseModel):
    """Further members name the place and the remedy: line, column, value, option, choices, errors, skipped."""

    model_config = ConfigDict(extra="allow")

    type: str
    title: str
    status: int
    detail: str = Field(description="The cause and the remedy.")


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "description": "A refusal. Nothing has changed.",
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
}


def problem(
    status: int, detail: str, facts: Mapping[str, object] | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    document = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    retry = {"Retry-After": RETRY_SECONDS} if status in (429, 503) else {}
    return Response(json.dumps({**document, **(facts or {})}), status, {**retry, **(headers or {})}, MEDIA_TYPE)


async def _handle(request: Request, error: Exception) -> Response:
    match error:
        case ServiceError():
            return problem(error.status, with_hint(error), error.facts)
        case ModelError():
            return problem(422, str(error))
        case RequestValidationError():  # without the input, which may be huge or hold a NaN
            errors = explain({**each, "loc": each["loc"][1:] or each["loc"]} for each in error.errors())
            detail = "; ".join(f"{each['field']}: {each['detail']}" for each in errors)
            return problem(422, detail, {"errors": errors})
        case HTTPException(status_code=404 | 405):
            detail = f"There is no route {request.method} {request.url.path}. /docs lists them."
            return problem(error.status_code, detail, headers=error.headers)
        case HTTPException():
            return problem(error.status_code, error.detail, headers=error.headers)
        case ClientDisconnect():
            return problem(400, "The connection closed before the body had arrived.")
        case database_errors.IntegrityError():
            return problem(409, "Another request changed the same thing at the same moment. Send this one again.")
        case database_errors.DataError():
            return problem(422, "The request holds text that the database cannot store, such as a NUL character.")
        case database_errors.OperationalError() | database_errors.TimeoutError() | OSError():
            log.error("The storage failed: %s", cause(error))
            needs_key = request.url.path.startswith(f"{request.scope['root_path']}/v1/")  # health checks do not
            why = f": {cause(error)}" if needs_key else ""
            return problem(503, f"The server cannot use its storage{why}. Send the request again later.")
    raise error


def install(app: FastAPI) -> None:
    refusals = [ServiceError, ModelError, RequestValidationError, HTTPException, ClientDisconnect]
    conflicts = [database_errors.IntegrityError, database_errors.DataError]
    outages = [database_errors.OperationalError, database_errors.TimeoutError, OSError]
    for kind in (*refusals, *conflicts, *outages):
        app.add_exception_handler(kind, _handle)
