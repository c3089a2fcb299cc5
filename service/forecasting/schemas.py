"""What the API's schemas share: their base class, pagination, and conversion to a table."""

from collections.abc import Callable, Sequence
from typing import Annotated, Generic, TypeVar

import pyarrow as pa
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic_core import to_json
from sqlalchemy import Connection

from tempocast.models.data.calendar import Calendar
from tempocast.service.store.query import Query, R

T = TypeVar("T")
Frequency = Annotated[str, AfterValidator(lambda text: Calendar(text).freq)]
Ids = Annotated[list[str], Field(description="Ids, repeated or separated by commas. The default is all.")]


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


def as_table(items: Sequence[BaseModel], kind: type[BaseModel]) -> pa.Table:
    """A column for each field. Whatever is not a number or text is written as JSON."""
    rows = [item.model_dump(mode="json") for item in items]
    return pa.table({name: _column([row[name] for row in rows]) for name in kind.model_fields})


def _column(values: list[object]) -> pa.Array:
    if all(type(value) in (int, float, type(None)) for value in values):  # as text, a minus would look like a formula
        return pa.array(values)
    return pa.array([each if isinstance(each, str | None) else to_json(each).decode() for each in values], pa.string())


def page(connection: Connection, query: Query[R], paging: Paging, view: Callable[[R], T]) -> Page[T]:
    items = [view(row) for row in query.limit(paging.limit, offset=paging.offset).all(connection)]
    return Page(items=items, total=query.count(connection), limit=paging.limit, offset=paging.offset)
