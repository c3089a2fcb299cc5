"""The base of the documents that use cases answer with."""

from collections.abc import Callable
from typing import Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from tempocast.service.store import database
from tempocast.service.store.database import Query, Record

T = TypeVar("T")


class View(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Paging(BaseModel):
    model_config = ConfigDict(extra="forbid")

    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, lt=2**31)


class Page(BaseModel, Generic[T]):
    items: list[T]
    total: int
    limit: int
    offset: int


def page(connection: Connection, query: Query, paging: Paging, view: Callable[[Record], T]) -> Page[T]:
    records, total = database.page(connection, query, limit=paging.limit, offset=paging.offset)
    return Page(items=[view(record) for record in records], total=total, limit=paging.limit, offset=paging.offset)
