"""Authentication by API key or link token, with CORS."""

import logging
import sqlite3
from typing import Any

from fastapi import FastAPI, Response
from fastapi.middleware.cors import CORSMiddleware
from sqlalchemy.exc import SQLAlchemyError
from starlette.types import ASGIApp, Receive, Scope, Send

from tempocast.service.api import body_limit
from tempocast.service.api.middleware import permissions
from tempocast.service.api.problems import problem
from tempocast.service.errors import cause
from tempocast.service.forecasting.admin import api_keys
from tempocast.service.forecasting.context import Context
from tempocast.service.settings import is_loopback

REVISIONS = "tempocast.revisions"  # a scope key: the revisions of a forecast's model and dataset
_BEARER = {"type": "http", "scheme": "bearer", "description": "Needed once `tempocast keys create` has made a key."}
_TOKEN = b"token="

log = logging.getLogger(__name__)


def install(app: FastAPI, context: Context) -> None:
    """Adds authentication and CORS, and declares the bearer scheme in the OpenAPI document."""
    app.add_middleware(AuthMiddleware, context)
    if origins := context.settings.allowed_origins:  # outside AuthMiddleware, since a preflight carries no key
        app.add_middleware(
            CORSMiddleware, list(origins), allow_methods=["*"], allow_headers=["*"], expose_headers=["*"]
        )
    describe = app.openapi

    def with_security_scheme() -> dict[str, Any]:
        document = describe()
        document["components"]["securitySchemes"] = {"key": _BEARER}
        return document | {"security": [{"key": []}, {}]}

    app.openapi = with_security_scheme  # type: ignore[method-assign]  # FastAPI's way to extend the document


class AuthMiddleware:
    """Looks the key or link token up on every request, so a revocation holds at once in every process."""

    def __init__(self, app: ASGIApp, context: Context) -> None:
        self._app, self._auth_query = app, api_keys.auth_query(context)
        self._allowed = context.settings.allowed_hosts, context.settings.allowed_origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = dict(scope["headers"])
        if refusal := await self._refusal(scope, headers):
            return await refusal(scope, receive, send)
        return await self._app(scope, receive, send)

    async def _refusal(self, scope: Scope, headers: dict[bytes, bytes]) -> Response | None:
        method, path, token, key = scope["method"], scope["path"], _take_token(scope), _bearer(headers)
        cross_origin = permissions.cross_origin_error(headers.get(b"host", b""), headers.get(b"origin"), *self._allowed)
        is_public = method in permissions.READS and permissions.PUBLIC.fullmatch(path)
        if is_public and not cross_origin:
            return None
        found = permissions.FORECASTS.fullmatch(path)
        name, route = found.groups() if found else ("", None)
        secret = key if token is None else token
        try:
            auth = await self._auth_query.first(digest=api_keys.digest(secret) if secret else "", name=name)
        except (SQLAlchemyError, sqlite3.Error) as error:
            log.error("The database failed: %s", cause(error))  # the caller is unknown, so it learns no more
            return problem(503, "The server cannot use its database. Send the request again later.")
        assert auth is not None  # the query always has one row
        if route == "forecast" and not body_limit.has_body(headers):  # a body must reach the route, to be refused
            scope[REVISIONS] = auth.revisions
        needs_key = auth.keys_are_on or not is_loopback(scope["server"][0])
        if cross_origin and not needs_key:
            return problem(403, cross_origin)
        if is_public:
            return None
        if token is not None:
            return permissions.refuse_link(auth, method, route)
        return permissions.refuse_key(auth, method, path, given=bool(key)) if needs_key else None


def _bearer(headers: dict[bytes, bytes]) -> str | None:
    scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
    return key.strip().decode("latin-1") if scheme.lower() == b"bearer" else None


def _take_token(scope: Scope) -> str | None:
    """Removes a link's token from the query string, so that no route, cache or message sees it."""
    if _TOKEN not in scope["query_string"]:
        return None
    parts: list[bytes] = scope["query_string"].split(b"&")
    scope["query_string"] = b"&".join(part for part in parts if not part.startswith(_TOKEN))
    return next((part.removeprefix(_TOKEN).decode("latin-1") for part in parts if part.startswith(_TOKEN)), None)
