"""The dependencies and the path and query parameters that several routers share."""

from typing import Annotated, Literal

from fastapi import Depends, Path, Query, Request
from pydantic import BaseModel, ConfigDict

from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.schemas import Ids, Paging

NAME = r"^\w[\w.-]{0,99}$"


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Service = Annotated[Context, Depends(_context)]
Name = Annotated[str, Path(pattern=NAME, description="Letters, digits, _ . and -", examples=["sales"])]
Id = Annotated[int, Path(alias="id", ge=1, lt=2**63, examples=[1])]


class FormatQuery(BaseModel):
    format: Literal["json", "csv"] = "json"


class SeriesQuery(FormatQuery):
    model_config = ConfigDict(extra="forbid")

    series: Ids = []


class Listing(Paging, FormatQuery):
    pass


Paged = Annotated[Listing, Query()]
