"""Routes that upload, append to, export and delete datasets."""

from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import Field

from tempocast.service.api import responses, uploads
from tempocast.service.api.dependencies import Listing, Name, Paged, SeriesQuery, Service
from tempocast.service.api.queries import QueryString
from tempocast.service.api.threads import in_thread, limiters
from tempocast.service.forecasting.datasets import append, crud, upload
from tempocast.service.forecasting.datasets.append import KEY, AppendOptions
from tempocast.service.forecasting.datasets.crud import Dataset, SeriesSummary
from tempocast.service.forecasting.datasets.upload import WriteOptions, WriteResult
from tempocast.service.forecasting.schemas import Page

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])

_MONTHS = [
    {"unique_id": "bread", "ds": f"2025-{month:02}-01", "y": y, "promo": int(month % 3 == 0)}
    for month, y in enumerate([103, 105, 121, 110, 116, 128, 119, 125, 138, 129, 134, 147], 1)
]
_NEXT = [
    {"unique_id": "bread", "ds": "2026-01-01", "y": 140, "promo": 0},
    *({"unique_id": "bread", "ds": f"2026-{month:02}-01", "promo": int(month == 3)} for month in (2, 3, 4)),
]

_PUT, _APPEND = QueryString(WriteOptions), QueryString(AppendOptions)


class SeriesListing(Listing):
    search: str | None = Field(None, description="Part of an id.")


@router.get("", response_model=Page[Dataset], responses=responses.ALSO_CSV)
def list_datasets(service: Service, query: Paged) -> Response:
    return responses.paged(crud.listing(service, query), Dataset, query)


@router.put(
    "/{name}", openapi_extra=uploads.documented(_MONTHS) | _PUT.documented, responses={201: {"model": WriteResult}}
)
async def put_dataset(service: Service, name: Name, request: Request, response: Response) -> WriteResult:
    """Creates or replaces a dataset from a file, and says how the file was read."""
    limits, options = service.settings.limits, _PUT.of(request)
    result = await uploads.with_file(request, limits, lambda file: upload.put(service, name, file, options))
    response.status_code = 201 if result.created and not result.dry_run else 200
    return result


@router.get("/{name}")
def get_dataset(service: Service, name: Name) -> Dataset:
    return crud.get(service, name)


@router.delete("/{name}", status_code=204)
def delete_dataset(
    service: Service, name: Name, force: Annotated[bool, Query(description="Delete its models too.")] = False
) -> None:
    crud.delete(service, name, force=force)


@router.get("/{name}/series", response_model=Page[SeriesSummary], responses=responses.ALSO_CSV)
def list_series(service: Service, name: Name, query: Annotated[SeriesListing, Query()]) -> Response:
    return responses.paged(crud.list_series(service, name, query, query.search), SeriesSummary, query)


@router.post("/{name}/observations", openapi_extra=uploads.documented(_NEXT) | _APPEND.documented)
async def append_observations(
    service: Service,
    name: Name,
    request: Request,
    key: Annotated[str | None, Header(alias="Idempotency-Key", pattern=KEY)] = None,
) -> WriteResult:
    """Adds or corrects cells, all or nothing. A blank or an absent column keeps the stored value; null clears it."""
    limits, options = service.settings.limits, _APPEND.of(request)
    options = options.model_copy(update={"idempotency_key": key}) if key else options
    return await uploads.with_file(request, limits, lambda file: append.append(service, name, file, options))


@router.get("/{name}/observations", response_model=list[dict[str, str | float | None]], responses=responses.ALSO_CSV)
async def get_observations(
    service: Service, name: Name, request: Request, query: Annotated[SeriesQuery, Query()]
) -> Response:
    """`unique_id, ds, y` and the covariates, in a form that can be uploaded again."""
    rows = crud.observations(service, name, query.series)
    return await in_thread(limiters(request).for_export(query.series), lambda: responses.streamed(rows, query))
