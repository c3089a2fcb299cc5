"""Limits what a request may hold while its body arrives and its answer leaves, and lets deletions use a full disk."""

import re
from contextlib import ExitStack

from starlette.types import ASGIApp, Receive, Scope, Send

from tempocast.service.api import body_limit, streaming
from tempocast.service.api.quota import DiskQuota
from tempocast.service.settings import Settings
from tempocast.service.store import disk_reserve

_ROW_REMOVAL = re.compile(r"/v1/datasets/[^/]+/(series|observations)$")  # it frees nothing, since undo keeps the rows


class ResourceMiddleware:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._stall_seconds = app, settings.stall_seconds
        # Each has a quota of its own, so that stalled downloads refuse no upload.
        self._streamer, self._bodies = streaming.Streamer(settings), DiskQuota(settings.spool_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        streaming.current.set(self._streamer)
        headers = dict(scope["headers"])
        with ExitStack() as stack:
            if scope["method"] == "DELETE" and not _ROW_REMOVAL.search(scope["path"]):
                stack.enter_context(disk_reserve.deleting())
            if body_limit.has_body(headers):
                _assume_json(scope, headers)
                declared = int(headers.get(b"content-length", 0))
                body = body_limit.LimitedBody(scope, receive, declared, self._bodies, self._stall_seconds)
                stack.callback(body.close)
                receive = body.receive
            return await self._app(scope, receive, send)


def _assume_json(scope: Scope, headers: dict[bytes, bytes]) -> None:
    """`curl -d` calls JSON a form. Uploads are recognised by their content, so nothing else reads the type."""
    if not headers.get(b"content-type", b"").lower().startswith(b"multipart/"):
        others = [header for header in scope["headers"] if header[0] != b"content-type"]
        scope["headers"] = [*others, (b"content-type", b"application/json")]
