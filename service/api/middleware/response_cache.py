"""Caches GET responses of forecasts in memory, until the revision of the model or of its dataset changes.

`AuthMiddleware` reads the revisions before a response is computed, so a cached one is never older than they are.
"""

from typing import Any, NamedTuple

from fastapi import Response
from fastapi.responses import StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from tempocast.service.api.middleware.auth import REVISIONS
from tempocast.service.forecasting.cache import Cache
from tempocast.service.forecasting.context import Context

_STORE = "tempocast.store_response"  # a scope key: the function that caches this request's response


class _CachedResponse(NamedTuple):
    revisions: tuple[Any, ...]
    etag: str
    headers: list[tuple[bytes, bytes]]
    body: bytes


def etag_headers(etag: str) -> dict[str, str]:
    # Weak, since a replayed state and an advanced one can differ in the last digits.
    return {"etag": f'W/"{etag}"', "cache-control": "no-cache"}


def etag_matches(scope: Scope, etag: str) -> bool:
    """Whether If-None-Match says that the client has this response already."""
    return any(
        name == b"if-none-match" and (value == b"*" or etag.encode() in value) for name, value in scope["headers"]
    )


def store(scope: Scope, etag: str, response: Response) -> None:
    """Caches a route's response, unless it is streamed."""
    if _STORE in scope and not isinstance(response, StreamingResponse):
        scope[_STORE](etag, list(response.raw_headers), bytes(response.body))


class ResponseCache:
    """Runs before routing, so authentication must run outside it."""

    def __init__(self, app: ASGIApp, context: Context) -> None:
        self._app = app
        self._cache: Cache[_CachedResponse] = Cache(context.response_cache_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        revisions = scope.get(REVISIONS)
        if revisions is None or scope["method"] != "GET":
            return await self._app(scope, receive, send)
        key = scope["path"], scope["query_string"]
        cached = self._cache.get(key)
        if cached is None or cached.revisions != revisions:
            size = len(scope["query_string"]) + 2000  # the key and the headers

            def put(etag: str, headers: list[tuple[bytes, bytes]], body: bytes) -> None:
                self._cache.put(key, _CachedResponse(revisions, etag, headers, body), size + len(body))

            scope[_STORE] = put
            return await self._app(scope, receive, send)
        if etag_matches(scope, cached.etag):
            return await Response(status_code=304, headers=etag_headers(cached.etag))(scope, receive, send)
        await send({"type": "http.response.start", "status": 200, "headers": list(cached.headers)})
        return await send({"type": "http.response.body", "body": cached.body})
