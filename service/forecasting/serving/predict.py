"""Serving forecasts. Each answer comes from one snapshot, so it reflects every write acknowledged before it."""

import hashlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from tempocast.models.config import ModelConfig
from tempocast.models.data.series import Series
from tempocast.models.sizing import memory
from tempocast.models.sizing.memory import Memory
from tempocast.service.errors import ConflictError, ServiceError
from tempocast.service.forecasting import forecast_writer, loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.datasets.crud import pick
from tempocast.service.forecasting.registry.models import mismatch
from tempocast.service.forecasting.registry.versions import to_serve
from tempocast.service.forecasting.schemas import Ids
from tempocast.service.forecasting.serving.predictor import Predictor, SeriesRequest
from tempocast.service.forecasting.serving.results import ForecastBatch, QuantileQuery
from tempocast.service.store import catalog, datasets, forecast_cache, models
from tempocast.service.store.catalog import SeriesEntry

YEAR = 366 * 86_400
FEWEST_SILENT_STEPS = 12
WRITES_MISSED = 10  # so that series which were uploaded with different end dates are not taken for dead


class SeriesSelection(BaseModel):
    model_config = ConfigDict(extra="forbid")

    series: Ids = []
    version: int | None = Field(None, ge=1, lt=2**31, description="The default is the one that serves.")
    retire_after: int | None = Field(
        None, ge=0, description="Without `series`: skip those that end more steps than this before the dataset does."
    )


class OriginQuery(SeriesSelection):
    origin: Literal["own", "common"] = Field("own", description="Each series' last value, or the dataset's last.")


class ForecastQuery(QuantileQuery, OriginQuery):
    pass


@dataclass(frozen=True)
class ResolvedQuery:
    """What a selection comes to in one snapshot."""

    model: str
    selection: ForecastQuery
    stream: Predictor
    entries: list[SeriesEntry]
    unknown: list[str]
    common: int | None  # the origin, if all share one


@dataclass(frozen=True)
class ForecastResult:
    model: str
    version: int
    memory: Memory
    outcome: ForecastBatch


def get(
    context: Context, name: str, selection: ForecastQuery, is_known: Callable[[str], bool]
) -> tuple[str, ForecastResult | None]:
    """A tag that changes whenever the answer could, and the answer, unless the caller has the one with that tag."""
    with context.database.read() as connection:
        chosen = resolve(context, connection, name, selection)
        version, dataset = chosen.stream.version, chosen.stream.dataset
        stamps: list[object] = [version.id, version.created_at, dataset.generation_id, dataset.series, chosen.common]
        stamps += [max(entry.revision for entry in chosen.entries), selection.model_dump_json()]
        tag = hashlib.blake2b(repr(stamps).encode(), digest_size=12).hexdigest()
        if is_known(tag):
            return tag, None
        answer = gather(context, connection, chosen, {})
    answer.outcome.require_any()
    return tag, answer


def open_predictor(context: Context, connection: Connection, name: str, selection: ForecastQuery) -> Predictor:
    version = to_serve(connection, models.get(connection, name), selection.version)
    return Predictor(context, connection, version, datasets.get(connection, version.dataset))


def resolve(context: Context, connection: Connection, name: str, selection: ForecastQuery) -> ResolvedQuery:
    stream = open_predictor(context, connection, name, selection)
    common = catalog.totals(connection, stream.dataset.generation_id).origin if selection.origin == "common" else None
    return ResolvedQuery(name, selection, stream, *pick(connection, stream.dataset, selection.series), common)


def usable_blueprint(context: Context, connection: Connection, name: str, stream: Predictor) -> ModelConfig:
    blueprint = loaders.card(context, connection, stream.version).blueprint
    if reason := mismatch(blueprint, loaders.schema(stream.dataset)):
        raise ConflictError(
            f"Version {stream.version.number} cannot use dataset {stream.dataset.name!r} as it is now: {reason}. "
            f"POST /v1/models/{name}/train trains one that can."
        )
    return blueprint


def check_rows(context: Context, blueprint: ModelConfig, series: int) -> None:
    if series * blueprint.horizon > context.settings.max_forecast_rows:
        raise ServiceError(
            f"The answer would have {series * blueprint.horizon} rows, and the limit is "
            f"{context.settings.max_forecast_rows}. Ask for fewer with ?series=, or raise TEMPOCAST_MAX_FORECAST_ROWS."
        )


def begin(
    context: Context, connection: Connection, chosen: ResolvedQuery, spared: Collection[str] = ()
) -> tuple[ForecastBatch, list[SeriesRequest]]:
    """What is to be forecast, and an outcome that already lists what is not. The `spared` are never retired."""
    outcome = ForecastBatch(usable_blueprint(context, connection, chosen.model, chosen.stream))
    retired = _retired(chosen, outcome.blueprint).difference(spared)
    origins = outcome.origins({e.name: e.origin for e in chosen.entries if e.name not in retired}, chosen.common)
    requests = []
    for entry in chosen.entries:
        if entry.name in retired:
            outcome.skip_retired(entry.name)
        elif entry.origin is not None and entry.name in origins:
            requests.append(SeriesRequest(entry, entry.origin, origins[entry.name]))
    for absent in chosen.unknown:
        outcome.skip(absent, f"dataset {chosen.stream.dataset.name!r} has no such series")
    check_rows(context, outcome.blueprint, len(requests))
    return outcome, requests


def _retired(chosen: ResolvedQuery, blueprint: ModelConfig) -> set[str]:
    if chosen.selection.series:
        return set()
    steps, revision = chosen.selection.retire_after, chosen.stream.dataset.revision
    if steps is None:
        steps = max(round(YEAR / blueprint.calendar.step_seconds), 3 * blueprint.horizon, FEWEST_SILENT_STEPS)
        revision -= WRITES_MISSED
    ends = [(entry, entry.origin) for entry in chosen.entries if entry.origin is not None]
    now = max((end for _, end in ends), default=0)
    return {entry.name for entry, end in ends if now - end > steps and entry.revision <= revision}


def gather(
    context: Context, connection: Connection, chosen: ResolvedQuery, futures: Mapping[str, Series]
) -> ForecastResult:
    """Stored forecasts where they hold, and new ones for the rest. It is no fault here if none can be served."""
    stream, version, dataset = chosen.stream, chosen.stream.version, chosen.stream.dataset
    outcome, requests = begin(context, connection, chosen, futures)
    waiting = {request.entry.number: request for request in requests}
    plain = [entry for entry, last, origin in requests if last == origin and entry.name not in futures]
    for number, cells in forecast_cache.fresh(connection, version.id, dataset.generation_id, plain):
        entry, _, origin = waiting.pop(number)
        outcome.add_stored(entry.name, origin, cells)
    stream.forecast(outcome, list(waiting.values()), futures)
    outcome.arrange([entry.name for entry in chosen.entries])
    made = [entry for entry in plain if entry.number in waiting and entry.name in outcome.served]
    if made and version.serving:
        forecast_writer.store_soon(context, version.id, dataset.generation_id, made, outcome)
    return ForecastResult(chosen.model, version.number, memory.report(outcome.blueprint, dataset.series), outcome)
