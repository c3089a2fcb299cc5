"""Models and their versions. A model is a name and settings; each training adds an immutable version."""

from contextlib import suppress
from datetime import datetime

from pydantic import Field
from sqlalchemy import Connection

from tempocast.models.errors import ModelError
from tempocast.models.settings import ModelSettings
from tempocast.models.sizing import defaults, memory
from tempocast.models.sizing.memory import Memory
from tempocast.service.errors import ConflictError, ServiceError
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.jobs.queue import Job
from tempocast.service.forecasting.registry import definitions
from tempocast.service.forecasting.registry.card_schemas import HeldOutScores
from tempocast.service.forecasting.registry.definitions import Definition, Pending
from tempocast.service.forecasting.registry.schedules import Schedule, queue
from tempocast.service.forecasting.registry.schedules import view as schedule_view
from tempocast.service.forecasting.registry.versions import BEATS_BASELINE, beats_baseline
from tempocast.service.forecasting.schemas import Page, Paging, page
from tempocast.service.ingest.schema import DatasetSchema
from tempocast.service.store import datasets, jobs, models, schedules, versions
from tempocast.service.store.rows import DatasetRow, ModelRow


class Model(ModelSettings):
    """The settings, dataset, scores and memory are the serving version's. Until there is one, they are as given."""

    name: str
    dataset: str
    version: int | None = Field(description="The version that serves; null until a training has succeeded.")
    pinned: bool = Field(description="If so, new versions are stored and do not serve.")
    scores: HeldOutScores | None
    beats_baseline: bool | None = Field(description=BEATS_BASELINE)
    notes: list[str] = Field(description="Which columns, holidays and other series it uses, and any warnings.")
    memory: Memory | None = Field(description="Of the serving version, or as planned until there is one.")
    pending: Pending | None = Field(description="Other settings that are in training, held by a pin, or have failed.")
    job: Job | None = Field(description="The latest.")
    schedule: Schedule | None
    created_at: datetime


def put(context: Context, name: str, dataset_name: str, settings: ModelSettings) -> Job:
    with context.database.write() as connection:
        job = define(context, connection, name, datasets.get(connection, dataset_name, lock=True), settings)
    context.broker.wake()
    return job


def define(context: Context, connection: Connection, name: str, dataset: DatasetRow, settings: ModelSettings) -> Job:
    """Queues the training of a definition. The caller holds the dataset's lock, and wakes a worker after its commit."""
    check_horizon(context, settings)
    _planned_memory(connection, dataset, settings)
    definition = Definition(dataset.name, settings.model_dump(mode="json"))
    if (model := models.find(connection, name, lock=True)) is None:
        models.add(connection, name, dataset_id=dataset.id, settings=definition.settings)
    elif model.serving is None:
        models.change(connection, model.id, dataset_id=dataset.id, settings=definition.settings)
    return queue(context, connection, models.get(connection, name), definition, "request")


def check_horizon(context: Context, settings: ModelSettings) -> None:
    if settings.horizon > (limit := context.settings.limits.max_horizon):
        raise ServiceError(f"horizon is limited to {limit}. TEMPOCAST_LIMITS__MAX_HORIZON raises the limit.")


def train(context: Context, name: str) -> Job:
    with context.database.write() as connection:
        model = models.get(connection, name, lock=True)
        job = queue(context, connection, model, definitions.to_train(connection, model), "request")
    context.broker.wake()
    return job


def get(context: Context, name: str) -> Model:
    with context.database.read() as connection:
        return describe(context, connection, models.get(connection, name))


def listing(context: Context, paging: Paging) -> Page[Model]:
    with context.database.read() as connection:
        return page(connection, models.LISTING, paging, lambda model: describe(context, connection, model))


def delete(context: Context, name: str) -> None:
    with context.database.write() as connection:
        model = models.get(connection, name, lock=True)
        jobs.cancel_all_of(connection, model.id, error=f"Model {name!r} was deleted.")
        models.remove(connection, model.id)


def check_replacement(
    context: Context, connection: Connection, dataset: DatasetRow, schema: DatasetSchema, *, undoing: bool = False
) -> None:
    what, remedy = ("the earlier rows", "Add") if undoing else ("this file", "Upload it under another name, or add")
    for model in models.using(connection, dataset.id):
        version, reason = versions.find(connection, model, model.serving), None
        if version and version.dataset_id == dataset.id:
            reason = loaders.card(context, connection, version).signature.mismatch(schema.calendar, schema.columns)
        for each in Definition.of(model), definitions.intended(connection, model):
            absent = set(each.settings["known"]) - {column.name for column in schema.columns}
            if each.dataset == dataset.name and absent:
                reason = f"it needs the column {min(absent)!r}"
        if reason:
            raise ConflictError(
                f"Model {model.name!r} could not use {what}: {reason}. {remedy} ?force=true and then train the "
                "model again.",
                option="force",
            )


def _planned_memory(connection: Connection, dataset: DatasetRow, settings: ModelSettings) -> Memory:
    """Refuses settings that the dataset cannot be trained with."""
    schema = loaders.schema(dataset)
    config = defaults.plan(settings, schema.calendar, schema.columns, loaders.stats(connection, dataset))
    return memory.report(config, dataset.series)


def describe(context: Context, connection: Connection, model: ModelRow) -> Model:
    version = versions.find(connection, model, model.serving)
    dataset = datasets.get(connection, (version or model).dataset)
    card = loaders.card(context, connection, version) if version else None
    report = card.memory(dataset.series) if card else None
    if report is None:
        with suppress(ModelError):  # the dataset has changed since; the job says how
            report = _planned_memory(connection, dataset, ModelSettings.model_validate(model.settings))
    schedule = schedules.find(connection, model.id)
    notes = [note.text for note in card.notes] if card else []
    held = definitions.current(connection, model) if model.pinned else None
    if held and not held.serving:
        notes.append(f"Version {model.serving} is pinned. Without the pin, version {held.number} would serve.")
    return Model(
        **(version or model).settings,
        name=model.name,
        dataset=dataset.name,
        version=model.serving,
        pinned=model.pinned,
        scores=card.scores if card else None,
        beats_baseline=beats_baseline(card) if card else None,
        notes=notes,
        memory=report,
        pending=definitions.pending(connection, model, version),
        job=jobs.latest(connection, model.id),
        schedule=schedule_view(connection, schedule) if schedule else None,
        created_at=model.created_at,
    )
