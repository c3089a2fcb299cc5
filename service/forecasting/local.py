"""From a file to its forecast, plan or comparison in one process, with no server and no database."""

from collections.abc import Callable

from tempocast.models.card import ModelCard
from tempocast.models.data.stats import DatasetStats
from tempocast.models.evaluation import comparison
from tempocast.models.settings import ModelSettings
from tempocast.service.forecasting.loaders import uploaded_series
from tempocast.service.forecasting.serving.results import ForecastBatch, latest, replay_dataset
from tempocast.service.forecasting.sizing import leaderboard, plans
from tempocast.service.forecasting.sizing.leaderboard import ComparisonSpec, LeaderboardRow
from tempocast.service.forecasting.sizing.plans import Plan
from tempocast.service.forecasting.train_job import fit
from tempocast.service.ingest.result import Upload


def plan(upload: Upload, settings: ModelSettings, series: int | None) -> Plan:
    stats = DatasetStats.of(uploaded_series(upload).values())
    return plans.plan(settings, upload.schema, stats, series or len(upload.ids))


def compare(
    upload: Upload, settings: ModelSettings, spec: ComparisonSpec, progress: Callable[[float], None]
) -> list[LeaderboardRow]:
    series, done = list(uploaded_series(upload).values()), 0
    entries = leaderboard.entries(settings, spec, upload.schema, DatasetStats.of(series))

    def run(trial: ModelSettings) -> ModelCard:
        nonlocal done
        card = fit(
            upload.schema, series, trial, lambda share: progress((done + share) / len(entries) / spec.seeds)
        ).card
        comparison.result([card])  # refuses a card without scores, before the other trials have run
        done += 1
        return card

    cards = [[run(trial) for trial in leaderboard.trials(entry, spec)] for entry in entries]
    return leaderboard.table(entries, cards, len(series))


def forecast(
    upload: Upload, settings: ModelSettings, progress: Callable[[float], None], *, common_origin: bool = False
) -> tuple[ModelCard, ForecastBatch]:
    schema, series = upload.schema, uploaded_series(upload)
    forecaster = fit(schema, list(series.values()), settings, progress)
    batch, lasts = ForecastBatch(forecaster.signature), {name: one.origin for name, one in series.items()}
    origins = batch.origins(lasts, latest(lasts) if common_origin else None)
    replay_dataset(forecaster, batch, schema.columns, series, origins)
    batch.require_any()
    return forecaster.card, batch
