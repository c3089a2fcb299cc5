"""Routes that define and train models, and choose which version serves."""

from typing import Annotated

import anyio
from fastapi import APIRouter, Path, Response
from pydantic import BaseModel, ConfigDict, Field

from tempocast.models.settings import ModelSettings
from tempocast.service.api import responses
from tempocast.service.api.dependencies import NAME, Name, Paged, Service
from tempocast.service.api.waiting import Wait, accepted
from tempocast.service.forecasting.jobs.queue import Job
from tempocast.service.forecasting.registry import models, promotion, versions
from tempocast.service.forecasting.registry.models import Model
from tempocast.service.forecasting.registry.versions import Version
from tempocast.service.forecasting.schemas import Page

router = APIRouter(prefix="/v1/models", tags=["models"])

VersionNumber = Annotated[int, Path(ge=1, lt=2**31, examples=[1])]


class ModelDefinition(ModelSettings):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"dataset": "sales", "horizon": 3, "known": ["promo"], "quality": "fast"}]}
    )

    dataset: str = Field(pattern=NAME)


class VersionChoice(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"version": 1}]})

    version: int | None = Field(None, ge=1, lt=2**31)


@router.get("", response_model=Page[Model], responses=responses.ALSO_CSV)
def list_models(service: Service, query: Paged) -> Response:
    return responses.paged(models.listing(service, query), Model, query)


@router.put("/{name}", status_code=202)
async def put_model(
    service: Service, name: Name, definition: ModelDefinition, response: Response, wait: Wait = 0
) -> Job:
    """Creates or redefines a model, and trains it. An earlier version serves until the new one is ready."""
    settings = ModelSettings(**definition.model_dump(exclude={"dataset"}))
    job = await anyio.to_thread.run_sync(models.put, service, name, definition.dataset, settings)
    return await accepted(service, job, wait, response)


@router.post("/{name}/train", status_code=202)
async def train_model(service: Service, name: Name, response: Response, wait: Wait = 0) -> Job:
    """Trains the `pending` settings, or else the serving ones, on the dataset as it is when the job starts."""
    return await accepted(service, await anyio.to_thread.run_sync(models.train, service, name), wait, response)


@router.get("/{name}")
def get_model(service: Service, name: Name) -> Model:
    return models.get(service, name)


@router.delete("/{name}", status_code=204)
def delete_model(service: Service, name: Name) -> None:
    """Deletes its versions, schedule and links too, and cancels its jobs."""
    models.delete(service, name)


@router.put("/{name}/pin")
def pin_version(service: Service, name: Name, choice: VersionChoice | None = None) -> Model:
    """Serves a version, by default the serving one, whatever is trained later. It is never pruned."""
    return promotion.pin(service, name, choice.version if choice else None)


@router.delete("/{name}/pin")
def unpin_version(service: Service, name: Name) -> Model:
    """The version that would have served without the pin takes over."""
    return promotion.unpin(service, name)


@router.post("/{name}/rollback")
def roll_back(service: Service, name: Name, choice: VersionChoice | None = None) -> Model:
    """Serves a version, by default the one before the serving one, until the next is promoted."""
    return promotion.roll_back(service, name, choice.version if choice else None)


@router.get("/{name}/versions", response_model=Page[Version], responses=responses.ALSO_CSV)
def list_versions(service: Service, name: Name, query: Paged) -> Response:
    """Newest first."""
    return responses.paged(versions.listing(service, name, query), Version, query)


@router.get("/{name}/versions/{number}")
def get_version(service: Service, name: Name, number: VersionNumber) -> Version:
    return versions.get(service, name, number)


@router.delete("/{name}/versions/{number}", status_code=204)
def delete_version(service: Service, name: Name, number: VersionNumber) -> None:
    versions.delete(service, name, number)
