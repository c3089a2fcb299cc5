"""A model's definition is a dataset and settings. This says which one serves, which waits, and which a training takes.

Once a model has a version, its row holds the definition of its current version, and a scheduled run trains that. A new
definition is only in its job until that has made a version, so a cancelled or failed one cannot reach a schedule.
"""

from typing import Any, Literal, NamedTuple, Self

from pydantic import Field
from sqlalchemy import Connection

from tempocast.models.settings import ModelSettings
from tempocast.service.store import datasets, jobs, models, versions
from tempocast.service.store.rows import JobRow, ModelRow, VersionRow


class Definition(NamedTuple):
    dataset: str
    settings: dict[str, Any]

    @classmethod
    def of(cls, row: ModelRow | VersionRow | JobRow) -> Self:
        if isinstance(row, JobRow):
            return cls(row.arguments["dataset"], row.arguments["settings"])
        return cls(row.dataset, row.settings)

    def matches(self, other: "Definition") -> bool:
        """Older rows lack newer settings, which then have their defaults."""
        return self.dataset == other.dataset and ModelSettings(**self.settings) == ModelSettings(**other.settings)


class Pending(ModelSettings):
    """Settings that do not serve yet."""

    dataset: str
    status: Literal["queued", "running", "failed", "held"] = Field(description="`held` waits for a pin to be removed.")
    job: int | None = Field(None, description="Null if they are held.")
    error: str | None = None
    version: int | None = Field(None, description="The version that is held.")


def current(connection: Connection, model: ModelRow) -> VersionRow | None:
    """The version that serves or, under a pin, the one that would."""
    newest = versions.not_rolled_back(model.id).limit(1).first(connection) if model.pinned else None
    return newest or versions.find(connection, model, model.serving)


def requested(connection: Connection, model: ModelRow) -> JobRow | None:
    """The latest training that was asked for and is under way, or that failed to bring other settings in."""
    job = jobs.latest_unsuccessful(connection, model.id)
    if job is None or job.finished_at is None:
        return job
    if model.serving and Definition.of(job).matches(Definition.of(model)):
        return None
    newest = versions.listing(model.id).limit(1).first(connection)
    is_outdated = newest and newest.created_at > job.finished_at
    return None if is_outdated or not datasets.find(connection, job.arguments["dataset"]) else job


def to_train(connection: Connection, model: ModelRow) -> Definition:
    """What a request to train again takes: the pending definition if there is one, and else the serving one."""
    return Definition.of(requested(connection, model) or model)


def intended(connection: Connection, model: ModelRow) -> Definition:
    """The same, but for a definition that has failed."""
    job = requested(connection, model)
    return Definition.of(job if job and job.status in jobs.ACTIVE else model)


def pending(connection: Connection, model: ModelRow, serving: VersionRow | None) -> Pending | None:
    source = requested(connection, model) or (current(connection, model) if model.pinned else None)
    if source is None or (serving and Definition.of(source).matches(Definition.of(serving))):
        return None
    dataset, settings = Definition.of(source)
    if isinstance(source, JobRow):
        state = {"status": source.status, "job": source.id, "error": source.error}
    else:
        state = {"status": "held", "version": source.number}
    return Pending.model_validate(settings | state | {"dataset": dataset})


def follow_current(connection: Connection, name: str) -> ModelRow:
    """Gives the model the definition of its current version. Call it under its lock, after any change of versions."""
    model = models.get(connection, name)
    version = current(connection, model)
    if version is None or Definition.of(version) == Definition.of(model):
        return model
    changes: dict[str, object] = {"dataset_id": version.dataset_id, "settings": version.settings}
    if version.dataset_id != model.dataset_id:
        changes["values_at_training"] = datasets.get(connection, version.dataset).values_received
    models.change(connection, model.id, **changes)
    for job in jobs.active_scheduled(connection, model.id):
        if not Definition.of(job).matches(Definition.of(version)):
            jobs.cancel(connection, job.id, error=f"The model went to the settings of version {version.number}.")
    return models.get(connection, name)
