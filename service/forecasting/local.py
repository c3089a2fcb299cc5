"""From a file to its forecast in one process, with no server and no database."""

from collections.abc import Callable

from tempocast.models.card import Card
from tempocast.models.settings import ModelSettings
from tempocast.service.forecasting import cells
from tempocast.service.forecasting.outcome import Outcome, replay
from tempocast.service.forecasting.training import fit
from tempocast.service.ingest.upload import Upload


def forecast(
    upload: Upload, settings: ModelSettings, progress: Callable[[float], None], *, common_origin: bool = False
) -> tuple[Card, Outcome]:
    layout = upload.layout
    series = [cells.finished(rows, layout) for _, rows, _ in upload]
    forecaster = fit(layout, series, settings, progress)
    origins = [one.origin for one in series]
    if common_origin:
        last = max(origin for origin in origins if origin is not None)
        origins = [None if origin is None else last for origin in origins]
    adopted = [forecaster.adopt(one, layout.columns) for one in series]
    outcome = Outcome(forecaster.blueprint)
    replay(forecaster, outcome, list(zip(upload.ids, adopted, origins, strict=True)))
    outcome.finish(upload.ids)
    return forecaster.card, outcome
