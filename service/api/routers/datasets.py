"""Routes that upload, append to, export and delete datasets, remove their rows and undo their writes."""

from collections.abc import Callable
from typing import Annotated, Any, Generic, TypeVar

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from tempocast.service.api import responses, uploads
from tempocast.service.api.dependencies import Listing, Name, Paged, SeriesQuery, Service
from tempocast.service.api.queries import QueryString, validating
from tempocast.service.api.threads import in_thread, limiters
from tempocast.service.forecasting.datasets import append, crud, remove, undo, upload
from tempocast.service.forecasting.datasets.append import AppendOptions
from tempocast.service.forecasting.datasets.crud import Dataset, DeleteOptions, SeriesSummary
from tempocast.service.forecasting.datasets.diff import Outcome
from tempocast.service.forecasting.datasets.preconditions import Conditional
from tempocast.service.forecasting.datasets.remove import RangeRemoval, RemovalResult, SeriesRemoval
from tempocast.service.forecasting.datasets.undo import UndoOptions, UndoResult, Write
from tempocast.service.forecasting.datasets.upload import PutOptions, WriteResult
from tempocast.service.forecasting.schemas import Page

C = TypeVar("C", bound=Conditional)
W = TypeVar("W", bound=Outcome)

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])

_MONTHS = [
    {"unique_id": "bread", "ds": f"2025-{month:02}-01", "y": y, "promo": int(month % 3 == 0)}
    for month, y in enumerate([103, 105, 121, 110, 116, 128, 119, 125, 138, 129, 134, 147], 1)
]
_NEXT = [
    {"unique_id": "bread", "ds": "2026-01-01", "y": 140, "promo": 0},
    *({"unique_id": "bread", "ds": f"2026-{month:02}-01", "promo": int(month == 3)} for month in (2, 3, 4)),
]

_HEADERS = {"if_match": "If-Match", "if_none_match": "If-None-Match", "idempotency_key": "Idempotency-Key"}


class _Options(Generic[C]):
    """A write's query options. Those in `_HEADERS` may come as headers, which then count instead."""

    def __init__(self, model: type[C]) -> None:
        self._model, self._query = model, QueryString(model)
        self._headers = {option: header for option, header in _HEADERS.items() if option in model.model_fields}
        headers = [{"name": name, "in": "header", "schema": {"type": "string"}} for name in self._headers.values()]
        self.documented: dict[str, Any] = {"parameters": self._query.documented["parameters"] + headers}

    def of(self, request: Request) -> C:
        options = self._query.of(request)
        sent = {option: request.headers.getlist(header) for option, header in self._headers.items()}
        if given := {option: ", ".join(lines) for option, lines in sent.items() if lines}:
            with validating("header"):
                return self._model.model_validate(options.model_dump(by_alias=True, exclude_unset=True) | given)
        return options


_PUT, _APPEND, _DELETE = _Options(PutOptions), _Options(AppendOptions), _Options(DeleteOptions)
_REMOVE_SERIES, _REMOVE_RANGE, _UNDO = _Options(SeriesRemoval), _Options(RangeRemoval), _Options(UndoOptions)


def _tagged(response: Response, result: W) -> W:
    if result.etag:
        response.headers["ETag"] = result.etag
    return result


async def _write(request: Request, response: Response, work: Callable[[], W]) -> W:
    return _tagged(response, await in_thread(limiters(request).small_writes, work))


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
    return _tagged(response, result)


@router.get("/{name}")
def get_dataset(service: Service, name: Name, response: Response) -> Dataset:
    dataset = crud.get(service, name)
    response.headers["ETag"] = dataset.etag
    return dataset


@router.delete("/{name}", status_code=204, openapi_extra=_DELETE.documented)
def delete_dataset(service: Service, name: Name, request: Request) -> None:
    """Deletes the dataset and its undo log. It cannot be undone."""
    crud.delete(service, name, _DELETE.of(request))


@router.get("/{name}/series", response_model=Page[SeriesSummary], responses=responses.ALSO_CSV)
def list_series(service: Service, name: Name, query: Annotated[SeriesListing, Query()]) -> Response:
    etag, page = crud.list_series(service, name, query, query.search)
    response = responses.paged(page, SeriesSummary, query)
    response.headers["ETag"] = etag
    return response


@router.delete("/{name}/series", openapi_extra=_REMOVE_SERIES.documented)
async def remove_series(service: Service, name: Name, request: Request, response: Response) -> RemovalResult:
    """Removes the series that `series` names. It can be undone."""
    options = _REMOVE_SERIES.of(request)
    return await _write(request, response, lambda: remove.series(service, name, options))


@router.post("/{name}/observations", openapi_extra=uploads.documented(_NEXT) | _APPEND.documented)
async def append_observations(service: Service, name: Name, request: Request, response: Response) -> WriteResult:
    """Adds or corrects cells, all or nothing. A blank or an absent column keeps the stored value; null clears it."""
    limits, options = service.settings.limits, _APPEND.of(request)
    result = await uploads.with_file(request, limits, lambda file: append.append(service, name, file, options))
    return _tagged(response, result)


@router.get("/{name}/observations", response_model=list[dict[str, str | float | None]], responses=responses.ALSO_CSV)
async def get_observations(
    service: Service, name: Name, request: Request, query: Annotated[SeriesQuery, Query()]
) -> Response:
    """`unique_id, ds, y` and the covariates, in a form that can be uploaded again."""
    headers: dict[str, str] = {}
    rows = crud.observations(service, name, query.series, headers)
    return await in_thread(limiters(request).for_export(query.series), lambda: responses.streamed(rows, query, headers))


@router.delete("/{name}/observations", openapi_extra=_REMOVE_RANGE.documented)
async def remove_observations(service: Service, name: Name, request: Request, response: Response) -> RemovalResult:
    """Removes the rows whose times lie between `from` and `to`, both included. It can be undone."""
    options = _REMOVE_RANGE.of(request)
    return await _write(request, response, lambda: remove.observations(service, name, options))


@router.post("/{name}/undo", openapi_extra=_UNDO.documented)
async def undo_write(service: Service, name: Name, request: Request, response: Response) -> UndoResult:
    """Takes back the latest append, replacement or removal. The next call takes back the one before."""
    options = _UNDO.of(request)
    return await _write(request, response, lambda: undo.undo(service, name, options))


@router.get("/{name}/undo", response_model=Page[Write], responses=responses.ALSO_CSV)
def list_writes(service: Service, name: Name, query: Paged) -> Response:
    """The writes that can be undone, the latest first."""
    return responses.paged(undo.listing(service, name, query), Write, query)
