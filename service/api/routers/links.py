from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware

from tempocast.service.api import responses
from tempocast.service.api.dependencies import Id, Name, Paged, Service
from tempocast.service.api.middleware.auth import AuthMiddleware
from tempocast.service.forecasting.admin import api_keys
from tempocast.service.forecasting.admin.api_keys import Link, LinkRequest, NewLink
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.schemas import Page

router = APIRouter(prefix="/v1/models", tags=["access"])

_BEARER = {"type": "http", "scheme": "bearer", "description": "Needed once `tempocast keys create` has made a key."}


def install(app: FastAPI, context: Context) -> None:
    app.add_middleware(AuthMiddleware, context)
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
    return api_keys.create_link(service, name, link or LinkRequest(), str(request.base_url))


@router.get("/{name}/links", response_model=Page[Link], responses=responses.ALSO_CSV)
def list_links(service: Service, name: Name, query: Paged) -> Response:
    return responses.paged(api_keys.links(service, name, query), Link, query)


@router.delete("/{name}/links/{id}", status_code=204)
def revoke_link(service: Service, name: Name, link_id: Id) -> None:
    api_keys.revoke_link(service, name, link_id)
