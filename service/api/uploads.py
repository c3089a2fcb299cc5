"""Receiving a file, as a raw body or in a multipart form: in memory when small, on disk when not."""

import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, TypeVar

import anyio
from fastapi import Request
from starlette.datastructures import UploadFile

from tempocast.service.api import body_limit
from tempocast.service.api.threads import in_thread, limiters
from tempocast.service.errors import ServiceError
from tempocast.service.ingest.options import Limits

T = TypeVar("T")

SPOOL_FROM_BYTES = 2**20


def documented(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """The OpenAPI request body of a route that takes a file, with `rows` as its example."""
    csv = "\n".join([",".join(rows[0]), *(",".join(str(row.get(name, "")) for name in rows[0]) for row in rows)])
    file = {"type": "string", "format": "binary"}
    content = {
        "text/csv": {"schema": {"type": "string"}, "example": csv},
        "application/json": {"schema": {"type": ["array", "object"]}, "example": rows},
        "multipart/form-data": {"schema": {"type": "object", "properties": {"file": file}, "required": ["file"]}},
        "application/octet-stream": {"schema": file},
    }
    return {"requestBody": {"required": True, "content": content}}


async def with_file(request: Request, limits: Limits, use: Callable[[bytes | Path], T]) -> T:
    """Calls `use` in a thread, once the whole file has arrived."""
    body_limit.allow(request.scope, limits.max_upload_bytes, "TEMPOCAST_LIMITS__MAX_UPLOAD_BYTES")
    threads = limiters(request)
    async with AsyncExitStack() as stack:
        is_form = request.headers.get("content-type", "").lower().startswith("multipart/")
        source = await _spool(_file_part(request, stack) if is_form else request.stream(), stack)
        return await in_thread(
            threads.small_writes if isinstance(source, bytes) else threads.large_writes, lambda: use(source)
        )


async def json_document(request: Request, limits: Limits) -> bytes:
    """A JSON body that holds rows, and so may be larger than other bodies."""
    body_limit.allow(request.scope, limits.max_document_bytes, "TEMPOCAST_LIMITS__MAX_DOCUMENT_BYTES")
    return await request.body() or b"{}"


async def _file_part(request: Request, stack: AsyncExitStack) -> AsyncIterator[bytes]:
    parts = (await stack.enter_async_context(request.form(max_files=2, max_fields=50))).multi_items()
    if len(parts) != 1 or not isinstance(file := parts[0][1], UploadFile):
        raise ServiceError(
            "A form must hold one file and nothing else: curl -F file=@sales.csv. Options go in the URL."
        )
    while piece := await file.read(SPOOL_FROM_BYTES):
        yield piece
    await file.close()


async def _spool(pieces: AsyncIterator[bytes], stack: AsyncExitStack) -> bytes | Path:
    held, size, file = [], 0, None
    async for piece in pieces:
        held.append(piece)
        if (size := size + len(piece)) >= SPOOL_FROM_BYTES:
            file = file or stack.enter_context(tempfile.NamedTemporaryFile(prefix="tempocast-"))  # noqa: SIM115
            await anyio.to_thread.run_sync(file.writelines, held)
            held, size = [], 0
    if not file:
        return b"".join(held)
    await anyio.to_thread.run_sync(file.writelines, held)
    file.flush()
    return Path(file.name)
