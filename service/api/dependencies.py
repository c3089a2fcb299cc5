"""Parameters and helpers that several routers share."""

from collections.abc import Callable
from typing import Annotated, Literal, TypeVar

import anyio
from fastapi import Depends, Path, Query, Request
from pydantic import BaseModel, ConfigDict

from tempocast.service.forecasting.context import Context
from tempocast.service.forecasting.schemas import Ids, Paging

T = TypeVar("T")

NAME = r"^\w[\w.-]{0,99}$"


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Service = Annotated[Context, Depends(_context)]
Name = Annotated[str, Path(pattern=NAME, description="Letters, digits, _ . and -", examples=["sales"])]
Id = Annotated[int, Path(alias="id", ge=1, lt=2**63, examples=[1])]


class Formatted(BaseModel):
    format: Literal["json", "csv"] = "json"


class SeriesQuery(Formatted):
    model_config = ConfigDict(extra="forbid")

    series: Ids = []


class Listing(Paging, Formatted):
    pass


Paged = Annotated[Listing, Query()]


class ThreadLimiters:
    """Threads set aside for slow work, so that it never takes all of those that answer other requests."""

    def __init__(self) -> None:
        self.large_writes = anyio.CapacityLimiter(1)  # each holds a whole upload in memory
        self.small_writes = anyio.CapacityLimiter(4)
        self.bulk_forecasts = anyio.CapacityLimiter(2)
        self.studies = anyio.CapacityLimiter(2)
        self.forecasts = anyio.CapacityLimiter(8)


async def in_thread(lane: anyio.CapacityLimiter, work: Callable[[], T]) -> T:
    return await anyio.to_thread.run_sync(work, limiter=lane)
