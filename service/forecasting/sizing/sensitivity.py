"""A version's lag sensitivity, which the API calls its lookback. A process measures it once, on the fullest series."""

from heapq import nlargest

from pydantic import Field

from tempocast.models.evaluation import sensitivity
from tempocast.service.errors import ServiceError
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.serving import predict
from tempocast.service.store import catalog

CANDIDATES = 4 * sensitivity.PROBED_SERIES  # some may be constant
MOST_ROWS = 50_000
BYTES_A_LAG = 600


class Lookback(sensitivity.LagSensitivity):
    model: str
    version: int
    notes: list[str] = Field(description="Where the receptive field does not suit the season or the history.")


def get(context: Context, name: str, version: int | None) -> Lookback:
    with context.database.read() as connection:
        predictor = predict.open_predictor(context, connection, name, version)
        found, series = context.sensitivities.get(predictor.version.id), []
        if found is None:
            entries = catalog.entries(connection, predictor.dataset.generation_id)
            fullest = nlargest(CANDIDATES, entries, key=lambda entry: entry.points)
            series = predictor.rows([(e, max(e.start, e.stop - MOST_ROWS), e.stop) for e in fullest])
        forecaster = predictor.forecaster
    found = found or sensitivity.measure(forecaster.without_foundation(), series)
    if found is None:
        raise ServiceError("No forecast moves with the past, as when every series is constant: there is no lookback.")
    context.sensitivities.put(predictor.version.id, found, BYTES_A_LAG * len(found.profile))
    notes = [note.text for note in forecaster.card.notes if note.topic == "receptive_field"]
    return Lookback(**dict(found), model=name, version=predictor.version.number, notes=notes)
