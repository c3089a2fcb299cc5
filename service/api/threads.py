"""Running blocking work in threads, with a limit for each kind of work."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import anyio
from fastapi import Request

T = TypeVar("T")


class ThreadLimiters:
    """How many threads each kind of slow work may take, so that some are always left for other requests."""

    def __init__(self) -> None:
        self.large_writes = anyio.CapacityLimiter(1)  # each holds a whole upload in memory
        self.small_writes = anyio.CapacityLimiter(4)
        self.bulk_forecasts = anyio.CapacityLimiter(2)
        self.reports = anyio.CapacityLimiter(2)  # accuracy, issued forecasts, anomalies and lookbacks
        self.forecasts = anyio.CapacityLimiter(8)  # and other reads of chosen series
        self.exports = anyio.CapacityLimiter(2)

    def for_export(self, series: Sequence[str]) -> anyio.CapacityLimiter:
        """A few series do not wait behind whole datasets."""
        return self.forecasts if series else self.exports


def limiters(request: Request) -> ThreadLimiters:
    found: ThreadLimiters = request.app.state.limiters
    return found


async def in_thread(limiter: anyio.CapacityLimiter, work: Callable[[], T]) -> T:
    return await anyio.to_thread.run_sync(work, limiter=limiter)
