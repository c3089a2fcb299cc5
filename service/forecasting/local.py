"""From a file to its forecast, plan or comparison in one process, with no server and no database."""

from collections.abc import Callable

from tempocast.models.artifact.card import ModelCard
from tempocast.models.data.series import Series
from tempocast.models.evaluation import comparison
from tempocast.models.settings import ModelSettings
from tempocast.service.forecasting.datasets import diff
from tempocast.service.forecasting.serving.results import ForecastBatch, latest, replay
from tempocast.service.forecasting.sizing import leaderboard, plans
from tempocast.service.forecasting.sizing.leaderboard import ComparisonSpec, LeaderboardRow
from tempocast.service.forecasting.sizing.plans import Plan
from tempocast.service.forecasting.train_job import fit
from tempocast.service.ingest.result import Upload


def _learnable(upload: Upload) -> list[Series]:
    return [diff.finished(rows, upload.schema) for _, rows, _ in upload]


def plan(upload: Upload, settings: ModelSettings, series: int | None) -> Plan:
    return plans.plan(settings, upload.schema, plans.extent_of(_learnable(upload)), series or len(upload.ids))


def compare(
    upload: Upload, settings: ModelSettings, design: ComparisonSpec, progress: Callable[[float], None]
) -> list[LeaderboardRow]:
    series, done = _learnable(upload), 0
    entries = leaderboard.entries(settings, design, upload.schema, plans.extent_of(series))

    def run(trial: ModelSettings) -> ModelCard:
        nonlocal done
        card = fit(
            upload.schema, series, trial, lambda share: progress((done + share) / len(entries) / design.seeds)
        ).card
        comparison.result([card])  # refuses a card without scores, before the other trials have run
        done += 1
        return card

    cards = [[run(trial) for trial in leaderboard.trials(entry, design)] for entry in entries]
    return leaderboard.table(entries, cards, len(series))


def forecast(
    upload: Upload, settings: ModelSettings, progress: Callable[[float], None], *, common_origin: bool = False
) -> tuple[ModelCard, ForecastBatch]:
    schema, series = upload.schema, _learnable(upload)
    forecaster = fit(schema, series, settings, progress)
    outcome, named = ForecastBatch(forecaster.blueprint), dict(zip(upload.ids, series, strict=True))
    lasts = {name: one.origin for name, one in named.items()}
    origins = outcome.origins(lasts, latest(lasts) if common_origin else None)
    subjects = [(name, forecaster.adopt(named[name], schema.columns), origin) for name, origin in origins.items()]
    replay(forecaster, outcome, subjects, settings.defaults)
    outcome.require_any()
    return forecaster.card, outcome
