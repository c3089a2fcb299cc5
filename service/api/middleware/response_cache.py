"""Answers a repeated GET of a forecast from memory, while the stamps that `Guard` has read are the same.

The stamps are read before an answer is computed, so a kept answer is never older than they are.
"""

from typing import Any, NamedTuple

from fastapi import Response
from fastapi.responses import StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from tempocast.service.api.middleware.auth import STAMP
from tempocast.service.forecasting.cache import Cache
from tempocast.service.forecasting.context import Context

_KEEP = "tempocast.keep"


class _Kept(NamedTuple):
    stamp: tuple[Any, ...]
    tag: str
    headers: list[tuple[bytes, bytes]]
    body: bytes


def validators(tag: str) -> dict[str, str]:
    # Weak, since a replayed state and an advanced one can differ in the last digits.
    return {"etag": f'W/"{tag}"', "cache-control": "no-cache"}


def is_held(scope: Scope, tag: str) -> bool:
    return any(
        name == b"if-none-match" and (value == b"*" or tag.encode() in value) for name, value in scope["headers"]
    )


def keep(scope: Scope, tag: str, response: Response) -> None:
    if _KEEP in scope and not isinstance(response, StreamingResponse):
        scope[_KEEP](tag, list(response.raw_headers), bytes(response.body))


class ResponseCache:
    """Comes before routing, so anything that decides who may read must wrap it, as `Guard` does."""

    def __init__(self, app: ASGIApp, context: Context) -> None:
        self._app = app
        self._kept: Cache[_Kept] = Cache(context.answer_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        stamp = scope.get(STAMP)
        if stamp is None or scope["method"] != "GET":
            return await self._app(scope, receive, send)
        key = scope["path"], scope["query_string"]
        kept = self._kept.get(key)
        if kept is None or kept.stamp != stamp:
            size = len(scope["query_string"]) + 2000  # the key and the headers
            scope[_KEEP] = lambda tag, head, body: self._kept.put(key, _Kept(stamp, tag, head, body), size + len(body))
            return await self._app(scope, receive, send)
        if is_held(scope, kept.tag):
            return await Response(status_code=304, headers=validators(kept.tag))(scope, receive, send)
        await send({"type": "http.response.start", "status": 200, "headers": list(kept.headers)})
        return await send({"type": "http.response.body", "body": kept.body})
