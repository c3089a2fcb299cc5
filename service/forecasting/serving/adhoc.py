"""Forecasts from rows that come with the request. Nothing is stored."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from tempocast.models.data.series import Series
from tempocast.models.sizing import memory
from tempocast.service.batching import blocks
from tempocast.service.errors import NotFoundError, ServiceError, quoted
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.datasets import diff
from tempocast.service.forecasting.datasets.crud import split_ids
from tempocast.service.forecasting.serving import predict
from tempocast.service.forecasting.serving.predict import ForecastQuery, ForecastResult
from tempocast.service.forecasting.serving.predictor import Predictor
from tempocast.service.forecasting.serving.results import ForecastBatch, latest, replay
from tempocast.service.ingest.options import ReadOptions
from tempocast.service.ingest.pipeline import read_json
from tempocast.service.store import catalog
from tempocast.service.store.chunks import Span

Rows = list[Any] | dict[str, Any]


class AdHocRequest(BaseModel):
    """Each part is a list of rows or an object of columns, like an upload."""

    model_config = ConfigDict(extra="forbid")

    history: Rows | None = Field(None, description="Whole series to forecast in place of the dataset's.")
    future: Rows | None = Field(None, description="Values of known columns, which come before the stored ones.")


def forecast(context: Context, name: str, selection: ForecastQuery, scenario: AdHocRequest) -> ForecastResult:
    with context.database.read() as connection:
        stream = predict.open_predictor(context, connection, name, selection)
        blueprint = predict.usable_blueprint(context, connection, name, stream)
        futures = read_future(context, name, stream, scenario.future) if scenario.future else {}
        if scenario.history is None:
            check_stored(connection, stream, list(futures))
            answer = predict.gather(context, connection, predict.resolve(context, connection, name, selection), futures)
            answer.outcome.require_any()
            return answer
        histories, lasts = _read(context, stream, "history", scenario.history)
        _check_ids(futures, histories, "`history`")
        outcome = _from_histories(context, connection, stream, selection, histories, lasts, futures)
        return ForecastResult(name, stream.version.number, memory.report(blueprint, len(histories)), outcome)


def read_future(context: Context, name: str, stream: Predictor, rows: Rows) -> dict[str, Series]:
    if not stream.forecaster.blueprint.known:
        raise ServiceError(f"Model {name!r} has no known columns, so `future` would change nothing. Set `known`.")
    return _read(context, stream, "future", rows)[0]


def check_stored(connection: Connection, stream: Predictor, names: Sequence[str]) -> None:
    _check_ids(names, catalog.named(connection, stream.dataset.generation_id, names), "the dataset")


def _read(
    context: Context, stream: Predictor, part: str, rows: Rows
) -> tuple[dict[str, Series], dict[str, int | None]]:
    """The series as the model takes them, and their last values' positions, which `exclude` does not move."""
    # These rows stand alone, so they say nothing of where the dataset's rows end.
    schema = loaders.schema(stream.dataset).model_copy(update={"covered": None, "unfinished": None})
    try:
        upload = read_json(rows, ReadOptions(), context.settings.limits, schema)
    except ServiceError as error:
        raise ServiceError(f"In `{part}`: {error}", **error.facts) from error
    given = {name: diff.finished(series, upload.schema) for name, series, _ in upload}
    adopted = {name: stream.forecaster.adopt(series, upload.schema.columns) for name, series in given.items()}
    return adopted, {name: series.origin for name, series in given.items()}


def _check_ids(names: Iterable[str], known: Collection[str], source: str) -> None:
    if strangers := [name for name in names if name not in known]:
        raise ServiceError(f"The request changes the future of {quoted(strangers)}, but {source} has no such series.")


def _from_histories(
    context: Context,
    connection: Connection,
    stream: Predictor,
    selection: ForecastQuery,
    histories: Mapping[str, Series],
    lasts: Mapping[str, int | None],
    futures: Mapping[str, Series],
) -> ForecastBatch:
    outcome = ForecastBatch(stream.forecaster.blueprint)
    horizon, known = outcome.blueprint.horizon, len(outcome.blueprint.known)
    names = split_ids(selection.series, histories) or list(histories)
    if strangers := [name for name in names if name not in histories]:
        raise NotFoundError(f"?series= names {quoted(strangers)}, which `history` does not have.")
    predict.check_rows(context, outcome.blueprint, len(names))
    common = latest(lasts) if selection.origin == "common" else None
    origins = outcome.origins({name: lasts[name] for name in names}, common)
    namesakes = catalog.named(connection, stream.dataset.generation_id, list(origins)) if known else {}

    def extended(name: str) -> tuple[str, Series, int]:
        series, origin = histories[name], origins[name]
        ahead = origin + 1, origin + 1 + horizon
        # In rising order of precedence.
        layers = stream.rows([Span(namesakes[name].number, *ahead)]) if name in namesakes else []
        layers += [series, futures[name]] if name in futures else [series]
        grid = diff.grid(series.window(series.start, ahead[1]))
        for values in (stream.forecaster.future(layer, origin) for layer in layers):
            np.copyto(grid[-horizon:, 1 : 1 + known], values, where=~np.isnan(values))
        return name, diff.from_grid(series.start, grid), origin

    for block in blocks(map(extended, origins), lambda subject: len(subject[1].y)):
        replay(stream.forecaster, outcome, block, stream.defaults)
    outcome.require_any()
    return outcome
