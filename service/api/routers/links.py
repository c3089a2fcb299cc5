"""Routes for links, which are read-only URLs of one model's forecasts."""

from fastapi import APIRouter, Request, Response

from tempocast.service.api import responses
from tempocast.service.api.dependencies import Id, Name, Paged, Service
from tempocast.service.forecasting.admin import api_keys
from tempocast.service.forecasting.admin.api_keys import Link, LinkRequest, NewLink
from tempocast.service.forecasting.schemas import Page

router = APIRouter(prefix="/v1/models", tags=["access"])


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
