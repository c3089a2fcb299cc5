"""Serving forecasts. Each answer comes from one snapshot, so it reflects every write acknowledged before it."""

import hashlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from tempocast.models.data.series import Series
from tempocast.models.signature import Signature
from tempocast.models.sizing.memory import Memory
from tempocast.service.batching import batches
from tempocast.service.errors import ServiceError
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.datasets.crud import pick
from tempocast.service.forecasting.registry.servable import retired_series
from tempocast.service.forecasting.registry.versions import to_serve
from tempocast.service.forecasting.schemas import Ids
from tempocast.service.forecasting.serving.predictor import Predictor, SeriesRequest
from tempocast.service.forecasting.serving.results import ForecastBatch, QuantileQuery, Skipped
from tempocast.service.store import catalog, forecast_cache, models
from tempocast.service.store.catalog import SeriesEntry


class SeriesSelection(BaseModel):
    model_config = ConfigDict(extra="forbid")

    series: Ids = []
    version: int | None = Field(None, ge=1, lt=2**31, description="The default is the one that serves.")
    horizon: int | None = Field(None, ge=1, le=10**6, description="Fewer steps than the model's horizon.")
    retire_after: int | None = Field(
        None, ge=0, description="Without `series`: skip those that end more steps than this before the dataset does."
    )


class OriginQuery(SeriesSelection):
    origin: Literal["own", "common"] = Field("own", description="Each series' last value, or the dataset's last.")


class ForecastQuery(QuantileQuery, OriginQuery):
    pass


@dataclass(frozen=True)
class ResolvedQuery:
    """The series and origins that a query comes to in one snapshot."""

    predictor: Predictor
    entries: list[SeriesEntry]
    common: int | None  # the origin, if all share one
    horizon: int  # the steps asked for
    requests: list[SeriesRequest]  # for the entries that can be forecast
    skipped: list[Skipped]  # the others, and ids that the dataset lacks


@dataclass(frozen=True)
class ForecastResult:
    model: str
    version: int
    memory: Memory
    batch: ForecastBatch


def get(
    context: Context, name: str, query: ForecastQuery, is_known: Callable[[str], bool]
) -> tuple[str, ForecastResult | None]:
    """A tag that changes whenever the result could, and the result, unless the caller has the one with that tag."""
    with context.database.read() as connection:
        predictor = open_predictor(context, connection, name, query.version)
        resolved, version, dataset = (
            resolve(context, connection, predictor, query),
            predictor.version,
            predictor.dataset,
        )
        inputs: list[object] = [version.id, version.created_at, dataset.generation_id, dataset.series, resolved.common]
        inputs += [max(predictor.freshness.last_writes(entry).forecast for entry in resolved.entries)]
        inputs += [query.model_dump_json()]
        inputs += [len(resolved.entries), len(resolved.requests)]  # a removed series leaves no stamp
        tag = hashlib.blake2b(repr(inputs).encode(), digest_size=12).hexdigest()
        if is_known(tag):
            return tag, None
        result = gather(context, connection, resolved, {})
    result.batch.require_any()
    return tag, result


def open_predictor(context: Context, connection: Connection, name: str, version: int | None) -> Predictor:
    """For that version of a model, or for the one that serves."""
    return Predictor(context, connection, name, to_serve(connection, models.get(connection, name), version))


def resolve(
    context: Context, connection: Connection, predictor: Predictor, query: OriginQuery, named: Collection[str] = ()
) -> ResolvedQuery:
    """Series that the request has `named` in another way are never taken for retired."""
    dataset, signature, requests = predictor.dataset, predictor.signature, []
    batch = ForecastBatch(signature, horizon=asked_steps(signature, query))
    common = catalog.totals(connection, dataset.generation_id).origin if query.origin == "common" else None
    entries, unknown = pick(connection, dataset, query.series)
    retired = set() if query.series else retired_series(signature, dataset, entries, query.retire_after) - {*named}
    origins = batch.origins({entry.name: entry.origin for entry in entries if entry.name not in retired}, common)
    for entry in entries:
        if entry.name in retired:
            batch.skip_retired(entry.name)
        elif entry.origin is not None and entry.name in origins:
            requests.append(SeriesRequest(entry, entry.origin, origins[entry.name]))
    for absent in unknown:
        batch.skip(absent, f"dataset {dataset.name!r} has no such series")
    check_rows(context, signature, len(requests))
    return ResolvedQuery(predictor, entries, common, batch.horizon, requests, batch.skipped)


def asked_steps(signature: Signature, query: SeriesSelection) -> int:
    if query.horizon and query.horizon > signature.horizon:
        raise ServiceError(
            f"`horizon` is {query.horizon}, and this version forecasts {signature.horizon} steps. "
            "Train the model with a longer one.",
            option="horizon",
        )
    return query.horizon or signature.horizon


def check_rows(context: Context, signature: Signature, series: int) -> None:
    """Every step of the model is computed and stored, however few are asked for."""
    if series * signature.horizon > context.settings.max_forecast_rows:
        raise ServiceError(
            f"The whole forecast would have {series * signature.horizon} rows, and the limit is "
            f"{context.settings.max_forecast_rows}. Ask for fewer with ?series=, or raise TEMPOCAST_MAX_FORECAST_ROWS."
        )


def gather(
    context: Context, connection: Connection, resolved: ResolvedQuery, given: Mapping[str, Series]
) -> ForecastResult:
    """Stored forecasts where they hold, and new ones for the rest. It is no fault here if none can be served."""
    predictor, version, dataset = resolved.predictor, resolved.predictor.version, resolved.predictor.dataset
    batch = ForecastBatch(predictor.signature, skipped=list(resolved.skipped), horizon=resolved.horizon)
    waiting = {request.entry.number: request for request in resolved.requests}
    plain = [entry for entry, last, origin in resolved.requests if last == origin and entry.name not in given]
    revisions = {entry.number: predictor.freshness.last_writes(entry).forecast for entry in plain}
    short = []
    for number, cells in forecast_cache.fresh(connection, version.id, dataset.generation_id, revisions):
        request = waiting.pop(number)
        if not batch.add_stored(request.entry.name, request.origin, cells):
            short.append(request)
    for some in batches(short):
        for request, future in zip(some, predictor.futures(some, {}), strict=True):
            batch.accepts(request.entry.name, request.origin, future)
    predictor.forecast(batch, list(waiting.values()), given)
    batch.arrange([entry.name for entry in resolved.entries])
    computed = (entry for entry in plain if entry.number in waiting)
    if version.serving and (made := batch.to_write(computed, predictor.freshness)):
        context.forecast_writer.write_soon(predictor.source, made)
    return ForecastResult(predictor.model, version.number, predictor.card.memory(dataset.series), batch)
