"""Answering with tables, as JSON or CSV."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, TypeVar

import pyarrow as pa
from fastapi import Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from tempocast.service import export
from tempocast.service.api.dependencies import Formatted
from tempocast.service.forecasting.schemas import Page, as_table

V = TypeVar("V", bound=BaseModel)

Row = dict[str, str | float | bool | None]

MEDIA_TYPES = {"json": "application/json", "csv": "text/csv; charset=utf-8"}
ALSO_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}
STREAM_FROM_BYTES = 2**20


def rows_like(example: Mapping[str, object]) -> dict[int | str, dict[str, Any]]:
    """For `responses`, where the answer is a bare table."""
    rows = {"schema": {"type": "array", "items": {"type": "object"}}, "example": [example]}
    return {200: {"content": {"application/json": rows, "text/csv": {}}}}


class _Stream(StreamingResponse):
    def __init__(
        self, head: list[bytes], rest: Generator[bytes, None, None], headers: Mapping[str, str], media_type: str
    ) -> None:
        super().__init__(chain(head, rest), headers=headers, media_type=media_type)
        self._rest = rest

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._rest.close()  # a client that leaves early must not keep a snapshot open


def respond(chunks: Iterable[bytes], form: Formatted, headers: Mapping[str, str] | None = None) -> Response:
    """Whole when small, streamed when large. Call it off the event loop: it makes the first chunks, and so refuses."""
    rest = (chunk for chunk in chunks)
    head, size = [], 0
    for chunk in rest:
        head.append(chunk)
        size += len(chunk)
        if size > STREAM_FROM_BYTES:
            return _Stream(head, rest, headers or {}, MEDIA_TYPES[form.format])
    return Response(b"".join(head), headers=headers, media_type=MEDIA_TYPES[form.format])


def encoded(tables: Iterable[pa.Table], form: Formatted) -> Iterator[bytes]:
    return export.csv_chunks(tables) if form.format == "csv" else export.json_chunks(tables)


def streamed(tables: Iterable[pa.Table], form: Formatted, headers: Mapping[str, str] | None = None) -> Response:
    return respond(encoded(tables, form), form, headers)


def document(
    whole: BaseModel, rows: Sequence[V], row: type[V], form: Formatted, headers: Mapping[str, str] | None = None
) -> Response:
    """As CSV only its table, with the headers for what else matters."""
    if form.format == "json":
        return respond([to_json(whole)], form)
    return streamed([as_table(rows, row)], form, headers)


def paged(page: Page[V], item: type[V], form: Formatted) -> Response:
    return document(page, page.items, item, form, {"Tempocast-Total": str(page.total)})
