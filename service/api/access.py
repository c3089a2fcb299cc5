from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware

from tempocast.service.api import tables
from tempocast.service.api.common import Id, Name, Paged, Service
from tempocast.service.api.guard import Guard
from tempocast.service.forecasting import access
from tempocast.service.forecasting.access import Link, LinkRequest, NewLink
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.views import Page

router = APIRouter(prefix="/v1/models", tags=["access"])

_BEARER = {"type": "http", "scheme": "bearer", "description": "Needed once `tempocast keys create` has made a key."}


def install(app: FastAPI, context: Context) -> None:
    app.add_middleware(Guard, context)
    if origins := context.settings.allowed_origins:  # around Guard, since a preflight carries no key
        app.add_middleware(
            CORSMiddleware, list(origins), allow_methods=["*"], allow_headers=["*"], expose_headers=["*"]
        )
    describe = app.openapi

    def with_keys() -> dict[str, Any]:
        document = describe()
        document["components"]["securitySchemes"] = {"key": _BEARER}
        return document | {"security": [{"key": []}, {}]}

    app.openapi = with_keys  # type: ignore[method-assign]  # FastAPI's way to extend the document


@router.post("/{name}/links", status_code=201)
def create_link(service: Service, name: Name, request: Request, link: LinkRequest | None = None) -> NewLink:
    """A URL that reads this model's forecasts with no header, for a spreadsheet. It survives retraining."""
    return access.create_link(service, name, link or LinkRequest(), str(request.base_url))


@router.get("/{name}/links", response_model=Page[Link], responses=tables.ALSO_CSV)
def list_links(service: Service, name: Name, query: Paged) -> Response:
    return tables.paged(access.links(service, name, query), Link, query)


@router.delete("/{name}/links/{id}", status_code=204)
def revoke_link(service: Service, name: Name, link_id: Id) -> None:
    access.revoke_link(service, name, link_id)
