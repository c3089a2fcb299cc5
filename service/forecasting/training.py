"""The training job: read one snapshot, train, store the version with its forecasts, and publish it by one commit."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from tempocast.models.errors import DivergedError
from tempocast.models.series import Panel, Series
from tempocast.models.settings import ModelSettings
from tempocast.service.forecasting import cells, keeping, promotion, stored
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.leases import Lease
from tempocast.service.forecasting.models import mismatch
from tempocast.service.forecasting.outcome import NOT_FINITE, Outcome, replay
from tempocast.service.ingest.layout import Layout
from tempocast.service.store import catalog, chunks, datasets, models, versions
from tempocast.service.store.catalog import Entry
from tempocast.service.store.database import Record

if TYPE_CHECKING:
    from tempocast.models.forecaster import Forecaster

TRAINING_SHARE = 0.95  # of a job's progress; the rest is its first forecasts


def fit(
    layout: Layout,
    series: Sequence[Series],
    settings: ModelSettings,
    progress: Callable[[float], None],
    rival: "Forecaster | None" = None,
) -> "Forecaster":
    from tempocast.models.training import train  # brings torch

    panel = Panel(layout.calendar, layout.columns, series)
    return train(panel, settings, progress, rival)


def run(context: Context, lease: Lease) -> None:
    from tempocast.models import artifact, contest

    job = lease.job
    with context.database.read() as connection:
        dataset = datasets.get(connection, job.arguments["dataset"])
        loaded = list(stored.whole(connection, dataset, catalog.entries(connection, dataset.generation_id)))
        rival = _rival(context, connection, job, dataset) if job.trigger == "schedule" else None
    settings = ModelSettings.model_validate(job.arguments["settings"])
    series = [cells.finished(rows, stored.layout(dataset)) for _, rows in loaded]
    try:
        trained = fit(stored.layout(dataset), series, settings, lambda done: lease.report(TRAINING_SHARE * done), rival)
    except contest.RejectedError as rejection:
        promotion.reject(context, lease, dataset, rejection.verdict)
        return
    weights, card = artifact.dump(trained)
    with context.database.write() as connection:
        lease.lock(connection, dataset=dataset.name)
        version_id = versions.add(
            connection, job, dataset, settings=job.arguments["settings"], card=card.model_dump_json(), weights=weights
        )
    # Through a reload, so that a version that cannot be loaded is never published.
    _store_forecasts(context, lease, artifact.load(weights, card), version_id, dataset, loaded)
    promotion.publish(context, lease, dataset, version_id, card.verdict)


def _rival(context: Context, connection: Connection, job: Record, dataset: Record) -> "Forecaster | None":
    """The serving version, if it can forecast from these rows."""
    model = models.get(connection, job.model)
    version = versions.find(connection, model, model.serving)
    if version is None or version.dataset_id != dataset.id:
        return None
    if mismatch(stored.card(context, connection, version).blueprint, stored.layout(dataset)):
        return None
    return stored.forecaster(context, connection, version)


def _store_forecasts(
    context: Context,
    lease: Lease,
    forecaster: "Forecaster",
    version_id: int,
    dataset: Record,
    loaded: list[tuple[Entry, Series]],
) -> None:
    """They carry the snapshot's stamps, so a series that has changed during the training is computed afresh."""
    columns, done, finite, infinite = stored.layout(dataset).columns, 0, 0, 0
    loaded = loaded[: context.settings.max_forecast_rows // forecaster.blueprint.horizon]
    for block in chunks.blocks(loaded, lambda item: len(item[1].y) + forecaster.blueprint.horizon):
        outcome = Outcome(forecaster.blueprint)
        subjects = [(e.name, forecaster.adopt(rows, columns), e.origin) for e, rows in block if e.origin is not None]
        replay(forecaster, outcome, subjects, lease.job.arguments["settings"]["defaults"])
        served = [entry for entry, _ in block if entry.name in outcome.served]
        keeping.store(context, version_id, dataset.generation_id, served, outcome)
        done, finite = done + len(block), finite + len(served)
        infinite += sum(skip.reason == NOT_FINITE for skip in outcome.skipped)
        lease.report(TRAINING_SHARE + (1 - TRAINING_SHARE) * done / (len(loaded) + 1))
    if infinite > finite:
        raise DivergedError("Most forecasts of the trained model are not finite. Look for extreme values in the data.")
