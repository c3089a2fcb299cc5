"""The training job: read one snapshot, train, store the version with its forecasts, and publish it by one commit."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from tempocast.models.artifact.formats import read_card
from tempocast.models.data.series import Panel, Series
from tempocast.models.errors import DivergedError
from tempocast.models.evaluation import gate
from tempocast.models.forecaster import Forecaster
from tempocast.models.settings import ModelSettings
from tempocast.service.batching import blocks
from tempocast.service.errors import ConflictError
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.forecast_writer import ForecastSource
from tempocast.service.forecasting.jobs.leases import Lease
from tempocast.service.forecasting.registry import promotion
from tempocast.service.forecasting.serving.freshness import Freshness
from tempocast.service.forecasting.serving.results import ForecastBatch, replay_dataset
from tempocast.service.ingest.schema import DatasetSchema
from tempocast.service.store import catalog, datasets, models, versions
from tempocast.service.store.catalog import SeriesEntry
from tempocast.service.store.rows import DatasetRow, JobRow

if TYPE_CHECKING:
    from tempocast.models.nn.inference import NeuralForecaster

TRAINING_SHARE = 0.95  # of a job's progress; the rest is its first forecasts


def fit(
    schema: DatasetSchema,
    series: Sequence[Series],
    settings: ModelSettings,
    progress: Callable[[float], None],
    incumbent: Forecaster | None = None,
) -> "NeuralForecaster":
    from tempocast.models.training.train import train  # brings torch

    panel = Panel(schema.calendar, schema.columns, series)
    return train(panel, settings, progress, incumbent)


def run(context: Context, lease: Lease) -> None:
    from tempocast.models.artifact import io  # brings torch

    job = lease.job
    with context.database.read() as connection:
        dataset = datasets.get(connection, job.arguments["dataset"])
        loaded = list(loaders.whole(connection, dataset, catalog.entries(connection, dataset.generation_id)))
        incumbent = _incumbent(context, connection, job, dataset) if job.trigger == "schedule" else None
    settings = ModelSettings.model_validate(job.arguments["settings"])
    series = [loaders.without_partial_period(rows, entry.partial) for entry, rows in loaded]
    try:
        trained = fit(
            loaders.schema(dataset), series, settings, lambda done: lease.report(TRAINING_SHARE * done), incumbent
        )
    except gate.RejectedError as rejection:
        promotion.reject(context, lease, dataset, rejection.result)
        return
    weights, card = io.dump(trained), trained.card.model_dump_json()
    with context.database.write() as connection:
        lease.lock(connection, dataset=dataset.name)
        version_id = versions.add(
            connection, job, dataset, settings=job.arguments["settings"], card=card, weights=weights
        )
    # Through a reload, so that a version that cannot be loaded is never published.
    _store_forecasts(context, lease, io.load(weights, read_card(card)), version_id, dataset, loaded)
    promotion.publish(context, lease, dataset, version_id, trained.card.gate_result)


def _incumbent(context: Context, connection: Connection, job: JobRow, dataset: DatasetRow) -> Forecaster | None:
    """The serving version, if it can forecast from these rows."""
    assert job.model is not None  # only a trial has none
    model = models.get(connection, job.model)
    version = versions.find(connection, model, model.serving)
    if version is None or version.dataset_id != dataset.id:
        return None
    if loaders.mismatch(loaders.card(context, connection, version), dataset):
        return None
    try:
        return loaders.forecaster(context, connection, version)
    except ConflictError:  # its foundation model is gone
        return None


def _store_forecasts(
    context: Context,
    lease: Lease,
    forecaster: Forecaster,
    version_id: int,
    dataset: DatasetRow,
    loaded: list[tuple[SeriesEntry, Series]],
) -> None:
    """They carry the snapshot's revisions, so a series that has changed during the training is computed afresh."""
    signature, columns, done, finite, infinite = forecaster.signature, loaders.schema(dataset).columns, 0, 0, 0
    source = ForecastSource(version_id, dataset.generation_id, signature.calendar)
    freshness = Freshness(signature, dataset, {entry.name: entry for entry, _ in loaded})
    series = {entry.name: loaders.without_partial_period(rows, entry.partial) for entry, rows in loaded}
    loaded = loaded[: context.settings.max_forecast_rows // signature.horizon]
    for block in blocks(loaded, lambda item: len(item[1].y) + signature.horizon):
        batch = ForecastBatch(signature)
        origins = {entry.name: entry.origin for entry, _ in block if entry.origin is not None}
        replay_dataset(forecaster, batch, columns, series, origins)
        context.forecast_writer.write(source, batch.to_write((entry for entry, _ in block), freshness))
        done, finite, infinite = done + len(block), finite + len(batch.served), infinite + batch.not_finite
        lease.report(TRAINING_SHARE + (1 - TRAINING_SHARE) * done / (len(loaded) + 1))
    if infinite > finite:
        raise DivergedError("Most forecasts of the trained model are not finite. Look for extreme values in the data.")
