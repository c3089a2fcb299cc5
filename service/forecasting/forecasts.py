"""Serving forecasts. Each answer comes from one snapshot, so it reflects every write acknowledged before it."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import Field
from sqlalchemy import Connection

from tempocast.models import memory
from tempocast.models.blueprint import Blueprint
from tempocast.models.memory import Memory
from tempocast.models.series import Series
from tempocast.service.errors import ConflictError, ServiceError
from tempocast.service.forecasting import stored
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.datasets import pick
from tempocast.service.forecasting.models import mismatch
from tempocast.service.forecasting.outcome import Outcome, Quantiles
from tempocast.service.forecasting.streaming import Request, Stream
from tempocast.service.forecasting.versions import to_serve
from tempocast.service.store import catalog, chunks, datasets, forecasts, models
from tempocast.service.store.catalog import Entry
from tempocast.service.store.database import Record

FEWEST_TO_STORE = 16  # fewer come from their cached states faster than a commit takes


class Selection(Quantiles):
    series: list[str] = Field([], description="Ids, repeated or separated by commas. The default is all.")
    origin: Literal["own", "common"] = Field("own", description="Each series' last value, or the dataset's last.")
    version: int | None = Field(None, ge=1, lt=2**31, description="The default is the one that serves.")


@dataclass(frozen=True)
class Answer:
    model: str
    version: int
    memory: Memory
    outcome: Outcome


def get(
    context: Context, name: str, selection: Selection, is_known: Callable[[str], bool]
) -> tuple[str, Answer | None]:
    """A tag that changes whenever the answer could, and the answer, unless the caller has the one with that tag."""
    with context.database.read() as connection:
        stream = open_stream(context, connection, name, selection)
        version, dataset = stream.version, stream.dataset
        entries, unknown = pick(connection, dataset, selection.series)
        common = common_origin(connection, dataset, selection)
        stamps = [version.id, version.created_at, dataset.generation_id, dataset.series, common]
        stamps += [max(entry.revision for entry in entries), selection.model_dump_json()]
        tag = hashlib.blake2b(repr(stamps).encode(), digest_size=12).hexdigest()
        if is_known(tag):
            return tag, None
        return tag, from_store(context, connection, name, stream, (entries, unknown), common, {})


def open_stream(context: Context, connection: Connection, name: str, selection: Selection) -> Stream:
    version = to_serve(connection, models.get(connection, name), selection.version)
    return Stream(context, connection, version, datasets.get(connection, version.dataset))


def common_origin(connection: Connection, dataset: Record, selection: Selection) -> int | None:
    return catalog.totals(connection, dataset.generation_id).origin if selection.origin == "common" else None


def usable_blueprint(context: Context, connection: Connection, name: str, stream: Stream) -> Blueprint:
    blueprint = stored.card(context, connection, stream.version).blueprint
    if reason := mismatch(blueprint, stored.layout(stream.dataset)):
        raise ConflictError(
            f"Version {stream.version.number} cannot use dataset {stream.dataset.name!r} as it is now: {reason}. "
            f"POST /v1/models/{name}/train trains one that can."
        )
    return blueprint


def check_rows(context: Context, blueprint: Blueprint, series: int) -> None:
    if series * blueprint.horizon > context.settings.max_forecast_rows:
        raise ServiceError(
            f"The answer would have {series * blueprint.horizon} rows, and the limit is "
            f"{context.settings.max_forecast_rows}. Ask for fewer with ?series=, or raise TEMPOCAST_MAX_FORECAST_ROWS."
        )


def from_store(
    context: Context,
    connection: Connection,
    name: str,
    stream: Stream,
    picked: tuple[Sequence[Entry], Sequence[str]],
    common: int | None,
    futures: Mapping[str, Series],
) -> Answer:
    version, dataset, (entries, unknown) = stream.version, stream.dataset, picked
    outcome = Outcome(usable_blueprint(context, connection, name, stream))
    check_rows(context, outcome.blueprint, len(entries))
    requests = {}
    for entry in entries:
        if entry.origin is None:
            outcome.skip_empty(entry.name)
        else:
            requests[entry.number] = Request(entry, entry.origin, entry.origin if common is None else common)
    plain = [entry for entry, last, origin in requests.values() if last == origin and entry.name not in futures]
    for number, cells in forecasts.fresh(connection, version.id, dataset.generation_id, plain):
        entry, _, origin = requests.pop(number)
        outcome.add_stored(entry.name, origin, cells)
    stream.forecast(outcome, list(requests.values()), futures)
    for absent in unknown:
        outcome.skip(absent, f"dataset {dataset.name!r} has no such series")
    outcome.finish([entry.name for entry in entries])
    made = [entry for entry in plain if entry.number in requests and entry.name in outcome.served]
    if len(made) >= FEWEST_TO_STORE and version.serving:
        context.background.submit(store, context, version.id, dataset.generation_id, made, outcome)
    return Answer(name, version.number, memory.report(outcome.blueprint, dataset.series), outcome)


def store(context: Context, version_id: int, generation_id: int, entries: Sequence[Entry], outcome: Outcome) -> None:
    for block in chunks.blocks(entries, lambda entry: outcome.served[entry.name][1].size):
        made = [(entry, outcome.as_stored(entry.name)) for entry in block]
        with context.database.write() as connection:
            forecasts.put(connection, version_id, generation_id, made)
