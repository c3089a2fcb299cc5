"""From a file to its forecast, plan or comparison in one process, with no server and no database."""

from collections.abc import Callable

from tempocast.models import comparison
from tempocast.models.card import Card
from tempocast.models.series import Series
from tempocast.models.settings import ModelSettings
from tempocast.service.forecasting import cells, plans, standings
from tempocast.service.forecasting.outcome import Outcome, latest, replay
from tempocast.service.forecasting.plans import Plan
from tempocast.service.forecasting.standings import Design, Standing
from tempocast.service.forecasting.training import fit
from tempocast.service.ingest.upload import Upload


def _learnable(upload: Upload) -> list[Series]:
    return [cells.finished(rows, upload.layout) for _, rows, _ in upload]


def plan(upload: Upload, settings: ModelSettings, series: int | None) -> Plan:
    return plans.plan(settings, upload.layout, plans.extent_of(_learnable(upload)), series or len(upload.ids))


def compare(
    upload: Upload, settings: ModelSettings, design: Design, progress: Callable[[float], None]
) -> list[Standing]:
    series, done = _learnable(upload), 0
    entries = standings.entries(settings, design, upload.layout, plans.extent_of(series))

    def run(trial: ModelSettings) -> Card:
        nonlocal done
        card = fit(
            upload.layout, series, trial, lambda share: progress((done + share) / len(entries) / design.seeds)
        ).card
        comparison.result([card])  # refuses a card without scores, before the other trials have run
        done += 1
        return card

    cards = [[run(trial) for trial in standings.trials(entry, design)] for entry in entries]
    return standings.table(entries, cards, len(series))


def forecast(
    upload: Upload, settings: ModelSettings, progress: Callable[[float], None], *, common_origin: bool = False
) -> tuple[Card, Outcome]:
    layout, series = upload.layout, _learnable(upload)
    forecaster = fit(layout, series, settings, progress)
    outcome, named = Outcome(forecaster.blueprint), dict(zip(upload.ids, series, strict=True))
    lasts = {name: one.origin for name, one in named.items()}
    origins = outcome.origins(lasts, latest(lasts) if common_origin else None)
    subjects = [(name, forecaster.adopt(named[name], layout.columns), origin) for name, origin in origins.items()]
    replay(forecaster, outcome, subjects, settings.defaults)
    outcome.require_any()
    return forecaster.card, outcome
