"""Models and their versions. A model is a name and settings; each training adds an immutable version."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import Connection

from tempocast.models.artifact.card import Scores
from tempocast.models.config import ModelConfig
from tempocast.models.errors import ModelError
from tempocast.models.settings import ModelSettings
from tempocast.models.sizing import defaults, memory
from tempocast.models.sizing.memory import Memory
from tempocast.service.errors import ConflictError, ServiceError
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.jobs.queue import Job
from tempocast.service.forecasting.registry.schedules import Schedule, queue
from tempocast.service.forecasting.registry.schedules import view as schedule_view
from tempocast.service.forecasting.registry.versions import BEATS_BASELINE, beats_baseline, is_pinned
from tempocast.service.forecasting.schemas import Page, Paging, page
from tempocast.service.forecasting.sizing import plans
from tempocast.service.ingest.schema import DatasetSchema
from tempocast.service.store import datasets, jobs, models, schedules, versions
from tempocast.service.store.rows import DatasetRow, ModelRow


class Model(ModelSettings):
    name: str
    dataset: str
    version: int | None = Field(description="The version that serves; null until a training has succeeded.")
    pinned: bool = Field(description="If so, new versions are stored and do not serve.")
    scores: Scores | None
    beats_baseline: bool | None = Field(description=BEATS_BASELINE)
    notes: list[str]
    memory: Memory | None = Field(description="Of the serving version, or as planned until there is one.")
    job: Job | None = Field(description="The latest.")
    schedule: Schedule | None
    created_at: datetime


def put(context: Context, name: str, dataset_name: str, settings: ModelSettings) -> Job:
    limit = context.settings.limits.max_horizon
    if settings.horizon > limit:
        raise ServiceError(f"horizon is limited to {limit}. TEMPOCAST_LIMITS__MAX_HORIZON raises the limit.")
    with context.database.write() as connection:
        dataset = datasets.get(connection, dataset_name, lock=True)
        _plan(connection, dataset, settings)
        definition: dict[str, Any] = {"dataset_id": dataset.id, "settings": settings.model_dump(mode="json")}
        if model := models.find(connection, name, lock=True):
            models.change(connection, model.id, **definition)
        else:
            models.add(connection, name, **definition)
        job = queue(context, connection, models.get(connection, name), "request")
    context.broker.wake()
    return job


def train(context: Context, name: str) -> Job:
    with context.database.write() as connection:
        job = queue(context, connection, models.get(connection, name, lock=True), "request")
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


def mismatch(blueprint: ModelConfig, schema: DatasetSchema) -> str | None:
    """Why a trained version cannot forecast from such rows, if it cannot."""
    if blueprint.calendar != schema.calendar:
        was, now = (f"{each.freq} in {each.timezone or 'no zone'}" for each in (blueprint.calendar, schema.calendar))
        return f"it was trained on another calendar ({was}, and the rows are {now})"
    is_number = {column.name: column.categories is None for column in schema.columns}
    for column in blueprint.columns:
        if column.name in blueprint.known and column.name not in is_number:
            return f"it needs the column {column.name!r}"
        if is_number.get(column.name, column.categories is None) != (column.categories is None):
            return f"it needs {'numbers' if column.categories is None else 'categories'} in {column.name!r}"
    return None


def check_replacement(context: Context, connection: Connection, dataset: DatasetRow, schema: DatasetSchema) -> None:
    for model in models.using(connection, dataset.id):
        version, reason = versions.find(connection, model, model.serving), None
        if version and version.dataset_id == dataset.id:
            reason = mismatch(loaders.card(context, connection, version).blueprint, schema)
        absent = set(model.settings["known"]) - {column.name for column in schema.columns}
        if model.dataset_id == dataset.id and absent:
            reason = f"it needs the column {min(absent)!r}"
        if reason:
            raise ConflictError(
                f"Model {model.name!r} could not use this file: {reason}. Upload it under another name, or add "
                "?force=true and then train the model again.",
                option="force",
            )


def _plan(connection: Connection, dataset: DatasetRow, settings: ModelSettings) -> ModelConfig:
    schema = loaders.schema(dataset)
    return defaults.plan(settings, schema.calendar, schema.columns, plans.extent(connection, dataset))


def describe(context: Context, connection: Connection, model: ModelRow) -> Model:
    version = versions.find(connection, model, model.serving)
    dataset = datasets.get(connection, (version or model).dataset)
    card = loaders.card(context, connection, version) if version else None
    blueprint = card.blueprint if card else None
    if blueprint is None:
        with suppress(ModelError):  # the dataset has changed since; the job says how
            blueprint = _plan(connection, dataset, ModelSettings.model_validate(model.settings))
    schedule = schedules.find(connection, model.id)
    notes = list(card.notes) if card else []
    if (
        is_pinned(model)
        and model.pending_version != model.serving
        and versions.find(connection, model, model.pending_version)
    ):
        notes.append(
            f"Version {model.serving} is pinned. Without the pin, version {model.pending_version} would serve."
        )
    return Model(
        **model.settings,
        name=model.name,
        dataset=model.dataset,
        version=model.serving,
        pinned=is_pinned(model),
        scores=card.scores if card else None,
        beats_baseline=beats_baseline(card) if card else None,
        notes=notes,
        memory=memory.report(blueprint, dataset.series) if blueprint else None,
        job=jobs.latest(connection, model.id),
        schedule=schedule_view(connection, schedule) if schedule else None,
        created_at=model.created_at,
    )
