"""Taking back a dataset's latest writes, one at a time, and keeping the undo log within its bounds."""

from datetime import datetime

from pydantic import Field
from sqlalchemy import Connection

from tempocast.service.errors import ConflictError
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.datasets import diff, journal, preconditions
from tempocast.service.forecasting.datasets.diff import Changes, Outcome
from tempocast.service.forecasting.datasets.preconditions import DRY_RUN, Conditional
from tempocast.service.forecasting.registry import definitions
from tempocast.service.forecasting.registry.models import check_replacement
from tempocast.service.forecasting.schemas import Page, Paging, View, page
from tempocast.service.ingest.schema import DatasetSchema
from tempocast.service.store import catalog, datasets, forecast_log, idempotency_keys, jobs, models, versions, writes
from tempocast.service.store.rows import DatasetRow, WriteKind, WriteRow
from tempocast.service.store.writes import Retention


class UndoOptions(Conditional):
    dry_run: bool = Field(False, description=DRY_RUN)
    force: bool = Field(False, description="Go ahead although a model could not use the earlier rows.")


class Write(View, Changes):
    """A write that can be undone, with the cells that it changed."""

    revision: int = Field(description="The dataset's revision that it made.")
    kind: WriteKind
    bytes: int = Field(description="The storage that is kept for undoing it.")
    created_at: datetime


class UndoResult(Outcome):
    undone: Write
    notes: list[str]


def _retention(context: Context) -> Retention:
    settings = context.settings
    return Retention(settings.undo_writes, settings.undo_days * 86_400, int(settings.undo_bytes))


def listing(context: Context, name: str, paging: Paging) -> Page[Write]:
    with context.database.read() as connection:
        kept = writes.listing(datasets.get(connection, name).id, _retention(context))
        return page(connection, kept, paging, Write.model_validate)


def undo(context: Context, name: str, options: UndoOptions) -> UndoResult:
    retention = _retention(context)
    with (context.database.read if options.dry_run else context.database.write)() as connection:
        dataset = datasets.get(connection, name, lock=not options.dry_run)
        preconditions.check(name, dataset, options.if_match)
        write = writes.listing(dataset.id, retention).first(connection)
        if write is None:
            raise ConflictError(
                f"Dataset {name!r} has no write to undo. The last {retention.writes} after its first upload are kept "
                f"for {context.settings.undo_days:g} days, within TEMPOCAST_UNDO_BYTES."
            )
        if write.kind == "replacement" and not options.force:  # other writes keep the calendar and the columns
            schema = DatasetSchema.model_validate_json(write.schema_json)
            check_replacement(context, connection, dataset, schema, undoing=True)
        notes = _trained_on(connection, write)
        if not options.dry_run:
            writes.prune(connection, dataset.id, retention)  # or this undo would make room for one that has expired
            dataset = _revert(connection, dataset, write)
    changes = Changes(added=write.removed, changed=write.changed, removed=write.added)
    outcome = diff.outcome(name, dataset, changes, dry_run=options.dry_run)
    return UndoResult(**dict(outcome), undone=Write.model_validate(write), notes=notes)


def _revert(connection: Connection, dataset: DatasetRow, write: WriteRow) -> DatasetRow:
    if write.kind == "replacement":
        catalog.set_revision(connection, write.generation_id, dataset.revision + 1)
    else:
        for patch in writes.patches_of(connection, write):
            journal.revert(connection, dataset, patch)
        idempotency_keys.remove_since(connection, dataset.generation_id, write.revision)
    writes.remove(connection, write)
    models.limit_values_at_training(connection, dataset.id, write.values_received)
    forecast_log.retract(connection, write)
    return datasets.revise(connection, dataset, **{name: getattr(write, name) for name in writes.DATASET_COLUMNS})


def _trained_on(connection: Connection, write: WriteRow) -> list[str]:
    """Notes on the versions, serving or held, and the running trainings that may have learned from the write."""
    notes = []
    for model in models.using(connection, write.dataset_id):
        kept = versions.find(connection, model, model.serving), definitions.current(connection, model)
        later = (v for v in kept if v and v.dataset_id == write.dataset_id and v.dataset_revision >= write.revision)
        notes += [
            f"Version {number} of model {model.name!r} was trained after this write. Train it again or roll back."
            for number in sorted({version.number for version in later})
        ]
        notes += [
            f"Job {job.id} began to train model {model.name!r} after this write. Cancel it and train again."
            for job in jobs.listing(model_id=model.id, kind="train", status="running").all(connection)
            if (job.started_at or 0) >= write.created_at
        ]
    return notes


def prune(context: Context) -> None:
    """A worker calls it, so that a write never waits for the removal of an older one."""
    with context.database.read() as connection:
        names = writes.datasets_to_prune(connection, _retention(context))
    for name in names:
        with context.database.write() as connection:
            if dataset := datasets.find(connection, name, lock=True):
                writes.prune(connection, dataset.id, _retention(context))
