"""What every request passes first: who may ask, and how much it may send."""

import logging
import sqlite3

from fastapi import Response
from sqlalchemy.exc import SQLAlchemyError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tempocast.service.api.middleware import permissions
from tempocast.service.api.problems import problem
from tempocast.service.errors import cause
from tempocast.service.forecasting.admin import api_keys
from tempocast.service.forecasting.context import Context
from tempocast.service.settings import is_loopback

BODY_LIMIT = "tempocast.body_limit"  # a route that takes rows sets this key of the scope: bytes, and their setting
STAMP = "tempocast.stamp"  # of the model whose forecast is asked for
SMALL_BODY = 2**20, None
_TOKEN = b"token="

log = logging.getLogger(__name__)


class AuthMiddleware:
    """It asks the database on every request and remembers no secret, so a revocation holds at once everywhere."""

    def __init__(self, app: ASGIApp, context: Context) -> None:
        self._app, self._auth_query = app, api_keys.auth_query(context)
        self._allowed = context.settings.allowed_hosts, context.settings.allowed_origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = dict(scope["headers"])
        if refusal := await self._refusal(scope, headers):
            return await refusal(scope, receive, send)
        if scope["method"] == "GET":
            return await self._app(scope, receive, send)
        if not headers.get(b"content-type", b"").lower().startswith(b"multipart/"):
            # `curl -d` calls JSON a form. Uploads are recognised by their content, so nothing else reads this.
            others = [header for header in scope["headers"] if header[0] != b"content-type"]
            scope["headers"] = [*others, (b"content-type", b"application/json")]
        return await self._app(scope, _limited(scope, receive, int(headers.get(b"content-length", 0))), send)

    async def _refusal(self, scope: Scope, headers: dict[bytes, bytes]) -> Response | None:
        method, path, token, key = scope["method"], scope["path"], _take_token(scope), _bearer(headers)
        foreign = permissions.foreignness(headers.get(b"host", b""), headers.get(b"origin"), *self._allowed)
        is_public = method in permissions.READS and permissions.PUBLIC.fullmatch(path)
        if is_public and not foreign:
            return None
        found = permissions.FORECASTS.fullmatch(path)
        name, route = found.groups() if found else ("", None)
        secret = key if token is None else token
        try:
            standing = await self._auth_query.first(digest=api_keys.digest(secret) if secret else "", name=name)
        except (SQLAlchemyError, sqlite3.Error) as error:
            log.error("The database failed: %s", cause(error))  # the caller is unknown, so it learns no more
            return problem(503, "The server cannot use its database. Send the request again later.")
        assert standing is not None  # the query always has one row
        if route == "forecast":
            scope[STAMP] = standing.stamp
        needs_key = standing.keys_are_on or not is_loopback(scope["server"][0])
        if foreign and not needs_key:
            return problem(403, foreign)
        if is_public:
            return None
        if token is not None:
            return permissions.refuse_link(standing, method, route)
        return permissions.refuse_key(standing, method, path, given=bool(key)) if needs_key else None


def _bearer(headers: dict[bytes, bytes]) -> str | None:
    scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
    return key.strip().decode("latin-1") if scheme.lower() == b"bearer" else None


def _take_token(scope: Scope) -> str | None:
    """Out of the query string, so that no route, cache or message sees it."""
    if _TOKEN not in scope["query_string"]:
        return None
    parts: list[bytes] = scope["query_string"].split(b"&")
    scope["query_string"] = b"&".join(part for part in parts if not part.startswith(_TOKEN))
    return next((part.removeprefix(_TOKEN).decode("latin-1") for part in parts if part.startswith(_TOKEN)), None)


def _limited(scope: Scope, receive: Receive, declared: int) -> Receive:
    received = 0

    def check(size: int) -> None:
        limit, setting = scope.get(BODY_LIMIT, SMALL_BODY)
        if size > limit:
            remedy = f" {setting} raises the limit." if setting else ""
            raise HTTPException(413, f"The body is larger than {limit} bytes.{remedy}")

    async def limited() -> Message:
        nonlocal received
        check(declared)
        message = await receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    return limited
