"""API keys, and links that open one model's forecasts. A secret is shown once, when it is made."""

import hashlib
import secrets
from contextlib import suppress
from datetime import datetime
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.exc import IntegrityError

from tempocast.service.errors import ConflictError, NotFoundError
from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.schemas import Page, Paging, View, page
from tempocast.service.store import models, tokens
from tempocast.service.store.coalesced import CoalescedQuery
from tempocast.service.store.rows import AuthContext, KeyScope, LinkScope, TokenRow

SECRET_BYTES = 24
LABEL = r"^[^\x00-\x1f\x7f]{0,100}$"


class Key(View):
    name: str
    scope: KeyScope
    created_at: datetime
    revoked_at: datetime | None


class LinkRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"name": "Budget", "history": False}]})

    name: str = Field("", pattern=LABEL, description="A reminder of who has it.")
    history: bool = Field(False, description="Whether it also opens the model's table, which holds past values.")


class Link(BaseModel):
    id: int
    name: str
    history: bool
    created_at: datetime


class NewLink(Link):
    token: str = Field(description="Shown only now. It goes in the query string, as `token`.")
    url: str = Field(description="The forecast as CSV, or the table if the link has history.")


def digest(secret: str) -> str:
    """Secrets are long and random, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def auth_query(context: Context) -> CoalescedQuery[AuthContext]:
    """Its parameters are the `digest` of a request's secret and the `name` of the model in its path."""
    return CoalescedQuery(context.database, tokens.AUTH_CONTEXT)


def create_key(context: Context, name: str, scope: KeyScope) -> str:
    secret = f"tck_{secrets.token_hex(SECRET_BYTES)}"
    with context.database.write() as connection:
        if any(key.name == name and key.revoked_at is None for key in tokens.keys(connection)):
            raise ConflictError(f"There is a key named {name!r} already. Choose another name, or revoke that one.")
        tokens.add(connection, digest=digest(secret), name=name, scope=scope)
    return secret


def add_first_key(context: Context, secret: str) -> None:
    """Only where there has been no key, so that a restart never undoes a revocation."""
    with suppress(IntegrityError), context.database.write() as connection:  # another process came first
        if not tokens.keys(connection):
            tokens.add(connection, digest=digest(secret), name="first", scope="admin")


def keys(context: Context) -> list[Key]:
    with context.database.read() as connection:
        return [Key.model_validate(key) for key in tokens.keys(connection)]


def revoke_key(context: Context, name: str) -> None:
    with context.database.write() as connection:
        if not tokens.revoke_key(connection, name):  # not repeated here: it may be a key, given by mistake
            raise NotFoundError("No working key has that name. `tempocast keys list` shows the names.")


def clear_keys(context: Context) -> None:
    with context.database.write() as connection:
        tokens.remove_keys(connection)


def create_link(context: Context, name: str, request: LinkRequest, base_url: str) -> NewLink:
    secret = f"tcl_{secrets.token_hex(SECRET_BYTES)}"
    route: LinkScope = "table" if request.history else "forecast"
    with context.database.write() as connection:
        model = models.get(connection, name, lock=True)
        link = tokens.add(connection, digest=digest(secret), name=request.name, scope=route, model_id=model.id)
    url = f"{base_url}v1/models/{quote(name)}/{route}?format=csv&token={secret}"
    return NewLink(**dict(_link(link)), token=secret, url=url)


def links(context: Context, name: str, paging: Paging) -> Page[Link]:
    with context.database.read() as connection:
        return page(connection, tokens.links(models.get(connection, name).id), paging, _link)


def revoke_link(context: Context, name: str, link_id: int) -> None:
    with context.database.write() as connection:
        if not tokens.remove_link(connection, models.get(connection, name).id, link_id):
            raise NotFoundError(f"Model {name!r} has no link {link_id}. GET /v1/models/{name}/links lists them.")


def _link(link: TokenRow) -> Link:
    return Link(id=link.id, name=link.name, history=link.scope == "table", created_at=link.created_at)
