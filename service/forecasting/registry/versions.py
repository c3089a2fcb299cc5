"""A model's trained versions: describing, listing and deleting them."""

from datetime import datetime

from pydantic import Field
from sqlalchemy import Connection

from tempocast.models.card import ModelCard
from tempocast.models.settings import ModelSettings
from tempocast.models.sizing.memory import Memory
from tempocast.service.errors import ConflictError
from tempocast.service.forecasting import loaders
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.registry.card_schemas import CardSummary, summarise
from tempocast.service.forecasting.registry.definitions import follow_current
from tempocast.service.forecasting.schemas import Page, Paging, page
from tempocast.service.store import datasets, jobs, models, versions
from tempocast.service.store.rows import ModelRow, VersionRow

BEATS_BASELINE = "Whether its SQL on held-out rows was below seasonal naive's; null if too few rows could be held out."


class Version(CardSummary):
    version: int
    serving: bool
    pinned: bool
    beats_baseline: bool | None = Field(description=BEATS_BASELINE)
    dataset: str
    settings: ModelSettings
    memory: Memory
    created_at: datetime


def get(context: Context, name: str, number: int) -> Version:
    with context.database.read() as connection:
        model = models.get(connection, name)
        return _view(context, connection, versions.get(connection, model, number))


def listing(context: Context, name: str, paging: Paging) -> Page[Version]:
    with context.database.read() as connection:
        model = models.get(connection, name)
        return page(connection, versions.listing(model.id), paging, lambda row: _view(context, connection, row))


def delete(context: Context, name: str, number: int) -> None:
    with context.database.write() as connection:
        model = models.get(connection, name, lock=True)
        version = versions.get(connection, model, number)
        if version.serving:
            raise ConflictError(
                f"Version {number} is serving. Train another or roll back first, or delete the whole model."
            )
        versions.remove(connection, version.id)
        follow_current(connection, name)


def beats_baseline(card: ModelCard) -> bool | None:
    return card.scores.sql < card.scores.seasonal_naive.sql if card.scores else None


def to_serve(connection: Connection, model: ModelRow, number: int | None) -> VersionRow:
    if number := number or model.serving:
        return versions.get(connection, model, number)
    job = jobs.latest(connection, model.id)
    if job and job.status in jobs.ACTIVE:
        cause = f"Its training is {job.status}: GET /v1/jobs/{job.id}?wait=60 waits for it."
    else:
        failure = f"Its last training ended with: {job.error} " if job and job.error else ""
        cause = f"{failure}POST /v1/models/{model.name}/train trains one."
    raise ConflictError(f"Model {model.name!r} has no trained version. {cause}", job=job.id if job else None)


def _view(context: Context, connection: Connection, version: VersionRow) -> Version:
    card = loaders.card(context, connection, version)
    return Version(
        **dict(summarise(card)),
        version=version.number,
        serving=bool(version.serving),
        pinned=bool(version.pinned),
        beats_baseline=beats_baseline(card),
        dataset=version.dataset,
        settings=version.settings,
        memory=card.memory(datasets.get(connection, version.dataset).series),
        created_at=version.created_at,
    )
