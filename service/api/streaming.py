"""Large responses. Each is computed at the database's pace, whatever its client's, so its snapshot ends soon.

What the client has not read yet waits in a `Spool`. Only when that has no room does the computing follow the client.
"""

import logging
import threading
from collections.abc import Generator, Mapping
from contextlib import closing, suppress
from contextvars import ContextVar
from itertools import chain

import anyio
from fastapi import Response
from fastapi.responses import StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from tempocast.service.api.problems import problem
from tempocast.service.api.quota import DiskQuota
from tempocast.service.api.spool import SlowClientError, Spool
from tempocast.service.settings import Settings

BACKGROUND_THREADS = 4  # each may hold a database connection
NO_ROOM_SECONDS = 5  # how long a snapshot stays open for a client that reads nothing

Chunks = Generator[bytes, None, None]

log = logging.getLogger(__name__)


class Streamer:
    def __init__(self, settings: Settings) -> None:
        self._quota, self._stall_seconds = DiskQuota(settings.spool_bytes), settings.stall_seconds
        self._threads = threading.BoundedSemaphore(BACKGROUND_THREADS)

    def respond(self, head: list[bytes], rest: Chunks, headers: Mapping[str, str], media_type: str) -> Response:
        """Computes the `rest` in the background, or here and now if every background thread is busy.

        Waiting for a thread would hold the snapshot that it has opened.
        """
        spool = Spool(self._quota)
        if self._threads.acquire(blocking=False):
            threading.Thread(
                target=self._fill_in_background, args=(spool, head, rest), name="stream", daemon=True
            ).start()
        elif not _fill(spool, head, rest, patience=0):
            return problem(
                503,
                "The server has no room for one more large answer, since other clients are still reading theirs. Send "
                "the request again later. TEMPOCAST_SPOOL_BYTES sets the room, which also needs free disk space.",
            )
        return _SpooledResponse(spool, self._stall_seconds, headers, media_type)

    def _fill_in_background(self, spool: Spool, head: list[bytes], rest: Chunks) -> None:
        try:
            with suppress(Exception):  # the spool passes it on to the response
                _fill(spool, head, rest, NO_ROOM_SECONDS)
        finally:
            self._threads.release()


current: ContextVar[Streamer] = ContextVar("streamer")  # the app's, for code that has no request at hand


def _fill(spool: Spool, head: list[bytes], rest: Chunks, patience: float) -> bool:
    try:
        with closing(rest):
            is_whole = all(spool.put(chunk, patience) for chunk in chain(head, rest))
    except Exception as error:
        spool.discard(error)
        raise
    if is_whole:
        spool.end()
    else:
        spool.discard(SlowClientError("the rest found no room on disk (TEMPOCAST_SPOOL_BYTES)"))
    return is_whole


class _SpooledResponse(StreamingResponse):
    def __init__(self, spool: Spool, stall_seconds: float, headers: Mapping[str, str], media_type: str) -> None:
        super().__init__(iter(spool), headers=headers, media_type=media_type)
        self._spool, self._stall_seconds = spool, stall_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            with anyio.move_on_after(self._stall_seconds):
                return await send(message)
            raise SlowClientError(f"it read too little in {self._stall_seconds:g} s (TEMPOCAST_STALL_SECONDS)")

        try:
            await super().__call__(scope, receive, send_in_time)
        except SlowClientError as error:  # the server closes the connection, so the client knows that a part is missing
            log.warning("The answer to a slow client was cut off, because %s", error)
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(self._spool.discard)
