"""Ad hoc forecasts, from rows that come with the request. Nothing is stored."""

from collections.abc import Mapping

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from tempocast.models.data.series import Floats, Series
from tempocast.service.batching import batches
from tempocast.service.errors import NotFoundError, quoted
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.datasets.crud import split_ids
from tempocast.service.forecasting.serving import predict, request_rows
from tempocast.service.forecasting.serving.predict import ForecastQuery, ForecastResult
from tempocast.service.forecasting.serving.predictor import Predictor
from tempocast.service.forecasting.serving.request_rows import Rows
from tempocast.service.forecasting.serving.results import ForecastBatch, latest, replay
from tempocast.service.store import catalog


class AdHocRequest(BaseModel):
    """Each part is a list of rows or an object of columns, like an upload."""

    model_config = ConfigDict(extra="forbid")

    history: Rows | None = Field(None, description="Whole series to forecast in place of the dataset's.")
    future: Rows | None = Field(None, description="Values of known columns, which come before the stored ones.")


def forecast(context: Context, name: str, query: ForecastQuery, request: AdHocRequest) -> ForecastResult:
    with context.database.read() as connection:
        predictor = predict.open_predictor(context, connection, name, query.version)
        given = request_rows.read_future(context, predictor, request.future)
        if request.history is None:
            request_rows.check_stored_ids(connection, predictor, list(given))
            resolved = predict.resolve(context, connection, predictor, query, given)
            request_rows.check_stored_future(resolved, given)
            result = predict.gather(context, connection, resolved, given)
        else:
            result = _from_history(context, connection, predictor, query, request.history, given)
    result.batch.require_any()
    return result


def _from_history(
    context: Context,
    connection: Connection,
    predictor: Predictor,
    query: ForecastQuery,
    rows: Rows,
    given: Mapping[str, Series],
) -> ForecastResult:
    histories, signature = request_rows.read(context, predictor, "history", rows), predictor.signature
    request_rows.check_ids(given, histories, "`history`")
    names = split_ids(query.series, histories) or list(histories)
    if unknown := [name for name in names if name not in histories]:
        raise NotFoundError(f"?series= names {quoted(unknown)}, which `history` does not have.")
    predict.check_rows(context, signature, len(names))
    batch = ForecastBatch(signature, horizon=predict.asked_steps(signature, query))
    lasts = {name: last for name, (_, last) in histories.items()}
    origins = batch.origins({name: lasts[name] for name in names}, latest(lasts) if query.origin == "common" else None)
    stored = _stored_futures(connection, predictor, origins) if signature.future_width else {}

    def future(name: str, override: Series | None = None) -> Floats:
        return signature.future(histories[name][0], origins[name], override, stored.get(name))

    bases = ((name, origins[name], future(name)[: batch.horizon]) for name in origins if name in given)
    request_rows.check_future(signature, given, bases)
    cases = ((name, histories[name][0], origin, future(name, given.get(name))) for name, origin in origins.items())
    replay(predictor.forecaster, batch, cases)
    return ForecastResult(predictor.model, predictor.version.number, predictor.card.memory(len(histories)), batch)


def _stored_futures(connection: Connection, predictor: Predictor, origins: Mapping[str, int]) -> dict[str, Series]:
    """The rows that the dataset has over these horizons, for series of the same ids."""
    entries = list(catalog.named(connection, predictor.dataset.generation_id, list(origins)).values())
    horizon, found = predictor.signature.horizon, dict[str, Series]()
    for some in batches(entries):
        spans = [(entry, origins[entry.name] + 1, origins[entry.name] + 1 + horizon) for entry in some]
        found |= {entry.name: rows for entry, rows in zip(some, predictor.rows(spans), strict=True)}
    return found
