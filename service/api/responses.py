"""Tables as JSON or CSV responses, streamed when they are large."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, TypeVar

import pyarrow as pa
from fastapi import Response
from pydantic import BaseModel
from pydantic_core import to_json

from tempocast.service import export
from tempocast.service.api import streaming
from tempocast.service.api.dependencies import FormatQuery
from tempocast.service.forecasting.schemas import Page, as_table

T = TypeVar("T")
V = TypeVar("V", bound=BaseModel)

Row = dict[str, str | float | bool | None]

MEDIA_TYPES = {"json": "application/json", "csv": "text/csv; charset=utf-8"}
ALSO_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}
STREAM_FROM_BYTES = 2**20
EXAMPLE_ACTUAL = {"unique_id": "bread", "ds": "2026-02-01", "y": 150, "cutoff": "2026-01-31"}


def rows_like(example: Mapping[str, object]) -> dict[int | str, dict[str, Any]]:
    """OpenAPI `responses` for a route that returns a list of rows."""
    rows = {"schema": {"type": "array", "items": {"type": "object"}}, "example": [example]}
    return {200: {"content": {"application/json": rows, "text/csv": {}}}}


def respond(chunks: Iterable[bytes], form: FormatQuery, headers: Mapping[str, str] | None = None) -> Response:
    """Sends a small body whole, and streams a large one.

    It computes the first chunks, so that an error in them can still set the status, and under load it computes all.
    So call it through `in_thread` if they come from the database.
    """
    rest = _closing(chunks)
    head, size = [], 0
    for chunk in rest:
        head.append(chunk)
        size += len(chunk)
        if size > STREAM_FROM_BYTES:
            return streaming.current.get().respond(head, rest, headers or {}, MEDIA_TYPES[form.format])
    return Response(b"".join(head), headers=headers, media_type=MEDIA_TYPES[form.format])


def encoded(tables: Iterable[pa.Table], form: FormatQuery) -> Iterator[bytes]:
    with closing(_closing(tables)) as source:
        yield from export.csv_chunks(source) if form.format == "csv" else export.json_chunks(source)


def _closing(items: Iterable[T]) -> Generator[T, None, None]:
    """Closing it closes `items` too if they are a generator, and so ends their snapshot."""
    yield from items


def streamed(tables: Iterable[pa.Table], form: FormatQuery, headers: Mapping[str, str] | None = None) -> Response:
    return respond(encoded(tables, form), form, headers)


def document(
    whole: BaseModel, rows: Sequence[V], row: type[V], form: FormatQuery, headers: Mapping[str, str] | None = None
) -> Response:
    """The whole document as JSON, or only its `rows` as CSV, with `headers`."""
    if form.format == "json":
        return respond([to_json(whole)], form)
    return streamed([as_table(rows, row)], form, headers)


def paged(page: Page[V], item: type[V], form: FormatQuery) -> Response:
    return document(page, page.items, item, form, {"Tempocast-Total": str(page.total)})
