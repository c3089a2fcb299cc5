"""Promoting, pinning and rolling back versions.

A change is one commit and a read is one snapshot, so no answer fails or mixes versions.
"""

from sqlalchemy import Connection

from tempocast.models.card import GateResult
from tempocast.service.errors import ConflictError
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.jobs.leases import Lease
from tempocast.service.forecasting.registry.card_schemas import Verdict
from tempocast.service.forecasting.registry.definitions import follow_current
from tempocast.service.forecasting.registry.models import Model, describe
from tempocast.service.forecasting.registry.schedules import fingerprint
from tempocast.service.forecasting.registry.servable import why_not_replace
from tempocast.service.forecasting.registry.versions import to_serve
from tempocast.service.store import datasets, forecast_cache, jobs, models, runs, versions
from tempocast.service.store.rows import DatasetRow, JobRow, ModelRow, RunOutcome, VersionRow

NO_INCUMBENT = "No version that could forecast from these rows was serving, so there was none to compare with."


def publish(context: Context, lease: Lease, dataset: DatasetRow, version_id: int, verdict: GateResult | None) -> None:
    """Ends a training: its version gets a number and, unless another is pinned, serves."""
    _check_new(context, lease.job, version_id)
    with context.database.write() as connection:
        model = lease.lock(connection)
        number, reason = model.last_number + 1, verdict.reason if verdict else NO_INCUMBENT
        versions.publish(connection, version_id, number)
        outcome: RunOutcome
        if model.pinned:
            outcome, reason = "held", f"Version {model.serving} is pinned. {reason}"
            forecast_cache.remove(connection, version_id)
            models.change(connection, model.id, last_number=number)
        else:
            outcome = "promoted"
            _serve(connection, model, number, last_number=number)
        versions.prune(connection, model.id, keep=context.settings.keep_versions)
        model = follow_current(connection, model.name)
        _record_outcome(connection, lease.job, model, dataset, verdict, outcome=outcome, reason=reason, version=number)


def _check_new(context: Context, job: JobRow, version_id: int) -> None:
    """By the rows of this moment, and before the model is locked, since it may read them all."""
    with context.database.read() as connection:
        model, new = models.find(connection, job.model or ""), versions.unpublished(connection, version_id)
        serving = model and versions.find(connection, model, model.serving)
        if serving and new and (reason := why_not_replace(context, connection, serving, new)):
            raise ConflictError(
                f"The new version could forecast nothing: {reason}. Version {serving.number} still serves. Add the "
                "missing rows and train again, or change the settings: `defaults` can stand in for future values."
            )


def reject(context: Context, lease: Lease, dataset: DatasetRow, verdict: GateResult) -> None:
    with context.database.write() as connection:
        model = lease.lock(connection)
        _record_outcome(connection, lease.job, model, dataset, verdict, outcome="rejected", reason=verdict.reason)


def pin(context: Context, name: str, number: int | None) -> Model:
    with context.database.write() as connection:
        model = models.get(connection, name, lock=True)
        version = _usable(context, connection, model, to_serve(connection, model, number))
        _serve(connection, model, version.number, pinned=True)
        return describe(context, connection, follow_current(connection, name))


def unpin(context: Context, name: str) -> Model:
    """The newest version that would have served takes over: not one that was rolled back, or that cannot forecast."""
    with context.database.write() as connection:
        model = models.get(connection, name, lock=True)
        if model.pinned:
            serving, waiting = to_serve(connection, model, None), versions.not_rolled_back(model.id).all(connection)
            version = next(
                (each for each in waiting if not why_not_replace(context, connection, serving, each)), serving
            )
            versions.roll_back(connection, version, through=model.last_number)
            _serve(connection, model, version.number, pinned=False)
        return describe(context, connection, follow_current(connection, name))


def roll_back(context: Context, name: str, number: int | None) -> Model:
    """Serves version `number`, or the one before the serving one. A pinned model stays pinned, to that version."""
    with context.database.write() as connection:
        model = models.get(connection, name, lock=True)
        version = to_serve(connection, model, number)
        earlier = version if number else versions.before(connection, version)
        if earlier is None:
            raise ConflictError(f"Model {name!r} has no version before {version.number} to go back to.")
        _serve(connection, model, _usable(context, connection, model, earlier).number)
        # Versions that wait behind a pin have not served yet, so they are not what is being taken back.
        through = model.serving if model.pinned and model.serving else model.last_number
        versions.roll_back(connection, earlier, through=through)
        return describe(context, connection, follow_current(connection, name))


def _usable(context: Context, connection: Connection, model: ModelRow, version: VersionRow) -> VersionRow:
    if reason := loaders.mismatch(
        loaders.card(context, connection, version), datasets.get(connection, version.dataset)
    ):
        raise ConflictError(f"Version {version.number} cannot use dataset {version.dataset!r} as it is now: {reason}.")
    if reason := why_not_replace(context, connection, versions.find(connection, model, model.serving), version):
        raise ConflictError(f"Version {version.number} could forecast nothing: {reason}. Add the missing rows first.")
    return version


def _serve(connection: Connection, model: ModelRow, number: int | None, **changes: object) -> None:
    """`model` must have been read under its lock."""
    if number != model.serving and (retired := versions.find(connection, model, model.serving)):
        forecast_cache.remove(connection, retired.id)
    models.change(connection, model.id, serving=number, **changes)


def _record_outcome(
    connection: Connection,
    job: JobRow,
    model: ModelRow,
    dataset: DatasetRow,
    verdict: GateResult | None,
    *,
    outcome: RunOutcome,
    reason: str,
    version: int | None = None,
) -> None:
    values_at_training = model.values_at_training
    if dataset.id == model.dataset_id:
        # Rows that came while the job was queued have been trained on too. An undo may have taken some back since.
        received = datasets.get(connection, dataset.name).values_received
        values_at_training = max(values_at_training, min(dataset.values_received, received))
    models.change(
        connection,
        model.id,
        last_fingerprint=fingerprint(dataset, job.arguments["settings"]),
        values_at_training=values_at_training,
    )
    verdict_json = Verdict.of(verdict).model_dump(mode="json") if verdict else None
    runs.decide(connection, job, outcome=outcome, reason=reason, version=version, verdict=verdict_json)
    jobs.succeed(connection, job, version=version)
