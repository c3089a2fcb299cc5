"""How far back a version really looks. It is measured once a process, on the fullest series of its dataset."""

from heapq import nlargest

from pydantic import Field

from tempocast.models.evaluation import sensitivity
from tempocast.service.errors import ServiceError
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.serving import predict
from tempocast.service.forecasting.serving.predict import ForecastQuery
from tempocast.service.store import catalog
from tempocast.service.store.chunks import Span

CANDIDATES = 4 * sensitivity.PROBED_SERIES  # some may be constant
MOST_ROWS = 50_000
BYTES_A_LAG = 600


class Lookback(sensitivity.LagSensitivity):
    model: str
    version: int
    notes: list[str] = Field(description="Where the receptive field does not suit the season or the history.")


def get(context: Context, name: str, version: int | None) -> Lookback:
    with context.database.read() as connection:
        stream = predict.open_predictor(context, connection, name, ForecastQuery(version=version))
        predict.usable_blueprint(context, connection, name, stream)
        found, series = context.lookbacks.get(stream.version.id), []
        if found is None:
            entries = catalog.entries(connection, stream.dataset.generation_id)
            fullest = nlargest(CANDIDATES, entries, key=lambda entry: entry.points)
            series = stream.rows([Span(e.number, max(e.start, e.stop - MOST_ROWS), e.stop) for e in fullest])
        forecaster = stream.forecaster
    found = found or sensitivity.measure(forecaster, series)
    if found is None:
        raise ServiceError("No forecast moves with the past, as when every series is constant: there is no lookback.")
    context.lookbacks.put(stream.version.id, found, BYTES_A_LAG * len(found.profile))
    notes = [note for note in forecaster.card.notes if "receptive field" in note]
    return Lookback(**dict(found), model=name, version=stream.version.number, notes=notes)
