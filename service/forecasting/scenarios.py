"""Forecasts from rows that come with the request. Nothing is stored."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from tempocast.models import memory
from tempocast.models.series import Series
from tempocast.service.errors import NotFoundError, ServiceError
from tempocast.service.forecasting import cells, forecasts, stored
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.datasets import spelled_out
from tempocast.service.forecasting.forecasts import Answer, Selection
from tempocast.service.forecasting.outcome import Outcome, latest, replay
from tempocast.service.forecasting.streaming import Stream
from tempocast.service.ingest.errors import IngestError, quoted
from tempocast.service.ingest.options import ReadOptions
from tempocast.service.ingest.reading import read_json
from tempocast.service.store import catalog, chunks
from tempocast.service.store.chunks import Span

Rows = list[Any] | dict[str, Any]


class Scenario(BaseModel):
    """Each part is a list of rows or an object of columns, like an upload."""

    model_config = ConfigDict(extra="forbid")

    history: Rows | None = Field(None, description="Whole series to forecast in place of the dataset's.")
    future: Rows | None = Field(None, description="Values of known columns, which come before the stored ones.")


def forecast(context: Context, name: str, selection: Selection, scenario: Scenario) -> Answer:
    with context.database.read() as connection:
        stream = forecasts.open_stream(context, connection, name, selection)
        blueprint = forecasts.usable_blueprint(context, connection, name, stream)
        futures = read_future(context, name, stream, scenario.future) if scenario.future else {}
        if scenario.history is None:
            check_stored(connection, stream, list(futures))
            answer = forecasts.gather(
                context, connection, forecasts.choose(context, connection, name, selection), futures
            )
            answer.outcome.require_any()
            return answer
        histories, lasts = _read(context, stream, "history", scenario.history)
        _check_ids(futures, histories, "`history`")
        outcome = _from_histories(context, connection, stream, selection, histories, lasts, futures)
        return Answer(name, stream.version.number, memory.report(blueprint, len(histories)), outcome)


def read_future(context: Context, name: str, stream: Stream, rows: Rows) -> dict[str, Series]:
    if not stream.forecaster.blueprint.known:
        raise ServiceError(f"Model {name!r} has no known columns, so `future` would change nothing. Set `known`.")
    return _read(context, stream, "future", rows)[0]


def check_stored(connection: Connection, stream: Stream, names: Sequence[str]) -> None:
    _check_ids(names, catalog.named(connection, stream.dataset.generation_id, names), "the dataset")


def _read(context: Context, stream: Stream, part: str, rows: Rows) -> tuple[dict[str, Series], dict[str, int | None]]:
    """The series as the model takes them, and their last values' positions, which `exclude` does not move."""
    # These rows stand alone, so they say nothing of where the dataset's rows end.
    layout = stored.layout(stream.dataset).model_copy(update={"covered": None, "unfinished": None})
    try:
        upload = read_json(rows, ReadOptions(), context.settings.limits, layout)
    except IngestError as error:
        raise ServiceError(f"In `{part}`: {error}", **error.fields) from error
    given = {name: cells.finished(series, upload.layout) for name, series, _ in upload}
    adopted = {name: stream.forecaster.adopt(series, upload.layout.columns) for name, series in given.items()}
    return adopted, {name: series.origin for name, series in given.items()}


def _check_ids(names: Iterable[str], known: Collection[str], source: str) -> None:
    if strangers := [name for name in names if name not in known]:
        raise ServiceError(f"The request changes the future of {quoted(strangers)}, but {source} has no such series.")


def _from_histories(
    context: Context,
    connection: Connection,
    stream: Stream,
    selection: Selection,
    histories: Mapping[str, Series],
    lasts: Mapping[str, int | None],
    futures: Mapping[str, Series],
) -> Outcome:
    outcome = Outcome(stream.forecaster.blueprint)
    horizon, known = outcome.blueprint.horizon, len(outcome.blueprint.known)
    names = spelled_out(selection.series, histories) or list(histories)
    if strangers := [name for name in names if name not in histories]:
        raise NotFoundError(f"?series= names {quoted(strangers)}, which `history` does not have.")
    forecasts.check_rows(context, outcome.blueprint, len(names))
    common = latest(lasts) if selection.origin == "common" else None
    origins = outcome.origins({name: lasts[name] for name in names}, common)
    namesakes = catalog.named(connection, stream.dataset.generation_id, list(origins)) if known else {}

    def extended(name: str) -> tuple[str, Series, int]:
        series, origin = histories[name], origins[name]
        ahead = origin + 1, origin + 1 + horizon
        # In rising order of precedence.
        layers = stream.rows([Span(namesakes[name].number, *ahead)]) if name in namesakes else []
        layers += [series, futures[name]] if name in futures else [series]
        grid = cells.grid(series.window(series.start, ahead[1]))
        for values in (stream.forecaster.future(layer, origin) for layer in layers):
            np.copyto(grid[-horizon:, 1 : 1 + known], values, where=~np.isnan(values))
        return name, cells.from_grid(series.start, grid), origin

    for block in chunks.blocks(map(extended, origins), lambda subject: len(subject[1].y)):
        replay(stream.forecaster, outcome, block, stream.defaults)
    outcome.require_any()
    return outcome
