"""A forecast as a response: a JSON document, or a CSV table with the rest in headers."""

from collections.abc import Iterable, Iterator
from urllib.parse import quote

import pyarrow as pa
from fastapi import Response
from pydantic import BaseModel, Field
from pydantic_core import to_json

from tempocast.models.sizing.memory import Memory
from tempocast.service.api import responses
from tempocast.service.api.dependencies import FormatQuery
from tempocast.service.forecasting.serving.predict import ForecastQuery, ForecastResult
from tempocast.service.forecasting.serving.results import Shortened, Skipped

MOST_ID_BYTES = 2000  # proxies refuse large headers


class ForecastParams(ForecastQuery, FormatQuery):
    pass


class ForecastDocument(BaseModel):
    model: str
    version: int
    memory: Memory
    forecast: list[responses.Row] = Field(
        examples=[[{"unique_id": "bread", "ds": "2026-02-01", "mean": 142.3, "0.1": 135.0, "0.5": 142.1, "0.9": 150.2}]]
    )
    shortened: list[Shortened]
    skipped: list[Skipped]


def respond(
    result: ForecastResult, rows: Iterable[pa.Table], form: FormatQuery, headers: dict[str, str] | None = None
) -> Response:
    if form.format == "csv":
        return responses.streamed(rows, form, (headers or {}) | as_headers(result))
    return responses.respond(_document(result, responses.encoded(rows, form)), form, headers)


def _document(result: ForecastResult, rows: Iterator[bytes]) -> Iterator[bytes]:
    yield to_json({"model": result.model, "version": result.version, "memory": result.memory})[:-1] + b',"forecast":'
    yield from rows
    yield b',"shortened":' + to_json(list(result.batch.shortened.values()))
    yield b',"skipped":' + to_json(result.batch.skipped) + b"}"


def as_headers(result: ForecastResult) -> dict[str, str]:
    """The version, the memory report and the skipped and shortened series, for which a CSV body has no place."""
    memory, batch, room = result.memory.model_dump(), result.batch, MOST_ID_BYTES
    memory |= {f"state_parts_{part}": size for part, size in memory.pop("state_parts").items()}
    facts = {"version": result.version} | {f"memory_{k}": v for k, v in memory.items()}
    facts["shortened_steps"] = min((each.steps for each in batch.shortened.values()), default=None)
    for kind, names in ("skipped", [skip.unique_id for skip in batch.skipped]), ("shortened", list(batch.shortened)):
        facts[kind] = len(names)
        if names:
            ids = ",".join(quote(name, safe="") for name in names[:room]) + ","
            facts[f"{kind}_ids"] = ids = ids[:room].rpartition(",")[0]
            room -= len(ids)
    return {f"tempocast-{name.replace('_', '-')}": str(value) for name, value in facts.items() if value is not None}
