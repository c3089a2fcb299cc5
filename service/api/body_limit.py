"""The limits on a request's body: its size, how slowly it may arrive, and the room that all bodies take together.

The size is at most 1 MiB, unless the route raises that before it reads the body.
"""

import asyncio
import time

from starlette.exceptions import HTTPException
from starlette.types import Message, Receive, Scope

from tempocast.service.api.quota import DiskQuota

SMALL_BYTES = 2**20  # up to here, a body needs no room on disk
PROGRESS_BYTES = 2**16  # so many must arrive within each `stall_seconds`

_SCOPE_KEY = "tempocast.body_limit"


def has_body(headers: dict[bytes, bytes]) -> bool:
    return b"transfer-encoding" in headers or headers.get(b"content-length", b"0") != b"0"


def allow(scope: Scope, size: int, setting: str) -> None:
    """Raises this request's limit to `size` bytes. A 413 response names the `setting` that it came from."""
    scope[_SCOPE_KEY] = size, setting


class LimitedBody:
    """Wraps ASGI's `receive`. Close it when the request has ended."""

    def __init__(self, scope: Scope, receive: Receive, declared: int, quota: DiskQuota, stall_seconds: float) -> None:
        self._scope, self._receive, self._declared = scope, receive, declared
        self._quota, self._stall_seconds = quota, stall_seconds
        self._received = self._taken = 0
        self._waited, self._is_whole = 0.0, False

    async def receive(self) -> Message:
        if self._is_whole:  # the caller waits for a disconnection
            return await self._receive()
        self._check_size(self._declared)
        message = await self._receive_in_time()
        before, self._is_whole = self._received, not message.get("more_body")
        self._received += len(message.get("body", b""))
        if self._received // PROGRESS_BYTES > before // PROGRESS_BYTES:
            self._waited = 0
        self._check_size(self._received)
        if self._received > SMALL_BYTES:
            self._take_room()
        return message

    def close(self) -> None:
        self._quota.release(self._taken)

    async def _receive_in_time(self) -> Message:
        began = time.monotonic()
        try:
            async with asyncio.timeout(self._stall_seconds - self._waited):
                message = await self._receive()
        except TimeoutError:
            detail = f"The body arrived too slowly for {self._stall_seconds:g} s, which is TEMPOCAST_STALL_SECONDS."
            raise HTTPException(408, detail, {"connection": "close"}) from None
        self._waited += time.monotonic() - began
        return message

    def _check_size(self, size: int) -> None:
        limit, setting = self._scope.get(_SCOPE_KEY, (SMALL_BYTES, None))
        if size > limit:
            remedy = f" {setting} raises the limit." if setting else ""
            raise HTTPException(413, f"The body is larger than {limit} bytes.{remedy}")

    def _take_room(self) -> None:
        # Only the other bodies count, so one that comes alone is never refused.
        if not self._quota.take(self._received - self._taken, exempt=self._received):
            raise HTTPException(
                503,
                "Other uploads take all the room that the server has for them. Send the request again later. "
                "TEMPOCAST_SPOOL_BYTES sets the room, which also needs free disk space.",
            )
        self._taken = self._received
